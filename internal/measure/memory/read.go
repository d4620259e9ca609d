package memory

import (
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// Reading an array back costs more than comparing it on the device from the first of these
// sizes on. In a test it is the second, as the compare kernel may not be needed otherwise.
const (
	worthComparing = 64 << 10
	worthBuilding  = 1 << 20
)

// ComparesOnDevice reports whether an array is first compared with its exact content there.
func (m *Manager) ComparesOnDevice(a *workload.Array) bool {
	return m.WorthComparing(a) && (a.Exact().ID != 0 || IsInput(a))
}

// WorthComparing reports whether comparing an array on the device is quicker than reading it back.
func (m *Manager) WorthComparing(a *workload.Array) bool {
	return a.Location == workload.OnDevice && a.Size()%4 == 0 && (a.Size() >= worthBuilding || a.Size() >= worthComparing && !m.untimed)
}

// Read returns a region's bytes, which last until the next call.
func (m *Manager) Read(region device.Region) []byte {
	if got, onHost := hostBytes(region); onHost {
		m.Do()
		return got
	}
	if int64(cap(m.staging)) < region.Size {
		m.staging = raw.Make(region.Size)
	}
	m.Do(CopyItem(HostRegion(m.staging[:region.Size]), region))
	return m.staging[:region.Size]
}

// QueueRead returns memory that holds a small region's bytes after the next batch.
func (m *Manager) QueueRead(region device.Region) []byte {
	got, onHost := hostBytes(region)
	if !onHost && region.Size > 0 {
		got = raw.Make(region.Size)
		m.Queue(CopyItem(HostRegion(got), region))
	}
	return got
}
