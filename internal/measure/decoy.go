package measure

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/measure/memory"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A decoy is an op on other inputs than the case's own. There is no reference for them, so
// all that it can show is its time, and whether it gives the case's own answer.
type decoy struct {
	seed    uint64
	took    time.Duration // its kernels
	wall    time.Duration // all of it, on the host's clock
	windows [][]byte      // of its results
	wrong   bool          // they are not the case's own answer, so its result depends on the inputs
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
	for _, a := range m.Arena.Allocations {
		if !resamples(a.Array) {
			if a.Role == workload.InPlace {
				items = append(items, m.LoadPart(a.Data(slot), a.Initial, 0)...)
			}
			continue
		}
		length := (a.Len-1)/resampledParts + 1
		for lo := 0; lo < a.Len; lo += length {
			part := a.Slice(lo, min(lo+length, a.Len))
			from := workload.Bytes(random.IntN(a.Len-length+1), a.Element.Size)
			items = append(items, m.LoadPart(memory.Within(a.Data(slot), part.Offset, part.Size), a.Initial, from)...)
		}
	}
	return append(items, m.Bind(c.LoadedCase, c.Reset, slot)...)
}

// restore undoes what ops on other inputs did to a slot, and runs what is queued. They may have
// overrun an output whose size follows from the inputs, as a compaction's does, and then all
// is filled again.
func (m *Meter) restore(c *builtCase, slot int) {
	damage := m.readGuards(slot, memory.FirstPoison)
	if m.Do(); damage() == nil {
		m.Queue(m.Load(slot, workload.Input, workload.State)...)
		return
	}
	m.FillArena(c.LoadedCase)
	m.Arena.Cursor, m.Arena.Used = slot+1, 1
}

// runDecoy runs the point's first op, if it can be given other inputs.
func (m *Meter) runDecoy(c *builtCase, slot int) *decoy {
	if !c.hasKernels() || !c.Has(resamples) || !c.Has(isResult) || c.Has(isPipe) || m.Info.Checked {
		return nil
	}
	d, start := &decoy{seed: rand.Uint64()}, time.Now()
	m.Queue(slices.Concat(m.Arena.Poison(slot, 1), m.resample(c, slot, d.seed))...)
	d.took = m.runOp(c, slot)
	d.windows = m.readWindows(slot)
	m.restore(c, slot)
	d.wrong, d.wall = !m.isAnswer(d.windows), min(time.Since(start), 4*d.took+time.Millisecond) // leaving out any compilation
	return d
}

// blameReplay adds a likely cause to the failure of the op that followed a decoy.
func (m *Meter) blameReplay(slot int, d *decoy) {
	if d == nil || !d.wrong {
		return
	}
	failure := m.Err
	m.Err = nil
	windows := m.readWindows(slot)
	if m.Do(); m.Err == nil && slices.EqualFunc(windows, d.windows, bytes.Equal) {
		failure = fmt.Errorf("%w; the kernel gave the same for other inputs just before, so it may be replaying that answer", failure)
	}
	m.Err = failure
}

// checkReplay runs the decoy again. A kernel that did not give the case's own answer for it
// at first, and does now, has stopped reading its inputs.
func (m *Meter) checkReplay(c *builtCase, slot int, d *decoy) {
	for range 3 { // so that a race between equally good answers cannot look like it
		for _, a := range m.Arena.Allocations { // scratch space keeps what it may remember
			if a.Role == workload.Output && a.Verified() {
				m.Queue(memory.Fill(a.Data(slot), memory.PoisonOf(a.Array, 1))...)
			}
		}
		m.Queue(m.resample(c, slot, d.seed)...)
		m.queueOp(c, slot)
		windows := m.readWindows(slot)
		if m.restore(c, slot); m.Err != nil || !m.isAnswer(windows) {
			return
		}
	}
	m.Corrupted = true
	m.Err = errors.New("the kernel replays an earlier answer: given other inputs, it still writes the result for the case's own")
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

// readWindows returns memory that holds the windows of a slot's arrays after the next batch.
func (m *Meter) readWindows(slot int) [][]byte {
	return lists.Map(m.Arena.Allocations, func(a memory.Allocation) []byte {
		part := a.Slice(window(a.Array))
		region := memory.Within(a.Data(slot), part.Offset, part.Size)
		if a.OnHost() { // where the next op would write over it
			return slices.Clone(m.Read(region))
		}
		return m.QueueRead(region)
	})
}

// isAnswer reports whether windows hold the case's own answer.
func (m *Meter) isAnswer(windows [][]byte) bool {
	for i, a := range m.Arena.Allocations {
		if lo, hi := window(a.Array); lo < hi && !a.Matches(windows[i], lo) {
			return false
		}
	}
	return true
}
