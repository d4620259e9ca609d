package measure

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// Nothing is checked between timed launches, since that would change what they find in
// the caches. Instead what they leave behind is checked, and then more launches, one by one.
const (
	// maxChecked launches in a row catch a fault that comes at least that often.
	maxChecked = 64
	// checkShare is the share of a point's time that is spent on checks. The minimum of
	// leastChecked is made even if it takes longer.
	checkShare = 0.15
	// cpuCheckTime is what the checked launches may take on a CPU in a point's first round. Each
	// costs many times what it does on a card, so checkShare would pay for only a few.
	cpuCheckTime = 300 * time.Millisecond
	// An output up to this size gets every poison, and a larger one at least its type's own.
	smallOutput = 16 << 10
)

// verifyTimed checks what a sample's ops have left. It returns when the checks after it should end.
func (m *Meter) verifyTimed(c *builtCase, first firstLaunches) (deadline time.Time, _ error) {
	defer m.tracer.phase("verify")()
	budget := time.Duration(checkShare * float64(m.since(m.lastEnd)))
	if first.decoy != nil {
		budget -= first.decoy.wall
	}
	deadline = m.clock.Now().Add(budget)
	if len(c.Arrays) == 0 {
		return deadline, nil
	}
	if err := m.checkRemains(c, m.arena.cursor-1, deadline.Add(-budget/2)); err != nil {
		return deadline, fmt.Errorf("%w; an earlier launch passed, and a timed one left this", err)
	}
	return deadline, nil
}

// verifyAgain makes the checks that take more launches, after a sample of this many ops. It works in
// the slot of the last op, and leaves it as any op would.
func (m *Meter) verifyAgain(c *builtCase, first firstLaunches, timedOps int, deadline time.Time) error {
	defer m.tracer.phase("verify")()
	slot := m.arena.cursor - 1
	if len(c.Arrays) == 0 || !c.hasKernels() {
		return nil
	}
	if err := m.checkReuse(c, slot, first, deadline); err != nil {
		return err
	}
	if c.timed() && m.LongChecks && !m.options.fixesLength() && !m.Info.GPU && !m.Info.Checked {
		now := m.clock.Now()
		deadline = now.Add(max(deadline.Sub(now), cpuCheckTime))
	}
	return m.checkLaunches(c, slot, m.leastChecked(c, timedOps), deadline)
}

// leastChecked is how many launches are checked however long that takes.
func (m *Meter) leastChecked(c *builtCase, timed int) int {
	least := 1
	for _, a := range c.Arrays {
		switch {
		case a.Role != workload.Output || !a.Verified() || m.Info.Checked:
		case a.Size() <= smallOutput && c.task != verifyBriefly:
			least = max(least, len(poisonsOf(a)))
		default:
			least = max(least, len(a.Element.Poisons()))
		}
	}
	// With -benchtime, check enough launches to catch a fault that could occur twice in the sample.
	if m.options.fixesLength() {
		least = max(least, min(timed/2, maxChecked))
	}
	return least
}

// checkLaunches runs ops on poisoned outputs and checks each one's. A kernel fails here if it is
// right only once or only mostly, or if it depends on what its outputs held before.
func (m *Meter) checkLaunches(c *builtCase, slot, least int, deadline time.Time) error {
	const guardSeed = ^firstPoison
	m.enqueue(m.arena.fillGuards(slot, guardSeed)...)
	var failure error
	for done := 0; failure == nil && (done < least || done < maxChecked && m.clock.Now().Before(deadline)); done++ {
		failure = m.checkLaunch(c, slot, done+1)
	}
	if !corrupts(failure) {
		// A changed input or guard band explains a wrong output, so it is reported in its place.
		failure = cmp.Or(m.check(c, slot, slotCheck{arrays: isInput, guardSeed: new(guardSeed)}), failure)
	}
	if failure != nil {
		return fmt.Errorf("%w; an earlier launch passed, so the kernel has a race, keeps state, or reads what its output held before", failure)
	}
	m.enqueue(m.arena.fillGuards(slot, firstPoison)...)
	return m.leaveSlot(c, slot)
}

