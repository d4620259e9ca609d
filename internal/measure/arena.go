package measure

import (
	"errors"
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/machine"
)

const (
	// coldFactor caches of other data pass before a cold byte is touched again.
	coldFactor = 4
	// assumedCache stands in where a device does not tell its cache's size.
	assumedCache = 256 << 20
	// tailSlack keeps an overrun of a rack's last copy inside its allocation.
	tailSlack = 256 << 10
)

// An arena holds copies of a case's buffers, called slots. A hot case has one. A
// cold case has enough to outrun the cache, and the cursor goes round them from
// op to op and from point to point.
type arena struct {
	plan
	content string // what the slots were filled with; empty if they need filling again
	cursor  int
	racks   []rack // one for each buffer of the case
}

// A plan is the shape of an arena.
type plan struct {
	slots int
	// seeds is how many of the last slots the others are copied from.
	seeds int
	// refill is set where a lap touches too little to outrun the cache, as when the
	// buffers are smaller than their guards. Each lap then starts with a refill.
	refill bool
}

// A rack is the allocation that holds all copies of one buffer, each between two
// guard bands.
type rack struct {
	space     Space
	allocator Allocator
	buffer    device.Buffer
	pipe      device.Pipe
	capacity  int64

	size, guard, stride int64
}

// An adopter is a device that can use memory which another library allocated.
type adopter interface {
	Adopt(size int64, alloc func() (address uintptr, free func() error, err error)) (device.Buffer, error)
}

func newRack(b *Buffer, info device.Info) rack {
	r := rack{space: b.Space, size: b.Size, stride: b.Size}
	if !info.Checked && b.Space != NativePipe {
		// Large buffers start on a page, as they would from any allocator.
		r.guard = max(info.Align, 512)
		if b.Size >= 64<<10 {
			r.guard = max(r.guard, 4096)
		}
		r.stride = roundUp(b.Size, r.guard) + 2*r.guard
	}
	return r
}

// need is the bytes that the rack takes in an arena of this many slots.
func (r rack) need(slots int) int64 {
	if r.guard == 0 {
		return r.size
	}
	if r.space != OnDevice {
		slots = 1
	}
	return int64(slots)*r.stride + tailSlack
}

// slots returns count copies from first on, guards and all.
func (r rack) slots(first, count int) device.Region {
	if r.space != OnDevice {
		first = 0
	}
	return device.Region{Buffer: r.buffer, Offset: int64(first) * r.stride, Size: int64(count) * r.stride}
}

// bands returns the three parts of a slot.
func (r rack) bands(slot int) (before, data, after device.Region) {
	start := r.slots(slot, 1).Offset
	part := func(from, to int64) device.Region {
		return device.Region{Buffer: r.buffer, Offset: start + from, Size: to - from}
	}
	return part(0, r.guard), part(r.guard, r.guard+r.size), part(r.guard+r.size, r.stride)
}

func (r rack) data(slot int) device.Region {
	_, data, _ := r.bands(slot)
	return data
}

func (r *rack) free() (err error) {
	if r.buffer != nil {
		err = r.buffer.Free()
	}
	if r.pipe != nil {
		err = r.pipe.Free()
	}
	r.buffer, r.pipe, r.capacity = nil, nil, 0
	return err
}

func (a *arena) invalidate() { a.content = "" }

func (a *arena) release() (err error) {
	for i := range a.racks {
		err = errors.Join(err, a.racks[i].free())
	}
	*a = arena{}
	return err
}

func cacheBytes(info device.Info) int64 {
	if info.CacheBytes > 0 {
		return info.CacheBytes
	}
	return assumedCache
}

// plans lists the arenas that serve c, best first.
func (m *Meter) plans(c Case, racks []rack) []plan {
	single := plan{slots: 1, seeds: 1}
	touched := c.footprint()
	if !c.Cold || touched == 0 || m.info.Checked || m.options.VerifyOnly {
		return []plan{single}
	}
	if c.Bytes > 0 {
		touched = min(touched, c.Bytes)
	}
	var stride int64
	for _, r := range racks {
		if r.space == OnDevice {
			stride += r.stride
		}
	}
	lap := coldFactor * cacheBytes(m.info)
	others := ceilDiv(lap, touched)
	most := ceilDiv(2*lap, stride)
	rotating := plan{refill: others > most}
	others = min(others, most)
	rotating.seeds = int(ceilDiv(others, 16))
	rotating.slots = int(others) + rotating.seeds
	if touched >= lap {
		return []plan{rotating, single} // an op outruns the cache by itself
	}
	return []plan{rotating}
}

