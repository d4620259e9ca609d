package measure

import (
	"fmt"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/measure/memory"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// Nothing is checked between timed launches, since that would change what they find in
// the caches. Instead what they leave behind is checked, and then more launches, one by one.
const (
	// maxChecked launches in a row catch a fault that comes at least that often.
	maxChecked = 64
	// checkShare of the time that the point has taken is spent on checks, unless those that
	// every point gets take longer.
	checkShare = 0.15
	// cpuCheckTime is what the checked launches may take on a CPU in a point's first round. Each
	// costs many times what it does on a card, so checkShare would pay for only a few.
	cpuCheckTime = 300 * time.Millisecond
	// An output up to this size gets every poison, and a larger one at least its type's own.
	smallOutput = 16 << 10
)

// verifyAgain makes all the checks that follow the sample. It works in the slot of the last
// op, and leaves it as any op would.
func (m *Meter) verifyAgain(c *builtCase, first firstLaunches, sample Sample) {
	defer m.Tracer.Phase("verify")()
	slot, deadline := m.Arena.Cursor-1, time.Now()
	if len(c.Arrays) == 0 {
		return
	}
	if !m.options.VerifyOnly {
		budget := time.Duration(checkShare * float64(time.Since(m.lastEnd)))
		if first.decoy != nil {
			budget -= first.decoy.wall
		}
		deadline = deadline.Add(budget)
		if m.checkRemains(c, slot, deadline.Add(-budget/2)); m.Err != nil {
			m.Err = fmt.Errorf("%w; an earlier launch passed, and a timed one left this", m.Err)
			return
		}
	}
	if !c.hasKernels() {
		return
	}
	m.checkReuse(c, slot, first, deadline)
	if o := m.options; o.FirstRound && o.Ops == 0 && o.Duration == 0 && !o.VerifyOnly && !m.Info.GPU && !m.Info.Checked {
		deadline = time.Now().Add(max(time.Until(deadline), cpuCheckTime))
	}
	if m.Err == nil {
		m.checkLaunches(c, slot, m.leastChecked(c, sample.Ops), deadline)
	}
}

// leastChecked is how many launches are checked however long that takes.
func (m *Meter) leastChecked(c *builtCase, timed int) int {
	least := 1
	for _, a := range c.Arrays {
		switch {
		case a.Role != workload.Output || !a.Verified() || m.Info.Checked:
		case a.Size() <= smallOutput && !m.options.trusted:
			least = max(least, len(memory.PoisonsOf(a)))
		default:
			least = max(least, len(a.Element.Poisons()))
		}
	}
	// Whoever asks for a longer sample gets any fault that can have come twice in it.
	if m.options.Ops > 0 || m.options.Duration > 0 {
		least = max(least, min(timed/2, maxChecked))
	}
	return least
}

// checkLaunches runs ops on poisoned outputs and checks each one's. A kernel that is right
// only once or only mostly, or that leans on what its outputs held, fails here.
func (m *Meter) checkLaunches(c *builtCase, slot, least int, deadline time.Time) {
	const guardSeed = ^memory.FirstPoison
	m.Queue(m.Arena.Guard(slot, guardSeed)...)
	var launches int
	for m.Err == nil && (launches < least || launches < maxChecked && time.Now().Before(deadline)) {
		launches++
		m.Queue(slices.Concat(m.Arena.Poison(slot, launches), m.Reset(c.LoadedCase, slot))...)
		m.queueOp(c, slot)
		m.check(c, slot, nil, isResult, &launches)
	}
	// A changed input explains a wrong output, so it is the better cause.
	wrong := m.Err
	if !m.Corrupted {
		m.Err = nil
		m.check(c, slot, new(guardSeed), memory.IsInput, nil)
	}
	if !m.OK(wrong) {
		m.Err = fmt.Errorf("%w; an earlier launch passed, so the kernel has a race, keeps state, or reads what its output held before", m.Err)
	}
	m.Queue(m.Arena.Guard(slot, memory.FirstPoison)...)
	if m.Arena.Slots > 1 {
		m.Queue(m.Reset(c.LoadedCase, slot)...)
	}
}

// The flags of a slot that differs from the last.
const (
	differsUntouched = 1 << iota // in an input or a guard band
	differsResult
)

// checkRemains checks what the timed ops have left: the last one's slot in full, and the
// others by comparing them with it. Results that differ from it may be right too, and are
// verified one by one until the deadline.
func (m *Meter) checkRemains(c *builtCase, last int, deadline time.Time) {
	arena := &m.Arena
	wiped := func(a *workload.Array) bool { return arena.Slots > 1 && isResult(a) && c.resets(a) }
	anyWiped := c.Has(wiped)
	remains := func(a *workload.Array) bool { return isResult(a) && !wiped(a) && (a.Checks == nil || !anyWiped) }
	m.check(c, last, new(memory.FirstPoison), func(a *workload.Array) bool { return memory.IsInput(a) || remains(a) }, nil)
	if !c.hasKernels() {
		return
	}
	timeIsUp := false
	// The used slots end at the last, and may wrap around.
	for _, span := range [][2]int{{max(last+1-arena.Used, 0), last}, {min(last+1-arena.Used, 0) + arena.Slots, arena.Slots}} {
		if span[0] == span[1] {
			continue
		}
		var comparisons []builtin.RegionPair
		for _, a := range arena.Allocations {
			comparisons = append(comparisons, m.slotComparisons(a, span[0], last, remains(a.Array))...)
		}
		verdicts := m.compare(span[1]-span[0], comparisons...)
		m.Do()
		for i, flags := range verdicts {
			if flags&differsUntouched != 0 {
				m.check(c, span[0]+i, new(memory.FirstPoison), memory.IsInput, nil)
			}
			if flags&differsResult != 0 && m.Err == nil && !timeIsUp {
				m.check(c, span[0]+i, nil, remains, nil)
				timeIsUp = time.Now().After(deadline)
			}
		}
	}
}

// slotComparisons compares an array's slots from first on with the last: the guard bands, and
// the data of an input or of a result that remains.
func (m *Meter) slotComparisons(a memory.Allocation, first, last int, remains bool) (all []builtin.RegionPair) {
	if a.Location != workload.OnDevice {
		return nil
	}
	add := func(from, to int64, flag uint32) {
		c := m.comparison(memory.Within(a.Slots(first, 1), from, to-from), memory.Within(a.Slots(last, 1), from, to-from), flag)
		c.Stride = a.Stride
		all = append(all, c)
	}
	if memory.IsInput(a.Array) {
		add(0, a.Stride, differsUntouched)
		return all
	}
	end := a.Guard + memory.RoundUp(a.Size(), 4)
	add(0, a.Guard, differsUntouched)
	add(end, a.Stride, differsUntouched)
	if remains {
		add(a.Guard, end, differsResult)
	}
	return all
}

// resets reports whether the reset before an op may write to an array.
func (c *builtCase) resets(a *workload.Array) bool {
	return a.Role == workload.InPlace || slices.ContainsFunc(c.Reset, func(s workload.Step) bool {
		return slices.ContainsFunc(s.Views(), func(v workload.View) bool { return v.Array == a })
	})
}