// checkLaunch runs one op on outputs that hold the poison of this number, and checks its results.
func (m *Meter) checkLaunch(c *builtCase, slot, poison int) error {
	m.enqueue(slices.Concat(m.arena.poison(slot, poison), m.arena.reset(c, slot))...)
	if err := m.queueOp(c, slot); err != nil {
		return err
	}
	return m.check(c, slot, slotCheck{arrays: isResult, poison: &poison})
}

// The flags of a slot that differs from the last.
const (
	differsUntouched = 1 << iota // in an input or a guard band
	differsResult
)

// checkRemains checks what the timed ops have left: the last one's slot in full, and the
// others by comparing them with it. Results that differ from it may be right too, and are
// verified one by one until the deadline.
func (m *Meter) checkRemains(c *builtCase, last int, deadline time.Time) error {
	wiped := func(a *workload.Array) bool { return m.arena.slots > 1 && isResult(a) && c.resets(a) }
	anyWiped := c.Has(wiped)
	remains := func(a *workload.Array) bool { return isResult(a) && !wiped(a) && (a.Checks == nil || !anyWiped) }
	err := m.check(c, last, slotCheck{arrays: func(a *workload.Array) bool { return isInput(a) || remains(a) }, guardSeed: new(firstPoison)})
	if err != nil || !c.hasKernels() {
		return err
	}
	differences, err := m.compareUsedSlots(last, remains)
	if err != nil {
		return err
	}
	timeIsUp := false
	for slot, flags := range differences {
		if flags&differsUntouched != 0 {
			if err := m.check(c, slot, slotCheck{arrays: isInput, guardSeed: new(firstPoison)}); err != nil {
				return err
			}
		}
		if flags&differsResult != 0 && !timeIsUp {
			if err := m.check(c, slot, slotCheck{arrays: remains}); err != nil {
				return err
			}
			timeIsUp = m.clock.Now().After(deadline)
		}
	}
	return nil
}

// compareUsedSlots returns, for each slot, how it differs from the last one that the point
// used. Slots that the point did not use are not compared.
func (m *Meter) compareUsedSlots(last int, remains func(*workload.Array) bool) ([]uint32, error) {
	differences := make([]uint32, m.arena.slots)
	oldest := last + 1 - m.arena.used // negative if the used slots wrap around
	for _, span := range [][2]int{{max(oldest, 0), last}, {min(oldest, 0) + m.arena.slots, m.arena.slots}} {
		from, to := span[0], span[1]
		if from == to {
			continue
		}
		var comparisons []builtin.RegionPair
		for _, a := range m.arena.allocations {
			comparisons = append(comparisons, m.slotComparisons(a, from, last, remains(a.Array))...)
		}
		flags, err := m.compare(to-from, comparisons)
		if err != nil {
			return nil, err
		}
		copy(differences[from:], flags)
	}
	return differences, nil
}

// slotComparisons compares an array's slots from first on with the last: the guard bands, and
// the data of an input or of a result that remains.
func (m *Meter) slotComparisons(a allocation, first, last int, remains bool) (all []builtin.RegionPair) {
	if a.Location != workload.OnDevice {
		return nil
	}
	add := func(from, to int64, flag uint32) {
		c := m.comparison(within(a.copies(first, 1), from, to-from), within(a.copies(last, 1), from, to-from), flag)
		c.Stride = a.stride
		all = append(all, c)
	}
	if isInput(a.Array) {
		add(0, a.stride, differsUntouched)
		return all
	}
	end := a.guard + roundUp(a.Size(), 4)
	add(0, a.guard, differsUntouched)
	add(end, a.stride, differsUntouched)
	if remains {
		add(a.guard, end, differsResult)
	}
	return all
}

// resets reports whether the reset before an op may write to an array.
func (c *builtCase) resets(a *workload.Array) bool {
	return a.Role == workload.InPlace || slices.ContainsFunc(c.Reset, func(s workload.Step) bool {
		return slices.ContainsFunc(s.Views(), func(v workload.View) bool { return v.Array == a })
	})
}
