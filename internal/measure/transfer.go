package measure

import (
	"sync"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
)

// A driver moves pageable memory with one thread, which would take longer than measuring does.
// So large data goes in parts through the two halves of a pinned buffer: every core fills or
// empties one while the device works on the other.
const (
	transferPart = 8 << 20
	worthPinning = 16 << 20
)

func (m *memory) copyToDevice(dst device.Region, data []byte) error {
	pinned, err := m.pinnedFor(dst.Size)
	if err != nil {
		return err
	}
	if pinned == nil {
		return m.do(copyItem(dst, hostRegion(data)))
	}
	for at := int64(0); err == nil && at < dst.Size+transferPart; at += transferPart {
		var filling sync.WaitGroup
		if half, bytes := halfFor(pinned, at, dst.Size); half.Size > 0 {
			filling.Go(func() { raw.CopyPastCache(bytes, data[at:][:half.Size]) })
		}
		if half, _ := halfFor(pinned, at-transferPart, dst.Size); half.Size > 0 {
			err = m.do(copyItem(within(dst, at-transferPart, half.Size), half))
		}
		filling.Wait()
	}
	return err
}

// ReadInto runs the pending work and copies a region of the device's memory to dst, which is as large.
func (m *memory) ReadInto(dst []byte, region device.Region) error {
	pinned, err := m.pinnedFor(region.Size)
	if err != nil {
		return err
	}
	if pinned == nil {
		return m.do(copyItem(hostRegion(dst), region))
	}
	var emptying sync.WaitGroup
	defer emptying.Wait()
	for at := int64(0); at < region.Size; at += transferPart {
		half, bytes := halfFor(pinned, at, region.Size)
		if err := m.do(copyItem(half, within(region, at, half.Size))); err != nil {
			return err
		}
		emptying.Wait()
		emptying.Go(func() { raw.Copy(dst[at:], bytes) })
	}
	return nil
}

// pinnedFor returns the buffer that this many bytes should pass through, or nil.
func (m *memory) pinnedFor(bytes int64) (device.HostBuffer, error) {
	pinner, pins := device.Capability[device.Pinner](m.device)
	if !pins || m.Info.SharesMemory || bytes < worthPinning {
		return nil, nil
	}
	var err error
	if m.pinned == nil {
		m.pinned, err = pinner.AllocPinned(2 * transferPart)
	}
	return m.pinned, err
}

// halfFor returns where the part of some data that starts at a byte passes. It is empty if there is no such part.
func halfFor(pinned device.HostBuffer, at, size int64) (device.Region, []byte) {
	if at < 0 || at >= size {
		return device.Region{}, nil
	}
	half := device.Region{Buffer: pinned, Offset: at % (2 * transferPart), Size: min(transferPart, size-at)}
	return half, pinned.Bytes()[half.Offset:][:half.Size]
}
