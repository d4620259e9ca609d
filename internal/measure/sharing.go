package measure

import (
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// On a CPU every copy of an array takes the host's memory. So large data is used where it lies:
// inputs and expected values are not uploaded, and results are not read back.
const (
	worthSharing = 1 << 20
	// An op that touches this many times the cache gets one slot on a CPU. The cache could serve
	// 3% of it at most, which is less than a CPU's figures vary by.
	farPastCache = 32
	// mostAcceptedOnCPU bounds the copies of outputs that have passed.
	mostAcceptedOnCPU = 256 << 20
)

// sharer returns the device if it is to work on this many bytes of the host's in place, or else nil.
func (m *memory) sharer(bytes int64) device.Sharer {
	if m.Info.GPU || m.Info.Checked || !m.Info.SharesMemory || bytes < worthSharing {
		return nil
	}
	sharer, _ := device.Capability[device.Sharer](m.device)
	return sharer
}

// shares reports whether data needs no upload.
func (m *memory) shares(data []byte) bool {
	return m.sharer(int64(len(data))) != nil && raw.Aligned(data, m.Info.Align)
}

// views reports whether an array is verified where it lies. A user's Check gets a copy, which it may change.
func (m *memory) views(a *workload.Array) bool {
	return a.Location == workload.OnDevice && m.sharer(a.Size()) != nil && (a.Checks == nil || a.ChecksOnlyRead)
}
