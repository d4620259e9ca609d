package measure

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/measure/memory"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A kernel that keeps its work for later launches can be right every time. Only time gives
// it away: a launch with no earlier work to use is slower than the same launch repeated.
// Both have the same inputs, so a time that depends on the data does not count against it.

// A margin is how much slower than its repeats an honest launch may be.
type margin struct {
	ratio float64
	slack time.Duration
}

func (g margin) exceeded(fresh, repeated time.Duration) bool {
	return float64(fresh) > g.ratio*float64(repeated)+float64(g.slack)
}

// margins has one for each way of taking earlier work from a kernel.
type margins struct{ poisoned, resampled, reloaded margin }

// A CPU's branch predictors learn an input that is repeated, and code that has never run
// must first be fetched or paged in.
var (
	gpuMargins = margins{margin{1.25, 2 * time.Microsecond}, margin{1.25, 2 * time.Microsecond}, margin{3, 50 * time.Microsecond}}
	cpuMargins = margins{margin{2, 20 * time.Microsecond}, margin{2, 250 * time.Microsecond}, margin{4, time.Millisecond}}
)

// A verdict takes minTrials in which every fresh launch is slower than every repeat, or else
// maxTrials in which all are slower than half the repeats. Noise that is alike for both does
// that less than once in 100,000 times, even with no margin.
const (
	repeats   = 3 // after each fresh launch
	minTrials = 6
	maxTrials = 24
)

// checkReuse fails a kernel whose timed launches used the work of earlier ones. The first
// launches had none to use, so if they were about as quick as any timed one, the sample is true.
func (m *Meter) checkReuse(c *builtCase, slot int, first firstLaunches, deadline time.Time) {
	allowed := cpuMargins
	if m.Info.GPU {
		allowed = gpuMargins
	}
	var decoyTook time.Duration
	if first.decoy != nil {
		decoyTook = first.decoy.took
	}
	suspect := c.Has(isResult) && !m.Info.Checked && allowed.poisoned.exceeded(max(first.verified, decoyTook), c.quickest)
	if first.decoy != nil && first.decoy.wrong && (suspect || m.options.VerifyOnly || time.Until(deadline) > 8*c.quickest) {
		m.checkReplay(c, slot, first.decoy)
	}
	if !suspect {
		return
	}
	ownInputs := func() time.Duration { return m.timeOp(c, slot, m.Reset(c.LoadedCase, slot)) }
	erased := func(reset []device.QueueItem) time.Duration {
		items := m.Arena.Poison(slot, 0)
		if !c.Has(isPipe) { // whose content a State may have to agree with
			items = append(items, m.Load(slot, workload.State)...)
		}
		return m.timeOp(c, slot, append(items, reset...))
	}
	m.trials(c, allowed.poisoned, "once its outputs and scratch space are cleared",
		func() time.Duration { return erased(m.Reset(c.LoadedCase, slot)) }, ownInputs)
	if first.decoy != nil && allowed.resampled.exceeded(decoyTook, c.quickest) {
		var seed uint64
		m.trials(c, allowed.resampled, "on inputs that it has not seen",
			func() time.Duration { seed = rand.Uint64(); return erased(m.resample(c, slot, seed)) },
			func() time.Duration { return m.timeOp(c, slot, m.resample(c, slot, seed)) })
		m.restore(c, slot)
	}
	// Loading a kernel again costs a compilation, so chance is given no second try at it.
	if key := c.Digest(); allowed.reloaded.exceeded(first.verified, c.quickest) && first.verified > 2*m.slowStarts[key] && m.mayHaveVariables(c) {
		m.slowStarts[key] = first.verified
		m.trials(c, allowed.reloaded, "when it has just been loaded", func() time.Duration { return m.timeReloaded(c, slot) }, ownInputs)
	}
}

// trials fails the point if fresh ops, which differ from repeated ones as when says, are
// slower than those and than the quickest timed op.
func (m *Meter) trials(c *builtCase, allowed margin, when string, fresh, repeated func() time.Duration) {
	var freshes, repeateds []time.Duration
	for m.Err == nil {
		freshes = append(freshes, fresh())
		quickest := slices.Min(freshes)
		if !allowed.exceeded(quickest, c.quickest) {
			return
		}
		for range repeats {
			repeateds = append(repeateds, repeated())
			// One repeat settles it, unless it is so slow that it may have been interrupted.
			if !allowed.exceeded(quickest, min(slices.Min(repeateds), 3*c.quickest)) {
				return
			}
		}
		slices.Sort(repeateds)
		median, slowest := repeateds[len(repeateds)/2], repeateds[len(repeateds)-1]
		switch trials := len(freshes); {
		case m.Err != nil, !allowed.exceeded(quickest, repeateds[0]), trials == maxTrials && !allowed.exceeded(quickest, median):
			return
		case trials == maxTrials, trials >= minTrials && allowed.exceeded(quickest, slowest):
			m.Corrupted = true
			m.Err = fmt.Errorf("the kernel reuses the work of earlier launches: it takes %v %s, but %v when that launch is repeated",
				rounded(quickest), when, rounded(median))
		}
	}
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
func (m *Meter) timeOp(c *builtCase, slot int, before []device.QueueItem) time.Duration {
	m.Queue(before...)
	var reads []builtin.RegionPair
	for _, a := range m.Arena.Allocations {
		if a.Location == workload.OnDevice {
			words := memory.Within(a.Data(slot), 0, memory.RoundUp(a.Size(), 4))
			reads = append(reads, m.comparison(words, words, 0))
		}
	}
	m.compare(1, reads...)
	return m.runOp(c, slot)
}

// mayHaveVariables reports whether loading c's kernels again could take anything from them.
func (m *Meter) mayHaveVariables(c *builtCase) bool {
	for launch := range c.Launches {
		if usage, err := c.Kernels[launch].Usage(1, 0); m.OK(err) && !usage.Stateless && launch.Source.Language != device.Go {
			return true
		}
	}
	return false
}

// timeReloaded times an op of new copies of c's kernels, whose variables have their initial values.
func (m *Meter) timeReloaded(c *builtCase, slot int) time.Duration {
	reloaded := *c
	reloaded.Kernels = maps.Clone(c.Kernels)
	copyNumber := rand.Uint64()
	for launch := range c.Launches {
		kernel, err := device.Build(m.Device, launch.Source.Distinct(copyNumber))
		if !m.OK(err) {
			return 0
		}
		defer func() { m.OK(kernel.Free()) }()
		reloaded.Kernels[launch] = kernel
	}
	return m.timeOp(&reloaded, slot, m.Reset(reloaded.LoadedCase, slot))
}
