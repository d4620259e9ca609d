package spec

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/signature"
	"github.com/kernmeter/kernmeter/internal/source"
	"github.com/kernmeter/kernmeter/internal/spec/expression"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// lookUp returns the argument for a launch's parameter, or nil.
func (b *stepBuilder) lookUp(l *Launch, name string) *Argument {
	return cmp.Or(l.Args[name], b.work.Args[name])
}

// bind returns a launch's arguments in the order of its parameters, and after those the
// variables and the shared memory, which are no parameters.
func (b *stepBuilder) bind(l *Launch, step *workload.Step, params []device.Param) (args []workload.Argument) {
	shared := b.whole(l.Shared, 0)
	var names, missing []string
	for _, p := range params {
		names = append(names, p.Name)
		switch arg := b.lookUp(l, p.Name); {
		case arg != nil:
			args = append(args, b.argument(arg, p))
		case p.Kind == device.ParamShared && shared > 0:
			args, shared = append(args, workload.Argument{Shared: int64(shared)}), 0
		default:
			missing = append(missing, p.Name)
		}
	}
	if b.check != nil {
		b.check.sawParams(step.Kernel, names)
	}
	if missing != nil {
		table := cmp.Or(l.Node.Get("args"), b.Root.Get("args"), l.Kernel.Located)
		if b.isReference() {
			table = cmp.Or(l.Node.Get("args"), b.Reference.Node)
		}
		b.failf(table, "%s %s missing: the kernel is %s(%s)", strings.Join(missing, ", "), english.PluralWord(len(missing), "is", "are"), step.Kernel, strings.Join(names, ", "))
	}
	if b.device().Traits.MemoryParams {
		return args
	}
	for _, name := range slices.Sorted(maps.Keys(union(b.work.Args, l.Args))) {
		arg := b.lookUp(l, name)
		symbol := arg.Variable
		if arg.Array != nil && arg.Array.Constant {
			symbol = name
		}
		if symbol != "" && !slices.Contains(names, name) && b.mayHaveVariable(symbol) {
			variable := b.argument(arg, device.Param{})
			variable.Symbol, variable.Variable = symbol, arg.Variable != ""
			args = append(args, variable)
		}
	}
	if shared > 0 {
		args = append(args, workload.Argument{Shared: int64(shared)})
	}
	return args
}

// mayHaveVariable tells the launches whose source has a variable from those whose source does not.
func (b *stepBuilder) mayHaveVariable(symbol string) bool {
	name := signature.BareName(symbol[strings.LastIndex(symbol, ":")+1:])
	if b.source.Language.Compiled() { // where it may be part of a mangled name, or compressed
		return len(b.work.Launches) == 1 || strings.Contains(b.source.Text, name)
	}
	return strings.HasPrefix(name, "_Z") || source.Mentions(b.source, name)
}

func union(a, b map[string]*Argument) map[string]*Argument {
	if len(b) == 0 {
		return a
	}
	all := maps.Clone(a)
	maps.Copy(all, b)
	return all
}

// argument converts an argument for a parameter, of which as little as nothing may be known.
func (b *stepBuilder) argument(arg *Argument, p device.Param) workload.Argument {
	if b.check != nil {
		b.check.used[arg] = true
	}
	isHandle := arg.View != nil && (arg.View.IsTensorMap || arg.View.Texture != nil)
	isImage := arg.Array != nil && arg.Array.Image != nil && (p.Kind == device.ParamOpaque || p.Kind == 0 && b.device().Traits.Images)
	form, fits := "an array", p.Kind == device.ParamBuffer
	switch {
	case p.Kind == 0, isHandle, isImage, arg.IsStruct, arg.View != nil && !arg.Node.IsTable():
		fits = true
	case arg.Shared != nil:
		form, fits = "shared memory", p.Kind == device.ParamShared
	case arg.Sampler != nil:
		form, fits = "a sampler", p.Kind == device.ParamOpaque
	case arg.Pipe != nil:
		form, fits = "a pipe", p.Kind == device.ParamPipe
	case arg.Array == nil && arg.View == nil && !arg.Null:
		form, fits = "a number", p.Kind == device.ParamScalar
	}
	if !fits {
		b.failf(arg.Node, "it is %s, but the kernel takes %s", form, wanted(p))
		return workload.Argument{}
	}
	switch {
	case arg.Null:
		return workload.Argument{Null: true}
	case arg.Shared != nil:
		return workload.Argument{Shared: int64(b.whole(arg.Shared, 1))}
	case arg.Sampler != nil:
		return workload.Argument{Sampler: arg.Sampler}
	case isImage:
		return b.image(arg)
	case arg.View != nil:
		return b.view(arg, p)
	case arg.IsStruct:
		return b.structure(arg, p)
	case arg.Array == nil && arg.Pipe == nil:
		return b.scalar(arg, p)
	}
	a := b.array(arg, p)
	whole := workload.Argument{View: a.Slice(0, a.Len)}
	if arg.Array != nil && arg.Array.Constant && b.device().Traits.MemoryParams {
		whole.Symbol = arg.Node.Key
	}
	return whole
}

func wanted(p device.Param) string {
	return map[device.ParamKind]string{
		device.ParamScalar: "a value",
		device.ParamBuffer: `a pointer: give an array, as in { in = "random", count = "n" }`,
		device.ParamShared: `local memory: give its bytes, as in { shared = "4 * block" }`,
		device.ParamPipe:   "a pipe: give { packets = ..., packet_bytes = ... }",
		device.ParamOpaque: `an image, as in { in = "random", image = ["w", "h"], type = "float32x4" }, or a sampler: { sampler = {} }`,
	}[p.Kind]
}

