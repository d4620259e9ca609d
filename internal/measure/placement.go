package measure

import (
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A GPU's cache is in slices, some nearer than others, and the physical address picks the
// slice. A large array covers them all, but the time of an atomic on a small one depends on
// where that lies. So small arrays go into buffers that are a worker's first allocations,
// where earlier points cannot move them.
const (
	fixedBuffers = 16
	fixedBytes   = 1 << 20
)

// allocateFixed makes the fixed buffers, unless they exist. A CPU gets each only once it is needed.
func (m *memory) allocateFixed() error {
	m.hasFixed = true
	for m.Info.GPU && len(m.fixed) < fixedBuffers {
		if err := m.addFixed(); err != nil {
			return err
		}
	}
	return m.flush()
}

func (m *memory) addFixed() error {
	region, err := m.alloc(fixedBytes)
	if err != nil {
		return err
	}
	m.fixed = append(m.fixed, region.Buffer)
	m.enqueue(fill(within(region, 0, 4), 0)...) // OpenCL may place a buffer only at its first use
	return nil
}

// placeSmall gives the fixed buffers, in order, to the allocations that fit one.
func (m *memory) placeSmall(allocations []allocation, slots int) error {
	used := 0
	for i := 0; m.hasFixed && i < len(allocations) && used < fixedBuffers; i++ {
		a := &allocations[i]
		if a.Location != workload.OnDevice || a.library != nil || a.need(slots) > fixedBytes {
			continue
		}
		if used == len(m.fixed) {
			if err := m.addFixed(); err != nil {
				return err
			}
		}
		a.buffer, a.capacity, a.fixed = m.fixed[used], fixedBytes, true
		used++
	}
	return nil
}
