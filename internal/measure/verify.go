package measure

import (
	"fmt"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/measure/memory"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// isResult reports whether an op writes an array, and something is expected of it.
func isResult(a *workload.Array) bool { return a.Verified() && !memory.IsInput(a) }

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
// case's own in full. A kernel that keeps its first answer thus keeps a wrong one.
func (m *Meter) verifyFirst(c *builtCase) (first firstLaunches) {
	defer m.Tracer.Phase("verify")()
	m.Room(c.LoadedCase, 1)
	slot := m.Arena.Advance()
	first.decoy = m.runDecoy(c, slot)
	m.Do(slices.Concat(m.Arena.Poison(slot, 0), m.Reset(c.LoadedCase, slot))...)
	start := time.Now()
	first.verified = m.runOp(c, slot)
	first.wall = time.Since(start)
	if m.check(c, slot, new(memory.FirstPoison), (*workload.Array).Verified, new(0)); m.Err != nil && !m.Corrupted {
		m.blameReplay(slot, first.decoy)
	}
	if m.Err == nil && !m.options.VerifyOnly && c.hasKernels() {
		m.keepAccepted(c, slot)
	}
	if m.Arena.Slots > 1 {
		m.Queue(m.Reset(c.LoadedCase, slot)...)
	}
	m.Do()
	return first
}

// runOp runs one op, and returns the time that its kernels took. That is 0 where nothing is timed.
func (m *Meter) runOp(c *builtCase, slot int) (took time.Duration) {
	batch, isFirst := device.Batch{Items: m.Bind(c.LoadedCase, c.Steps, slot)}, !c.launched
	c.launched = true
	switch {
	case m.options.VerifyOnly || !c.hasKernels():
		m.Run(batch)
		return 0
	case isFirst && slices.ContainsFunc(c.Steps, func(s workload.Step) bool { return s.Kind == workload.External }):
		// A library sets itself up at its first call, which a timer cannot tell from the op.
		start := time.Now()
		m.Run(batch)
		return time.Since(start)
	}
	batch.Detail, batch.Serial = device.PerStep, c.method == Serial
	for i, span := range m.Run(batch).Spans {
		if c.Steps[i].Kind != workload.Copy {
			took += time.Duration(span.End - span.Start)
		}
	}
	return took
}

// queueOp has an untimed op run by the end of the next batch.
func (m *Meter) queueOp(c *builtCase, slot int) {
	if op := m.Bind(c.LoadedCase, c.Steps, slot); c.UsesLanes() {
		m.Run(device.Batch{Items: op})
	} else {
		m.Queue(op...)
	}
}

// readGuards queues the reading of a slot's guard bands. After the next batch, the result
// describes the first byte of them that has changed, if any.
func (m *Meter) readGuards(slot int, seed uint32) (damage func() error) {
	bands := lists.Map(m.Arena.Allocations, func(a memory.Allocation) [2][]byte {
		return [2][]byte{m.QueueRead(a.Guards(slot)[0]), m.QueueRead(a.Guards(slot)[1])}
	})
	return func() error {
		for i, a := range m.Arena.Allocations {
			for side, band := range a.Guards(slot) {
				for at, want := range raw.Pattern(memory.GuardWord(i, seed), band.Offset, band.Size) {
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

// check verifies those of a slot's arrays that match, and its guard bands if it is given their
// seed. Poison is the number of the one that the outputs held before the op, if that is known.
func (m *Meter) check(c *builtCase, slot int, guardSeed *uint32, match func(*workload.Array) bool, poison *int) {
	arrays := slices.DeleteFunc(slices.Clone(m.Arena.Allocations), func(a memory.Allocation) bool { return !match(a.Array) })
	damage := func() error { return nil }
	if guardSeed != nil {
		damage = m.readGuards(slot, *guardSeed)
	}
	passed := m.sameAsAccepted(c, slot, arrays, poison)
	if err := damage(); err != nil && m.Err == nil {
		m.Corrupted, m.Err = true, err
	}
	// One array's Check may use what another's saw, so they are called all or none.
	judges := slices.ContainsFunc(arrays, func(a memory.Allocation) bool { return a.Checks != nil && !passed[a.Array] })
	// A changed input explains a wrong output, so inputs come first.
	for _, inputs := range []bool{true, false} {
		for _, a := range arrays {
			if m.Err != nil || memory.IsInput(a.Array) != inputs || passed[a.Array] && (a.Checks == nil || !judges) {
				continue
			}
			var word *uint32
			if poison != nil {
				word = new(memory.PoisonOf(a.Array, *poison))
			}
			if got := m.Read(a.Data(slot)); m.Err == nil {
				m.Err = a.Verify(got, word)
			}
		}
	}
}

// sameAsAccepted runs what is queued, and returns those of a slot's arrays that the device
// finds to have a content which is known to be right.
func (m *Meter) sameAsAccepted(c *builtCase, slot int, arrays []memory.Allocation, poison *int) map[*workload.Array]bool {
	var comparisons []builtin.RegionPair
	flagOf, references := map[*workload.Array]uint32{}, map[*workload.Array]device.Region{}
	for _, a := range arrays {
		reference, known := c.accepted[a.Array]
		if !known && m.ComparesOnDevice(a.Array) {
			reference, known = m.Uploaded(a.Exact()), true
		}
		// What a kernel leaves unwritten is right only if it is this op's poison.
		if known && len(comparisons) < 32 && (a.Written == nil || poison == nil || memory.PoisonOf(a.Array, *poison) == memory.FirstPoison) {
			flagOf[a.Array], references[a.Array] = 1<<len(comparisons), reference
			comparisons = append(comparisons, m.comparison(a.Data(slot), reference, flagOf[a.Array]))
		}
	}
	flags, passed := m.compare(1, comparisons...), map[*workload.Array]bool{}
	m.Do()
	for a, flag := range flagOf {
		if flags[0]&flag == 0 {
			passed[a], c.accepted[a] = true, references[a]
		}
	}
	return passed
}
