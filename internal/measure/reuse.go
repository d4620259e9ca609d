package measure

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A kernel that caches its results for later launches can be right every time. Only its time
// shows it: a fresh launch, which has no cached work to use, is slower than the same launch repeated.
// Both have the same inputs, so a time that depends on the data does not count against it.

// A margin is how much slower than its repeats an honest launch may be.
type margin struct {
	ratio float64
	slack time.Duration
}

func (g margin) exceeded(fresh, repeated time.Duration) bool {
	return float64(fresh) > g.ratio*float64(repeated)+float64(g.slack)
}

// margins has one for each kind of fresh launch: on cleared outputs, on new inputs, and of a
// newly loaded kernel.
type margins struct{ poisoned, resampled, reloaded margin }

// A CPU needs wider margins: its branch predictors learn an input that is repeated, and code
// that has never run must first be fetched or paged in.
var (
	gpuMargins = margins{margin{1.25, 2 * time.Microsecond}, margin{1.25, 2 * time.Microsecond}, margin{3, 50 * time.Microsecond}}
	cpuMargins = margins{margin{2, 20 * time.Microsecond}, margin{2, 250 * time.Microsecond}, margin{4, time.Millisecond}}
)

// A kernel fails after minTrials if every fresh launch is slower than every repeat, or after
// maxTrials if every fresh launch is slower than the median repeat. Noise that affects both
// alike does that less than once in 100,000 times, even with no margin.
const (
	repeats   = 3 // after each fresh launch
	minTrials = 6
	maxTrials = 24
)

// A timedOp runs an op in some way, and returns how long its kernels took.
type timedOp func() (time.Duration, error)

// checkReuse fails a kernel whose timed launches used the work of earlier ones. The first
// launches had none to use, so if they were about as quick as any timed one, the sample is true.
func (m *Meter) checkReuse(c *builtCase, slot int, first firstLaunches, deadline time.Time) error {
	allowed := cpuMargins
	if m.Info.GPU {
		allowed = gpuMargins
	}
	slowestFirst := first.verified
	if first.decoy != nil {
		slowestFirst = max(slowestFirst, first.decoy.took)
	}
	suspect := c.Has(isResult) && !m.Info.Checked && allowed.poisoned.exceeded(slowestFirst, c.quickest)
	hasTime := deadline.Sub(m.clock.Now()) > 8*c.quickest
	if first.decoy != nil && first.decoy.dependsOnInput && (suspect || !c.timed() || hasTime) {
		if err := m.checkReplay(c, slot, first.decoy); err != nil {
			return err
		}
	}
	if !suspect {
		return nil
	}

	repeated := func() (time.Duration, error) { return m.timeOp(c, slot, m.arena.reset(c, slot)) }
	cleared := func() (time.Duration, error) { return m.timeCleared(c, slot, m.arena.reset(c, slot)) }
	if err := c.trials(allowed.poisoned, "once its outputs and scratch space are cleared", cleared, repeated); err != nil {
		return err
	}
	if first.decoy != nil && allowed.resampled.exceeded(first.decoy.took, c.quickest) {
		if err := m.tryNewInputs(c, slot, allowed.resampled); err != nil {
			return err
		}
	}
	// Reloading costs a compilation, so skip it if this source's slow first launch was already shown to be noise.
	source := c.Digest()
	if !allowed.reloaded.exceeded(first.verified, c.quickest) || first.verified <= 2*m.slowStarts[source] {
		return nil
	}
	if variables, err := c.mayHaveVariables(); !variables {
		return err
	}
	m.slowStarts[source] = first.verified
	reloaded := func() (time.Duration, error) { return m.timeReloaded(c, slot) }
	return c.trials(allowed.reloaded, "when it has just been loaded", reloaded, repeated)
}

// tryNewInputs runs the trials in which each fresh op has inputs that the kernel has not seen.
func (m *Meter) tryNewInputs(c *builtCase, slot int, allowed margin) error {
	var seed uint64
	fresh := func() (time.Duration, error) {
		seed = rand.Uint64()
		return m.timeCleared(c, slot, m.resample(c, slot, seed))
	}
	repeated := func() (time.Duration, error) { return m.timeOp(c, slot, m.resample(c, slot, seed)) }
	if err := c.trials(allowed, "on inputs that it has not seen", fresh, repeated); err != nil {
		return err
	}
	return m.restore(c, slot)
}