func (b *stepBuilder) view(arg *Argument, p device.Param) workload.Argument {
	v := arg.View
	name, _ := v.Name.Value.(string)
	target := b.work.Args[name]
	switch {
	case target == nil || target.View != nil:
		b.failf(v.Name, "[args] has no array %s%s", name, Suggest(name, b.arrayNames()))
		return workload.Argument{}
	case b.depth > maxDepth:
		b.failf(v.Name, "%s holds itself", name)
		return workload.Argument{}
	case v.IsTensorMap, v.Texture != nil:
		p = device.Param{Kind: device.ParamBuffer} // whose own type says nothing of the elements
	}
	b.depth++
	defer func() { b.depth-- }()
	converted := b.argument(target, p)
	a := converted.View.Array
	if a == nil {
		if arg.Node.IsTable() && b.sound() {
			b.failf(v.Name, "%s is no array", name)
		}
		return converted
	}
	offset := b.whole(v.Offset, 0)
	count := a.Len - offset
	if v.Count != nil {
		count = b.whole(v.Count, 1)
	}
	isEnd := count == 0 && !v.IsTensorMap && v.Texture == nil // a pointer just past the last element
	if count < 1 && !isEnd || offset+count > a.Len {
		b.failf(arg.Node, "the part from element %d up to %d is not within the %d of %s%s", offset, offset+max(count, 1), a.Len, name, b.at())
	}
	if converted.View = a.Slice(offset, offset+count); v.IsTensorMap {
		converted.TensorMap = &device.Tiling{
			Dims: b.sizes(v.Dims), Strides: b.sizes(v.Strides), Box: b.sizes(v.Box), ElementStrides: b.sizes(v.ElementStrides),
			Swizzle: b.whole(v.Swizzle, 0), L2Promotion: b.whole(v.L2Promotion, 0), FillNaN: v.FillNaN,
		}
	}
	if v.Texture != nil {
		converted.Texture = new(*v.Texture)
		converted.Texture.Dims = b.sizes(v.Dims)
	}
	return converted
}

// typeOf returns an argument's element: the one that it states, or else its parameter's.
func (b *stepBuilder) typeOf(arg *Argument, p device.Param) (dtype.Element, bool) {
	declared, known := ElementOf(p, b.device())
	if arg.Type == nil {
		return declared, known
	}
	stated := b.element(arg.Type)
	// Memory is often read as wider integers or vectors, so only other floats are a sure mistake.
	if known && (!p.Pointer && stated.Size != declared.Size || stated.Float && declared.Float && stated.Name != declared.Name) {
		b.failf(arg.Type.Node, "it is %s, but the kernel takes %s", stated.Name, p.Elem)
	}
	return stated, true
}

func (b *stepBuilder) untyped(arg *Argument, p device.Param, example string) {
	if p.Elem == "" {
		b.failf(arg.Node, "no signature gives its type: state it, as in %s", example)
	} else {
		b.failf(arg.Node, "the signature does not show what %s is: state the type, as in %s", p.Elem, example)
	}
}

func (b *stepBuilder) scalar(arg *Argument, p device.Param) workload.Argument {
	e, known := b.typeOf(arg, p)
	if !known {
		b.untyped(arg, p, `{ value = 1, type = "float32" }, or for a struct { fields = { ... } }`)
		return workload.Argument{}
	}
	parts := e.Parts()
	if padded := strings.HasSuffix(p.Elem, "3") && len(arg.Numbers) == 3; len(arg.Numbers) != len(parts) && !padded {
		b.failf(arg.Node, "a %s is %d numbers, not %d", e.Name, len(parts), len(arg.Numbers))
		return workload.Argument{}
	}
	value := workload.Value(e, nil)
	b.store(value.Scalar, e, arg.Numbers)
	return value
}

// store writes numbers into elements.
func (b *stepBuilder) store(data []byte, e dtype.Element, numbers []*Formula) {
	parts := e.Parts()
	for i, n := range numbers {
		part := parts[i%len(parts)]
		dst, value := data[i/len(parts)*e.Size+part.Offset:][:part.Element.Size], n.Number(b.env)
		if !part.Element.Float {
			value = expression.Rounded(value)
		}
		switch integer := !part.Element.Float; {
		case putExactly(dst, part.Element, n, b.env):
		case integer && value != math.Trunc(value) && !math.IsNaN(value):
			b.failf(n.Located, "%s, which is not whole: round it with ceil(...)", b.tell(n, value))
		case !part.Element.Put(dst, value):
			b.failf(n.Located, "%s, which does not fit in %s", b.tell(n, value), part.Element.Name)
		}
	}
}

// putExactly writes an expression of integers into an integer, if it fits. A float64 would round it.
func putExactly(dst []byte, e *dtype.Element, n *Formula, env expression.Scope) bool {
	if e.Float {
		return false
	}
	switch whole, signed := n.Whole(env), e.Uniform().Signed; {
	case whole == nil:
		return false
	case e.Size < 8:
		return whole.IsInt64() && e.Put(dst, float64(whole.Int64()))
	case signed && whole.IsInt64():
		binary.LittleEndian.PutUint64(dst, uint64(whole.Int64()))
	case !signed && whole.IsUint64():
		binary.LittleEndian.PutUint64(dst, whole.Uint64())
	default:
		return false
	}
	return true
}
