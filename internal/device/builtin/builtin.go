// Package builtin holds the kernels that measuring itself needs, for every back end.
package builtin

import (
	"bytes"
	_ "embed"
	"sync/atomic"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
)

//go:generate go run github.com/kernmeter/kernmeter/internal/tools/genptx builtin.cu

var (
	//go:embed builtin.ptx
	ptx string // so that CUDA needs no compiler
	//go:embed builtin.cl
	openCL string

	goKernels = map[string]device.HostFunc{
		"nothing": func(_, _ [3]int, _ [][]byte) func(int, int) { return func(int, int) {} },
		"compare": compare,
	}
)

// A RegionPair checks Copies runs of Size bytes in A, which start at AOffset and lie Stride
// apart, against the run at BOffset in B. Each that differs gets Flag set in its word of
// Verdicts. With no Flag it serves to read memory into the caches. All sizes and offsets are
// of whole words.
//
// The regions should be whole buffers: NVIDIA's OpenCL crashes when sub-buffers that start
// at one place are released.
type RegionPair struct {
	A, B, Verdicts                 device.Region
	AOffset, BOffset, Size, Stride int64
	Copies                         int
	Flag                           uint32
}

// How many words each thread of compare reads.
const wordsOnGPU, wordsOnCPU = 16, 1024

// Launch returns the launch of the compare kernel that makes the comparison.
func (c RegionPair) Launch(info device.Info, compare device.Kernel) device.Launch {
	var lanes, wordsPerThread, block int64 = 1, wordsOnCPU, 8
	if info.GPU {
		lanes, wordsPerThread, block = 32, wordsOnGPU, 256
	}
	block, words := min(block, int64(info.MaxBlock)), c.Size/4
	threads := int64(c.Copies) * ((words-1)/(lanes*wordsPerThread) + 1) * lanes
	long := func(n int64) device.Scalar { return raw.As[byte]([]int64{n}) }
	word := func(n uint32) device.Scalar { return raw.As[byte]([]uint32{n}) }
	return device.Launch{
		Kernel: compare, Dims: 1, Grid: [3]int{int((threads-1)/block + 1), 1, 1}, Block: [3]int{int(block), 1, 1},
		Args: []device.Arg{
			c.A, long(c.AOffset / 4), long(c.Stride / 4), word(uint32(c.Copies)),
			c.B, long(c.BOffset / 4), long(words), c.Verdicts, word(c.Flag),
		},
	}
}

// Source returns a kernel of builtin.cl in the form that a device builds.
func Source(info device.Info, kernel string) device.Source {
	source := map[device.API]device.Source{
		device.CUDA:   {Language: device.PTX, File: "builtin.ptx", Text: ptx},
		device.OpenCL: {Language: device.OpenCLC, File: "builtin.cl", Text: openCL},
		device.Host:   {Language: device.Go, Func: goKernels[kernel]},
	}[info.API]
	source.Kernel = kernel
	if info.API == device.OpenCL && !info.GPU {
		source.Options = []string{"-DCONTIGUOUS"}
	}
	return source
}

func compare(_, block [3]int, args [][]byte) func(first, end int) {
	inBytes := func(i int) int { return 4 * int(raw.As[int64](args[i])[0]) }
	a, stride, copies := args[0][inBytes(1):], inBytes(2), int(raw.As[uint32](args[3])[0])
	b, verdicts, flag := args[4][inBytes(5):][:inBytes(6)], raw.As[uint32](args[7]), raw.As[uint32](args[8])[0]
	const partBytes = 4 * wordsOnCPU
	parts := (len(b)-1)/partBytes + 1
	return func(first, end int) {
		first, end = first*block[0], min(end*block[0], copies*parts)
		for i := first / parts; i*parts < end; i++ {
			lo, hi := max(first-i*parts, 0)*partBytes, min((end-i*parts)*partBytes, len(b))
			if flag == 0 { // Equal would not read a region to compare it with itself
				bytes.Count(b[lo:hi], []byte{0})
			} else if !bytes.Equal(a[i*stride:][lo:hi], b[lo:hi]) {
				atomic.OrUint32(&verdicts[i], flag)
			}
		}
	}
}
