package workload

import (
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/machine"
)

// MemorySize is an amount of memory, in bytes.
type MemorySize struct {
	Largest      int64 // of one allocation on the device
	Device, Host int64
}

// Check is the one test of a device's memory limits. It returns a [device.SkipError]
// unless need fits in what is free.
func (need MemorySize) Check(dev device.Info, free MemorySize) error {
	const noRoom = "the buffers and their references do not fit in what is free of %s %s of memory"
	if dev.SharesMemory {
		need.Host += need.Device
	}
	switch {
	case need.Largest > dev.MaxAlloc:
		return device.Skipf("a buffer is past this device's limit of %s per allocation", humanize.IBytes(uint64(dev.MaxAlloc)))
	case need.Device > free.Device:
		return device.Skipf(noRoom, "this device's", humanize.IBytes(uint64(dev.Memory)))
	case need.Host > free.Host:
		return device.Skipf(noRoom, "the host's", humanize.IBytes(uint64(machine.TotalMemory())))
	}
	return nil
}

// hostMemory is read before any point holds memory, since a point may use what
// earlier ones give back.
var hostMemory = sync.OnceValue(machine.AvailableMemory)

// Fits skips the point unless there could be room for buffers of n elements, one for
// each element size. It is for use before their data is made.
func (e Env) Fits(n int, elementBytes ...int) error {
	var need MemorySize
	for _, each := range elementBytes {
		size := Bytes(n, each)
		need = MemorySize{max(need.Largest, size), need.Device + size, need.Host + size}
		if e.Device.GPU { // which holds its input or reference beside each buffer
			need.Device += size
		}
	}
	return need.Check(e.Device, MemorySize{Device: e.Device.Memory, Host: hostMemory()})
}

// Bytes returns n × size, but no more than any device has, so that sums do not overflow.
func Bytes(n, size int) int64 { return min(int64(n), 1<<52/int64(max(size, 1))) * int64(size) }
