package memory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/machine"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// coldFactor caches of other data pass before a cold byte is touched again.
	coldFactor = 4
	// AssumedCache stands in where a device does not tell its cache's size.
	AssumedCache = 256 << 20
	// tailSlack keeps an overrun of the last slot inside its allocation.
	tailSlack = 256 << 10
)

// An Arena holds copies of a case's arrays, called slots. A hot case has one. A cold
// case has enough to outrun the cache, and the cursor rotates through them from op to
// op and from point to point.
type Arena struct {
	Rotation
	content     string // what the slots were filled with; empty if they need filling again
	Cursor      int
	Used        int          // how many slots before the cursor the point has used since they were filled
	Allocations []Allocation // one for each array of the case
}

// A Rotation is how many slots an arena has, and how they are filled.
type Rotation struct {
	Slots int
	// Seeds is how many of the last slots the others are copied from.
	Seeds int
	// refill is set where a rotation touches too little to outrun the cache, as when the
	// arrays are smaller than their guard bands. Each rotation then starts with a refill.
	refill bool
}

// An Allocation holds all copies of one array, each between two guard bands.
type Allocation struct {
	*workload.Array
	library  allocator // if set, it stands in for the device's own allocator
	Buffer   device.Buffer
	Capacity int64
	fixed    bool // the buffer is one of the manager's fixed ones, and outlives the arena

	Guard, Stride int64
}

// An allocator is a [workload.Launcher] that wants its own CUDA memory.
type allocator interface {
	AllocCUDA(size int64) (address uintptr, free func() error, err error)
}

// An adopter is a device that can use memory which another library allocated.
type adopter interface {
	Adopt(size int64, alloc func() (address uintptr, free func() error, err error)) (device.Buffer, error)
}

func newAllocation(c workload.Case, array *workload.Array, info device.Info) Allocation {
	a := Allocation{Array: array, Stride: array.Size()}
	if !info.Checked && a.Location != workload.NativePipe {
		// Large arrays start on a page, as they would from any allocator.
		a.Guard = max(info.Align, 512)
		if a.Size() >= 64<<10 {
			a.Guard = max(a.Guard, 4096)
		}
		a.Stride = RoundUp(a.Size(), a.Guard) + 2*a.Guard
	}
	for _, step := range slices.Concat(c.Steps, c.Reset) {
		if library, ok := step.Launcher.(allocator); ok && a.Location == workload.OnDevice {
			a.library = library
		}
	}
	return a
}

// need is the bytes that the allocation takes in an arena of this many slots.
func (a Allocation) need(slots int) int64 {
	if a.Guard == 0 {
		return a.Size()
	}
	return a.Slots(0, slots).Size + tailSlack
}

// Slots returns count copies from first on, with their guard bands. Only the device's
// memory has more than one.
func (a Allocation) Slots(first, count int) device.Region {
	if a.Location != workload.OnDevice {
		first, count = 0, 1
	}
	return device.Region{Buffer: a.Buffer, Offset: int64(first) * a.Stride, Size: int64(count) * a.Stride}
}

// Data returns a slot without its guard bands.
func (a Allocation) Data(slot int) device.Region { return Within(a.Slots(slot, 1), a.Guard, a.Size()) }

// Guards returns the bands after and before a slot's data.
func (a Allocation) Guards(slot int) [2]device.Region {
	whole, end := a.Slots(slot, 1), a.Guard+a.Size()
	return [2]device.Region{Within(whole, end, a.Stride-end), Within(whole, 0, a.Guard)}
}

// Invalidate has the slots filled again before their next use.
func (a *Arena) Invalidate() { a.content = "" }

func (a *Arena) release() (err error) {
	for _, each := range a.Allocations {
		if each.Buffer != nil && !each.fixed {
			err = errors.Join(err, each.Buffer.Free())
		}
	}
	*a = Arena{}
	return err
}

// Advance returns the slot for the next op, and moves the cursor.
func (a *Arena) Advance() int {
	slot := a.Cursor % a.Slots
	a.Cursor, a.Used = slot+1, min(a.Used+1, a.Slots)
	return slot
}

// ColdBytes is how much must pass before a byte is cold again.
func (m *Manager) ColdBytes() int64 { return coldFactor * cmp.Or(m.Info.CacheBytes, AssumedCache) }

