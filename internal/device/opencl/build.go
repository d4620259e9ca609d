package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/dl"
	"github.com/kernmeter/kernmeter/internal/device/opencl/icd"
)

// A program is a compiled source. Its kernels keep it alive in the runtime.
type program struct {
	key    string
	handle handle
}

type kernel struct {
	owner      *clDevice
	handle     handle
	name       string
	paramCount int
	params     []device.Param // nil if the runtime does not tell

	claimedBlock int    // CL_KERNEL_WORK_GROUP_SIZE
	fixedBlock   [3]int // by reqd_work_group_size; zero without it
	staticShared int64
	private      int64
}

func (*clDevice) Target() device.Target { return device.Target{} }

// Compile leaves the program with the runtime, where the Load that follows finds it.
func (d *clDevice) Compile(source device.Source, _ device.Target) (device.Binary, error) {
	binary := device.Binary{Source: source, Entry: source.Kernel}
	k, err := d.Load(binary)
	if err != nil {
		return binary, err
	}
	binary.Params, _ = k.Params()
	return binary, k.Free()
}

func (d *clDevice) Load(binary device.Binary) (device.Kernel, error) {
	source := binary.Source
	if d.context == 0 {
		return nil, errClosed
	}
	if source.Language != device.OpenCLC {
		return nil, fmt.Errorf("building %s: an OpenCL device runs only kernels in OpenCL C", source.Kernel)
	}
	defer dl.SaveSignals()()
	source.Kernel = "" // a program serves all of its kernels
	if key := source.Key(); d.last.key != key {
		if err := cmp.Or(d.last.release(d.cl), d.compile(&d.last, source)); err != nil {
			return nil, fmt.Errorf("compiling %s: %w", source.File, err)
		}
		d.last.key = key
	}
	q := queryOf("clGetProgramInfo", d.cl.getProgramInfo, d.last.handle)
	if names := strings.FieldsFunc(q.text(clProgramKernelNames), func(r rune) bool { return r == ';' }); !slices.Contains(names, binary.Entry) {
		return nil, cmp.Or(q.err, device.NoKernel(binary.Entry, source.File, names))
	}
	k, err := d.newKernel(binary.Entry)
	if err != nil {
		return nil, fmt.Errorf("loading %s of %s: %w", binary.Entry, source.File, err)
	}
	return k, nil
}

func (d *clDevice) compile(p *program, source device.Source) error {
	u, err := newUnit(source)
	if err != nil {
		return err
	}
	defer u.remove()
	text := append([]byte(u.text), 0)
	var pinner runtime.Pinner
	pinner.Pin(&text[0])
	defer pinner.Unpin()

	var s status
	if p.handle = d.cl.createProgramWithSource(d.context, 1, new(&text[0]), nil, &s); s != success {
		return s.of("clCreateProgramWithSource")
	}
	build := func(options string) error {
		return d.cl.buildProgram(p.handle, 1, &d.id, options, 0, 0).of("clBuildProgram")
	}
	// Asked to describe the parameters of a kernel that has none, NVIDIA's compiler
	// writes PTX that its own assembler refuses.
	if err = build(u.options); err != nil && d.info.Family == icd.NVIDIA {
		err = build(strings.TrimPrefix(u.options, argInfoOption))
	}
	if err != nil {
		if len(source.Options) > 0 {
			err = fmt.Errorf("%w, with the options %q", err, source.Options)
		}
		q := queryPart("clGetProgramBuildInfo", d.cl.getProgramBuildInfo, p.handle, d.id)
		if log := q.text(clProgramBuildLog); log != "" {
			err = fmt.Errorf("%w\n%s", err, u.tidyLog(log))
		}
		return errors.Join(err, q.err)
	}
	return nil
}

func (p *program) release(cl *api) (err error) {
	if p.handle != 0 {
		err = cl.releaseProgram(p.handle).of("clReleaseProgram")
	}
	*p = program{}
	return err
}

