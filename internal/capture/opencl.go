package capture

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/source"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// openCLCode makes two copies of the source: one to edit, and one that stays as the program built it.
func (c *capturer) openCLCode(d *draft) error {
	for dim, block := range d.launch.Block {
		if d.launch.Threads[dim]%block != 0 {
			return fmt.Errorf("its %d threads are no whole number of work-groups of %d, which a spec cannot say", d.launch.Threads[dim], block)
		}
	}
	src, err := c.buildOpenCL(d)
	if err != nil {
		return err
	}
	named := d.params != nil // NVIDIA's compiler does not tell, if some kernel of the file has no parameters
	if written := source.Declarations(src); !named && len(written) == 1 && len(written[0].Params) == len(d.launch.Params) {
		d.params = written[0].Params
	}
	if d.params != nil && len(d.params) != len(d.launch.Params) {
		return fmt.Errorf("%s gives it %d parameters, and the program %d", filepath.Base(src.File), len(d.params), len(d.launch.Params))
	}
	for i, p := range d.params {
		given := &d.launch.Params[i]
		if p.Kind == device.ParamBuffer && given.Local > 0 { // a null buffer may be given as no value
			given.Local, given.Bytes = 0, make([]byte, given.Local)
		}
		if named && p.Kind != device.ParamScalar && !isZero(given.Bytes) {
			return fmt.Errorf("its argument %s is an object that was made by an extension, or already released", p.Name)
		}
	}
	inPlace := len(d.launch.Code.Sources) == 0
	if d.editable, err = d.copySource(src, "", inPlace); err != nil {
		return err
	}
	if d.recorded, err = d.copySource(src, "recorded", inPlace); err != nil {
		return err
	}
	d.editable.named, d.recorded.named = named, named
	return nil
}

// buildOpenCL returns the source, and gives the draft its params. Runtimes disagree on whether the quotes
// around a macro's value are part of it, so it takes the reading that builds.
func (c *capturer) buildOpenCL(d *draft) (src device.Source, err error) {
	var failure error
	for _, unquote := range []bool{false, true} {
		options, err := openCLOptions(d.launch.Code.Options, unquote)
		if err == nil {
			src, err = c.openCLSource(d, options)
		}
		if err != nil {
			return src, err
		}
		src.Layouts = true
		if d.params, err = d.trier.Compile.Params(d.trier.Device, src); err == nil {
			return src, nil
		}
		if failure = cmp.Or(failure, err); !strings.ContainsAny(d.launch.Code.Options, `"'`) {
			break
		}
	}
	return src, fmt.Errorf("its source does not build outside the program: %s", headline(failure))
}

// openCLOptions splits a program's options. Of a macro's several values the last counts, as in a compiler.
func openCLOptions(line string, unquote bool) (options []string, err error) {
	given, err := source.SplitOptions([]string{strings.NewReplacer("\n", " ", "\r", " ").Replace(line)})
	for _, option := range given {
		if macro, ok := source.ParseMacro(option); ok {
			options = slices.DeleteFunc(options, func(earlier string) bool {
				other, ok := source.ParseMacro(earlier)
				return ok && other.Name == macro.Name
			})
			if unquote {
				option = "-D" + macro.Name + "=" + strings.NewReplacer(`\"`, `"`, `"`, "").Replace(strings.Trim(macro.Value, "'"))
			}
		}
		options = append(options, option)
	}
	return options, err
}

// openCLSource returns the text that the program built, or else the file of -source that has the kernel.
func (c *capturer) openCLSource(d *draft, options []string) (device.Source, error) {
	built := d.launch.Code
	if len(built.Sources) == 0 {
		for _, file := range c.Sources {
			src, err := findSource(d, d.kernel.Name, file, options, built.Folder)
			if err == nil && slices.Contains(source.Kernels(src), d.kernel.Name) {
				return src, nil
			}
		}
		return device.Source{}, errors.New("the program loaded it as a binary: name its source with -source, or empty the program's cache of binaries")
	}
	folder, err := os.MkdirTemp(c.session.Folder, "source-")
	if err != nil {
		return device.Source{}, err
	}
	var text []byte
	for i, digest := range built.Sources { // those that were linked are compiled as one
		part, err := os.ReadFile(c.session.CodeFile(digest))
		if err != nil {
			return device.Source{}, err
		}
		text = append(append(text, "\n"[:min(i, 1)]...), part...)
	}
	file := filepath.Join(folder, d.name+".cl")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return device.Source{}, err
	}
	options = append(options, "-I.") // runtimes also look in the working directory
	if len(built.Headers) > 0 {
		options = slices.Insert(options, 0, "-I"+filepath.Join(folder, "headers"))
	}
	for _, header := range built.Headers {
		if err := c.placeHeader(filepath.Join(folder, "headers"), header[0], header[1]); err != nil {
			return device.Source{}, err
		}
	}
	return findSource(d, d.kernel.Name, file, options, built.Folder)
}

