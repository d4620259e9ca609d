package measure

import (
	"fmt"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// isResult reports whether an op writes an array, and something is expected of it.
func isResult(a *workload.Array) bool { return a.Verified() && !isInput(a) }

// hasKernels reports whether c runs anything but the driver's own copies, which are trusted.
func (c *builtCase) hasKernels() bool {
	return slices.ContainsFunc(c.Steps, func(s workload.Step) bool { return s.Kind != workload.Copy })
}

// firstLaunches is what the ops before the warm-up showed.
type firstLaunches struct {
	decoy    *decoy        // nil if there was none
	verified time.Duration // the kernels' time in the first op on the case's own inputs
	wall     time.Duration // that op's, on the host's clock
}

// verifyFirst runs an op on other inputs, where it can, and then checks one on the
// case's own in full. A kernel that stores its first answer thus stores a wrong one.
func (m *Meter) verifyFirst(c *builtCase) (first firstLaunches, err error) {
	defer m.tracer.phase("verify")()
	slot, err := m.nextSlot(c)
	if err != nil {
		return first, err
	}
	first.decoy, err = m.runDecoy(c, slot)
	if err != nil {
		return first, err
	}
	if err := m.do(slices.Concat(m.arena.poison(slot, 0), m.arena.reset(c, slot))...); err != nil {
		return first, err
	}
	start := m.clock.Now()
	first.verified, err = m.runOp(c, slot)
	if err != nil {
		return first, err
	}
	first.wall = m.since(start)
	everything := slotCheck{arrays: (*workload.Array).Verified, guardSeed: new(firstPoison), poison: new(0)}
	if err := m.check(c, slot, everything); err != nil {
		return first, m.withReplayHint(err, slot, first.decoy)
	}
	if (c.timed() || c.task == verifyBriefly) && c.hasKernels() {
		if err := m.keepAccepted(c, slot); err != nil {
			return first, err
		}
	}
	return first, m.leaveSlot(c, slot)
}

// leaveSlot runs the pending work and leaves a slot as a timed op would. In a rotation a
// slot is reset after its op.
func (m *Meter) leaveSlot(c *builtCase, slot int) error {
	if m.arena.slots > 1 {
		m.enqueue(m.arena.reset(c, slot)...)
	}
	return m.flush()
}

// runOp runs one op, and returns the time that its kernels took. That is 0 where nothing is timed.
func (m *Meter) runOp(c *builtCase, slot int) (took time.Duration, err error) {
	op, isFirst := m.arena.bind(c, c.Steps, slot), !c.launched
	c.launched = true
	switch {
	case !c.timed() || !c.hasKernels():
		return 0, m.runUntimed(op)
	case isFirst && slices.ContainsFunc(c.Steps, func(s workload.Step) bool { return s.Launcher != nil }):
		// A library sets itself up at its first call, which a timer cannot tell from the op.
		start := m.clock.Now()
		err = m.runUntimed(op)
		return m.since(start), err
	}
	timing, err := m.run(device.Batch{Items: op, Detail: device.PerStep, Serial: c.method == Serial})
	for i, span := range timing.Spans {
		if c.Steps[i].Kind != workload.Copy {
			took += time.Duration(span.End - span.Start)
		}
	}
	return took, err
}

// queueOp has an untimed op run by the end of the next batch.
func (m *Meter) queueOp(c *builtCase, slot int) error {
	op := m.arena.bind(c, c.Steps, slot)
	if c.UsesLanes() {
		return m.runUntimed(op)
	}
	m.enqueue(op...)
	return nil
}

// readGuards queues the reading of a slot's guard bands. After the next batch, the result
// describes the first byte of them that has changed, if any.
func (m *Meter) readGuards(slot int, seed uint32) (damage func() error) {
	bands := lists.Map(m.arena.allocations, func(a allocation) [2][]byte {
		return [2][]byte{m.queueRead(a.guards(slot)[0]), m.queueRead(a.guards(slot)[1])}
	})
	return func() error {
		for i, a := range m.arena.allocations {
			for side, band := range a.guards(slot) {
				for at, want := range raw.Pattern(guardWord(i, seed), band.Offset, band.Size) {
					switch {
					case bands[i][side][at] == want:
					case side == 0:
						return fmt.Errorf("wrote past the end of %s, at byte %d of its guard band", a.Name, at)
					default:
						return fmt.Errorf("wrote %d bytes before the start of %s, into its guard band", band.Size-int64(at), a.Name)
					}
				}
			}
		}
		return nil
	}
}

// A slotCheck says what to verify in a slot.
type slotCheck struct {
	arrays    func(*workload.Array) bool
	guardSeed *uint32 // what the guard bands were filled from; nil leaves them out
	poison    *int    // the number of the poison that the outputs held before the op; nil if unknown
}

// check runs the pending work and verifies a slot.
func (m *Meter) check(c *builtCase, slot int, what slotCheck) error {
	arrays := slices.DeleteFunc(slices.Clone(m.arena.allocations), func(a allocation) bool { return !what.arrays(a.Array) })
	damage := func() error { return nil }
	if what.guardSeed != nil {
		damage = m.readGuards(slot, *what.guardSeed)
	}
	passed, err := m.sameAsAccepted(c, slot, arrays, what.poison)
	if err != nil {
		return err
	}
	if err := damage(); err != nil {
		return corruptionError{err}
	}
	// One array's Check may use what another's saw, so if any is called, all are.
	callChecks := slices.ContainsFunc(arrays, func(a allocation) bool { return a.Checks != nil && !passed[a.Array] })
	arrays = slices.DeleteFunc(arrays, func(a allocation) bool { return passed[a.Array] && (a.Checks == nil || !callChecks) })
	// A changed input explains a wrong output, so inputs come first.
	for _, inputs := range []bool{true, false} {
		for _, a := range arrays {
			if isInput(a.Array) != inputs {
				continue
			}
			if err := m.verifyOnHost(a, slot, what.poison); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Meter) verifyOnHost(a allocation, slot int, poison *int) error {
	var word *uint32
	if poison != nil {
		word = new(poisonOf(a.Array, *poison))
	}
	if m.views(a.Array) {
		if err := m.flush(); err != nil {
			return err
		}
		return m.sharer(a.Size()).View(a.data(slot), func(got []byte) error { return a.Verify(got, word) })
	}
	got, err := m.read(a.data(slot))
	if err != nil {
		return err
	}
	return a.Verify(got, word)
}
