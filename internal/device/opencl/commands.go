package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/kernmeter/kernmeter/internal/device"
)

// An enqueue puts one checked command on a queue, after the events in waitFor.
type enqueue func(queue handle, waits uint32, waitFor, event *handle) error

// A preparer turns steps into calls, and owns the sub-buffers, images and samplers that they need.
// Making those is slow, so it is over before the first command is queued.
type preparer struct {
	*clDevice
	subBuffers map[device.Region]handle
	images     []*image
	samplers   map[device.Sampler]handle
	imageUses  []imageUse // of the command in hand
}

func (p *preparer) release() error {
	var err error
	for _, i := range p.images {
		err = cmp.Or(err, i.Free())
	}
	for _, sampler := range p.samplers {
		err = cmp.Or(err, p.cl.releaseSampler(sampler).of("clReleaseSampler"))
	}
	for _, mem := range p.subBuffers {
		if s := p.cl.releaseMemObject(mem); s != success {
			err = s.of("clReleaseMemObject")
		}
	}
	return err
}

func (p *preparer) command(command device.Command) (enqueue, error) {
	switch c := command.(type) {
	case device.Launch:
		return p.launch(c)
	case device.Copy:
		return p.copy(c)
	case device.Fill:
		return p.fill(c)
	default:
		return nil, fmt.Errorf("an OpenCL device cannot run a %T", command)
	}
}

func (p *preparer) launch(launch device.Launch) (enqueue, error) {
	k, ok := launch.Kernel.(*kernel)
	if !ok || !p.kernels[k] {
		return nil, errors.New("the kernel is not loaded on this device")
	}
	// A kernel would keep an earlier launch's value for an argument that is left out.
	if len(launch.Args) != k.paramCount {
		return nil, fmt.Errorf("launching %s: it takes %d arguments, not %d", k.name, k.paramCount, len(launch.Args))
	}
	args := make([]argument, len(launch.Args))
	for i, arg := range launch.Args {
		var err error
		if args[i], err = p.argument(arg, k, i); err != nil {
			return nil, fmt.Errorf("launching %s: argument %d: %w", k.name, i+1, err)
		}
	}
	offset, global, local := new([3]int64), new([3]int64), new([3]int64) // OpenCL counts in threads
	for dim, block := range launch.Block {
		offset[dim], global[dim], local[dim] = int64(launch.Offset[dim]), int64(launch.Grid[dim]*block), int64(block)
	}
	if launch.Offset == [3]int{} {
		offset = nil
	}
	if launch.AutoBlock {
		local = nil
	}
	return func(queue handle, waits uint32, waitFor, event *handle) error {
		for i, arg := range args {
			if s := p.cl.setKernelArg(k.handle, uint32(i), arg.size, arg.value); s != success {
				return fmt.Errorf("launching %s: argument %d, of %d bytes: %w", k.name, i+1, arg.size, s.of("clSetKernelArg"))
			}
		}
		switch s := p.cl.enqueueNDRangeKernel(queue, k.handle, uint32(launch.Dims), offset, global, local, waits, waitFor, event); {
		case s == success:
			return nil
		case (s == outOfResources || s == invalidWorkGroupSize) && local != nil && local[0]*local[1]*local[2] > int64(k.claimedBlock):
			return device.Skipf("%s takes too many registers for the block; %d threads fit", k.name, k.claimedBlock)
		default:
			return fmt.Errorf("launching %s: %w", k.name, s.of("clEnqueueNDRangeKernel"))
		}
	}, nil
}

// An argument is what clSetKernelArg takes.
type argument struct {
	size  int64
	value unsafe.Pointer
}

