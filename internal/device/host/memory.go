package host

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/machine"
)

// A buffer is mapped outside Go's heap, so that it neither paces the garbage
// collector nor waits for it.
type buffer struct {
	owner   *hostDevice
	mapping []byte       // nil once freed
	data    []byte       // the aligned part of mapping
	lent    bool         // a function has been given its address
	release func() error // in place of munmap, for another library's memory
}

func (d *hostDevice) Available() (int64, error) { return machine.AvailableMemory(), nil }

func (d *hostDevice) Alloc(size int64) (device.Buffer, error) {
	if size <= 0 {
		return nil, fmt.Errorf("cannot allocate %d bytes", size)
	}
	page := os.Getpagesize()
	align := page
	if size >= machine.HugePage {
		align = machine.HugePage
		// The system would grant the mapping, and kill the process that fills it.
		if available := machine.AvailableMemory(); size > available {
			return nil, fmt.Errorf("cannot allocate %d bytes: %d are available", size, available)
		}
	}
	mapping, err := unix.Mmap(-1, 0, int(size)+align-page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: mmap: %w", size, err)
	}
	machine.AdviseHugePages(mapping)
	skip := int(-uintptr(unsafe.Pointer(&mapping[0])) & uintptr(align-1))
	b := &buffer{owner: d, mapping: mapping, data: mapping[skip:][:size:size]}
	d.buffers[b] = struct{}{}

	// Touch every page now, so that no launch is timed taking page faults and
	// Available counts the buffer.
	d.runJobs([]job{overBytes(len(b.data), func(first, end int) {
		for i := first; i < end; i += page {
			b.data[i] = 0
		}
		b.data[end-1] = 0
	})})
	return b, nil
}

// Adopt implements [device.Adopter].
func (d *hostDevice) Adopt(size int64, alloc func() (address uintptr, free func() error, err error)) (device.Buffer, error) {
	address, free, err := alloc()
	if err != nil {
		return nil, err
	}
	data := bytesAt(device.Extent{Address: address, Size: size})
	b := &buffer{owner: d, mapping: data, data: data, release: free}
	d.buffers[b] = struct{}{}
	return b, nil
}

// Share implements [device.Sharer].
func (d *hostDevice) Share(data []byte) (device.Buffer, error) {
	b := &buffer{owner: d, mapping: data, data: data, release: func() error { return nil }}
	d.buffers[b] = struct{}{}
	return b, nil
}

// View implements [device.Sharer].
func (d *hostDevice) View(r device.Region, read func([]byte) error) error {
	data, err := d.deviceBytes(r)
	if err != nil {
		return err
	}
	return read(data)
}

// bytesAt returns memory that is not Go's.
func bytesAt(e device.Extent) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&e.Address)), e.Size)
}

func (b *buffer) Free() error {
	mapping := b.mapping
	if mapping == nil {
		return nil
	}
	b.mapping, b.data = nil, nil
	delete(b.owner.buffers, b)
	switch {
	case b.release != nil:
		return b.release()
	case b.lent:
		// The function may have kept an argument. The pages go back to the system and the
		// addresses stay, so that reading it cannot crash a notebook.
		return unix.Madvise(mapping, unix.MADV_DONTNEED)
	}
	if err := unix.Munmap(mapping); err != nil {
		return fmt.Errorf("freeing a buffer: munmap: %w", err)
	}
	return nil
}

// deviceBytes returns a region of one of the device's own buffers.
func (d *hostDevice) deviceBytes(r device.Region) ([]byte, error) {
	b, ok := r.Buffer.(*buffer)
	switch {
	case !ok || b.owner != d:
		return nil, fmt.Errorf("a %T is not a buffer of this device", r.Buffer)
	case b.mapping == nil:
		return nil, errors.New("the buffer has been freed")
	}
	return slice(b.data, r)
}

// copyBytes returns one end of a copy.
func (d *hostDevice) copyBytes(r device.Region) ([]byte, error) {
	if pageable, ok := r.Buffer.(*device.Pageable); ok {
		return slice(*pageable, r)
	}
	return d.deviceBytes(r)
}

// slice leaves no spare capacity, so that a kernel cannot reach past its region.
func slice(data []byte, r device.Region) ([]byte, error) {
	if err := r.CheckBounds(int64(len(data))); err != nil {
		return nil, err
	}
	return data[r.Offset:][:r.Size:r.Size], nil
}
