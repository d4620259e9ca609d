package measure

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
)

const (
	// masterBudget bounds what is kept on the device for later points.
	masterBudget = 4 << 30
	pinnedBytes  = 32 << 20
)

// masters are inputs and references on the device. No user's kernel is given
// one: the arena is filled from them and compared with them.
type masters struct {
	held []*master // least recently used first
}

type master struct {
	data   Data // Bytes only while a point uses it, so that the host can free them
	region device.Region
}

func (ms *masters) index(data Data) int {
	return slices.IndexFunc(ms.held, func(m *master) bool {
		if data.ID != 0 {
			return m.data.ID == data.ID
		}
		return len(m.data.Bytes) == len(data.Bytes) && &m.data.Bytes[0] == &data.Bytes[0]
	})
}

// master returns data's place on the device, uploading it if need be.
func (m *Meter) master(data Data) (device.Region, error) {
	ms := &m.masters
	if i := ms.index(data); i >= 0 {
		found := ms.held[i]
		found.data = data
		ms.held = append(slices.Delete(ms.held, i, i+1), found)
		return found.region, nil
	}
	bytes := int64(len(data.Bytes))
	buffer, err := m.device.Alloc(bytes)
	if err != nil {
		return device.Region{}, fmt.Errorf("allocating %s: %w", size(bytes), err)
	}
	region := device.Region{Buffer: buffer, Size: bytes}
	if err := m.upload(region, data.Bytes); err != nil {
		return device.Region{}, errors.Join(err, buffer.Free())
	}
	ms.held = append(ms.held, &master{data: data, region: region})
	return region, nil
}

// upload copies data to the device. A driver moves pageable memory with one thread,
// which would take longer than measuring does, so much data goes through a pinned
// buffer that every core fills.
func (m *Meter) upload(dst device.Region, data []byte) (err error) {
	pinner, pins := device.Capability[device.Pinner](m.device)
	if !pins || m.info.SharesMemory || len(data) <= pinnedBytes {
		return m.do(copyStep(dst, hostRegion(data)))
	}
	if m.pinned == nil {
		if m.pinned, err = pinner.AllocPinned(pinnedBytes); err != nil {
			return err
		}
	}
	for chunk := range slices.Chunk(data, pinnedBytes) {
		raw.Copy(m.pinned.Bytes(), chunk)
		dst.Size = int64(len(chunk))
		if err := m.do(copyStep(dst, device.Region{Buffer: m.pinned, Size: dst.Size})); err != nil {
			return err
		}
		dst.Offset += dst.Size
	}
	return nil
}

func (ms *masters) bytes() (total int64) {
	for _, m := range ms.held {
		total += m.region.Size
	}
	return total
}

// endPoint drops what no later point can use, and then the oldest past the budget.
func (ms *masters) endPoint(info device.Info) (err error) {
	var lastPoint int64
	ms.held = slices.DeleteFunc(ms.held, func(m *master) bool {
		if m.data.ID == 0 {
			err = errors.Join(err, m.region.Buffer.Free())
			return true
		}
		if m.data.Bytes != nil {
			lastPoint += m.region.Size
		}
		m.data.Bytes = nil
		return false
	})
	return errors.Join(err, ms.evict(max(lastPoint, min(masterBudget, info.Memory/4))))
}

// evict frees the least recently used until at most keep bytes remain.
func (ms *masters) evict(keep int64) (err error) {
	for total := ms.bytes(); total > keep; ms.held = ms.held[1:] {
		total -= ms.held[0].region.Size
		err = errors.Join(err, ms.held[0].region.Buffer.Free())
	}
	return err
}
