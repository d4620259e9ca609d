package measure

import (
	"cmp"
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/machine"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// coldBytes is how much must pass before a byte is cold again.
func (m *memory) coldBytes() int64 { return coldFactor * cmp.Or(m.Info.CacheBytes, assumedCache) }

// rotations lists the arenas that serve c, best first.
func (m *memory) rotations(c *builtCase, allocations []allocation) []rotation {
	single := rotation{slots: 1, seeds: 1}
	touched := c.Footprint()
	if !c.Cold || touched == 0 || m.Info.Checked || !c.timed() {
		return []rotation{single}
	}
	if c.Bytes > 0 {
		touched = min(touched, c.Bytes)
	}
	var stride int64
	for _, a := range allocations {
		if a.Location == workload.OnDevice {
			stride += a.stride
		}
	}
	others, most := ceilDiv(m.coldBytes(), touched), ceilDiv(2*m.coldBytes(), stride)
	rotating := rotation{refill: others > most}
	others = min(others, most)
	rotating.seeds = int(ceilDiv(others, 16))
	rotating.slots = int(others) + rotating.seeds
	if m.sharer(touched) != nil && touched >= farPastCache*m.coldBytes()/coldFactor {
		return []rotation{single}
	}
	if touched >= m.coldBytes() {
		return []rotation{rotating, single} // an op outruns the cache by itself
	}
	return []rotation{rotating}
}

// reserve makes the arena the best one for c that fits, or says which limit c is
// past before it allocates anything.
func (m *memory) reserve(c *builtCase) (err error) {
	allocations := lists.Map(c.Arrays, func(array *workload.Array) allocation { return newAllocation(c.Case, array, m.Info) })
	for _, r := range m.rotations(c, allocations) {
		err = m.checkRoom(c, allocations, r.slots)
		if err != nil { // then free what earlier points left
			m.passed = nil
			err = cmp.Or(m.arena.release(), m.uploads.evict(0), free(&m.accepted), m.checkRoom(c, allocations, r.slots))
		}
		if err == nil {
			return m.allocate(allocations, r)
		}
	}
	return err
}

// reusable reports whether what the arena has for its i'th array can serve a.
func (m *memory) reusable(i int, a allocation, slots int) bool {
	old, need := m.arena.owned(i), a.need(slots)
	return old != nil && old.Location == a.Location && a.Location != workload.NativePipe &&
		old.library == nil && a.library == nil && old.capacity >= need && (old.capacity == need || !m.Info.Checked)
}

// checkRoom skips the point unless what it needs, beyond what is held already, is free.
func (m *memory) checkRoom(c *builtCase, allocations []allocation, slots int) (err error) {
	var need, room workload.MemorySize
	var readBack int64
	for i, a := range allocations {
		if a.Location != workload.Pageable {
			need.Largest = max(need.Largest, a.need(slots))
		}
		switch {
		case m.reusable(i, a, slots):
		case a.OnHost():
			need.Host += a.need(slots)
		default:
			need.Device += a.need(slots)
		}
		if a.Location != workload.OnDevice {
			continue
		}
		if a.Initial.Bytes != nil && m.needsUpload(a.Initial) {
			need.Device += a.Size()
		}
		if a.Role != workload.Input && c.comparesOnDevice(a.Array) && m.needsUpload(a.Want) {
			need.Device += a.Size()
		}
		if a.Verified() && !c.comparesOnDevice(a.Array) && !m.views(a.Array) {
			readBack = max(readBack, a.Size()-int64(cap(m.staging)))
		}
	}
	need.Host += readBack
	if need.Device > 0 || need.Host > 0 {
		if room.Device, err = m.device.Available(); err != nil {
			return err
		}
		room.Host = machine.AvailableMemory()
	}
	return need.Check(m.Info, room)
}

func (m *memory) allocate(allocations []allocation, r rotation) error {
	next := arena{rotation: r, allocations: allocations, cursor: m.arena.cursor}
	if r == m.arena.rotation {
		next.content = m.arena.content
	}
	if err := m.placeSmall(allocations, r.slots); err != nil {
		return err
	}
	for i := range allocations {
		a, old := &allocations[i], m.arena.owned(i)
		switch {
		case a.fixed && old != nil && m.Info.SharesMemory:
			a.spare, old.buffer = new(*old), nil
		case !a.fixed && m.reusable(i, *a, r.slots):
			a.buffer, a.capacity = old.buffer, old.capacity
		}
		if i >= len(m.arena.allocations) || m.arena.allocations[i].buffer != a.buffer {
			next.invalidate()
		}
		if old != nil && old.buffer == a.buffer {
			old.buffer = nil
		}
	}
	err := m.arena.release()
	m.arena = next
	for i := range allocations {
		if a := &allocations[i]; err == nil && a.buffer == nil {
			m.arena.invalidate()
			a.capacity = a.need(r.slots)
			a.buffer, err = m.newBuffer(*a)
			if err != nil {
				a.buffer, err = nil, fmt.Errorf("allocating %s for %s: %w", sizeText(a.capacity), a.Name, err)
			}
		}
	}
	return err
}

func (m *memory) newBuffer(a allocation) (device.Buffer, error) {
	pinner, pins := device.Capability[device.Pinner](m.device)
	piper, pipes := device.Capability[device.Piper](m.device)
	adopter, adopts := device.Capability[device.Adopter](m.device)
	switch {
	case a.Location == workload.NativePipe && pipes:
		return piper.NewPipe(a.Packet, a.Len/a.Packet)
	case a.Location == workload.Pinned && pins:
		return pinner.AllocPinned(a.capacity)
	case a.Location == workload.Pageable:
		return new(make(device.Pageable, a.capacity)), nil
	case a.Location != workload.OnDevice:
		return nil, device.Skipf("this device has neither pinned memory nor pipes")
	case a.library != nil && adopts:
		return adopter.Adopt(a.capacity, func() (uintptr, func() error, error) { return a.library.AllocCUDA(a.capacity) })
	}
	return m.device.Alloc(a.capacity)
}
