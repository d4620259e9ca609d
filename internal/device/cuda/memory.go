package cuda

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/kernmeter/kernmeter/internal/device"
)

const (
	hostAllocMapped = 2 // CU_MEMHOSTALLOC_DEVICEMAP
	// reserve is left for what the driver allocates at a launch, such as local memory.
	reserve = 256 << 20
)

type buffer struct {
	owner   *cudaDevice
	address handle
	size    int64
	free    func() error
}

type pinnedBuffer struct {
	*buffer
	memory *byte
}

func (b pinnedBuffer) Bytes() []byte { return unsafe.Slice(b.memory, b.size) }

// track keeps a buffer that allocate fills in, so that Close can free it.
func (d *cudaDevice) track(size int64, allocate func(*buffer) error) (*buffer, error) {
	if size < 1 {
		return nil, fmt.Errorf("cannot allocate %d bytes", size)
	}
	b := &buffer{owner: d, size: size}
	if err := d.inContext(func() error { return allocate(b) }); err != nil {
		return nil, err
	}
	d.buffers[b] = true
	return b, nil
}

func (d *cudaDevice) Alloc(size int64) (device.Buffer, error) {
	return d.Adopt(size, func() (address uintptr, free func() error, err error) {
		err = cu.memAlloc(&address, size).of("cuMemAlloc")
		return address, func() error { return cu.memFree(address).of("cuMemFree") }, err
	})
}

// Adopt implements [device.Adopter].
func (d *cudaDevice) Adopt(size int64, alloc func() (address uintptr, free func() error, err error)) (device.Buffer, error) {
	b, err := d.track(size, func(b *buffer) (err error) {
		b.address, b.free, err = alloc()
		return err
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (d *cudaDevice) AllocPinned(size int64) (device.HostBuffer, error) {
	pinned, err := d.allocPinned(size, 0)
	if err != nil {
		return nil, err
	}
	return pinned, nil
}

func (d *cudaDevice) allocPinned(size int64, flags uint32) (pinnedBuffer, error) {
	var memory unsafe.Pointer
	b, err := d.track(size, func(b *buffer) error {
		b.free = func() error { return cu.hostFree(memory).of("cuMemFreeHost") }
		return cu.hostAlloc(&memory, size, flags).of("cuMemHostAlloc")
	})
	if err != nil {
		return pinnedBuffer{}, err
	}
	return pinnedBuffer{b, (*byte)(memory)}, nil
}

func (b *buffer) Free() error {
	d := b.owner
	if !d.buffers[b] {
		return nil
	}
	delete(d.buffers, b)
	return d.inContext(b.free)
}

func (d *cudaDevice) Available() (int64, error) {
	var free, total int64
	err := d.inContext(func() error { return cu.memInfo(&free, &total).of("cuMemGetInfo") })
	return max(free-reserve, 0), err
}

// address returns where a region of the device's memory starts.
func (d *cudaDevice) address(r device.Region) (handle, error) {
	b, ok := r.Buffer.(*buffer)
	if !ok || !d.buffers[b] {
		return 0, errors.New("the buffer is not in this device's memory")
	}
	return b.address + handle(r.Offset), r.CheckBounds(b.size)
}
