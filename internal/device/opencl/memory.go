package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"unsafe"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/machine"
)

// An allocation is a cl_mem that the device frees on Close, if nobody has yet.
type allocation struct {
	owner  *clDevice
	mem    handle // 0 once freed
	size   int64
	mapped []byte // nil unless it is mapped, as a pinned buffer always is
	// address, if not 0, is where the buffer lies in the host's memory. Its regions are then
	// buffers of their own over that memory, and not sub-buffers. With those, PoCL 7 leaks at
	// each command on the parent. It also walks the parent's list of them unlocked, while one
	// of its threads may be freeing one that a finished command held, and then aborts.
	address uintptr
	shared  *runtime.Pinner // holds the memory of a buffer from Share
}

// The kinds of allocation, as types, so that one cannot pass for another.
type (
	buffer       struct{ *allocation }
	pinnedBuffer struct{ *allocation }
	pipe         struct{ *allocation }
)

func (p pinnedBuffer) Bytes() []byte { return p.mapped }

// Available is an estimate: OpenCL does not tell what others have taken of a card.
func (d *clDevice) Available() (int64, error) {
	available := d.info.Memory - d.allocated
	if d.info.SharesMemory {
		available = min(available, machine.AvailableMemory())
	} else {
		available -= d.info.Memory / 16 // for the driver's own use
	}
	return max(available, 0), nil
}

func (d *clDevice) Alloc(size int64) (device.Buffer, error) {
	a, err := d.createBuffer(size, clMemReadWrite)
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", size, err)
	}
	if err := d.commit(a); err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", size, errors.Join(err, a.Free()))
	}
	return buffer{a}, nil
}

// commit has the runtime find a new buffer's memory, which it would do only on
// first use. That brings a failure here, and keeps page faults out of a timed launch.
func (d *clDevice) commit(a *allocation) error {
	if d.info.Checked || a.size < 4 {
		return nil
	}
	// A CPU's buffer maps to its own memory. It gets huge pages as the host back
	// end's does, or the two would be compared on unequal terms.
	if huge := a.size >= 2*machine.HugePage; d.onCPU && (huge || d.info.Family == PoCL) {
		if err := a.mapToHost(); err != nil {
			return err
		}
		address := uintptr(unsafe.Pointer(&a.mapped[0]))
		if huge {
			machine.AdviseHugePages(a.mapped[-address%machine.HugePage:])
		}
		if d.info.Family == PoCL {
			a.address = address
		}
		if err := a.unmap(); err != nil {
			return err
		}
	}
	fill := device.Fill{Dst: device.Region{Buffer: buffer{a}, Size: a.size &^ 3}}
	_, err := d.Run(device.Batch{Items: []device.QueueItem{{Command: fill}}})
	return err
}

// AllocPinned maps a buffer that the runtime places in host memory. OpenCL has
// no other way to ask for locked pages, and vendors document this one.
func (d *clDevice) AllocPinned(size int64) (device.HostBuffer, error) {
	a, err := d.createBuffer(size, clMemReadWrite|clMemAllocHostPtr)
	if err != nil {
		return nil, fmt.Errorf("pinning %d bytes: %w", size, err)
	}
	if err := a.mapToHost(); err != nil {
		return nil, fmt.Errorf("pinning %d bytes: %w", size, errors.Join(err, a.Free()))
	}
	clear(a.mapped) // a CPU runtime has not touched the pages
	return pinnedBuffer{a}, nil
}

// Share implements [device.Sharer].
func (d *clDevice) Share(data []byte) (device.Buffer, error) {
	var s status
	size := int64(len(data))
	a := &allocation{owner: d, size: size, shared: new(runtime.Pinner)}
	a.shared.Pin(&data[0])
	a.mem = d.cl.createBuffer(d.context, clMemReadOnly|clMemUseHostPtr, size, uintptr(unsafe.Pointer(&data[0])), &s)
	if s != success {
		a.shared.Unpin()
		return nil, s.of("clCreateBuffer")
	}
	d.allocations[a] = struct{}{}
	return buffer{a}, nil
}

// View implements [device.Sharer].
func (d *clDevice) View(r device.Region, read func([]byte) error) error {
	b, err := d.bufferOf(r)
	if err != nil {
		return err
	}
	if err := b.mapToHost(); err != nil {
		return err
	}
	err = read(b.mapped[r.Offset:][:r.Size])
	return cmp.Or(b.unmap(), err)
}

