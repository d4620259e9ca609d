package opencl

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/kernmeter/kernmeter/internal/device"
)

// An enqueue puts one checked command on a queue, after the events in waitFor.
type enqueue func(queue handle, waits uint32, waitFor, event *handle) error

// A plan turns steps into calls, and owns the sub-buffers that they need.
// Making those is slow, so it is over before the first command is queued.
type plan struct {
	*clDevice
	subBuffers map[device.Region]handle
}

func (p *plan) release() error {
	var err error
	for _, mem := range p.subBuffers {
		if s := p.cl.releaseMemObject(mem); s != success {
			err = s.of("clReleaseMemObject")
		}
	}
	return err
}

func (p *plan) command(command device.Command) (enqueue, error) {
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

func (p *plan) launch(launch device.Launch) (enqueue, error) {
	k, ok := launch.Kernel.(*kernel)
	if !ok || k.owner != p.clDevice {
		return nil, errors.New("the kernel was not built for this device")
	}
	global, local, err := k.workSizes(launch)
	if err != nil {
		return nil, fmt.Errorf("launching %s: %w", k.name, err)
	}
	args, err := p.arguments(k, launch.Args)
	if err != nil {
		return nil, fmt.Errorf("launching %s: %w", k.name, err)
	}
	return func(queue handle, waits uint32, waitFor, event *handle) error {
		for i, arg := range args {
			if s := p.cl.setKernelArg(k.handle, uint32(i), arg.size, arg.value); s != success {
				return fmt.Errorf("launching %s: argument %d, of %d bytes: %w", k.name, i+1, arg.size, s.of("clSetKernelArg"))
			}
		}
		switch s := p.cl.enqueueNDRangeKernel(queue, k.handle, uint32(launch.Dims), nil, global, local, waits, waitFor, event); {
		case s == success:
			return nil
		case (s == outOfResources || s == invalidWorkGroupSize) && local[0]*local[1]*local[2] > int64(k.claimedBlock):
			return device.Skipf("%s takes too many registers for the block; %d threads fit", k.name, k.claimedBlock)
		default:
			return fmt.Errorf("launching %s: %w", k.name, s.of("clEnqueueNDRangeKernel"))
		}
	}, nil
}

// workSizes checks a launch's shape, and gives it as OpenCL counts: in threads.
func (k *kernel) workSizes(launch device.Launch) (global, local *[3]int64, err error) {
	if err := launch.Check(); err != nil {
		return nil, nil, err
	}
	global, local = new([3]int64), new([3]int64)
	for side, block := range launch.Block {
		if limit := k.owner.info.MaxBlockDims[side]; block > limit {
			return nil, nil, device.Skipf("a block is at most %d threads along %c here", limit, "xyz"[side])
		}
		if launch.Grid[side] > math.MaxInt64/block {
			return nil, nil, fmt.Errorf("grid %v of blocks %v has more threads than can be counted", launch.Grid, launch.Block)
		}
		global[side], local[side] = int64(launch.Grid[side]*block), int64(block)
	}
	switch {
	case k.fixedBlock[0] != 0 && *local != k.fixedBlock:
		return nil, nil, device.Skipf("the kernel requires blocks of %v threads", k.fixedBlock)
	case local[0]*local[1]*local[2] > int64(k.maxBlock()):
		return nil, nil, device.Skipf("the kernel allows at most %d threads a block here", k.maxBlock())
	}
	return global, local, nil
}

// An argument is what clSetKernelArg takes.
type argument struct {
	kind  device.ParamKind
	size  int64
	value unsafe.Pointer
}

var kindNames = map[device.ParamKind]string{
	device.ParamScalar: "a scalar",
	device.ParamBuffer: "a buffer",
	device.ParamShared: "shared memory",
	device.ParamPipe:   "a pipe",
}

// arguments checks what runtimes do not. A kernel keeps an earlier launch's
// value for an argument that is left out, and takes any eight bytes for a buffer.
func (p *plan) arguments(k *kernel, args []device.Arg) ([]argument, error) {
	if len(args) != k.paramCount {
		return nil, fmt.Errorf("it takes %d arguments, not %d", k.paramCount, len(args))
	}
	values := make([]argument, len(args))
	shared := k.staticShared
	for i, arg := range args {
		value, err := p.argument(arg)
		if err == nil && k.params != nil {
			err = value.suits(k.params[i])
		}
		if err != nil {
			return nil, fmt.Errorf("argument %d: %w", i+1, err)
		}
		if value.kind == device.ParamShared {
			shared += value.size
		}
		values[i] = value
	}
	if shared > p.info.MaxShared {
		return nil, device.Skipf("a block has at most %d bytes of shared memory here", p.info.MaxShared)
	}
	return values, nil
}

func (a argument) suits(param device.Param) error {
	switch {
	case a.kind != param.Kind:
		return fmt.Errorf("it is %s, but the parameter (%s) is %s", kindNames[a.kind], param.Type, kindNames[param.Kind])
	case param.Size != 0 && a.size != int64(param.Size):
		return fmt.Errorf("it is of %d bytes, but the parameter (%s) is of %d", a.size, param.Type, param.Size)
	}
	return nil
}

func (p *plan) argument(arg device.Arg) (argument, error) {
	object := func(kind device.ParamKind, mem handle) argument {
		return argument{kind: kind, size: int64(unsafe.Sizeof(mem)), value: unsafe.Pointer(&mem)}
	}
	switch a := arg.(type) {
	case device.Region:
		mem, err := p.regionMem(a)
		return object(device.ParamBuffer, mem), err
	case device.Constant:
		return p.argument(a.Region)
	case device.Scalar:
		if len(a) == 0 {
			return argument{}, errors.New("a scalar cannot be empty")
		}
		return argument{kind: device.ParamScalar, size: int64(len(a)), value: unsafe.Pointer(&a[0])}, nil
	case device.Shared:
		if a <= 0 {
			return argument{}, fmt.Errorf("a __local parameter cannot have %d bytes", a)
		}
		return argument{kind: device.ParamShared, size: int64(a)}, nil
	case device.PipeArg:
		native, ok := a.Pipe.(pipe)
		if !ok {
			return argument{}, fmt.Errorf("a %T is not a pipe of this device", a.Pipe)
		}
		return object(device.ParamPipe, native.mem), native.usableBy(p.clDevice)
	default:
		return argument{}, fmt.Errorf("an OpenCL device cannot pass a %T", arg)
	}
}

// regionMem returns a cl_mem that begins where a region does. A whole buffer
// goes as itself: Oclgrind sees an overrun of a buffer, but not of a sub-buffer.
func (p *plan) regionMem(r device.Region) (handle, error) {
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
	mem := p.cl.createSubBuffer(b.mem, clMemReadWrite, clBufferCreateTypeRegion, &[2]int64{r.Offset, r.Size}, &s)
	if s != success {
		return 0, s.of("clCreateSubBuffer")
	}
	p.subBuffers[r] = mem
	return mem, nil
}

// A side is one side of a copy: bytes of the host's, or else a device's buffer.
type side struct {
	host []byte
	mem  handle
}

func (p *plan) side(r device.Region) (side, error) {
	host, ok := r.Buffer.(device.HostBuffer)
	if !ok {
		b, err := p.bufferOf(r)
		if err != nil {
			return side{}, err
		}
		return side{mem: b.mem}, nil
	}
	if err := r.CheckBounds(int64(len(host.Bytes()))); err != nil {
		return side{}, err
	}
	return side{host: host.Bytes()[r.Offset:]}, nil
}

func (p *plan) copy(c device.Copy) (enqueue, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	dst, err := p.side(c.Dst)
	if err != nil {
		return nil, fmt.Errorf("the copy's destination: %w", err)
	}
	src, err := p.side(c.Src)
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
