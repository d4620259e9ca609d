package measure

import (
	"fmt"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// firstPoison fills outputs for the first verification. The guard bands of every slot
// are made from it too, except during the checked launches.
const firstPoison uint32 = 0xDEADBEEF

// morePoisons follow those of an output's own type, for a kernel that takes it for another.
var morePoisons = []uint32{0xFFFFFFFF, 0, 0x7FFFFFFF, 0x80000000, 0x7F7FFFFF}

// poisonOf returns an output's poison of this number. Number 0 is the first poison, and so
// are those past the last.
func poisonOf(a *workload.Array, number int) uint32 {
	if all := poisonsOf(a); number >= 1 && number <= len(all) {
		return all[number-1]
	}
	return firstPoison
}

func poisonsOf(a *workload.Array) []uint32 {
	own := a.Element.Poisons()
	return slices.Concat(own, slices.DeleteFunc(slices.Clone(morePoisons), func(word uint32) bool { return slices.Contains(own, word) }))
}

// guardWord differs from array to array, or a kernel that runs off the end of them
// all could copy one guard band onto another unseen. As floats the words are of like
// size, so that adding one changes another. Sign and order turn with the seed.
func guardWord(array int, seed uint32) uint32 {
	scale := (uint32(array) ^ seed>>30) % 4
	return seed&(1<<31) | (0x48+scale)<<24 | (uint32(array+1)*0x9E3779B1^seed)>>8
}

func isInput(a *workload.Array) bool { return a.Role == workload.Input }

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
// case's own in full. A kernel that keeps its first answer thus keeps a wrong one.
func (m *Meter) verifyFirst(c *builtCase) (first firstLaunches) {
	defer m.tracer.phase("verify")()
	m.room(c, 1)
	slot := m.arena.advance()
	first.decoy = m.runDecoy(c, slot)
	m.do(slices.Concat(m.arena.poison(slot, 0), m.reset(c, slot))...)
	start := time.Now()
	first.verified = m.runOp(c, slot)
	first.wall = time.Since(start)
	if m.check(c, slot, new(firstPoison), (*workload.Array).Verified, new(0)); m.err != nil && !m.corrupted {
		m.blameReplay(slot, first.decoy)
	}
	if m.err == nil && !m.options.VerifyOnly && c.hasKernels() {
		m.keepAccepted(c, slot)
	}
	if m.arena.slots > 1 {
		m.queue(m.reset(c, slot)...)
	}
	m.do()
	return first
}

// runOp runs one op, and returns the time that its kernels took. That is 0 where nothing is timed.
func (m *Meter) runOp(c *builtCase, slot int) (took time.Duration) {
	batch, isFirst := device.Batch{Items: m.bind(c, c.Steps, slot)}, !c.launched
	c.launched = true
	switch {
	case m.options.VerifyOnly || !c.hasKernels():
		m.run(batch)
		return 0
	case isFirst && slices.ContainsFunc(c.Steps, func(s workload.Step) bool { return s.Kind == workload.External }):
		// A library sets itself up at its first call, which a timer cannot tell from the op.
		start := time.Now()
		m.run(batch)
		return time.Since(start)
	}
	batch.Detail, batch.Serial = device.PerStep, c.method == Serial
	for i, span := range m.run(batch).Spans {
		if c.Steps[i].Kind != workload.Copy {
			took += time.Duration(span.End - span.Start)
		}
	}
	return took
}

// queueOp has an untimed op run by the end of the next batch.
func (m *Meter) queueOp(c *builtCase, slot int) {
	if op := m.bind(c, c.Steps, slot); c.UsesLanes() {
		m.run(device.Batch{Items: op})
	} else {
		m.queue(op...)
	}
}

// readGuards queues the reading of a slot's guard bands. After the next batch, the result
// describes the first byte of them that has changed, if any.
func (m *Meter) readGuards(slot int, seed uint32) (damage func() error) {
	bands := each(m.arena.allocations, func(a allocation) [2][]byte {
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

// check verifies those of a slot's arrays that match, and its guard bands if it is given their
// seed. Poison is the number of the one that the outputs held before the op, if that is known.
func (m *Meter) check(c *builtCase, slot int, guardSeed *uint32, match func(*workload.Array) bool, poison *int) {
	arrays := slices.DeleteFunc(slices.Clone(m.arena.allocations), func(a allocation) bool { return !match(a.Array) })
	damage := func() error { return nil }
	if guardSeed != nil {
		damage = m.readGuards(slot, *guardSeed)
	}
	passed := m.sameAsAccepted(c, slot, arrays, poison)
	if err := damage(); err != nil && m.err == nil {
		m.corrupted, m.err = true, err
	}
	// One array's Check may use what another's saw, so they are called all or none.
	judges := slices.ContainsFunc(arrays, func(a allocation) bool { return a.Checks != nil && !passed[a.Array] })
	// A changed input explains a wrong output, so inputs come first.
	for _, inputs := range []bool{true, false} {
		for _, a := range arrays {
			if m.err != nil || isInput(a.Array) != inputs || passed[a.Array] && (a.Checks == nil || !judges) {
				continue
			}
			var word *uint32
			if poison != nil {
				word = new(poisonOf(a.Array, *poison))
			}
			if got := m.read(a.data(slot)); m.err == nil {
				m.err = a.Verify(got, word)
			}
		}
	}
}

// sameAsAccepted runs what is queued, and returns those of a slot's arrays that the device
// finds to have a content which is known to be right.
func (m *Meter) sameAsAccepted(c *builtCase, slot int, arrays []allocation, poison *int) map[*workload.Array]bool {
	var comparisons []builtin.Comparison
	flagOf, references := map[*workload.Array]uint32{}, map[*workload.Array]device.Region{}
	for _, a := range arrays {
		reference, known := c.accepted[a.Array]
		if !known && m.comparesOnDevice(a.Array) {
			reference, known = m.uploaded(a.Exact()), true
		}
		// What a kernel leaves unwritten is right only if it is this op's poison.
		if known && len(comparisons) < 32 && (a.Written == nil || poison == nil || poisonOf(a.Array, *poison) == firstPoison) {
			flagOf[a.Array], references[a.Array] = 1<<len(comparisons), reference
			comparisons = append(comparisons, m.comparison(a.data(slot), reference, flagOf[a.Array]))
		}
	}
	flags, passed := m.compare(1, comparisons...), map[*workload.Array]bool{}
	m.do()
	for a, flag := range flagOf {
		if flags[0]&flag == 0 {
			passed[a], c.accepted[a] = true, references[a]
		}
	}
	return passed
}
