package measure

import (
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
)

// A driver moves pageable memory with one thread, which would take longer than measuring does.
// So large data goes in parts through a pinned buffer: the cores fill or empty some of its places
// while the device works on the others.
const (
	transferPart   = 1 << 20
	transferPlaces = 16
	worthPinning   = 16 << 20
)

// A part is a piece of some data, on the host, in the pinned buffer and on the device.
type part struct {
	host             []byte
	staged, onDevice device.Region
}

func (m *memory) copyToDevice(dst device.Region, data []byte) error {
	if !m.stages(dst.Size) {
		return m.do(copyItem(dst, device.HostRegion(data)))
	}
	stage := func(p part) {
		staged, _ := hostBytes(p.staged)
		copy(staged, p.host)
	}
	return m.transfer(data, dst, stage, func(p part) device.QueueItem { return copyItem(p.onDevice, p.staged) }, func(part) {})
}

// ReadInto runs the pending work and copies a region of the device's memory to dst, which is as large.
func (m *memory) ReadInto(dst []byte, region device.Region) error {
	if !m.stages(region.Size) {
		return m.do(copyItem(device.HostRegion(dst), region))
	}
	unstage := func(p part) {
		staged, _ := hostBytes(p.staged)
		copy(p.host, staged)
	}
	return m.transfer(dst, region, func(part) {}, func(p part) device.QueueItem { return copyItem(p.staged, p.onDevice) }, unstage)
}

// stages reports whether this many bytes should pass through the pinned buffer.
func (m *memory) stages(bytes int64) bool {
	_, pins := device.Capability[device.Pinner](m.device)
	return pins && !m.Info.SharesMemory && bytes >= worthPinning
}

// transfer takes each part through before, a command, and after. Each place in the pinned buffer has a
// goroutine for the first and the last, and the commands of all that are ready go to the device together.
func (m *memory) transfer(host []byte, onDevice device.Region, before func(part), command func(part) device.QueueItem, after func(part)) (err error) {
	if m.pinned == nil {
		pinner, _ := device.Capability[device.Pinner](m.device)
		if m.pinned, err = pinner.AllocPinned(transferPlaces * transferPart); err != nil {
			return err
		}
	}
	ready, next := make(chan part, transferPlaces), int64(0)
	// follow has the next part, which is empty past the end, take the place of one that has been on the device.
	follow := func(done part) {
		size := min(transferPart, onDevice.Size-next)
		p := part{host[next:][:size], within(done.staged, 0, size), within(onDevice, next, size)}
		next += size
		go func() {
			after(done)
			before(p)
			ready <- p
		}()
	}
	for place := range int64(transferPlaces) {
		follow(part{staged: device.Region{Buffer: m.pinned, Offset: place * transferPart}})
	}
	for inUse := transferPlaces; inUse > 0; {
		parts := []part{<-ready}
		for len(ready) > 0 {
			parts = append(parts, <-ready)
		}
		inUse -= len(parts)
		parts = slices.DeleteFunc(parts, func(p part) bool { return len(p.host) == 0 || err != nil })
		if len(parts) > 0 {
			err = m.do(lists.Map(parts, command)...)
		}
		for _, p := range parts {
			follow(p)
			inUse++
		}
	}
	return err
}
