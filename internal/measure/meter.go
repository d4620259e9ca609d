package measure

import (
	"errors"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/measure/memory"
	"github.com/kernmeter/kernmeter/internal/measure/trace"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Meter measures cases on one device. It keeps kernels, uploaded data and the
// arena from one case to the next, since neighbouring points share most of them.
type Meter struct {
	// SlowerThan, if set, ends a sample as soon as an op is seen to take more
	// nanoseconds than this. The point is verified all the same.
	SlowerThan float64

	*memory.Manager
	monitor device.Monitor // nil without one
	options Options

	kernels  map[string]*builtKernel
	points   int           // begun so far
	unloaded int           // kernels
	verdicts device.Region // where the compare kernel answers
	copyRate float64       // bytes per second; measured when a diagnosis first needs it
	coreMHz  int           // at the last reading
	lastEnd  time.Time     // of the last point, or when the meter was made
	// slowStarts holds, by source, the longest first launch that proved to be chance.
	slowStarts map[string]time.Duration
	noCounters string // why hardware counters cannot be read, once that is known
}

// New returns a meter that owns device and monitor. The monitor may be nil.
func New(dev device.Device, monitor device.Monitor, options Options) *Meter {
	return &Meter{
		Manager: memory.NewManager(dev, options.Watch), monitor: monitor, options: options,
		kernels: map[string]*builtKernel{}, slowStarts: map[string]time.Duration{}, lastEnd: time.Now(),
	}
}

// Close releases the device and all that is on it.
func (m *Meter) Close() error {
	err := m.Manager.Close()
	if m.monitor != nil {
		err = errors.Join(err, m.monitor.Close())
	}
	return err
}

// A builtCase is a case with its kernels built.
type builtCase struct {
	memory.LoadedCase
	compiled Compilation
	warnings []string // about its arguments
	method   Method
	launched bool          // an op has run
	quickest time.Duration // of the timed ops
	// accepted holds, for the arrays that have one, a content on the device that passed.
	accepted map[*workload.Array]device.Region
}

// Measure verifies c and takes one sample of it. A [device.SkipError] says that
// the device cannot run it. The method is that of the point's earlier samples, if any.
func (m *Meter) Measure(c workload.Case, method Method) (Sample, error) {
	defer func() { m.lastEnd = time.Now() }()
	c, err := m.withExpected(c)
	if err != nil {
		return Sample{}, err
	}
	m.Begin(m.options.VerifyOnly, trace.NewTracer(m.options.TraceOps))
	built, err := m.build(c)
	if err != nil {
		return Sample{}, BuildError{err}
	}
	if m.options.CompileOnly {
		return Sample{Warnings: built.warnings, Compiled: built.compiled}, nil
	}
	built.method, built.accepted = method, map[*workload.Array]device.Region{}
	start := time.Now()
	sample := m.measure(built)
	sample.Compiled = built.compiled
	sample.Warnings = append(sample.Warnings, built.warnings...)
	for _, a := range c.Arrays {
		if warning := a.ToleranceWarning(); warning != "" {
			sample.Warnings = append(sample.Warnings, warning)
		}
	}
	sample.Took = time.Since(start)
	if m.Err != nil {
		m.Err = built.explain(m.Err)
		sample = Sample{}
	}
	return sample, m.End()
}

// measure takes the steps that docs/method.md lists.
func (m *Meter) measure(c *builtCase) (sample Sample) {
	if m.LayOut(c.LoadedCase); m.Err != nil {
		return sample
	}
	first := m.verifyFirst(c)
	if m.Err == nil && !m.options.VerifyOnly {
		sample = m.sample(c, first)
	}
	if m.Err == nil {
		m.verifyAgain(c, first, sample)
	}
	m.Do() // what is still queued
	if m.Err == nil && m.Tracer != nil && !m.options.VerifyOnly {
		sample.Profile = m.profile(c)
	}
	if m.Err == nil && !m.options.VerifyOnly && (sample.Profile != nil || m.options.Counters != nil) {
		sample.Counters = m.explain(c, &sample)
	}
	return sample
}
