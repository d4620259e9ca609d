package measure

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/machine"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// coldFactor caches of other data pass before a cold byte is touched again.
	coldFactor = 4
	// assumedCache stands in where a device does not tell its cache's size.
	assumedCache = 256 << 20
	// tailSlack keeps an overrun of the last slot inside its allocation.
	tailSlack = 256 << 10
)

// An arena holds copies of a case's arrays, called slots. A hot case has one. A cold
// case has enough to outrun the cache, and the cursor rotates through them from op to
// op and from point to point.
type arena struct {
	rotation
	content     string // what the slots were filled with; empty if they need filling again
	cursor      int
	used        int          // how many slots before the cursor the point has used since they were filled
	allocations []allocation // one for each array of the case
}

// A rotation is how many slots an arena has, and how they are filled.
type rotation struct {
	slots int
	// seeds is how many of the last slots the others are copied from.
	seeds int
	// refill is set where a rotation touches too little to outrun the cache, as when the
	// arrays are smaller than their guard bands. Each rotation then starts with a refill.
	refill bool
}

// An allocation holds all copies of one array, each between two guard bands.
type allocation struct {
	*workload.Array
	library  allocator // if set, it stands in for the device's own allocator
	buffer   device.Buffer
	capacity int64

	guard, stride int64
}

// An allocator is a [workload.Launcher] that wants its own CUDA memory.
type allocator interface {
	AllocCUDA(size int64) (address uintptr, free func() error, err error)
}

// An adopter is a device that can use memory which another library allocated.
type adopter interface {
	Adopt(size int64, alloc func() (address uintptr, free func() error, err error)) (device.Buffer, error)
}

func newAllocation(c workload.Case, array *workload.Array, info device.Info) allocation {
	a := allocation{Array: array, stride: array.Size()}
	if !info.Checked && a.Location != workload.NativePipe {
		// Large arrays start on a page, as they would from any allocator.
		a.guard = max(info.Align, 512)
		if a.Size() >= 64<<10 {
			a.guard = max(a.guard, 4096)
		}
		a.stride = roundUp(a.Size(), a.guard) + 2*a.guard
	}
	for _, step := range slices.Concat(c.Steps, c.Reset) {
		if library, ok := step.Launcher.(allocator); ok && a.Location == workload.OnDevice {
			a.library = library
		}
	}
	return a
}

// need is the bytes that the allocation takes in an arena of this many slots.
func (a allocation) need(slots int) int64 {
	if a.guard == 0 {
		return a.Size()
	}
	return a.slots(0, slots).Size + tailSlack
}

// slots returns count copies from first on, with their guard bands. Only the device's
// memory has more than one.
func (a allocation) slots(first, count int) device.Region {
	if a.Location != workload.OnDevice {
		first, count = 0, 1
	}
	return device.Region{Buffer: a.buffer, Offset: int64(first) * a.stride, Size: int64(count) * a.stride}
}

func (a allocation) data(slot int) device.Region { return within(a.slots(slot, 1), a.guard, a.Size()) }

// guards returns the bands after and before a slot's data.
func (a allocation) guards(slot int) [2]device.Region {
	whole, end := a.slots(slot, 1), a.guard+a.Size()
	return [2]device.Region{within(whole, end, a.stride-end), within(whole, 0, a.guard)}
}

func (a *arena) invalidate() { a.content = "" }

func (a *arena) release() (err error) {
	for _, each := range a.allocations {
		if each.buffer != nil {
			err = errors.Join(err, each.buffer.Free())
		}
	}
	*a = arena{}
	return err
}

// advance returns the slot for the next op, and moves the cursor.
func (a *arena) advance() int {
	slot := a.cursor % a.slots
	a.cursor, a.used = slot+1, min(a.used+1, a.slots)
	return slot
}

// coldBytes is how much must pass before a byte is cold again.
func (m *Meter) coldBytes() int64 { return coldFactor * cmp.Or(m.info.CacheBytes, assumedCache) }

