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

// WordsPerThread is how many words each thread of compare reads.
const WordsPerThread = 16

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
	a, b, verdict := args[0], args[1], raw.As[uint32](args[3])
	perBlock := block[0] * WordsPerThread * 4
	return func(first, end int) {
		lo, hi := first*perBlock, min(end*perBlock, len(a))
		if !bytes.Equal(a[lo:hi], b[lo:hi]) {
			atomic.StoreUint32(&verdict[0], 1)
		}
	}
}
