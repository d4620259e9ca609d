package measure

import (
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// Reading an array back costs more than comparing it on the device from the first of these
// sizes on. In a test it is the second, as the compare kernel may not be needed otherwise.
const (
	worthComparing = 64 << 10
	worthBuilding  = 1 << 20
)

func (m *Meter) builtinKernel(name string) device.Kernel {
	kernel, err := m.kernel(builtin.Source(m.info, name))
	if err != nil {
		m.ok(fmt.Errorf("building the built-in %s kernel: %w", name, err))
	}
	return kernel
}

// comparesOnDevice reports whether an array is first compared with its exact content there.
func (m *Meter) comparesOnDevice(a *workload.Array) bool {
	return m.worthComparing(a) && (a.Exact().ID != 0 || isInput(a))
}

func (m *Meter) worthComparing(a *workload.Array) bool {
	return a.Location == workload.OnDevice && a.Size()%4 == 0 && (a.Size() >= worthBuilding || a.Size() >= worthComparing && !m.options.VerifyOnly)
}

// comparison compares a region of the arena with another there, an upload or an accepted output.
func (m *Meter) comparison(a, b device.Region, flag uint32) builtin.Comparison {
	whole := func(r device.Region) device.Region {
		for _, each := range m.arena.allocations {
			if each.Location == workload.OnDevice && each.buffer == r.Buffer {
				return device.Region{Buffer: r.Buffer, Size: each.capacity}
			}
		}
		if r.Buffer == m.accepted.Buffer {
			return m.accepted
		}
		return r
	}
	return builtin.Comparison{A: whole(a), AOffset: a.Offset, B: whole(b), BOffset: b.Offset, Size: a.Size, Flag: flag}
}

// compare queues comparisons of this many copies each. The next batch sets the flags of each copy.
func (m *Meter) compare(copies int, comparisons ...builtin.Comparison) []uint32 {
	flags := make([]uint32, copies)
	if m.err != nil || len(comparisons) == 0 {
		return flags
	}
	m.grow(&m.verdicts, roundUp(4*int64(copies), 4096))
	verdicts := within(m.verdicts, 0, 4*int64(copies))
	m.queue(fill(verdicts, 0)...)
	for _, c := range comparisons {
		c.Copies, c.Verdicts = copies, m.verdicts
		m.queue(device.QueueItem{Command: c.Launch(m.info, m.builtinKernel("compare"))})
	}
	m.queue(copyItem(hostRegion(raw.As[byte](flags)), verdicts))
	return flags
}

// keepAccepted copies the outputs of a slot that has just passed, where there is room. Most
// kernels give the same bytes each time, and their later outputs then need not be read back.
func (m *Meter) keepAccepted(c *builtCase, slot int) {
	var wanted []allocation
	var bytes int64
	for _, a := range m.arena.allocations {
		if _, known := c.accepted[a.Array]; !known && isResult(a.Array) && m.worthComparing(a.Array) {
			wanted, bytes = append(wanted, a), bytes+a.Size()
		}
	}
	if bytes > m.accepted.Size {
		if available, err := m.device.Available(); !m.ok(err) || bytes > min(available/2, m.info.MaxAlloc) {
			return
		}
		m.grow(&m.accepted, bytes)
	}
	for _, a := range wanted {
		bytes -= a.Size()
		c.accepted[a.Array] = within(m.accepted, bytes, a.Size())
		m.queue(copyItem(c.accepted[a.Array], a.data(slot)))
	}
}

// read returns a region's bytes, which last until the next call.
func (m *Meter) read(region device.Region) []byte {
	if got, onHost := hostBytes(region); onHost {
		m.do()
		return got
	}
	if int64(cap(m.staging)) < region.Size {
		m.staging = raw.Make(region.Size)
	}
	m.do(copyItem(hostRegion(m.staging[:region.Size]), region))
	return m.staging[:region.Size]
}

// queueRead returns memory that holds a small region's bytes after the next batch.
func (m *Meter) queueRead(region device.Region) []byte {
	got, onHost := hostBytes(region)
	if !onHost && region.Size > 0 {
		got = raw.Make(region.Size)
		m.queue(copyItem(hostRegion(got), region))
	}
	return got
}