// rotations lists the arenas that serve c, best first.
func (m *Meter) rotations(c workload.Case, allocations []allocation) []rotation {
	single := rotation{slots: 1, seeds: 1}
	touched := c.Footprint()
	if !c.Cold || touched == 0 || m.info.Checked || m.options.VerifyOnly {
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
	if touched >= m.coldBytes() {
		return []rotation{rotating, single} // an op outruns the cache by itself
	}
	return []rotation{rotating}
}

// reserve makes the arena the best one for c that fits, or says which limit c is
// past before it allocates anything.
func (m *Meter) reserve(c workload.Case) (err error) {
	allocations := each(c.Arrays, func(array *workload.Array) allocation { return newAllocation(c, array, m.info) })
	for _, r := range m.rotations(c, allocations) {
		if err = m.checkRoom(allocations, r.slots); err != nil { // then free what earlier points left
			err = cmp.Or(m.arena.release(), m.uploads.evict(0), free(&m.accepted), m.checkRoom(allocations, r.slots))
		}
		if err == nil {
			return m.allocate(allocations, r)
		}
	}
	return err
}

// reusable reports whether the arena's i'th allocation can serve a.
func (m *Meter) reusable(i int, a allocation, slots int) bool {
	if i >= len(m.arena.allocations) {
		return false
	}
	old, need := m.arena.allocations[i], a.need(slots)
	return old.buffer != nil && old.Location == a.Location && a.Location != workload.NativePipe &&
		old.library == nil && a.library == nil && old.capacity >= need && (old.capacity == need || !m.info.Checked)
}

// checkRoom skips the point unless what it needs, beyond what is held already, is free.
func (m *Meter) checkRoom(allocations []allocation, slots int) (err error) {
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
		if a.Initial.Bytes != nil && m.uploads.index(a.Initial) < 0 {
			need.Device += a.Size()
		}
		if a.Role != workload.Input && m.comparesOnDevice(a.Array) && m.uploads.index(a.Want) < 0 {
			need.Device += a.Size()
		}
		if a.Verified() && !m.comparesOnDevice(a.Array) {
			readBack = max(readBack, a.Size()-int64(cap(m.staging)))
		}
	}
	if need.Host += readBack; need.Device > 0 || need.Host > 0 {
		if room.Device, err = m.device.Available(); err != nil {
			return err
		}
		room.Host = machine.AvailableMemory()
	}
	return need.Check(m.info, room)
}

func (m *Meter) allocate(allocations []allocation, r rotation) error {
	next := arena{rotation: r, allocations: allocations, cursor: m.arena.cursor}
	if r == m.arena.rotation {
		next.content = m.arena.content
	}
	for i := range allocations {
		if m.reusable(i, allocations[i], r.slots) {
			old := &m.arena.allocations[i]
			allocations[i].buffer, allocations[i].capacity, old.buffer = old.buffer, old.capacity, nil
		}
	}
	err := m.arena.release()
	m.arena = next
	for i := range allocations {
		if a := &allocations[i]; err == nil && a.buffer == nil {
			m.arena.invalidate()
			a.capacity = a.need(r.slots)
			if a.buffer, err = m.newBuffer(*a); err != nil {
				a.buffer, err = nil, fmt.Errorf("allocating %s for %s: %w", size(a.capacity), a.Name, err)
			}
		}
	}
	return err
}

func (m *Meter) newBuffer(a allocation) (device.Buffer, error) {
	pinner, pins := device.Capability[device.Pinner](m.device)
	piper, pipes := device.Capability[device.Piper](m.device)
	adopter, adopts := device.Capability[adopter](m.device)
	switch {
	case a.Location == workload.NativePipe && pipes:
		return piper.NewPipe(a.Packet, a.Len/a.Packet)
	case a.Location == workload.Pinned && pins:
		return pinner.AllocPinned(a.capacity)
	case a.Location == workload.Pageable:
		return make(device.Pageable, a.capacity), nil
	case a.Location != workload.OnDevice:
		return nil, device.Skipf("this device has neither pinned memory nor pipes")
	case a.library != nil && adopts:
		return adopter.Adopt(a.capacity, func() (uintptr, func() error, error) { return a.library.AllocCUDA(a.capacity) })
	}
	return m.device.Alloc(a.capacity)
}
