package measure

import (
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// From worthComparing bytes on, comparing an array on the device is quicker than reading it back.
	worthComparing = 64 << 10
	// An untimed case may not need the compare kernel otherwise, so its limit also pays for building that.
	worthBuilding = 1 << 20
)

// comparesOnDevice reports whether an array is first compared with its exact content there.
func (c *builtCase) comparesOnDevice(a *workload.Array) bool {
	return c.worthComparing(a) && (a.Exact().ID != 0 || isInput(a))
}

// worthComparing reports whether comparing an array on the device is quicker than reading it back.
func (c *builtCase) worthComparing(a *workload.Array) bool {
	return a.Location == workload.OnDevice && a.Size()%4 == 0 && (a.Size() >= worthBuilding || a.Size() >= worthComparing && c.timed())
}

// read runs the pending work and returns a region's bytes, which last until the next call.
func (m *memory) read(region device.Region) ([]byte, error) {
	if got, onHost := hostBytes(region); onHost {
		return got, m.flush()
	}
	if int64(cap(m.staging)) < region.Size {
		m.staging = raw.Make(region.Size)
	}
	got := m.staging[:region.Size]
	return got, m.ReadInto(got, region)
}

// queueRead returns memory that holds a small region's bytes after the next batch.
func (m *memory) queueRead(region device.Region) []byte {
	got, onHost := hostBytes(region)
	if !onHost && region.Size > 0 {
		got = raw.Make(region.Size)
		m.enqueue(copyItem(device.HostRegion(got), region))
	}
	return got
}