// trials fails the point if fresh ops are slower than their repeats and than the quickest timed
// op. When says, for the message, what makes an op fresh.
func (c *builtCase) trials(allowed margin, when string, fresh, repeated timedOp) error {
	quickestFresh := time.Duration(math.MaxInt64)
	var repeatTimes []time.Duration
	for trial := 1; trial <= maxTrials; trial++ {
		took, err := fresh()
		if err != nil {
			return err
		}
		quickestFresh = min(quickestFresh, took)
		if !allowed.exceeded(quickestFresh, c.quickest) {
			return nil
		}
		for range repeats {
			took, err := repeated()
			if err != nil {
				return err
			}
			repeatTimes = append(repeatTimes, took)
			// A repeat about as slow as the fresh op clears the kernel, unless it is so
			// slow that it may have been interrupted.
			if !allowed.exceeded(quickestFresh, min(slices.Min(repeatTimes), 3*c.quickest)) {
				return nil
			}
		}
		slices.Sort(repeatTimes)
		median, slowest := repeatTimes[len(repeatTimes)/2], repeatTimes[len(repeatTimes)-1]
		if !allowed.exceeded(quickestFresh, repeatTimes[0]) {
			return nil
		}
		if trial >= minTrials && allowed.exceeded(quickestFresh, slowest) || trial == maxTrials && allowed.exceeded(quickestFresh, median) {
			return corruptionError{fmt.Errorf("the kernel reuses the work of earlier launches: it takes %v %s, but %v when that launch is repeated",
				rounded(quickestFresh), when, rounded(median))}
		}
	}
	return nil
}

// rounded keeps three digits.
func rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// timeOp runs some commands and times an op. In between it reads all the slot's arrays, so
// that the caches hold the same whatever the commands wrote.
func (m *Meter) timeOp(c *builtCase, slot int, before []device.QueueItem) (time.Duration, error) {
	m.enqueue(before...)
	if !m.Info.GPU {
		if err := m.rewrite(slot); err != nil {
			return 0, err
		}
	}
	var reads []builtin.RegionPair
	for _, a := range m.arena.allocations {
		if a.Location == workload.OnDevice {
			words := within(a.data(slot), 0, roundUp(a.Size(), 4))
			reads = append(reads, m.comparison(words, words, 0))
		}
	}
	if _, err := m.compare(1, reads); err != nil {
		return 0, err
	}
	return m.runOp(c, slot)
}

// rewrite has all but a slot's inputs written again with what they hold. A CPU's line stays with the
// core that wrote it last, so an op would otherwise be slower after a fill than after another op.
func (m *Meter) rewrite(slot int) error {
	const part = 256 << 10
	if err := m.grow(&m.transit, part); err != nil {
		return err
	}
	for _, a := range m.arena.allocations {
		if a.Location != workload.OnDevice || isInput(a.Array) {
			continue
		}
		for at := int64(0); at < a.Size(); at += part {
			size := min(part, a.Size()-at)
			data, transit := within(a.data(slot), at, size), within(m.transit, 0, size)
			m.enqueue(copyItem(transit, data), copyItem(data, transit))
		}
	}
	return nil
}

// timeCleared is [Meter.timeOp] with the outputs poisoned and any State as it was at first.
func (m *Meter) timeCleared(c *builtCase, slot int, reset []device.QueueItem) (time.Duration, error) {
	items := m.arena.poison(slot, 0)
	if !c.Has(isPipe) { // a State may have to agree with the pipe's content, which cannot be reset
		items = append(items, m.arena.load(slot, workload.State)...)
	}
	return m.timeOp(c, slot, append(items, reset...))
}

// mayHaveVariables reports whether c's kernels may have global variables, which reloading would reset.
func (c *builtCase) mayHaveVariables() (bool, error) {
	for launch := range c.Launches {
		usage, err := c.kernels[launch].Usage(1, 0)
		if err != nil {
			return false, err
		}
		if !usage.Stateless && launch.Source.Language != device.Go {
			return true, nil
		}
	}
	return false, nil
}

// timeReloaded times an op of new copies of c's kernels, whose variables have their initial values.
func (m *Meter) timeReloaded(c *builtCase, slot int) (_ time.Duration, err error) {
	reloaded := *c
	reloaded.kernels = map[*workload.Step]device.Kernel{}
	defer func() {
		for _, kernel := range reloaded.kernels {
			err = errors.Join(err, kernel.Free())
		}
	}()
	copyNumber := rand.Uint64()
	for launch := range c.Launches {
		kernel, err := device.Build(m.device, launch.Source.Distinct(copyNumber))
		if err != nil {
			return 0, err
		}
		reloaded.kernels[launch] = kernel
	}
	return m.timeOp(&reloaded, slot, m.arena.reset(&reloaded, slot))
}