// rotations lists the arenas that serve c, best first.
func (m *Manager) rotations(c workload.Case, allocations []Allocation) []Rotation {
	single := Rotation{Slots: 1, Seeds: 1}
	touched := c.Footprint()
	if !c.Cold || touched == 0 || m.Info.Checked || m.untimed {
		return []Rotation{single}
	}
	if c.Bytes > 0 {
		touched = min(touched, c.Bytes)
	}
	var stride int64
	for _, a := range allocations {
		if a.Location == workload.OnDevice {
			stride += a.Stride
		}
	}
	others, most := ceilDiv(m.ColdBytes(), touched), ceilDiv(2*m.ColdBytes(), stride)
	rotating := Rotation{refill: others > most}
	others = min(others, most)
	rotating.Seeds = int(ceilDiv(others, 16))
	rotating.Slots = int(others) + rotating.Seeds
	if touched >= m.ColdBytes() {
		return []Rotation{rotating, single} // an op outruns the cache by itself
	}
	return []Rotation{rotating}
}

// reserve makes the arena the best one for c that fits, or says which limit c is
// past before it allocates anything.
func (m *Manager) reserve(c workload.Case) (err error) {
	allocations := lists.Map(c.Arrays, func(array *workload.Array) Allocation { return newAllocation(c, array, m.Info) })
	for _, r := range m.rotations(c, allocations) {
		if err = m.checkRoom(allocations, r.Slots); err != nil { // then free what earlier points left
			err = cmp.Or(m.Arena.release(), m.uploads.evict(0), free(&m.Accepted), m.checkRoom(allocations, r.Slots))
		}
		if err == nil {
			return m.allocate(allocations, r)
		}
	}
	return err
}

// reusable reports whether the arena's i'th allocation can serve a.
func (m *Manager) reusable(i int, a Allocation, slots int) bool {
	if i >= len(m.Arena.Allocations) {
		return false
	}
	old, need := m.Arena.Allocations[i], a.need(slots)
	return old.Buffer != nil && !old.fixed && old.Location == a.Location && a.Location != workload.NativePipe &&
		old.library == nil && a.library == nil && old.Capacity >= need && (old.Capacity == need || !m.Info.Checked)
}

// checkRoom skips the point unless what it needs, beyond what is held already, is free.
func (m *Manager) checkRoom(allocations []Allocation, slots int) (err error) {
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
		if a.Role != workload.Input && m.ComparesOnDevice(a.Array) && m.uploads.index(a.Want) < 0 {
			need.Device += a.Size()
		}
		if a.Verified() && !m.ComparesOnDevice(a.Array) {
			readBack = max(readBack, a.Size()-int64(cap(m.staging)))
		}
	}
	if need.Host += readBack; need.Device > 0 || need.Host > 0 {
		if room.Device, err = m.Device.Available(); err != nil {
			return err
		}
		room.Host = machine.AvailableMemory()
	}
	return need.Check(m.Info, room)
}

func (m *Manager) allocate(allocations []Allocation, r Rotation) error {
	next := Arena{Rotation: r, Allocations: allocations, Cursor: m.Arena.Cursor}
	if r == m.Arena.Rotation {
		next.content = m.Arena.content
	}
	m.placeSmall(allocations, r.Slots)
	for i, a := range allocations {
		if a.fixed {
			if i >= len(m.Arena.Allocations) || m.Arena.Allocations[i].Buffer != a.Buffer {
				next.Invalidate()
			}
		} else if m.reusable(i, a, r.Slots) {
			old := &m.Arena.Allocations[i]
			allocations[i].Buffer, allocations[i].Capacity, old.Buffer = old.Buffer, old.Capacity, nil
		}
	}
	err := m.Arena.release()
	m.Arena = next
	for i := range allocations {
		if a := &allocations[i]; err == nil && a.Buffer == nil {
			m.Arena.Invalidate()
			a.Capacity = a.need(r.Slots)
			if a.Buffer, err = m.newBuffer(*a); err != nil {
				a.Buffer, err = nil, fmt.Errorf("allocating %s for %s: %w", SizeText(a.Capacity), a.Name, err)
			}
		}
	}
	return err
}

func (m *Manager) newBuffer(a Allocation) (device.Buffer, error) {
	pinner, pins := device.Capability[device.Pinner](m.Device)
	piper, pipes := device.Capability[device.Piper](m.Device)
	adopter, adopts := device.Capability[adopter](m.Device)
	switch {
	case a.Location == workload.NativePipe && pipes:
		return piper.NewPipe(a.Packet, a.Len/a.Packet)
	case a.Location == workload.Pinned && pins:
		return pinner.AllocPinned(a.Capacity)
	case a.Location == workload.Pageable:
		return make(device.Pageable, a.Capacity), nil
	case a.Location != workload.OnDevice:
		return nil, device.Skipf("this device has neither pinned memory nor pipes")
	case a.library != nil && adopts:
		return adopter.Adopt(a.Capacity, func() (uintptr, func() error, error) { return a.library.AllocCUDA(a.Capacity) })
	}
	return m.Device.Alloc(a.Capacity)
}
