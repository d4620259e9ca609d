package measure

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
)

//go:generate go run github.com/kernmeter/kernmeter/internal/tools/genptx own.cu

// The harness's own kernels. CUDA takes the PTX, so that it needs no NVRTC.
var (
	//go:embed own.ptx
	ownPTX string
	//go:embed own.cl
	ownOpenCL string

	ownGo = map[string]device.HostFunc{
		"nothing": func(_, _ [3]int, _ [][]byte) func(int, int) { return func(int, int) {} },
		"compare": compareOnHost,
	}
)

// wordsPerThread is the length of a thread's share in compare.
const wordsPerThread = 16

func compareOnHost(_, block [3]int, args [][]byte) func(first, end int) {
	a, b, verdict := args[0], args[1], raw.As[uint32](args[3])
	perBlock := block[0] * wordsPerThread * 4
	return func(first, end int) {
		lo, hi := first*perBlock, min(end*perBlock, len(a))
		if !bytes.Equal(a[lo:hi], b[lo:hi]) {
			atomic.StoreUint32(&verdict[0], 1)
		}
	}
}

func (m *Meter) ownKernel(name string) (device.Kernel, error) {
	source := map[device.API]device.Source{
		device.CUDA:   {Language: device.PTX, File: "own.ptx", Text: ownPTX},
		device.OpenCL: {Language: device.OpenCLC, File: "own.cl", Text: ownOpenCL},
		device.Host:   {Language: device.Go, Func: ownGo[name]},
	}[m.info.API]
	source.Kernel = name
	if m.info.API == device.OpenCL && !m.info.GPU {
		source.Options = []string{"-DCONTIGUOUS"}
	}
	kernel, err := m.kernel(source)
	if err != nil {
		return nil, fmt.Errorf("building the harness's %s kernel: %w", name, err)
	}
	return kernel, nil
}

// comparesOnDevice reports whether reading b back would cost more than a kernel.
func comparesOnDevice(b *Buffer) bool {
	return b.Exact.Bytes != nil && b.Size >= 1<<20 && b.Size%4 == 0 && (b.Exact.ID != 0 || b.Role == Input)
}

// sameOnDevice reports whether a region holds want.
func (m *Meter) sameOnDevice(region device.Region, want Data) (bool, error) {
	master, err := m.master(want)
	if err != nil {
		return false, err
	}
	kernel, err := m.ownKernel("compare")
	if err != nil {
		return false, err
	}
	if m.verdict == nil {
		if m.verdict, err = m.device.Alloc(4); err != nil {
			return false, err
		}
	}
	verdict := device.Region{Buffer: m.verdict, Size: 4}
	words, block := region.Size/4, min(256, m.info.MaxBlock)
	answer := []byte{1, 1, 1, 1}
	err = m.do(
		device.Step{Command: device.Fill{Dst: verdict}},
		device.Step{Command: device.Launch{
			Kernel: kernel, Dims: 1,
			Grid:  [3]int{int(ceilDiv(words, int64(block)*wordsPerThread)), 1, 1},
			Block: [3]int{block, 1, 1},
			Args:  []device.Arg{region, master, device.Scalar(binary.LittleEndian.AppendUint64(nil, uint64(words))), verdict},
		}},
		copyStep(hostRegion(answer), verdict),
	)
	return err == nil && binary.LittleEndian.Uint32(answer) == 0, err
}
