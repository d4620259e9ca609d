package measure

import (
	"bytes"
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
	first.verified = m.runOp(c, slot, nil)
	first.wall = time.Since(start)
	m.checkUntouched(c, slot, firstPoison)
	if m.err != nil {
		return first
	}
	same := first.decoy != nil && first.decoy.wrong && bytes.Equal(m.readWindows(slot), first.decoy.windows)
	if m.checkArrays(c, slot, isResult, new(0)); m.err != nil && same {
		m.err = fmt.Errorf("%w; the kernel gave the same for other inputs just before, so it may be replaying that answer", m.err)
	}
	if !m.options.VerifyOnly && c.hasKernels() {
		m.keepAccepted(c, slot)
	}
	if m.arena.slots > 1 {
		m.do(m.reset(c, slot)...)
	}
	return first
}

// runOp runs some commands and then one op, and returns the time that its kernels took.
// That is 0 where nothing is timed.
func (m *Meter) runOp(c *builtCase, slot int, before []device.QueueItem) (took time.Duration) {
	m.do(before...)
	batch := device.Batch{Items: m.bind(c, c.Steps, slot)}
	if m.options.VerifyOnly || !c.hasKernels() {
		m.run(batch)
		return 0
	}
	batch.Detail, batch.Serial = device.PerStep, c.method == Serial
	for i, span := range m.run(batch).Spans {
		if c.Steps[i].Kind != workload.Copy {
			took += time.Duration(span.End - span.Start)
		}
	}
	return took
}

// checkUntouched checks a slot's guard bands and inputs.
func (m *Meter) checkUntouched(c *builtCase, slot int, guardSeed uint32) {
	if err := m.damagedGuard(slot, guardSeed); err != nil && m.err == nil {
		m.corrupted, m.err = true, err
	}
	m.checkArrays(c, slot, isInput, nil)
}

// damagedGuard describes the first byte of a slot's guard bands that has changed, if any.
func (m *Meter) damagedGuard(slot int, seed uint32) error {
	var reads []device.QueueItem
	bands := make([][2][]byte, len(m.arena.allocations))
	for i, a := range m.arena.allocations {
		for side, band := range a.guards(slot) {
			got, onHost := hostBytes(band)
			if !onHost && band.Size > 0 {
				got = make([]byte, band.Size)
				reads = append(reads, copyItem(hostRegion(got), band))
			}
			bands[i][side] = got
		}
	}
	m.do(reads...)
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

// checkArrays verifies those of a slot's arrays that match, given the number of the poison
// that its outputs held before the op, if any.
func (m *Meter) checkArrays(c *builtCase, slot int, match func(*workload.Array) bool, poison *int) {
	arrays := slices.DeleteFunc(slices.Clone(m.arena.allocations), func(a allocation) bool { return !match(a.Array) })
	passed, judges := map[*workload.Array]bool{}, false
	for _, a := range arrays {
		reference, known := c.accepted[a.Array]
		if !known && comparesOnDevice(a.Array) {
			reference, known = m.uploaded(a.Exact()), true
		}
		// What a kernel leaves unwritten is right only if it is this op's poison.
		if known && (a.Written == nil || poison == nil || poisonOf(a.Array, *poison) == firstPoison) {
			if passed[a.Array] = m.compare(1, builtin.Comparison{A: a.data(slot), B: reference, Flag: 1})[0] == 0; passed[a.Array] {
				c.accepted[a.Array] = reference
			}
		}
		judges = judges || a.Checks != nil && !passed[a.Array]
	}
	for _, a := range arrays {
		// One array's Check may use what another's saw, so they are called all or none.
		if m.err != nil || passed[a.Array] && (a.Checks == nil || !judges) {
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
