package measure

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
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

	device  device.Device
	info    device.Info
	monitor device.Monitor // nil without one
	options Options

	kernels   map[string]*builtKernel
	points    int // begun so far
	unloaded  int // kernels
	uploads   uploadCache
	arena     arena
	verdicts  device.Region     // where the compare kernel answers
	accepted  device.Region     // holds copies of outputs that passed
	pinned    device.HostBuffer // what large uploads pass through
	staging   []byte            // where buffers are read back to
	copyRate  float64           // bytes per second; measured when a diagnosis first needs it
	coreMHz   int               // at the last reading
	corrupted bool
	lastEnd   time.Time // of the last point, or when the meter was made
	// slowStarts holds, by source, the longest first launch that proved to be chance.
	slowStarts map[string]time.Duration
	noCounters string // why hardware counters cannot be read, once that is known

	// Of the point in hand. After its first error nothing more goes to the device, so
	// only code that reads a result or loops needs to look at err.
	err    error
	queued []device.QueueItem // to run before the next batch
	tracer *tracer            // nil without a profile
}

// New returns a meter that owns device and monitor. The monitor may be nil.
func New(dev device.Device, monitor device.Monitor, options Options) *Meter {
	return &Meter{
		device: dev, info: dev.Info(), monitor: monitor, options: options,
		kernels: map[string]*builtKernel{}, slowStarts: map[string]time.Duration{}, lastEnd: time.Now(),
	}
}

// Corrupted reports whether a failure has left the process unfit to measure in: a
// driver's error may stick, and a stray write may have landed anywhere. A kernel
// that keeps its answers would carry them into the next point.
func (m *Meter) Corrupted() bool { return m.corrupted }

// Close releases the device and all that is on it.
func (m *Meter) Close() error {
	err := errors.Join(m.arena.release(), m.uploads.evict(0), m.device.Close())
	if m.monitor != nil {
		err = errors.Join(err, m.monitor.Close())
	}
	return err
}

// A builtCase is a case with its kernels built.
type builtCase struct {
	workload.Case
	kernels  map[*workload.Step]device.Kernel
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
	m.err, m.tracer = nil, newTracer(m.options.TraceOps)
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
	sample.Took = time.Since(start)
	if m.err != nil {
		m.err = built.explain(m.err)
		m.arena.invalidate()
		sample = Sample{}
	}
	for i, a := range m.arena.allocations { // so that the host can free the case's data
		m.arena.allocations[i].Array = &workload.Array{Location: a.Location}
	}
	return sample, errors.Join(m.err, m.uploads.endPoint(m.info))
}

// measure takes the steps that docs/method.md lists.
func (m *Meter) measure(c *builtCase) (sample Sample) {
	if m.layOut(c); m.err != nil {
		return sample
	}
	first := m.verifyFirst(c)
	if m.err == nil && !m.options.VerifyOnly {
		sample = m.sample(c, first)
	}
	if m.err == nil {
		m.verifyAgain(c, first, sample)
	}
	m.do() // what is still queued
	if m.err == nil && m.tracer != nil && !m.options.VerifyOnly {
		sample.Profile = m.profile(c)
	}
	if m.err == nil && !m.options.VerifyOnly && (sample.Profile != nil || m.options.Counters != nil) {
		sample.Counters = m.explain(c, &sample)
	}
	return sample
}

// ok keeps the point's first error, and reports whether there is none.
func (m *Meter) ok(err error) bool {
	m.err = cmp.Or(m.err, err)
	return m.err == nil
}

// run is the one way to the device, so that the watchdog sees every batch. After an
// error the spans are all zero.
func (m *Meter) run(batch device.Batch) device.Timing {
	if queued := m.queued; queued != nil {
		m.queued = nil
		// Other lanes would not wait for them.
		if batch.Detail == device.Untimed && !slices.ContainsFunc(batch.Items, func(item device.QueueItem) bool { return item.Lane != 0 }) {
			batch.Items = append(queued, batch.Items...)
		} else {
			m.run(device.Batch{Items: queued})
		}
	}
	if m.err == nil && len(batch.Items) > 0 {
		if watch := m.options.Watch; watch != nil {
			watch(true)
			defer watch(false)
		}
		timing, err := m.device.Run(batch)
		if err == nil {
			return timing
		}
		m.ok(DriverError{err})
		_, skip := errors.AsType[*device.SkipError](err)
		m.corrupted = m.corrupted || !skip
	}
	return device.Timing{Spans: make([]device.Span, len(batch.Items))}
}

// queue has untimed work in lane 0 go to the device with the next batch, which saves a wait.
// What it writes on the host must not be read before that.
func (m *Meter) queue(items ...device.QueueItem) { m.queued = append(m.queued, items...) }

// do runs work that is no part of a sample. A profile shows its transfers.
func (m *Meter) do(items ...device.QueueItem) {
	if m.tracer == nil || !slices.ContainsFunc(items, isTransfer) {
		m.run(device.Batch{Items: items})
		return
	}
	m.tracer.transfers(items, m.run(device.Batch{Items: items, Detail: device.PerStep}).Spans)
}

// alloc returns a new region of the device's memory.
func (m *Meter) alloc(bytes int64) device.Region {
	buffer, err := m.device.Alloc(bytes)
	if err != nil {
		m.ok(fmt.Errorf("allocating %s: %w", size(bytes), err))
		return device.Region{}
	}
	return device.Region{Buffer: buffer, Size: bytes}
}

// grow makes a region that is kept from point to point at least this large. Its content is lost.
func (m *Meter) grow(r *device.Region, bytes int64) {
	if r.Size >= bytes {
		return
	}
	if m.do(); m.ok(free(r)) {
		*r = m.alloc(bytes)
	}
}

func free(r *device.Region) (err error) {
	if r.Buffer != nil {
		err = r.Buffer.Free()
	}
	*r = device.Region{}
	return err
}

func copyItem(dst, src device.Region) device.QueueItem {
	return device.QueueItem{Command: device.Copy{Dst: dst, Src: src}}
}

func hostRegion(b []byte) device.Region {
	return device.Region{Buffer: device.Pageable(b), Size: int64(len(b))}
}

// hostBytes returns a region's memory if that is on the host.
func hostBytes(r device.Region) ([]byte, bool) {
	buffer, ok := r.Buffer.(device.HostBuffer)
	if !ok {
		return nil, false
	}
	return buffer.Bytes()[r.Offset : r.Offset+r.Size], true
}

// within returns size bytes of a region, from offset on.
func within(r device.Region, offset, size int64) device.Region {
	return device.Region{Buffer: r.Buffer, Offset: r.Offset + offset, Size: size}
}

func each[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = convert(v)
	}
	return to
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func roundUp(a, multiple int64) int64 { return ceilDiv(a, multiple) * multiple }