// placeHeader writes a header that the program gave to clCompileProgram.
func (c *capturer) placeHeader(folder string, nameDigest, textDigest uint64) error {
	name, err := os.ReadFile(c.session.CodeFile(nameDigest))
	if err != nil {
		return err
	}
	if !filepath.IsLocal(string(name)) {
		return fmt.Errorf("the program gave a header the name %q, which is no path within a folder", name)
	}
	text, err := os.ReadFile(c.session.CodeFile(textDigest))
	if err != nil {
		return err
	}
	file := filepath.Join(folder, string(name))
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, text, 0o600))
}

// findSource reads a file with its headers. The folders in its options start at the program's working directory.
func findSource(d *draft, kernel, file string, given []string, workingDirectory string) (device.Source, error) {
	options, err := source.SplitOptions(lists.Map(given, strings.NewReplacer("\n", " ", "\r", " ").Replace))
	if err != nil {
		return device.Source{}, err
	}
	for i, option := range options {
		if folder, ok := strings.CutPrefix(option, "-I"); ok && !filepath.IsAbs(folder) {
			options[i] = "-I" + filepath.Join(workingDirectory, folder)
		}
	}
	find := func(options []string) (device.Source, error) {
		return source.Find(os.DirFS(filepath.Dir(file)), kernel, options, d.trier.Device, filepath.Base(file))
	}
	src, err := find(options)
	// A folder that gives no header would only make the copy's tree deeper.
	for i := len(options) - 1; i >= 0 && err == nil; i-- {
		if !strings.HasPrefix(options[i], "-I") {
			continue
		}
		fewer := slices.Delete(slices.Clone(options), i, i+1)
		if without, err := find(fewer); err == nil && len(without.Headers) == len(src.Headers) {
			src, options = without, fewer
		}
	}
	return src, err
}

// The constants of CL/cl.h for images and samplers, with what a spec has for them.
var (
	channelOrders = map[uint32]struct {
		name     string
		channels int
	}{
		0x10B0: {"r", 1}, 0x10B1: {"a", 1}, 0x10B8: {"intensity", 1}, 0x10B9: {"luminance", 1}, 0x10B2: {"rg", 2}, 0x10B3: {"ra", 2},
		0x10B5: {"rgba", 4}, 0x10B6: {"bgra", 4}, 0x10B7: {"argb", 4}, 0x10C1: {"srgba", 4},
	}
	channelTypes = map[uint32]dtype.Element{
		0x10D0: dtype.Int8, 0x10D1: dtype.Int16, 0x10D2: dtype.Uint8, 0x10D3: dtype.Uint16, 0x10D7: dtype.Int8, 0x10D8: dtype.Int16, 0x10D9: dtype.Int32,
		0x10DA: dtype.Uint8, 0x10DB: dtype.Uint16, 0x10DC: dtype.Uint32, 0x10DD: dtype.Float16, 0x10DE: dtype.Float32,
	}
	edges = map[uint32]string{0x1132: "border", 0x1133: "wrap", 0x1134: "mirror"}
)

const (
	lastNormalizedType = 0x10D3
	linearFilter       = 0x1141
)

// asImage gives an array the type and the keys of an image.
func (a *array) asImage(image *recorder.Image) error {
	order, knownOrder := channelOrders[image.Order]
	number, knownType := channelTypes[image.Type]
	if !knownOrder || !knownType {
		return fmt.Errorf("its image %s has a format that a spec cannot say: order %#x, type %#x", a.name, image.Order, image.Type)
	}
	a.element, a.stated = vectorOf(number, order.channels), true
	a.keys.add("image", numberList(image.Sizes[:image.Dims]))
	if order.name != device.ChannelOrders[order.channels][0] {
		a.keys.addText("channels", order.name)
	}
	a.keys.addIf(image.Type <= lastNormalizedType, "normalized_values")
	return nil
}

func samplerArgument(s *recorder.Sampler) table {
	var modes table
	if edge := edges[s.Addressing]; edge != "" {
		modes.addText("edge", edge)
	}
	modes.addIf(s.Filter == linearFilter, "interpolate")
	modes.addIf(s.Normalized != 0, "normalized_coordinates")
	return table{{"sampler", modes.String()}}
}