// reserve makes the arena the best one for c that fits, or says which limit c is
// past before it allocates anything.
func (m *Meter) reserve(c Case) error {
	racks := make([]rack, len(c.Buffers))
	for i, b := range c.Buffers {
		racks[i] = newRack(b, m.info)
		if b.Space == OnDevice {
			racks[i].allocator = c.Allocator
		}
	}
	var err error
	for _, p := range m.plans(c, racks) {
		if err = m.makeRoom(c, racks, p.slots); err == nil {
			return m.allocate(c, racks, p)
		}
	}
	return err
}

// reusable reports whether the arena's i'th allocation can serve r.
func (m *Meter) reusable(i int, r rack, slots int) bool {
	if i >= len(m.arena.racks) {
		return false
	}
	old, need := m.arena.racks[i], r.need(slots)
	return old.buffer != nil && old.space == r.space && old.allocator == nil && r.allocator == nil &&
		old.capacity >= need && (old.capacity == need || !m.info.Checked)
}

// makeRoom frees what earlier points left until c fits.
func (m *Meter) makeRoom(c Case, racks []rack, slots int) error {
	for _, r := range racks {
		if r.space != Pageable && r.need(slots) > m.info.MaxAlloc {
			return TooLargeError(m.info)
		}
	}
	for freed := false; ; freed = true {
		dev, host := m.shortfall(c, racks, slots)
		if dev == 0 && host == 0 {
			return nil
		}
		available, err := m.device.Available()
		if err != nil {
			return err
		}
		if m.info.SharesMemory {
			host += dev
		}
		switch {
		case dev <= available && host <= machine.AvailableMemory():
			return nil
		case !freed:
			if err := errors.Join(m.arena.release(), m.masters.evict(0)); err != nil {
				return err
			}
		case dev > available:
			return NoRoomError("this device's", m.info.Memory)
		default:
			return NoRoomError("the host's", machine.TotalMemory())
		}
	}
}

// TooLargeError skips a point that has a buffer past the device's largest.
func TooLargeError(info device.Info) error {
	return device.Skipf("a buffer is past this device's limit of %s an allocation", size(info.MaxAlloc))
}

// NoRoomError skips a point that does not fit in whose memory.
func NoRoomError(whose string, total int64) error {
	return device.Skipf("the buffers and their references do not fit in what is free of %s %s of memory", whose, size(total))
}

// shortfall is how many more bytes c needs than are held already.
func (m *Meter) shortfall(c Case, racks []rack, slots int) (dev, host int64) {
	var readBack int64
	for i, b := range c.Buffers {
		if !m.reusable(i, racks[i], slots) {
			if b.onHost() {
				host += racks[i].need(slots)
			} else {
				dev += racks[i].need(slots)
			}
		}
		if b.Space != OnDevice {
			continue
		}
		for _, data := range []Data{b.Initial, b.Exact} {
			if data.Bytes != nil && m.masters.index(data) < 0 {
				dev += b.Size
			}
			if b.Role == Input {
				break // the two are one
			}
		}
		if b.Verify != nil && !comparesOnDevice(b) {
			readBack = max(readBack, b.Size-int64(cap(m.staging)))
		}
	}
	return dev, host + readBack
}

func (m *Meter) allocate(c Case, racks []rack, p plan) error {
	a := &m.arena
	for i := range racks {
		if m.reusable(i, racks[i], p.slots) {
			old := &a.racks[i]
			racks[i].buffer, racks[i].capacity, old.buffer = old.buffer, old.capacity, nil
		}
	}
	content, cursor := a.content, a.cursor
	if a.plan != p {
		content = ""
	}
	err := a.release()
	*a = arena{plan: p, racks: racks, content: content, cursor: cursor}
	for i := range racks {
		if err == nil && racks[i].buffer == nil {
			a.invalidate()
			err = m.allocateRack(&racks[i], c.Buffers[i])
		}
	}
	return err
}

func (m *Meter) allocateRack(r *rack, b *Buffer) (err error) {
	need := r.need(m.arena.slots)
	pinner, pins := device.Capability[device.Pinner](m.device)
	piper, pipes := device.Capability[device.Piper](m.device)
	adopter, adopts := device.Capability[adopter](m.device)
	switch {
	case r.space == NativePipe && pipes:
		r.pipe, err = piper.NewPipe(b.Packet, int(b.Size)/b.Packet)
	case r.space == Pinned && pins:
		r.buffer, err = pinner.AllocPinned(need)
	case r.space == Pageable:
		r.buffer = make(device.Pageable, need)
	case r.space != OnDevice:
		return device.Skipf("this device has neither pinned memory nor pipes")
	case r.allocator != nil && adopts:
		r.buffer, err = adopter.Adopt(need, func() (uintptr, func() error, error) { return r.allocator.AllocCUDA(need) })
	default:
		r.buffer, err = m.device.Alloc(need)
	}
	if err != nil {
		r.buffer, r.pipe = nil, nil
		return fmt.Errorf("allocating %s for %s: %w", size(need), b.Name, err)
	}
	r.capacity = need
	return nil
}
