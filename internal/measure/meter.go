package measure

import (
	"errors"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A Meter measures cases on one device. It keeps kernels, uploaded data and the
// arena from one case to the next, since neighbouring points share most of them.
type Meter struct {
	device  device.Device
	info    device.Info
	monitor device.Monitor // nil without one
	options Options

	kernels  map[string]builtKernel
	masters  masters
	arena    arena
	verdict  device.Buffer     // where the compare kernel answers
	pinned   device.HostBuffer // what large uploads pass through
	staging  []byte            // where buffers are read back to
	copyRate float64           // bytes a second; measured when a profile first needs it
	coreMHz  int               // at the last reading
	spoiled  bool

	tracer *tracer // of the point in hand; nil without a profile
}

// New returns a meter that owns device and monitor. The monitor may be nil.
func New(dev device.Device, monitor device.Monitor, options Options) *Meter {
	return &Meter{
		device: dev, info: dev.Info(), monitor: monitor, options: options,
		kernels: map[string]builtKernel{},
	}
}

// Spoiled reports whether a failure has left the process unfit to measure in: a
// driver's error may stick, and a stray write may have landed anywhere.
func (m *Meter) Spoiled() bool { return m.spoiled }

// Close releases the device and all that is on it.
func (m *Meter) Close() error {
	err := m.arena.release()
	err = errors.Join(err, m.masters.evict(0), m.device.Close())
	if m.monitor != nil {
		err = errors.Join(err, m.monitor.Close())
	}
	return err
}

// A job is a case with its kernels built.
type job struct {
	Case
	kernels map[*Launch]device.Kernel
	serial  bool // as in device.Batch
}

// Measure verifies c and takes one sample of it. A [device.SkipError] says that
// the device cannot run it.
func (m *Meter) Measure(c Case) (Result, error) {
	m.tracer = newTracer(m.options.TraceOps)
	result, err := m.measure(c)
	if err != nil {
		m.arena.invalidate()
	}
	return result, errors.Join(err, m.masters.endPoint(m.info))
}

func (m *Meter) measure(c Case) (Result, error) {
	j, err := m.build(c)
	if err != nil {
		return Result{}, err
	}
	if err := m.layOut(j); err != nil {
		return Result{}, err
	}
	if _, err := m.room(j, 1); err != nil {
		return Result{}, err
	}
	opTime, err := m.verify(j, m.arena.advance(), firstPoison)
	if err != nil {
		return Result{}, err
	}
	var result Result
	if !m.options.VerifyOnly {
		if result, err = m.sample(j, opTime); err != nil {
			return Result{}, err
		}
	}
	if err := m.verifyAgain(j); err != nil {
		return Result{}, err
	}
	if m.tracer != nil && !m.options.VerifyOnly {
		if result.Profile, err = m.profile(j, result.Metrics[0].Value); err != nil {
			return Result{}, err
		}
	}
	return result, nil
}

// run is the one way to the device, so that the watchdog sees every batch.
func (m *Meter) run(batch device.Batch) (device.Timing, error) {
	if len(batch.Items) == 0 {
		return device.Timing{}, nil
	}
	if watch := m.options.Watch; watch != nil {
		watch(true)
		defer watch(false)
	}
	timing, err := m.device.Run(batch)
	var skip *device.SkipError
	if err != nil && !errors.As(err, &skip) {
		m.spoiled = true
	}
	return timing, err
}

// do runs work that is no part of a sample. A profile shows its transfers.
func (m *Meter) do(steps ...device.QueueItem) error {
	if m.tracer == nil || !slices.ContainsFunc(steps, isTransfer) {
		_, err := m.run(device.Batch{Items: steps})
		return err
	}
	timing, err := m.run(device.Batch{Items: steps, Detail: device.PerStep})
	if err == nil {
		m.tracer.transfers(steps, timing.Spans)
	}
	return err
}

func copyStep(dst, src device.Region) device.QueueItem {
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

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func roundUp(a, multiple int64) int64 { return ceilDiv(a, multiple) * multiple }
