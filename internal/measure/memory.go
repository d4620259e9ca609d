package measure

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// memory is what a meter keeps on its device from point to point: the copies of a case's
// arrays, and the data that they are filled from and compared with.
type memory struct {
	queue
	// Info describes the device.
	Info device.Info

	uploads  uploadCache
	arena    arena
	fixed    []device.Buffer         // for small arrays
	hasFixed bool                    // small arrays go into those
	accepted device.Region           // holds copies of outputs that passed
	passed   map[string]passedOutput // those copies, by [ruleOf]
	evictor  device.Region           // what is run through the cache to empty it
	transit  device.Region           // what [Meter.rewrite] copies through
	pinned   device.HostBuffer       // what large transfers pass through
	staging  []byte                  // where buffers are read back to
}

// endPoint drops what only the current point could use.
func (m *memory) endPoint(failed bool) error {
	if failed {
		m.arena.invalidate()
		m.passed = nil
	}
	m.pending, m.tracer = nil, nil
	for i, a := range m.arena.allocations { // so that the host can free the case's data
		m.arena.allocations[i].Array = &workload.Array{Location: a.Location}
	}
	return m.uploads.endPoint(m.Info)
}

// release frees the memory and closes the device.
func (m *memory) release() error {
	return errors.Join(m.arena.release(), m.uploads.evict(0), m.device.Close())
}

// alloc returns a new region of the device's memory.
func (m *memory) alloc(bytes int64) (device.Region, error) {
	buffer, err := m.device.Alloc(bytes)
	if err != nil {
		return device.Region{}, fmt.Errorf("allocating %s: %w", sizeText(bytes), err)
	}
	return device.Region{Buffer: buffer, Size: bytes}, nil
}

// grow makes a region that is kept from point to point at least this large. Its content is lost.
func (m *memory) grow(r *device.Region, bytes int64) (err error) {
	if r.Size >= bytes {
		return nil
	}
	if err := m.flush(); err != nil { // pending work may use the old region
		return err
	}
	if err := free(r); err != nil {
		return err
	}
	*r, err = m.alloc(bytes)
	return err
}

func free(r *device.Region) (err error) {
	if r.Buffer != nil {
		err = r.Buffer.Free()
	}
	*r = device.Region{}
	return err
}

// copyItem returns the command that copies src to dst.
func copyItem(dst, src device.Region) device.QueueItem {
	return device.QueueItem{Command: device.Copy{Dst: dst, Src: src}}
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

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func roundUp(a, multiple int64) int64 { return ceilDiv(a, multiple) * multiple }

// sizeText writes a number of bytes for a person.
func sizeText(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
