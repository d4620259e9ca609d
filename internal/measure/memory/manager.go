// Package memory holds a case's arrays on a device: their copies for a cold cache, their
// guard bands and poisons, and the data that is uploaded once. All work goes to the device
// through its [Manager].
package memory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/measure/trace"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Manager holds one device's memory from point to point, and sends it all work.
type Manager struct {
	Device device.Device
	Info   device.Info
	watch  func(busy bool) // may be nil

	uploads  uploadCache
	Arena    Arena
	fixed    []device.Buffer   // for small arrays
	Accepted device.Region     // holds copies of outputs that passed
	pinned   device.HostBuffer // what large uploads pass through
	staging  []byte            // where buffers are read back to
	// Corrupted says that a failure has left the process unfit to measure in: a
	// driver's error may stick, and a stray write may have landed anywhere. A kernel
	// that keeps its answers would carry them into the next point.
	Corrupted bool

	// Of the point in hand. After its first error nothing more goes to the device, so
	// only code that reads a result or loops needs to look at the error.
	Err     error
	untimed bool               // it is only verified
	queued  []device.QueueItem // to run before the next batch
	Tracer  *trace.Tracer      // nil without a profile
}

// NewManager returns a manager of dev. Watch, if set, is called with true before each
// batch and with false after it.
func NewManager(dev device.Device, watch func(busy bool)) *Manager {
	return &Manager{Device: dev, Info: dev.Info(), watch: watch}
}

// A LoadedCase is a case whose kernels are on the device.
type LoadedCase struct {
	workload.Case
	Kernels map[*workload.Step]device.Kernel
}

// A DriverError is the device's own, such as an illegal address.
type DriverError struct{ error }

func (e DriverError) Unwrap() error { return e.error }

// Begin starts a point.
func (m *Manager) Begin(untimed bool, tracer *trace.Tracer) {
	m.Err, m.untimed, m.Tracer = nil, untimed, tracer
	if !untimed && m.fixed == nil && !m.Info.Checked {
		m.allocateFixed()
	}
}

// End drops what only the point in hand could use, and returns its error.
func (m *Manager) End() error {
	if m.Err != nil {
		m.Arena.Invalidate()
	}
	for i, a := range m.Arena.Allocations { // so that the host can free the case's data
		m.Arena.Allocations[i].Array = &workload.Array{Location: a.Location}
	}
	return errors.Join(m.Err, m.uploads.endPoint(m.Info))
}

// Close releases the device and all that is on it.
func (m *Manager) Close() error {
	return errors.Join(m.Arena.release(), m.uploads.evict(0), m.Device.Close())
}

// OK keeps the point's first error, and reports whether there is none.
func (m *Manager) OK(err error) bool {
	m.Err = cmp.Or(m.Err, err)
	return m.Err == nil
}

// Run is the one way to the device, so that the watchdog sees every batch. After an
// error the spans are all zero.
func (m *Manager) Run(batch device.Batch) device.Timing {
	if queued := m.queued; queued != nil {
		m.queued = nil
		// Other lanes would not wait for them.
		if batch.Detail == device.Untimed && !slices.ContainsFunc(batch.Items, func(item device.QueueItem) bool { return item.Lane != 0 }) {
			batch.Items = append(queued, batch.Items...)
		} else {
			m.Run(device.Batch{Items: queued})
		}
	}
	if m.Err == nil && len(batch.Items) > 0 {
		if watch := m.watch; watch != nil {
			watch(true)
			defer watch(false)
		}
		timing, err := m.Device.Run(batch)
		if err == nil {
			return timing
		}
		m.OK(DriverError{err})
		_, skip := errors.AsType[*device.SkipError](err)
		m.Corrupted = m.Corrupted || !skip
	}
	return device.Timing{Spans: make([]device.Span, len(batch.Items))}
}

// Queue has untimed work in lane 0 go to the device with the next batch, which saves a wait.
// What it writes on the host must not be read before that.
func (m *Manager) Queue(items ...device.QueueItem) { m.queued = append(m.queued, items...) }

// Do runs work that is no part of a sample. A profile shows its transfers.
func (m *Manager) Do(items ...device.QueueItem) {
	if m.Tracer == nil || !slices.ContainsFunc(items, trace.IsTransfer) {
		m.Run(device.Batch{Items: items})
		return
	}
	m.Tracer.Transfers(items, m.Run(device.Batch{Items: items, Detail: device.PerStep}).Spans)
}

// Alloc returns a new region of the device's memory.
func (m *Manager) Alloc(bytes int64) device.Region {
	buffer, err := m.Device.Alloc(bytes)
	if err != nil {
		m.OK(fmt.Errorf("allocating %s: %w", SizeText(bytes), err))
		return device.Region{}
	}
	return device.Region{Buffer: buffer, Size: bytes}
}

// Grow makes a region that is kept from point to point at least this large. Its content is lost.
func (m *Manager) Grow(r *device.Region, bytes int64) {
	if r.Size >= bytes {
		return
	}
	if m.Do(); m.OK(free(r)) {
		*r = m.Alloc(bytes)
	}
}

func free(r *device.Region) (err error) {
	if r.Buffer != nil {
		err = r.Buffer.Free()
	}
	*r = device.Region{}
	return err
}

// CopyItem returns the command that copies src to dst.
func CopyItem(dst, src device.Region) device.QueueItem {
	return device.QueueItem{Command: device.Copy{Dst: dst, Src: src}}
}

// HostRegion lets a command read or write Go's memory.
func HostRegion(b []byte) device.Region {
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

// Within returns size bytes of a region, from offset on.
func Within(r device.Region, offset, size int64) device.Region {
	return device.Region{Buffer: r.Buffer, Offset: r.Offset + offset, Size: size}
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

// RoundUp returns the least multiple that is not below a.
func RoundUp(a, multiple int64) int64 { return ceilDiv(a, multiple) * multiple }

// SizeText writes a number of bytes for a person.
func SizeText(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