func (k *kernel) Free() error {
	if !k.owner.kernels[k] {
		return nil
	}
	delete(k.owner.kernels, k)
	return k.owner.cl.releaseKernel(k.handle).of("clReleaseKernel")
}

func (d *clDevice) newKernel(name string) (*kernel, error) {
	var s status
	k := &kernel{owner: d, name: name, handle: d.cl.createKernel(d.last.handle, name, &s)}
	if s != success {
		return nil, s.of("clCreateKernel")
	}
	d.kernels[k] = true
	general := queryOf("clGetKernelInfo", d.cl.getKernelInfo, k.handle)
	k.paramCount = int(property[uint32](general, clKernelNumArgs))

	group := queryPart("clGetKernelWorkGroupInfo", d.cl.getKernelWorkGroupInfo, k.handle, d.id)
	k.claimedBlock = property[int](group, clKernelWorkGroupSize)
	k.fixedBlock = property[[3]int](group, clKernelCompileWorkGroupSize)
	k.staticShared = property[int64](group, clKernelLocalMemSize) // later, it counts the arguments too
	k.private = property[int64](group, clKernelPrivateMemSize)

	if err := errors.Join(general.err, group.err, k.readParams()); err != nil {
		return nil, errors.Join(err, k.Free())
	}
	return k, nil
}

func (k *kernel) readParams() error {
	params := make([]device.Param, k.paramCount)
	for i := range params {
		q := queryPart("clGetKernelArgInfo", k.owner.cl.getKernelArgInfo, k.handle, uint32(i))
		space := property[uint32](q, clKernelArgAddressQualifier)
		qualifiers := property[uint64](q, clKernelArgTypeQualifier)
		p := device.Param{Type: q.text(clKernelArgTypeName)}
		switch {
		case errors.Is(q.err, argInfoNotAvailable):
			return nil
		case q.err != nil:
			return q.err
		case qualifiers&clKernelArgTypePipe != 0:
			p.Kind, p.Type = device.ParamPipe, "pipe "+p.Type
		case space == clKernelArgAddressLocal:
			p.Kind = device.ParamShared
		case space == clKernelArgAddressGlobal || space == clKernelArgAddressConstant:
			p.Kind = device.ParamBuffer
		default:
			p.Kind, p.Size = device.ParamScalar, scalarSize(p.Type)
		}
		params[i] = p
	}
	k.params = params
	return nil
}

var (
	builtinType  = regexp.MustCompile(`^(?:u|unsigned )?([a-z]+)(2|3|4|8|16)?$`)
	elementSizes = map[string]int{"char": 1, "short": 2, "half": 2, "int": 4, "float": 4, "long": 8, "double": 8}
)

// scalarSize returns the bytes of a built-in type, and 0 for a user's own.
func scalarSize(typeName string) int {
	m := builtinType.FindStringSubmatch(typeName)
	if m == nil {
		return 0
	}
	width, _ := strconv.Atoi(cmp.Or(m[2], "1"))
	if width == 3 { // laid out as four
		width = 4
	}
	return elementSizes[m[1]] * width
}

func (k *kernel) Params() ([]device.Param, bool) { return k.params, k.params != nil }

func (k *kernel) Usage(_ int, shared int64) (device.Usage, error) {
	usage := device.Usage{MaxBlock: k.maxBlock(), FixedBlock: k.fixedBlock, Registers: -1, Shared: k.staticShared + shared, Spilled: -1, Occupancy: -1}
	if k.owner.info.GPU { // a CPU runtime answers with a constant, or its stack's size
		usage.Spilled = k.private
	}
	return usage, nil
}

func (k *kernel) maxBlock() int {
	switch {
	case k.fixedBlock[0] != 0:
		return k.fixedBlock[0] * k.fixedBlock[1] * k.fixedBlock[2]
	case k.owner.info.Family == icd.NVIDIA:
		// It claims 256 for any kernel, and runs as many as the registers allow.
		// A launch that needs too many of those is skipped when it is refused.
		return k.owner.info.MaxBlock
	default:
		return k.claimedBlock
	}
}
