package harness

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/kernelfile"
	"github.com/kernmeter/kernmeter/internal/measure"
)

// A resolver turns a user's case into the work of one point on its device.
type resolver struct {
	point    Point
	options  []string // from the axes, for every launch
	buffers  map[*array]*measure.Buffer
	resolved measure.Case
}

func (r *resolver) resolve(c Case) (measure.Case, error) {
	if c.err != nil {
		return measure.Case{}, c.err
	}
	if len(c.steps) == 0 {
		return measure.Case{}, errors.New("the case is empty; start it with Launch, Copy or External")
	}
	out := &r.resolved
	*out = measure.Case{Cold: r.point.cold, Counts: c.counts, Readings: c.readings, Elapsed: c.elapsed, HostTime: c.hostTime}
	var err error
	if out.Steps, err = r.steps(c.steps); err != nil {
		return measure.Case{}, err
	}
	// The reset's buffers are not known yet, and so cannot pass for the op's result.
	if err := cmp.Or(r.checkVerified(), checkLanes(out.Steps)); err != nil {
		return measure.Case{}, err
	}
	out.Bytes = bytesMoved(out.Steps)
	if c.bytes != nil {
		out.Bytes = *c.bytes
	}
	out.Reset, err = r.steps(c.reset)
	return *out, err
}

func (r *resolver) steps(steps []step) ([]measure.Step, error) {
	var resolved []measure.Step
	for _, s := range steps {
		out := measure.Step{Label: s.label, Lane: s.lane}
		r.resolved.Elapsed = r.resolved.Elapsed || s.lane != 0
		var err error
		switch s.kind {
		case launchStep:
			out.Launch, err = r.launch(s)
		case copyStep:
			out.Copy, err = r.copy(s)
		case externalStep:
			out.External, err = r.external(s)
		}
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, out)
	}
	return resolved, nil
}

func (r *resolver) launch(s step) (*measure.Launch, error) {
	launch, threads, err := shape(s)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.kernel, err)
	}
	var params []hostParam
	for i, value := range s.args {
		arg, param, err := r.arg(value)
		if err != nil {
			return nil, inArgument(s.kernel, i, err)
		}
		launch.Args = append(launch.Args, arg)
		if arg.Shared == 0 {
			params = append(params, param)
		}
	}
	switch {
	case !r.point.device.RunsGo():
		launch.Source, err = kernelfile.Find(s.sources, s.kernel, slices.Concat(r.options, s.options), r.point.device)
	case s.host == nil:
		err = device.Skipf("the case has no Go version of its kernel (see Case.Host)")
	default:
		launch.Source = device.Source{Language: device.Go, Kernel: s.kernel}
		launch.Source.Func, err = hostFunc(s.host, params, threads)
	}
	return launch, err
}

// inArgument says where a mistake is. A skip keeps its text, by which it is summed up.
func inArgument(name string, i int, err error) error {
	var skip *device.SkipError
	if errors.As(err, &skip) {
		return err
	}
	return fmt.Errorf("%s: argument %d: %w", name, i+1, err)
}

// shape returns a launch with its grid and block, and its threads along x.
func shape(s step) (*measure.Launch, int, error) {
	extent := slices.Concat(s.threads, s.grid)
	switch {
	case len(extent) == 0 || len(s.block) == 0:
		return nil, 0, errors.New("a launch needs Block, and Threads or Grid")
	case len(extent) > 3 || len(s.block) > len(extent):
		return nil, 0, fmt.Errorf("blocks %v in a launch of %v: a launch has one to three sides, and a block no more than it", s.block, extent)
	case slices.Min(extent) < 1 || slices.Min(s.block) < 1 || slices.Max(s.block) > math.MaxInt32:
		return nil, 0, fmt.Errorf("blocks %v in a launch of %v: every side must be at least 1, and a block's fit an int32", s.block, extent)
	}
	launch := &measure.Launch{Dims: len(extent), Grid: [3]int{1, 1, 1}, Block: [3]int{1, 1, 1}}
	copy(launch.Block[:], s.block)
	copy(launch.Grid[:], extent)
	if s.threads == nil {
		return launch, launch.Grid[0] * launch.Block[0], nil
	}
	for side, threads := range s.threads {
		launch.Grid[side] = (threads-1)/launch.Block[side] + 1
	}
	return launch, s.threads[0], nil
}

func (r *resolver) arg(value any) (measure.Arg, hostParam, error) {
	switch value := value.(type) {
	case Memory:
		view, err := r.view(value)
		if err == nil && (view.Buffer.Space == measure.Pageable || view.Buffer.Space == measure.Pinned) {
			err = errors.New("an array in the host's memory is only for Copy")
		}
		if align := r.point.device.Align; err == nil && r.point.device.Traits().AlignedRegions && view.Offset%align != 0 {
			err = device.Skipf("a slice does not start at a multiple of this device's alignment of %d bytes", align)
		}
		a := value.part().array
		arg := measure.Arg{View: view, Float: isFloatType(a.element), Width: int(a.element.Size()), Type: "a buffer of " + a.element.String()}
		return arg, a.host, err
	case Special:
		if value.memory == nil {
			if value.shared < 1 {
				return measure.Arg{}, hostParam{}, fmt.Errorf("Shared(%d): it must be at least one byte", value.shared)
			}
			return measure.Arg{Shared: int64(value.shared), Type: "shared memory"}, hostParam{}, nil
		}
		arg, param, err := r.arg(value.memory)
		arg.Symbol = value.symbol
		return arg, param, err
	}
	return scalar(value)
}