func (p *preparer) argument(arg device.Arg, k *kernel, index int) (argument, error) {
	object := func(mem handle) argument { return argument{int64(unsafe.Sizeof(mem)), unsafe.Pointer(&mem)} }
	switch a := arg.(type) {
	case device.Region:
		mem, err := p.regionMem(a)
		return object(mem), err
	case device.Null:
		return object(0), nil
	case device.Constant:
		return p.argument(a.Region, k, index)
	case device.Scalar:
		if len(a) == 0 {
			return argument{}, errors.New("a scalar cannot be empty")
		}
		return argument{size: int64(len(a)), value: unsafe.Pointer(&a[0])}, nil
	case device.Shared:
		if a <= 0 {
			return argument{}, fmt.Errorf("a __local parameter cannot have %d bytes", a)
		}
		return argument{size: int64(a)}, nil
	case device.Image:
		param := k.param(index)
		i, err := p.image(a, param)
		if err != nil {
			return argument{}, err
		}
		p.imageUses = append(p.imageUses, imageUse{i, !param.Const})
		return object(i.mem), nil
	case device.Sampler:
		sampler, err := p.sampler(a, k.param(index))
		return object(sampler), err
	case device.PipeArg:
		native, ok := a.Pipe.(pipe)
		if !ok {
			return argument{}, fmt.Errorf("a %T is not a pipe of this device", a.Pipe)
		}
		return object(native.mem), native.usableBy(p.clDevice)
	default:
		return argument{}, fmt.Errorf("an OpenCL device cannot pass a %T", arg)
	}
}

// regionMem returns a cl_mem that begins where a region does. A whole buffer
// goes as itself: Oclgrind sees an overrun of a buffer, but not of a sub-buffer.
func (p *preparer) regionMem(r device.Region) (handle, error) {
	b, err := p.bufferOf(r)
	switch {
	case err != nil:
		return 0, err
	case r.Size == b.size:
		return b.mem, nil
	case r.Offset%p.info.Align != 0:
		return 0, fmt.Errorf("its offset, %d, is not a multiple of %d bytes", r.Offset, p.info.Align)
	}
	if mem, ok := p.subBuffers[r]; ok {
		return mem, nil
	}
	var s status
	var mem handle
	if b.address != 0 {
		mem = p.cl.createBuffer(p.context, clMemReadWrite|clMemUseHostPtr, r.Size, b.address+uintptr(r.Offset), &s)
	} else {
		mem = p.cl.createSubBuffer(b.mem, clMemReadWrite, clBufferCreateTypeRegion, &[2]int64{r.Offset, r.Size}, &s)
	}
	if s != success {
		return 0, s.of("making a buffer of its region")
	}
	p.subBuffers[r] = mem
	return mem, nil
}

// A copyEnd is one end of a copy: bytes of the host's, or else a device's buffer.
type copyEnd struct {
	host []byte
	mem  handle
}

func (p *preparer) copyEnd(r device.Region) (copyEnd, error) {
	if host, ok := r.Buffer.(device.HostBuffer); ok {
		return copyEnd{host: host.Bytes()[r.Offset:]}, nil
	}
	b, err := p.bufferOf(r)
	if err != nil {
		return copyEnd{}, err
	}
	return copyEnd{mem: b.mem}, nil
}

func (p *preparer) copy(c device.Copy) (enqueue, error) {
	dst, err := p.copyEnd(c.Dst)
	if err != nil {
		return nil, fmt.Errorf("the copy's destination: %w", err)
	}
	src, err := p.copyEnd(c.Src)
	if err != nil {
		return nil, fmt.Errorf("the copy's source: %w", err)
	}
	to, from, size := c.Dst.Offset, c.Src.Offset, c.Src.Size
	return func(queue handle, waits uint32, waitFor, event *handle) error {
		switch {
		case src.host != nil:
			return p.cl.enqueueWriteBuffer(queue, dst.mem, clFalse, to, size, src.host, waits, waitFor, event).of("clEnqueueWriteBuffer")
		case dst.host != nil:
			return p.cl.enqueueReadBuffer(queue, src.mem, clFalse, from, size, dst.host, waits, waitFor, event).of("clEnqueueReadBuffer")
		default:
			return p.cl.enqueueCopyBuffer(queue, src.mem, dst.mem, from, to, size, waits, waitFor, event).of("clEnqueueCopyBuffer")
		}
	}, nil
}
