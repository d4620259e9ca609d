package opencl

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/dl"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/signature"
	"github.com/kernmeter/kernmeter/internal/source"
)

// A program is a compiled source. Its kernels keep it alive in the runtime.
type program struct {
	key    string
	handle handle
	types  map[string]typeInfo // that its probe asked about
}

func (d *clDevice) Target() device.Target { return d.info.Target }

// programKey is the same for all the kernels of a source.
func programKey(src device.Source) string {
	src.Kernel, src.Layouts = "", false
	return src.Key()
}

// Compile also leaves the program with the runtime, for a Load that follows.
func (d *clDevice) Compile(src device.Source, _ device.Target) (device.Binary, error) {
	if d.context == 0 {
		return device.Binary{}, errClosed
	}
	if src.Language != device.OpenCLC {
		return device.Binary{}, fmt.Errorf("building %s: an OpenCL device runs only kernels in OpenCL C", src.Kernel)
	}
	defer dl.SaveSignals()()
	params, err := d.paramsOf(src)
	if err != nil {
		return device.Binary{}, err
	}
	binary := device.Binary{
		Source: src, Entry: src.Kernel, Params: params, Volatile: src.Uncertain || slices.ContainsFunc(src.Options, namesFolder),
		Code: source.CodeDigest(src),
	}
	// These runtimes keep their own cache of builds or have no use for one, and PoCL
	// would compile each kernel once more, for blocks of any size, to fill a binary.
	if !slices.Contains([]string{PoCL, NVIDIA, Apple, Oclgrind}, d.info.Family) {
		binary.Image, err = d.lastImage()
	}
	if d.info.Family == IntelCPU {
		binary.Code = cmp.Or(objectDigest(binary.Image, binary.Entry), binary.Code)
	}
	if src.Layouts {
		src.Layouts = false // for the probes
		described := kernel{owner: d, source: src, params: binary.Params, inspected: map[int]bool{}}
		for i := range binary.Params {
			described.Inspect(i)
		}
	}
	return binary, err
}

// namesFolder reports whether an option has the compiler read headers that the source does not list.
func namesFolder(option string) bool { return strings.HasPrefix(option, "-I") }

// paramsOf builds a source, and describes its kernel's parameters.
func (d *clDevice) paramsOf(src device.Source) ([]device.Param, error) {
	if d.last.key != programKey(src) {
		if err := d.buildProbed(src); err != nil {
			return nil, err
		}
	}
	k, err := d.kernelOf(src)
	if err != nil {
		return nil, err
	}
	params, err := k.readParams()
	if err := errors.Join(err, k.Free()); err != nil {
		return nil, err
	}
	byValue := slices.DeleteFunc(slices.Clone(params), func(p device.Param) bool { return p.Kind != device.ParamScalar })
	// The text may not have shown all that has to be known. A pointer's type may have no size.
	for _, types := range [][]string{unknownTypes(params), unknownTypes(byValue), nil} {
		known := !slices.ContainsFunc(types, func(name string) bool { _, ok := d.last.types[name]; return !ok })
		if known && d.last.key != "" {
			break
		}
		if err = d.build(src, types); err == nil {
			break
		}
	}
	for i := range params {
		if t := d.last.types[probedType(params[i])]; t.size > 0 {
			signature.SetElem(&params[i], cmp.Or(t.builtin, params[i].Elem), t.size, device.OpenCLC)
		}
	}
	return params, err
}

// buildProbed builds with a probe of the types that the raw text suggests, if that compiles. It
// saves a second build in most cases.
func (d *clDevice) buildProbed(src device.Source) error {
	var declared []device.Param
	for _, declaration := range source.Declarations(src) {
		declared = append(declared, declaration.Params...)
	}
	if types := unknownTypes(declared); types != nil && d.build(src, types) == nil {
		return nil
	}
	return d.build(src, nil)
}

func (d *clDevice) Load(binary device.Binary) (device.Kernel, error) {
	if d.context == 0 {
		return nil, errClosed
	}
	defer dl.SaveSignals()()
	src := binary.Source
	// An image that the runtime refuses is no loss, with the source at hand.
	if d.last.key != programKey(src) && (len(binary.Image) == 0 || d.loadImage(binary) != nil) {
		if err := d.buildProbed(src); err != nil { // the same text, for the runtime's own cache
			return nil, err
		}
	}
	k, err := d.kernelOf(src)
	if err != nil {
		return nil, err
	}
	k.params, k.source, k.inspected = slices.Clone(binary.Params), src, map[int]bool{}
	if k.paramCount == 0 {
		k.params = []device.Param{} // which a cache does not tell from unknown ones
	}
	return k, nil
}

// kernelOf makes a kernel of the last program.
func (d *clDevice) kernelOf(src device.Source) (*kernel, error) {
	q := queryOf("clGetProgramInfo", d.cl.getProgramInfo, d.last.handle)
	names := strings.FieldsFunc(q.text(clProgramKernelNames), func(r rune) bool { return r == ';' })
	names = slices.DeleteFunc(names, func(name string) bool { return name == probeKernel })
	entry := src.Kernel
	if !slices.Contains(names, entry) {
		entry = renamedPrefix + entry
	}
	if !slices.Contains(names, entry) {
		asWritten := lists.Map(names, func(name string) string { return strings.TrimPrefix(name, renamedPrefix) })
		return nil, cmp.Or(q.err, device.NoKernel(src.Kernel, src.File, asWritten))
	}
	k, err := d.newKernel(entry)
	if err != nil {
		return nil, fmt.Errorf("loading %s of %s: %w", src.Kernel, src.File, err)
	}
	k.name = src.Kernel
	return k, nil
}