func scalar(value any) (measure.Arg, hostParam, error) {
	v := reflect.ValueOf(value)
	var bits uint64
	switch {
	case v.Kind() == reflect.Slice:
		return measure.Arg{}, hostParam{}, fmt.Errorf("a bare %T; wrap it in In, Out or InOut", value)
	case v.CanInt():
		bits = uint64(v.Int())
	case v.CanUint():
		bits = v.Uint()
	case v.Kind() == reflect.Float32:
		bits = uint64(math.Float32bits(float32(v.Float())))
	case v.Kind() == reflect.Float64:
		bits = math.Float64bits(v.Float())
	default:
		return measure.Arg{}, hostParam{}, fmt.Errorf("a %T is neither a number nor an array", value)
	}
	bytes := binary.LittleEndian.AppendUint64(nil, bits)[:v.Type().Size()]
	return measure.Arg{Scalar: bytes, Float: isFloatType(v.Type()), Type: v.Type().String()}, scalarParam(v), nil
}

func (r *resolver) view(memory Memory) (measure.View, error) {
	p := memory.part()
	buffer, err := r.buffer(p.array)
	if err != nil {
		return measure.View{}, err
	}
	size := int64(p.array.element.Size())
	return measure.View{Buffer: buffer, Offset: int64(p.lo) * size, Size: int64(p.hi-p.lo) * size}, nil
}

func (r *resolver) buffer(a *array) (*measure.Buffer, error) {
	if buffer, ok := r.buffers[a]; ok {
		return buffer, nil
	}
	dev, size := r.point.device, int64(a.element.Size())
	switch {
	case a.err != nil:
		return nil, a.err
	case a.length < 1:
		return nil, fmt.Errorf("an array of %d elements; it needs at least one", a.length)
	case int64(a.length) > dev.MaxAlloc/size:
		return nil, measure.TooLargeError(dev)
	case a.space == measure.NativePipe && dev.MaxPacket == 0:
		return nil, device.Skipf("this device has no pipes")
	case a.space == measure.NativePipe && a.packet > dev.MaxPacket:
		return nil, device.Skipf("the packet is past this device's limit of %d bytes", dev.MaxPacket)
	case a.space == measure.NativePipe && r.point.cold:
		return nil, device.Skipf("a pipe cannot be timed cold; sweep it with WithoutCacheAxis")
	case a.space != measure.OnDevice && !dev.Traits().Transfers:
		return nil, device.Skipf("the host has no other memory to transfer to")
	}
	buffer := &measure.Buffer{Name: r.uniqueName(a.name), Size: int64(a.length) * size, Packet: a.packet, Space: a.space, Role: a.role}
	if err := a.describe(buffer); err != nil {
		return nil, err
	}
	r.buffers[a] = buffer
	r.resolved.Buffers = append(r.resolved.Buffers, buffer)
	return buffer, nil
}

// uniqueName numbers the second and later buffers of a kind: out, out2, out3.
func (r *resolver) uniqueName(name string) string {
	count := 1
	for a := range r.buffers {
		if a.name == name {
			count++
		}
	}
	if count == 1 {
		return name
	}
	return name + strconv.Itoa(count)
}

func (r *resolver) views(name string, args []any) ([]measure.View, error) {
	views := make([]measure.View, len(args))
	for i, arg := range args {
		memory, ok := arg.(Memory)
		if !ok {
			return nil, inArgument(name, i, fmt.Errorf("a %T is no array", arg))
		}
		var err error
		if views[i], err = r.view(memory); err != nil {
			return nil, inArgument(name, i, err)
		}
	}
	return views, nil
}

func (r *resolver) copy(s step) (*measure.Copy, error) {
	views, err := r.views("Copy", s.args)
	if err != nil {
		return nil, err
	}
	dst, src := views[0], views[1]
	switch {
	case dst.Size != src.Size:
		return nil, fmt.Errorf("Copy: %d bytes do not fill %d", src.Size, dst.Size)
	case dst.Buffer.Space != measure.OnDevice && src.Buffer.Space != measure.OnDevice:
		return nil, errors.New("Copy: one side must be on the device")
	}
	return &measure.Copy{Dst: dst, Src: src}, nil
}

func (r *resolver) external(s step) (*measure.External, error) {
	if !r.point.device.Traits().External {
		return nil, device.Skipf("the case launches through a CUDA library")
	}
	if s.launcher == nil {
		return nil, errors.New("External is given no Launcher")
	}
	if allocator, ok := s.launcher.(measure.Allocator); ok {
		r.resolved.Allocator = allocator
	}
	views, err := r.views("External", s.args)
	if slices.ContainsFunc(views, func(v measure.View) bool { return v.Buffer.Space != measure.OnDevice }) && err == nil {
		err = errors.New("External: an array in the host's memory is only for Copy")
	}
	return &measure.External{Queue: s.launcher.Launch, Buffers: views}, err
}
