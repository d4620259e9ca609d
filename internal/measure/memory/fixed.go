package memory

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

func (m *Manager) allocateFixed() {
	for len(m.fixed) < fixedBuffers && m.Err == nil {
		if r := m.Alloc(fixedBytes); m.Err == nil {
			m.fixed = append(m.fixed, r.Buffer)
			m.Queue(Fill(Within(r, 0, 4), 0)...) // OpenCL may place a buffer only at its first use
		}
	}
	m.Do()
}

// placeSmall gives the fixed buffers, in order, to the allocations that fit one.
func (m *Manager) placeSmall(allocations []Allocation, slots int) {
	free := m.fixed
	for i := range allocations {
		if a := &allocations[i]; len(free) > 0 && a.Location == workload.OnDevice && a.library == nil && a.need(slots) <= fixedBytes {
			a.Buffer, a.Capacity, a.fixed, free = free[0], fixedBytes, true, free[1:]
		}
	}
}
