package spec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/signature"
	"github.com/kernmeter/kernmeter/internal/source"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// Signatures returns a kernel's parameters as a device's compiler sees them, or nil if it does not tell.
type Signatures func(device.Info, device.Source) ([]device.Param, error)

// A sourceQuery is what a launch's source is found from.
type sourceQuery struct {
	root           string
	files, options []string
	kernel         string
}

// signature gives a step its source and shape, and returns its kernel's parameters.
func (b *stepBuilder) signature(l *Launch, step *workload.Step) (params []device.Param, ok bool) {
	files, includes := b.sourceFiles(l)
	if len(files) == 0 {
		return nil, false
	}
	q := sourceQuery{root: b.Dir, kernel: step.Kernel, options: slices.Concat(b.defines, b.options(l), includes)}
	for _, file := range files {
		for !isWithin(q.root, file) && q.root != filepath.Dir(q.root) {
			q.root = filepath.Dir(q.root)
		}
	}
	for _, file := range files {
		relative, _ := filepath.Rel(q.root, file) // both are absolute
		q.files = append(q.files, filepath.ToSlash(relative))
	}
	src, err := b.findSource(l, q)
	if device.IsSkip(err) {
		b.skip = err
		return nil, false
	}
	if err != nil {
		b.failf(l.Sources[0].Located, "%v", err)
		return nil, false
	}
	step.Source, b.source = src, src
	if shape, err := step.LaunchShape(); err == nil { // Resolve reports one that is wrong
		step.Shape = shape
		// A source may not even compile for a block that the device cannot run.
		if skip, ok := errors.AsType[*device.SkipError](shape.CheckFor(*b.device(), nil)); ok && b.signatures != nil {
			b.skip = skip
		}
	}
	if b.skip != nil || b.signatures == nil {
		return nil, false
	}
	return b.params(l, q, src)
}

