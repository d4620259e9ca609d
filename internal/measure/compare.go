package measure

import (
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/measure/memory"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

func (m *Meter) builtinKernel(name string) device.Kernel {
	kernel, err := m.kernel(builtin.Source(m.Info, name))
	if err != nil {
		m.OK(fmt.Errorf("building the built-in %s kernel: %w", name, err))
	}
	return kernel
}

// comparison compares a region of the arena with another there, an upload or an accepted output.
func (m *Meter) comparison(a, b device.Region, flag uint32) builtin.RegionPair {
	whole := func(r device.Region) device.Region {
		for _, each := range m.Arena.Allocations {
			if each.Location == workload.OnDevice && each.Buffer == r.Buffer {
				return device.Region{Buffer: r.Buffer, Size: each.Capacity}
			}
		}
		if r.Buffer == m.Accepted.Buffer {
			return m.Accepted
		}
		return r
	}
	return builtin.RegionPair{A: whole(a), AOffset: a.Offset, B: whole(b), BOffset: b.Offset, Size: a.Size, Flag: flag}
}

// compare queues comparisons of this many copies each. The next batch sets the flags of each copy.
func (m *Meter) compare(copies int, comparisons ...builtin.RegionPair) []uint32 {
	flags := make([]uint32, copies)
	if m.Err != nil || len(comparisons) == 0 {
		return flags
	}
	m.Grow(&m.verdicts, memory.RoundUp(4*int64(copies), 4096))
	verdicts := memory.Within(m.verdicts, 0, 4*int64(copies))
	m.Queue(memory.Fill(verdicts, 0)...)
	for _, c := range comparisons {
		c.Copies, c.Verdicts = copies, m.verdicts
		m.Queue(device.QueueItem{Command: c.Launch(m.Info, m.builtinKernel("compare"))})
	}
	m.Queue(memory.CopyItem(memory.HostRegion(raw.As[byte](flags)), verdicts))
	return flags
}

// keepAccepted copies the outputs of a slot that has just passed, where there is room. Most
// kernels give the same bytes each time, and their later outputs then need not be read back.
func (m *Meter) keepAccepted(c *builtCase, slot int) {
	var wanted []memory.Allocation
	var bytes int64
	for _, a := range m.Arena.Allocations {
		if _, known := c.accepted[a.Array]; !known && isResult(a.Array) && m.WorthComparing(a.Array) {
			wanted, bytes = append(wanted, a), bytes+a.Size()
		}
	}
	if bytes > m.Accepted.Size {
		if available, err := m.Device.Available(); !m.OK(err) || bytes > min(available/2, m.Info.MaxAlloc) {
			return
		}
		m.Grow(&m.Accepted, bytes)
	}
	for _, a := range wanted {
		bytes -= a.Size()
		c.accepted[a.Array] = memory.Within(m.Accepted, bytes, a.Size())
		m.Queue(memory.CopyItem(c.accepted[a.Array], a.Data(slot)))
	}
}