func (d *clDevice) NewPipe(packetBytes, packets int) (device.Pipe, error) {
	switch {
	case packetBytes < 1 || packets < 1:
		return nil, fmt.Errorf("cannot make a pipe of %d packets of %d bytes", packets, packetBytes)
	case d.info.MaxPacket == 0:
		return nil, device.Skipf("this device has no pipes")
	case packetBytes > d.info.MaxPacket:
		return nil, device.Skipf("a pipe's packet is at most %d bytes here", d.info.MaxPacket)
	case packets >= math.MaxUint32:
		return nil, device.Skipf("a pipe holds fewer than 2^32 packets")
	}
	// Intel's CPU runtime allocates room for so many packets, but uses one more
	// once the pipe wraps around, and corrupts the heap. Kernels step by their own
	// packet type, so declaring a larger one adds that room and changes no more.
	declared := packetBytes
	if d.info.Family == IntelCPU {
		declared += (packetBytes + packets - 1) / packets
	}
	if declared > d.info.MaxPacket {
		return nil, device.Skipf("Intel's runtime writes past the end of a pipe whose packets are at or near its limit of %d bytes", d.info.MaxPacket)
	}
	a, err := d.create("clCreatePipe", int64(declared)*int64(packets), func(s *status) handle {
		return d.cl.createPipe(d.context, clMemReadWrite|clMemHostNoAccess, uint32(declared), uint32(packets), 0, s)
	})
	if err != nil {
		return nil, fmt.Errorf("making a pipe of %d packets of %d bytes: %w", packets, packetBytes, err)
	}
	return pipe{a}, nil
}

func (d *clDevice) createBuffer(size int64, flags uint64) (*allocation, error) {
	return d.create("clCreateBuffer", size, func(s *status) handle {
		return d.cl.createBuffer(d.context, flags, size, 0, s)
	})
}

func (d *clDevice) create(call string, size int64, createMem func(*status) handle) (*allocation, error) {
	const worthAsking = 1 << 20 // reading the system's figures costs more than a small buffer
	switch {
	case d.context == 0:
		return nil, errClosed
	case size <= 0:
		return nil, errors.New("the size must be positive")
	case size > d.info.MaxAlloc:
		return nil, fmt.Errorf("the device's largest buffer is %d bytes", d.info.MaxAlloc)
	case d.info.SharesMemory && size >= worthAsking:
		// The runtime would grant it, and the system kill the process that fills it.
		if available := machine.AvailableMemory(); size > available {
			return nil, fmt.Errorf("only %d bytes are available", available)
		}
	}
	var s status
	a := &allocation{owner: d, mem: createMem(&s), size: size}
	if s != success {
		return nil, s.of(call)
	}
	d.allocations[a] = struct{}{}
	d.allocated += size
	return a, nil
}

func (a *allocation) mapToHost() error {
	var s status
	mapped := a.owner.cl.enqueueMapBuffer(a.owner.queues[0], a.mem, clTrue, clMapRead|clMapWrite, 0, a.size, 0, nil, nil, &s)
	if s == success {
		a.mapped = unsafe.Slice((*byte)(mapped), a.size)
	}
	return s.of("clEnqueueMapBuffer")
}

func (a *allocation) unmap() error {
	cl, queue, mapped := a.owner.cl, a.owner.queues[0], a.mapped
	if mapped == nil {
		return nil
	}
	a.mapped = nil
	return errors.Join(
		cl.enqueueUnmapMemObject(queue, a.mem, mapped, 0, nil, nil).of("clEnqueueUnmapMemObject"),
		cl.finish(queue).of("clFinish"),
	)
}

func (a *allocation) Free() error {
	if a.mem == 0 {
		return nil
	}
	d := a.owner
	err := errors.Join(a.unmap(), d.cl.releaseMemObject(a.mem).of("clReleaseMemObject"))
	a.mem = 0
	delete(d.allocations, a)
	if a.shared != nil {
		a.shared.Unpin()
	} else {
		d.allocated -= a.size
	}
	return err
}

// usableBy returns an error unless the allocation is d's and still there.
func (a *allocation) usableBy(d *clDevice) error {
	switch {
	case a.owner != d:
		return errors.New("the memory belongs to another device")
	case a.mem == 0:
		return errors.New("the memory has been freed")
	}
	return nil
}

// bufferOf returns the device's buffer that holds a region.
func (d *clDevice) bufferOf(r device.Region) (buffer, error) {
	b, ok := r.Buffer.(buffer)
	if !ok {
		return b, fmt.Errorf("a %T is not a buffer in this device's memory", r.Buffer)
	}
	if err := b.usableBy(d); err != nil {
		return b, err
	}
	return b, r.CheckBounds(b.size)
}
