package measure

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A builtKernel keeps a failure too, so that a broken source is compiled once
// and not at each of its points.
type builtKernel struct {
	kernel device.Kernel
	err    error
}

// build compiles c's kernels and finds every mistake that can be found before
// memory is allocated.
func (m *Meter) build(c Case) (*job, error) {
	defer m.tracer.phase("build")()
	j := &job{Case: c, kernels: map[*Launch]device.Kernel{}}
	for launch := range c.launches {
		if err := checkShape(launch, m.info); err != nil {
			return nil, err
		}
		kernel, err := m.kernel(launch.Source)
		if err != nil {
			return nil, err
		}
		if params, ok := kernel.Params(); ok {
			if err := checkArgs(launch, params, m.info.API); err != nil {
				return nil, fmt.Errorf("%s: %w", launch.Source.Kernel, err)
			}
		}
		if err := checkUsage(launch, kernel, m.info); err != nil {
			return nil, err
		}
		j.kernels[launch] = kernel
	}
	return j, nil
}

func (m *Meter) kernel(source device.Source) (device.Kernel, error) {
	if source.Language == device.Go {
		return m.device.Build(source) // a closure may differ at each point
	}
	key := fmt.Sprintf("%s %s %q", digest(source), source.Kernel, source.Options)
	built, ok := m.kernels[key]
	if !ok {
		built.kernel, built.err = m.device.Build(source)
		if errors.Is(built.err, device.ErrNoKernel) {
			texts := append(slices.Collect(maps.Values(source.Headers)), source.Text)
			built.err = NoKernelError(source.Kernel, source.File, texts)
		}
		m.kernels[key] = built
	}
	return built.kernel, built.err
}

var (
	comment = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/`)
	// The name is the word before the first bracket that is no attribute's.
	kernelDeclaration = regexp.MustCompile(`(?:\b__global__|\b(?:__)?kernel|\.entry)\s+` +
		`(?:\w+\s+|__launch_bounds__\s*\([^)]*\)\s*|__attribute__\s*\(\(.*?\)\)\s*)*(\w+)\s*\(`)
)

// KernelNames lists the kernels that a source seems to declare. It does not
// expand macros, so it serves messages and the choice among files, never a refusal.
func KernelNames(text string) []string {
	var names []string
	for _, match := range kernelDeclaration.FindAllStringSubmatch(comment.ReplaceAllString(text, " "), -1) {
		names = append(names, match[1])
	}
	return names
}

// NoKernelError reports that where lacks a kernel, and lists those that texts have.
func NoKernelError(kernel, where string, texts []string) error {
	names := KernelNames(strings.Join(texts, "\n"))
	if names == nil {
		return fmt.Errorf("no kernel %q in %s, which declares none", kernel, where)
	}
	slices.Sort(names)
	return fmt.Errorf("no kernel %q in %s; there is: %s", kernel, where, strings.Join(slices.Compact(names), ", "))
}

func checkShape(l *Launch, info device.Info) error {
	for side, name := range "xyz" {
		if limit := info.MaxBlockDims[side]; limit > 0 && l.Block[side] > limit {
			return device.Skipf("the block is past this device's limit of %d threads along %c", limit, name)
		}
		if limit := info.MaxGrid[side]; limit > 0 && int64(l.Grid[side]) > limit {
			return device.Skipf("the grid is past this device's limit of %d blocks along %c", limit, name)
		}
	}
	if l.threads() > info.MaxBlock {
		return device.Skipf("the block is past this device's limit of %d threads", info.MaxBlock)
	}
	return checkShared(l.shared(), info)
}

func checkShared(bytes int64, info device.Info) error {
	if info.MaxShared > 0 && bytes > info.MaxShared {
		return device.Skipf("shared memory is past this device's limit of %s a block", size(info.MaxShared))
	}
	return nil
}

func checkUsage(l *Launch, kernel device.Kernel, info device.Info) error {
	usage, err := kernel.Usage(l.threads(), l.shared())
	if err != nil {
		return err
	}
	if usage.MaxBlock > 0 && l.threads() > usage.MaxBlock {
		return device.Skipf("the block is past the limit of %d threads that %s has on this device",
			usage.MaxBlock, l.Source.Kernel)
	}
	return checkShared(usage.Shared, info)
}

func checkArgs(l *Launch, params []device.Param, api device.API) error {
	var positions []int // of the arguments that are parameters in this API
	for i, arg := range l.Args {
		if api == device.OpenCL || arg.Shared == 0 && arg.Symbol == "" {
			positions = append(positions, i)
		}
	}
	if len(positions) != len(params) {
		return fmt.Errorf("the kernel takes %d arguments, and Args gives it %d", len(params), len(positions))
	}
	for i, position := range positions {
		if arg := l.Args[position]; !accepts(params[i], arg) {
			return fmt.Errorf("argument %d is %s, but the kernel takes %s%s",
				position+1, describeArg(arg), describeParam(params[i]), sizeHint(arg))
		}
	}
	return nil
}

var (
	floatType   = regexp.MustCompile(`^(half|float|double)$`)
	integerType = regexp.MustCompile(`^(u|unsigned )?(char|short|int|long)$`)
)

func accepts(param device.Param, arg Arg) bool {
	switch {
	case arg.Shared > 0:
		return param.Kind == device.ParamShared
	case arg.Scalar == nil && arg.View.Buffer.Space == NativePipe:
		return param.Kind == device.ParamPipe
	case arg.Scalar == nil:
		return param.Kind == device.ParamWord || param.Kind == device.ParamBuffer && elementsMatch(param.Type, arg)
	case param.Kind == device.ParamWord:
		return len(arg.Scalar) == 8
	case param.Kind != device.ParamScalar, param.Size != 0 && param.Size != len(arg.Scalar),
		param.Size == 0 && arg.Type == "int": // behind a typedef, whose size not every runtime checks
		return false
	case arg.Float:
		// OpenCL C passes a half as the ushort of its bits.
		return len(arg.Scalar) == 2 || !integerType.MatchString(param.Type)
	}
	return !floatType.MatchString(param.Type)
}

var floatPointer = regexp.MustCompile(`^(half|float|double)\d*\s*\*$`)

// elementsMatch holds a pointer to floats to their width. Integers are often read
// packed, and floats as their bits, so nothing else is a sure mistake.
func elementsMatch(pointer string, arg Arg) bool {
	match := floatPointer.FindStringSubmatch(pointer)
	return match == nil || !arg.Float && arg.Width <= 2 ||
		arg.Float && arg.Width == map[string]int{"half": 2, "float": 4, "double": 8}[match[1]]
}

func describeArg(arg Arg) string {
	if arg.Scalar != nil {
		return fmt.Sprintf("a Go %s of %d bytes", arg.Type, len(arg.Scalar))
	}
	return arg.Type
}

func describeParam(param device.Param) string {
	text := map[device.ParamKind]string{
		device.ParamScalar: "a scalar",
		device.ParamBuffer: "a buffer",
		device.ParamWord:   "a buffer or a scalar of 8 bytes",
		device.ParamShared: "local memory (harness.Shared)",
		device.ParamPipe:   "a pipe",
	}[param.Kind]
	if param.Kind == device.ParamScalar && param.Size > 0 {
		text += fmt.Sprintf(" of %d bytes", param.Size)
	}
	if param.Type != "" {
		text += " (" + param.Type + ")"
	}
	return text
}

// sizeHint covers the two types that Go gives an untyped constant.
func sizeHint(arg Arg) string {
	return map[string]string{
		"int":     "; a C int is Go's int32",
		"float64": "; a C float is Go's float32",
	}[arg.Type]
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
