package measure

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A decoy is an op on other inputs than the case's own. There is no reference for them, so
// all that it can show is its time, and whether it gives the case's own answer.
type decoy struct {
	seed    uint64
	took    time.Duration
	windows []byte // of its results
	wrong   bool   // they are not the case's own answer, so its result depends on the inputs
}

const (
	// resampledParts is how many runs of the case's own values make up another input.
	resampledParts = 4
	// windowBytes of each result are enough to tell one answer from another.
	windowBytes = 16 << 10
)

// resamples reports whether an array gets other values in a decoy. Only those from Random
// do: any other may hold indices or be sorted, and other values could crash an honest kernel.
func resamples(a *workload.Array) bool {
	return a.Initial.Random && a.Len > 1 && (a.Role == workload.Input || a.Role == workload.InPlace)
}

func isPipe(a *workload.Array) bool { return a.Location == workload.NativePipe }

// resample returns the commands that reset a slot with other inputs, which follow from the
// seed. They are runs of the array's own values from random places, so they have its
// distribution, and the device makes them at the speed of a copy.
func (m *Meter) resample(c *builtCase, slot int, seed uint64) (items []device.QueueItem) {
	random := rand.New(rand.NewPCG(seed, 0))
	for _, a := range m.arena.allocations {
		if !resamples(a.Array) {
			if a.Role == workload.InPlace {
				items = append(items, m.loadPart(a.data(slot), a.Initial, 0)...)
			}
			continue
		}
		length := (a.Len-1)/resampledParts + 1
		for lo := 0; lo < a.Len; lo += length {
			part := a.Slice(lo, min(lo+length, a.Len))
			from := workload.Bytes(random.IntN(a.Len-length+1), a.Element.Size)
			items = append(items, m.loadPart(within(a.data(slot), part.Offset, part.Size), a.Initial, from)...)
		}
	}
	return append(items, m.bind(c, c.Reset, slot)...)
}

// restore undoes what ops on other inputs did to a slot. They may have overrun an output
// whose size follows from the inputs, as a compaction's does, and then all is filled again.
func (m *Meter) restore(c *builtCase, slot int) {
	if m.damagedGuard(slot, firstPoison) == nil {
		m.do(m.load(slot, workload.Input, workload.State)...)
		return
	}
	m.fillArena(c)
	m.arena.cursor, m.arena.used = slot+1, 1
}

// runDecoy runs the point's first op, if it can be given other inputs.
func (m *Meter) runDecoy(c *builtCase, slot int) *decoy {
	if !c.hasKernels() || !c.Has(resamples) || !c.Has(isResult) || c.Has(isPipe) || m.info.Checked {
		return nil
	}
	d := &decoy{seed: rand.Uint64()}
	d.took = m.runOp(c, slot, slices.Concat(m.arena.poison(slot, 1), m.resample(c, slot, d.seed)))
	d.windows = m.readWindows(slot)
	d.wrong = !m.isAnswer(d.windows)
	m.restore(c, slot)
	return d
}

// checkReplay runs the decoy again. A kernel that did not give the case's own answer for it
// at first, and does now, has stopped reading its inputs.
func (m *Meter) checkReplay(c *builtCase, slot int, d *decoy) {
	const times = 3 // so that a race between equally good answers cannot look like it
	replays := true
	for i := 0; i < times && replays; i++ {
		var items []device.QueueItem
		for _, a := range m.arena.allocations { // scratch space keeps what it may remember
			if a.Role == workload.Output && a.Verified() {
				items = append(items, fill(a.data(slot), poisonOf(a.Array, 1))...)
			}
		}
		m.runOp(c, slot, append(items, m.resample(c, slot, d.seed)...))
		replays = m.isAnswer(m.readWindows(slot))
	}
	if replays && m.err == nil {
		m.corrupted = true
		m.err = errors.New("the kernel replays an earlier answer: given other inputs, it still writes the result for the case's own")
	}
	m.restore(c, slot)
}

// window is the range of an array's elements by which a decoy is judged. It is empty unless
// there are expected values: a user's Check is only ever shown the case's own results.
func window(a *workload.Array) (lo, hi int) {
	if a.Want.Bytes == nil || a.Role == workload.State {
		return 0, 0
	}
	length := min(a.Len, max(windowBytes/a.Element.Size, 1))
	return (a.Len - length) / 2, (a.Len + length) / 2
}

// readWindows returns the windows of a slot's arrays, each starting at a multiple of 8 bytes.
func (m *Meter) readWindows(slot int) []byte {
	var all []byte
	for _, a := range m.arena.allocations {
		if part := a.Slice(window(a.Array)); part.Size > 0 {
			all = slices.Concat(all, m.read(within(a.data(slot), part.Offset, part.Size)), raw.Make(-part.Size&7))
		}
	}
	return all
}

// isAnswer reports whether windows hold the case's own answer.
func (m *Meter) isAnswer(windows []byte) bool {
	for _, a := range m.arena.allocations {
		lo, hi := window(a.Array)
		size := a.Slice(lo, hi).Size
		if size > 0 && !a.Matches(windows[:size], lo) {
			return false
		}
		windows = windows[roundUp(size, 8):]
	}
	return true
}
