package measure

import (
	"errors"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// Before a cold byte is touched again, other data of coldFactor times the cache's size passes.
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
	fixed    bool // the buffer is one of the fixed buffers, and outlives the arena
	// spare is the large buffer that a fixed one has displaced. It is kept where the system would have
	// to supply its pages again, which takes longer than a sample.
	spare *allocation

	guard, stride int64
	// initial is the upload of the array's initial content, if it lives on the device and has one.
	initial device.Region
}

// An allocator is a [workload.Launcher] that wants its own CUDA memory.
type allocator interface {
	AllocCUDA(size int64) (address uintptr, free func() error, err error)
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
	return a.copies(0, slots).Size + tailSlack
}

// copies returns count copies from first on, with their guard bands. Only the device's
// memory has more than one.
func (a allocation) copies(first, count int) device.Region {
	if a.Location != workload.OnDevice {
		first, count = 0, 1
	}
	return device.Region{Buffer: a.buffer, Offset: int64(first) * a.stride, Size: int64(count) * a.stride}
}

// data returns a slot without its guard bands.
func (a allocation) data(slot int) device.Region { return within(a.copies(slot, 1), a.guard, a.Size()) }

// guards returns the bands after and before a slot's data.
func (a allocation) guards(slot int) [2]device.Region {
	whole, end := a.copies(slot, 1), a.guard+a.Size()
	return [2]device.Region{within(whole, end, a.stride-end), within(whole, 0, a.guard)}
}

// invalidate has the slots filled again before their next use.
func (a *arena) invalidate() { a.content = "" }

// owned returns the allocation whose buffer the arena must free for its i'th array, if any.
func (a *arena) owned(i int) *allocation {
	if i >= len(a.allocations) {
		return nil
	}
	owned := &a.allocations[i]
	if owned.fixed {
		owned = owned.spare
	}
	if owned == nil || owned.buffer == nil {
		return nil
	}
	return owned
}

func (a *arena) release() (err error) {
	for i := range a.allocations {
		if owned := a.owned(i); owned != nil {
			err = errors.Join(err, owned.buffer.Free())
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
