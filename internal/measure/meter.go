// Package measure takes one sample of one case on one device: it lays out the
// buffers, verifies a launch in full, warms up, times, and verifies again.
// docs/method.md describes those steps.
package measure

import (
	"errors"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Meter measures cases on one device. It keeps kernels, uploaded data and the
// arena from one case to the next, since neighbouring points share most of them.
type Meter struct {
	// SlowerThan, if set, ends a sample as soon as an op is seen to take more
	// nanoseconds than this. The point is verified all the same.
	SlowerThan float64
	// Trying says that the next samples are a search's tries, which may be shorter.
	Trying bool
	// LongChecks says that what the next points run has no sample yet, and may be checked for longer.
	LongChecks bool
	// WithLines has the next points' source lines sampled with their counters. Once is enough for a point.
	WithLines bool
	// Corrupted says that a failure has left the process unfit to measure in: a
	// driver's error may stick, and a stray write may have landed anywhere. A kernel
	// that stores its answers would carry them into the next point.
	Corrupted bool

	memory
	monitor device.Monitor // nil without one
	options Options
	clock   clock

	kernels  map[string]*builtKernel
	points   int           // begun so far
	unloaded int           // kernels freed so far
	flags    device.Region // where the compare kernel writes its results
	copyRate float64       // bytes per second; measured when a diagnosis first needs it
	recovery recovery
	coreMHz  int       // at the last reading of a warm-up
	lastEnd  time.Time // of the last point, or when the meter was made
	// slowStarts holds, by source, the longest first launch that was shown to be noise.
	slowStarts map[string]time.Duration
	noCounters string                   // why hardware counters cannot be read, once that is known
	sampled    map[string]device.Kernel // by source; see [device.LineRequest]
	noLines    bool                     // source lines cannot be sampled
}

// A clock is the host's time, by which a meter decides how long to go on. Tests script it.
type clock interface {
	Now() time.Time
	Sleep(time.Duration)
}

type systemClock struct{}

func (systemClock) Now() time.Time        { return time.Now() }
func (systemClock) Sleep(d time.Duration) { time.Sleep(d) }

func (m *Meter) since(t time.Time) time.Duration { return m.clock.Now().Sub(t) }

// New returns a meter that owns device and monitor. The monitor may be nil.
func New(dev device.Device, monitor device.Monitor, options Options) *Meter {
	return &Meter{
		memory:  memory{queue: queue{device: dev, watch: options.Watch}, Info: dev.Info()},
		monitor: monitor, options: options, clock: systemClock{}, lastEnd: time.Now(), recovery: recovery{fullRest: longRest},
		kernels: map[string]*builtKernel{}, sampled: map[string]device.Kernel{}, slowStarts: map[string]time.Duration{},
	}
}

// Close releases the device and all that is on it.
func (m *Meter) Close() error {
	err := m.release()
	if m.monitor != nil {
		err = errors.Join(err, m.monitor.Close())
	}
	return err
}

// A task is how much a meter does with a case.
type task int

const (
	takeSample    task = iota // every check, around a sample
	verifyFully               // every check that needs no timing
	verifyBriefly             // the same, with only the poisons of the outputs' own types
	runOnce                   // one checked op
)

func (c *builtCase) timed() bool { return c.task == takeSample }

// A builtCase is a case with its kernels on the device, and what its point has found so far.
type builtCase struct {
	workload.Case
	task   task
	method Method
	pace   pace

	kernels  map[*workload.Step]device.Kernel
	compiled Compilation
	warnings []string // about its arguments

	launched   bool          // an op has run
	hasGraphs  bool          // a timed op has launched a CUDA graph
	keepsCache bool          // a cold case is being timed hot, for comparison
	warmNanos  float64       // an op's time at the end of the warm-up
	quickest   time.Duration // of the timed ops
	// accepted holds, for the arrays that have one, a content on the device that passed.
	accepted map[*workload.Array]device.Region
}

// Measure verifies c, which must have its expected values, and takes one sample of it. A
// [device.SkipError] says that the device cannot run it. The method is that of the point's
// earlier samples, if any.
func (m *Meter) Measure(c workload.Case, method Method) (Sample, error) {
	if m.options.VerifyOnly {
		return m.Verify(c)
	}
	return m.runPoint(&builtCase{Case: c, task: takeSample, method: method})
}

// Verify makes every check of c that needs no timing, as a test does, and takes no sample.
func (m *Meter) Verify(c workload.Case) (Sample, error) {
	return m.runPoint(&builtCase{Case: c, task: verifyFully})
}

// RunOnce runs a single op of c, untimed, and checks its outputs, inputs and guard bands.
func (m *Meter) RunOnce(c workload.Case) (Sample, error) {
	return m.runPoint(&builtCase{Case: c, task: runOnce})
}

// RunUntimed is [Meter.Verify] with as few launches as two poisons allow, for a case that may
// be slow. Its outputs can be read through their arrays' checks.
func (m *Meter) RunUntimed(c workload.Case) (Sample, error) {
	return m.runPoint(&builtCase{Case: c, task: verifyBriefly})
}

func (m *Meter) runPoint(c *builtCase) (sample Sample, err error) {
	defer func() { m.lastEnd = m.clock.Now() }()
	c.pace = m.paceOf(c)
	if c.timed() {
		m.tracer = newTracer(m.options.TraceOps)
	}
	sample, err = m.buildAndMeasure(c)
	m.Corrupted = m.Corrupted || corrupts(err)
	return sample, errors.Join(err, m.endPoint(err != nil))
}

func (m *Meter) buildAndMeasure(c *builtCase) (Sample, error) {
	if !m.options.VerifyOnly && !m.options.CompileOnly && !m.Info.Checked {
		if err := m.allocateFixed(); err != nil {
			return Sample{}, err
		}
	}
	if err := m.build(c); err != nil {
		return Sample{}, BuildError{err}
	}
	if m.options.CompileOnly {
		return Sample{Warnings: c.warnings, Compiled: c.compiled}, nil
	}
	start := m.clock.Now()
	sample, err := m.measure(c)
	if err != nil {
		return Sample{}, c.withWarnings(err)
	}
	sample.Compiled, sample.Took = c.compiled, m.since(start)
	sample.Warnings = append(sample.Warnings, c.warnings...)
	return sample, nil
}

// measure takes the steps that docs/method.md lists.
func (m *Meter) measure(c *builtCase) (sample Sample, err error) {
	if err := m.layOut(c); err != nil {
		return Sample{}, err
	}
	first, err := m.verifyFirst(c)
	if err != nil || c.task == runOnce {
		return Sample{}, err
	}
	if !c.timed() {
		return Sample{}, m.verifyAgain(c, first, 0, m.clock.Now())
	}
	sample, err = m.sample(c, first)
	if err != nil {
		return Sample{}, err
	}
	deadline, err := m.verifyTimed(c, first)
	if err != nil {
		return Sample{}, err
	}
	for _, reading := range c.Readings { // now, so that those which a Check sets are of a timed op
		sample.add(*reading.Value, reading.Unit)
	}
	if err := m.verifyAgain(c, first, sample.Ops, deadline); err != nil {
		return Sample{}, err
	}
	if m.tracer != nil {
		sample.Profile, err = m.profile(c)
		if err != nil {
			return Sample{}, err
		}
	}
	if sample.Profile != nil || m.options.Counters != nil {
		sample.Counters, err = m.probe(c, &sample)
	}
	return sample, err
}
