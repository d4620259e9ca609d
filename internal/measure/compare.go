package measure

import (
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// Reading an array back costs more than comparing it on the device from the first of
// these sizes, if that takes an upload or may be the only use of the compare kernel, and
// otherwise from the second.
const (
	worthUploading = 1 << 20
	worthComparing = 64 << 10
)

func (m *Meter) builtinKernel(name string) device.Kernel {
	kernel, err := m.kernel(builtin.Source(m.info, name))
	if err != nil {
		m.ok(fmt.Errorf("building the built-in %s kernel: %w", name, err))
	}
	return kernel
}

// comparesOnDevice reports whether an array is first compared with its exact content there.
func comparesOnDevice(a *workload.Array) bool {
	return a.Location == workload.OnDevice && a.Size() >= worthUploading && a.Size()%4 == 0 && (a.Exact().ID != 0 || a.Role == workload.Input)
}

// compare makes comparisons of this many copies each, and returns the flags of each copy.
func (m *Meter) compare(copies int, comparisons ...builtin.Comparison) []uint32 {
	flags := make([]uint32, copies)
	if m.err != nil || len(comparisons) == 0 {
		return flags
	}
	m.grow(&m.verdicts, 4*int64(copies))
	verdicts := within(m.verdicts, 0, 4*int64(copies))
	items := fill(verdicts, 0)
	for _, c := range comparisons {
		c.Copies, c.Verdicts = copies, verdicts
		items = append(items, device.QueueItem{Command: c.Launch(m.info, m.builtinKernel("compare"))})
	}
	m.do(append(items, copyItem(hostRegion(raw.As[byte](flags)), verdicts))...)
	return flags
}

// words is a slot's data, rounded up to whole words with bytes of its guard band.
func (a allocation) words(slot int) device.Region {
	return within(a.data(slot), 0, roundUp(a.Size(), 4))
}

// keepAccepted copies the outputs of a slot that has just passed, where there is room. Most
// kernels give the same bytes each time, and their later outputs then need not be read back.
func (m *Meter) keepAccepted(c *builtCase, slot int) {
	var wanted []allocation
	var bytes int64
	for _, a := range m.arena.allocations {
		if _, known := c.accepted[a.Array]; !known && isResult(a.Array) && a.Location == workload.OnDevice && a.Size() >= worthComparing && a.Size()%4 == 0 {
			wanted, bytes = append(wanted, a), bytes+a.Size()
		}
	}
	if bytes > m.accepted.Size {
		if available, err := m.device.Available(); !m.ok(err) || bytes > min(available/2, m.info.MaxAlloc) {
			return
		}
		m.grow(&m.accepted, bytes)
	}
	var items []device.QueueItem
	for _, a := range wanted {
		bytes -= a.Size()
		c.accepted[a.Array] = within(m.accepted, bytes, a.Size())
		items = append(items, copyItem(c.accepted[a.Array], a.data(slot)))
	}
	m.do(items...)
}

// read returns a region's bytes, which last until the next call.
func (m *Meter) read(region device.Region) []byte {
	got, onHost := hostBytes(region)
	if !onHost {
		if int64(cap(m.staging)) < region.Size {
			m.staging = raw.Make(region.Size)
		}
		got = m.staging[:region.Size]
		m.do(copyItem(hostRegion(got), region))
	}
	return got
}