func isWithin(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// builds reports whether a device can use a file. A header may be of any language.
func builds(on *device.Info, file string) bool {
	language := device.LanguageOf(file)
	return !on.RunsGo() && (language == 0 || on.Traits.Builds(language))
}

// sourceFiles returns the paths of a launch's sources for the device. The old source of
// -against may lie anywhere, so it also looks for headers beside the one that it replaces.
func (b *stepBuilder) sourceFiles(l *Launch) (files, includes []string) {
	for _, src := range l.Sources {
		file := b.Path(src.Text(b.env))
		if b.check != nil && !b.check.sawSource(b, src.Located, file) {
			return nil, nil
		}
		if builds(b.device(), file) {
			files = append(files, file)
		}
	}
	if files == nil {
		if b.skip = device.Skipf("the spec has no source for this device"); b.device().RunsGo() {
			b.skip = device.Skipf("this device runs only kernels that are written in Go")
		}
	}
	if at := b.replaced(files); at >= 0 {
		includes, files[at] = []string{"-I" + filepath.Dir(files[at])}, b.OldSource
		if b.check != nil {
			b.check.usedOldSource = true
		}
	}
	return files, includes
}

// replaced returns which file the old source stands for: its namesake, or the only one of its language.
func (b *stepBuilder) replaced(files []string) int {
	if b.OldSource == "" || b.isReference() {
		return -1
	}
	alike := func(file string) bool { return device.LanguageOf(file) == device.LanguageOf(b.OldSource) }
	at := slices.IndexFunc(files, func(file string) bool { return filepath.Base(file) == filepath.Base(b.OldSource) })
	if first := slices.IndexFunc(files, alike); at < 0 && first >= 0 && !slices.ContainsFunc(files[first+1:], alike) {
		return first
	}
	return at
}

func (b *stepBuilder) options(l *Launch) (options []string) {
	for _, o := range l.Options {
		text := o.Text(b.env)
		folder, includes := strings.CutPrefix(text, "-I")
		switch {
		case text == "" || o.API != "" && o.API != string(b.device().API):
		case o.From == "include":
			if info, err := os.Stat(b.Path(text)); err != nil || !info.IsDir() {
				b.failf(o.Located, "there is no folder %s", b.Shown(text))
			}
			options = append(options, "-I"+b.Path(text))
		case includes && folder != "" && !strings.ContainsAny(folder, " \t"):
			options = append(options, "-I"+b.Path(folder))
		default:
			options = append(options, text)
		}
	}
	return options
}

func (b *stepBuilder) findSource(l *Launch, q sourceQuery) (device.Source, error) {
	find := func() (device.Source, error) {
		src, err := source.Find(os.DirFS(q.root), q.kernel, q.options, *b.device(), q.files...)
		src.Kernel = source.Deduce(src, func(_ int, name string) string { return b.statedType(b.lookUp(l, name)) })
		return src, err
	}
	if b.check != nil {
		return b.check.source(b.device(), q, find)
	}
	key := fmt.Sprintf("%p %v", l, q) // a launch may be repeated thousands of times
	if src, ok := b.found[key]; ok {
		return src, nil
	}
	src, err := find()
	if err == nil {
		b.found[key] = src
	}
	return src, err
}

// statedType returns the name of the type that an argument states, or that its file has, or "".
func (b *stepBuilder) statedType(arg *Argument) string {
	if arg != nil && arg.View != nil {
		name, _ := arg.View.Name.Value.(string)
		arg = b.work.Args[name]
	}
	switch {
	case arg == nil:
	case arg.Type != nil:
		return b.element(arg.Type).Name
	case arg.Array != nil:
		if file := cmp.Or(b.file(arg.Array.In, arg), b.file(arg.Array.Out, arg)); file != nil {
			e, _ := elementOfFile(file)
			return e.Name
		}
	}
	return ""
}

// params asks the compiler for a kernel's parameters, and gives them the names in the key params, if that is there.
func (b *stepBuilder) params(l *Launch, q sourceQuery, src device.Source) (params []device.Param, ok bool) {
	var err error
	switch {
	case src.Language.Compiled(): // which tells no names, and does not tell a float from an integer
	case b.check != nil:
		params, err = b.check.params(b.device(), q, src)
	default:
		params, err = b.signatures(*b.device(), src)
	}
	const byHand = `list its parameters in order, as in params = ["x", "n"], and give each argument a type`
	untold := params == nil && src.Language != device.CUDACpp // whose compilers always tell, so it has none
	switch unnamed := untold || slices.ContainsFunc(params, func(p device.Param) bool { return p.Name == "" }); {
	case errors.Is(err, device.ErrNoKernel):
		b.failf(l.Kernel.Located, "%s", explainNoKernel(src, err))
	case err != nil:
		b.skip = err // the point fails, and the spec may be sound
	case l.Params != nil:
		if params = slices.Clone(params); len(params) != len(l.Params) {
			params = make([]device.Param, len(l.Params))
		}
		for i, name := range l.Params {
			params[i].Name = name
		}
		return params, true
	case src.Language.Compiled():
		b.failf(l.Kernel.Located, "%s is compiled, so it does not name the parameters of %s: %s", path.Base(src.File), q.kernel, byHand)
	case unnamed:
		b.failf(l.Kernel.Located, "the compiler does not name the parameters of %s: %s", q.kernel, byHand)
	default:
		return params, true
	}
	return nil, false
}

// explainNoKernel suggests the nearest name, if there is no kernel that the given one could mean.
func explainNoKernel(src device.Source, err error) string {
	near := Suggest(signature.BareName(src.Kernel), source.Kernels(src))
	if len(source.Declarations(src)) > 0 || !strings.HasSuffix(near, "?") {
		return err.Error()
	}
	return fmt.Sprintf("%s has no kernel %s%s", path.Base(src.File), src.Kernel, near)
}

// fileError returns why a path cannot be read, without the path.
func fileError(file string) error {
	info, err := os.Stat(file)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return cause.Err
	}
	if err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a file")
	}
	return err
}
