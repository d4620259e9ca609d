package measure

import (
	"encoding/binary"
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/workload"
)

func (m *Meter) builtinKernel(name string) device.Kernel {
	kernel, err := m.kernel(builtin.Source(m.info, name))
	if err != nil {
		m.ok(fmt.Errorf("building the built-in %s kernel: %w", name, err))
	}
	return kernel
}

// comparesOnDevice reports whether reading an array back would cost more than a kernel.
func comparesOnDevice(a *workload.Array) bool {
	return a.Size() >= 1<<20 && a.Size()%4 == 0 && (a.Exact().ID != 0 || a.Role == workload.Input)
}

// sameOnDevice reports whether a region holds want.
func (m *Meter) sameOnDevice(region device.Region, want workload.Data) bool {
	if m.verdict.Buffer == nil {
		m.verdict = m.alloc(4)
	}
	words, block := region.Size/4, min(256, m.info.MaxBlock)
	answer := []byte{1, 1, 1, 1}
	m.do(
		device.QueueItem{Command: device.Fill{Dst: m.verdict}},
		device.QueueItem{Command: device.Launch{
			Kernel: m.builtinKernel("compare"), Dims: 1,
			Grid:  [3]int{int(ceilDiv(words, int64(block)*builtin.WordsPerThread)), 1, 1},
			Block: [3]int{block, 1, 1},
			Args:  []device.Arg{region, m.uploaded(want), device.Scalar(binary.LittleEndian.AppendUint64(nil, uint64(words))), m.verdict},
		}},
		copyItem(hostRegion(answer), m.verdict),
	)
	return binary.LittleEndian.Uint32(answer) == 0
}
