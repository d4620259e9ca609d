package measure

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Meter measures cases on one device. It keeps kernels, uploaded data and the
// arena from one case to the next, since neighbouring points share most of them.
type Meter struct {
	device  device.Device
	info    device.Info
	monitor device.Monitor // nil without one
	options Options

	kernels   map[string]builtKernel
	uploads   uploadCache
	arena     arena
	verdict   device.Region     // where the compare kernel answers
	pinned    device.HostBuffer // what large uploads pass through
	staging   []byte            // where buffers are read back to
	copyRate  float64           // bytes per second; measured when a profile first needs it
	coreMHz   int               // at the last reading
	corrupted bool

	// Of the point in hand. After its first error nothing more goes to the device, so
	// only code that reads a result or loops needs to look at err.
	err    error
	tracer *tracer // nil without a profile
}

// New returns a meter that owns device and monitor. The monitor may be nil.
func New(dev device.Device, monitor device.Monitor, options Options) *Meter {
	return &Meter{device: dev, info: dev.Info(), monitor: monitor, options: options, kernels: map[string]builtKernel{}}
}

// Corrupted reports whether a failure has left the process unfit to measure in: a
// driver's error may stick, and a stray write may have landed anywhere.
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
	warnings []string // about its arguments
	serial   bool     // as in device.Batch
}

// Measure verifies c and takes one sample of it. A [device.SkipError] says that
// the device cannot run it.
func (m *Meter) Measure(c workload.Case) (Sample, error) {
	m.err, m.tracer = nil, newTracer(m.options.TraceOps)
	built, err := m.build(c)
	if err != nil {
		return Sample{}, err
	}
	sample := m.measure(built)
	sample.Warnings = append(sample.Warnings, built.warnings...)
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

func (m *Meter) measure(c *builtCase) (sample Sample) {
	if m.layOut(c); m.err != nil {
		return sample
	}
	m.room(c, 1)
	opTime := m.verify(c, m.arena.advance(), firstPoison)
	if !m.options.VerifyOnly {
		sample = m.sample(c, opTime)
	}
	m.verifyAgain(c)
	if m.err == nil && m.tracer != nil && !m.options.VerifyOnly {
		sample.Profile = m.profile(c, sample.Metrics[0].Value)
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
	if m.err == nil && len(batch.Items) > 0 {
		if watch := m.options.Watch; watch != nil {
			watch(true)
			defer watch(false)
		}
		timing, err := m.device.Run(batch)
		if m.ok(err) {
			return timing
		}
		_, skip := errors.AsType[*device.SkipError](err)
		m.corrupted = m.corrupted || !skip
	}
	return device.Timing{Spans: make([]device.Span, len(batch.Items))}
}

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
