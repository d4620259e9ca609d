package devicetest

import (
	_ "embed"
	"encoding/binary"
	"math"

	"github.com/kernmeter/kernmeter/internal/device"
)

var (
	//go:embed kernels.cu
	cudaKernels string
	//go:embed kernels.cl
	openclKernels string
)

// source returns one of the check's kernels in the language of an API.
func source(api device.API, kernel string) device.Source {
	switch api {
	case device.CUDA:
		return device.Source{Language: device.CUDACpp, File: "kernels.cu", Text: cudaKernels, Kernel: kernel}
	case device.OpenCL:
		return device.Source{Language: device.OpenCLC, File: "kernels.cl", Text: openclKernels, Kernel: kernel}
	default:
		return device.Source{Language: device.Go, Func: goKernels[kernel], Kernel: kernel}
	}
}

var le = binary.LittleEndian

func load(data []byte, i int) int32     { return int32(le.Uint32(data[4*i:])) }
func store(data []byte, i int, v int32) { le.PutUint32(data[4*i:], uint32(v)) }

// goKernels are the kernels that kernels.cl describes.
var goKernels = map[string]device.HostFunc{
	"affine": eachThread(func(args [][]byte, i, _ int) {
		a, b, c := int8(args[2][0]), int64(le.Uint64(args[3])), int16(le.Uint16(args[4]))
		d, n := math.Float32frombits(le.Uint32(args[5])), load(args[6], 0)
		if i < int(n) {
			store(args[1], i, load(args[0], i)*int32(a)+int32(b>>32)+int32(c)+int32(d))
		}
	}),
	"locate": locate,
	"reverse": eachThread(func(args [][]byte, i, block int) {
		store(args[1], i, load(args[0], i-i%block+block-1-i%block))
	}),
	"lookup": eachThread(func(args [][]byte, i, _ int) { store(args[0], i, load(args[1], i%16)) }),
	"churn": eachThread(func(args [][]byte, _, _ int) {
		store(args[0], 0, churned(load(args[0], 0), load(args[1], 0)))
	}),
}

// eachThread makes a one-dimensional kernel of what thread i does.
func eachThread(thread func(args [][]byte, i, block int)) device.HostFunc {
	return func(_, block [3]int, args [][]byte) func(first, end int) {
		return func(first, end int) {
			for i := first * block[0]; i < end*block[0]; i++ {
				thread(args, i, block[0])
			}
		}
	}
}

func locate(grid, block [3]int, args [][]byte) func(first, end int) {
	return func(first, end int) {
		for b := first; b < end; b++ {
			for thread := range block[0] * block[1] * block[2] {
				x := b%grid[0]*block[0] + thread%block[0]
				y := b/grid[0]%grid[1]*block[1] + thread/block[0]%block[1]
				z := b/grid[0]/grid[1]*block[2] + thread/block[0]/block[1]
				store(args[0], (z*grid[1]*block[1]+y)*grid[0]*block[0]+x, int32(thread<<24|z<<16|y<<8|x))
			}
		}
	}
}

func churned(state, rounds int32) int32 {
	x := uint32(state)
	for range rounds {
		x = (x^x>>15)*2654435761 + 1
	}
	return int32(x)
}