// build makes a source the last program, with a probe of some types.
func (d *clDevice) build(src device.Source, types []string) error {
	unit, err := source.Prepare(src)
	if err != nil {
		return err
	}
	options := buildOptions(unit.Folders, unit.Options)
	err = unit.Compile(func(text string) (string, error) {
		log, err := d.buildText(text+cacheBreaker(src)+probeText(types), options, types == nil)
		log = unit.Tidy(placeInFile(log, src.File, unit.MacroLines()))
		if err != nil {
			err = buildError(src, err, log)
		}
		return log, err
	})
	if err := cmp.Or(unit.Close(), err); err != nil {
		return err
	}
	if d.last.types, err = d.readProbe(types); err == nil {
		d.last.key = programKey(src)
	}
	return err
}

// buildText makes a text the last program. If it is not probed, it may do without the names of parameters.
func (d *clDevice) buildText(text, options string, unprobed bool) (log string, err error) {
	if err := d.last.release(d.cl); err != nil {
		return "", err
	}
	terminated := append([]byte(text), 0)
	var pinner runtime.Pinner
	pinner.Pin(&terminated[0])
	defer pinner.Unpin()

	var s status
	if d.last.handle = d.cl.createProgramWithSource(d.context, 1, new(&terminated[0]), nil, &s); s != success {
		return "", s.of("clCreateProgramWithSource")
	}
	// Asked to describe the parameters of a kernel that has none, NVIDIA's compiler
	// writes PTX that its own assembler refuses.
	if err = d.buildLast(options); err != nil && d.info.Family == NVIDIA && unprobed {
		err = d.buildLast(strings.TrimPrefix(options, argInfoOption))
	}
	q := queryPart("clGetProgramBuildInfo", d.cl.getProgramBuildInfo, d.last.handle, d.id)
	return q.text(clProgramBuildLog), cmp.Or(err, q.err)
}

var firstError = regexp.MustCompile(`(?m)^.*\berror: .*`)

// buildError puts the log's first error on the first line, where a FAIL line shows it.
func buildError(src device.Source, err error, log string) error {
	if len(src.Options) > 0 {
		err = fmt.Errorf("%w, with the options %q", err, src.Options)
	}
	if first := firstError.FindString(log); first != "" {
		return fmt.Errorf("compiling %s: %s\n%w\n%s", src.File, first, err, log)
	}
	return fmt.Errorf("compiling %s: %w\n%s", src.File, err, log)
}

func (d *clDevice) buildLast(options string) error {
	return d.cl.buildProgram(d.last.handle, 1, &d.id, options, 0, 0).of("clBuildProgram")
}

func (d *clDevice) lastImage() ([]byte, error) {
	q := queryOf("clGetProgramInfo", d.cl.getProgramInfo, d.last.handle)
	image := make([]byte, property[int64](q, clProgramBinarySizes))
	if len(image) > 0 {
		var pinner runtime.Pinner
		pinner.Pin(&image[0])
		defer pinner.Unpin()
		q.read(clProgramBinaries, 8, unsafe.Pointer(new(&image[0])), nil)
	}
	return image, q.err
}

func (d *clDevice) loadImage(binary device.Binary) error {
	if err := d.last.release(d.cl); err != nil {
		return err
	}
	var pinner runtime.Pinner
	pinner.Pin(&binary.Image[0])
	defer pinner.Unpin()
	var s status
	d.last.handle = d.cl.createProgramWithBinary(d.context, 1, &d.id, new(int64(len(binary.Image))), new(&binary.Image[0]), nil, &s)
	if s != success {
		return s.of("clCreateProgramWithBinary")
	}
	return d.buildLast(buildOptions(nil, slices.DeleteFunc(slices.Clone(binary.Source.Options), source.IsPreInclude)))
}

// objectDigest covers the machine code in a binary of Intel's CPU runtime, and not the
// names and options beside it. The code is an ELF file within one that is not quite ELF.
func objectDigest(image []byte, entry string) string {
	start := bytes.LastIndex(image, []byte(elf.ELFMAG))
	file, err := elf.NewFile(bytes.NewReader(image[max(start, 0):]))
	if err != nil || start <= 0 {
		return ""
	}
	hash := sha256.New()
	hash.Write([]byte(entry))
	for _, section := range file.Sections {
		if section.Flags&elf.SHF_ALLOC != 0 {
			data, _ := section.Data() // zeros have only a size
			fmt.Fprintf(hash, "%d %s", section.Size, data)
		}
	}
	symbols, _ := file.Symbols() // of which the undefined ones are the functions that it calls
	for _, symbol := range symbols {
		if symbol.Section == elf.SHN_UNDEF {
			fmt.Fprintln(hash, symbol.Name)
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

func (p *program) release(cl *api) (err error) {
	if p.handle != 0 {
		err = cl.releaseProgram(p.handle).of("clReleaseProgram")
	}
	*p = program{}
	return err
}
