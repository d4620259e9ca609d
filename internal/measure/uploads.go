package measure

import (
	"errors"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// uploadBudget bounds what is kept on the device for later points.
const uploadBudget = 4 << 30

// An uploadCache holds inputs and references on the device. No user's kernel is given
// one: the arena is filled from them and compared with them.
type uploadCache struct {
	held []*upload // least recently used first
}

type upload struct {
	data   workload.Data // Bytes only while a point uses it, so that the host can free them
	region device.Region
	shared bool // the region is the data itself, and so lasts only for the point
}

func (u *uploadCache) index(data workload.Data) int {
	return slices.IndexFunc(u.held, func(held *upload) bool {
		if data.ID != 0 {
			return held.data.ID == data.ID
		}
		return len(held.data.Bytes) == len(data.Bytes) && &held.data.Bytes[0] == &data.Bytes[0]
	})
}

// uploaded returns data's place on the device, uploading it if need be.
func (m *memory) uploaded(data workload.Data) (device.Region, error) {
	u := &m.uploads
	if i := u.index(data); i >= 0 {
		held := u.held[i]
		held.data = data
		u.held = append(slices.Delete(u.held, i, i+1), held)
		return held.region, nil
	}
	added, err := m.newUpload(data)
	if err != nil {
		return device.Region{}, err
	}
	u.held = append(u.held, added)
	return added.region, nil
}

func (m *memory) newUpload(data workload.Data) (*upload, error) {
	size := int64(len(data.Bytes))
	if m.shares(data.Bytes) {
		buffer, err := m.sharer(size).Share(data.Bytes)
		return &upload{data: data, region: device.Region{Buffer: buffer, Size: size}, shared: true}, err
	}
	region, err := m.alloc(size)
	if err != nil {
		return nil, err
	}
	if err := m.copyToDevice(region, data.Bytes); err != nil {
		return nil, errors.Join(err, region.Buffer.Free())
	}
	return &upload{data: data, region: region}, nil
}

// needsUpload reports whether data would take more of the device's memory.
func (m *memory) needsUpload(data workload.Data) bool {
	return !m.shares(data.Bytes) && m.uploads.index(data) < 0
}

// endPoint drops what no later point can use, and then the oldest past the budget.
func (u *uploadCache) endPoint(info device.Info) (err error) {
	var lastPoint int64
	u.held = slices.DeleteFunc(u.held, func(held *upload) bool {
		if held.data.ID == 0 || held.shared {
			err = errors.Join(err, held.region.Buffer.Free())
			return true
		}
		if held.data.Bytes != nil {
			lastPoint += held.region.Size
		}
		held.data.Bytes = nil
		return false
	})
	return errors.Join(err, u.evict(max(lastPoint, min(uploadBudget, info.Memory/4))))
}

// evict frees the least recently used until at most keep bytes remain.
func (u *uploadCache) evict(keep int64) (err error) {
	var total int64
	for _, held := range u.held {
		total += held.region.Size
	}
	for ; total > keep; u.held = u.held[1:] {
		total -= u.held[0].region.Size
		err = errors.Join(err, u.held[0].region.Buffer.Free())
	}
	return err
}
