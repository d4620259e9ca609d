package measure

import (
	"encoding/binary"
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/workload"
)

func (m *Meter) builtinKernel(name string) (device.Kernel, error) {
	kernel, err := m.kernel(builtin.Source(m.info, name))
	if err != nil {
		return nil, fmt.Errorf("building the harness's %s kernel: %w", name, err)
	}
	return kernel, nil
}

// comparesOnDevice reports whether reading an array back would cost more than a kernel.
func comparesOnDevice(a *workload.Array) bool {
	return a.Size() >= 1<<20 && a.Size()%4 == 0 && (a.Exact().ID != 0 || a.Role == workload.Input)
}

// sameOnDevice reports whether a region holds want.
func (m *Meter) sameOnDevice(region device.Region, want workload.Data) (bool, error) {
	reference, err := m.uploaded(want)
	if err != nil {
		return false, err
	}
	kernel, err := m.builtinKernel("compare")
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
		device.QueueItem{Command: device.Fill{Dst: verdict}},
		device.QueueItem{Command: device.Launch{
			Kernel: kernel, Dims: 1,
			Grid:  [3]int{int(ceilDiv(words, int64(block)*builtin.WordsPerThread)), 1, 1},
			Block: [3]int{block, 1, 1},
			Args:  []device.Arg{region, reference, device.Scalar(binary.LittleEndian.AppendUint64(nil, uint64(words))), verdict},
		}},
		copyItem(hostRegion(answer), verdict),
	)
	return err == nil && binary.LittleEndian.Uint32(answer) == 0, err
}
