package spec

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// lookUp returns the argument for a launch's parameter, or nil.
func (b *builder) lookUp(l *launch, name string) *argument {
	return cmp.Or(l.args[name], b.work.args[name])
}

// bind returns a launch's arguments in the order of its parameters, and after those the
// shared and constant memory that is no parameter.
func (b *builder) bind(l *launch, step *workload.Step, params []device.Param) (args []workload.Argument) {
	shared := b.whole(l.shared, 0)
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
		table := cmp.Or(l.node.Get("args"), b.root.Get("args"), l.kernel.node)
		if b.isReference() {
			table = cmp.Or(l.node.Get("args"), b.reference.node)
		}
		b.failf(table, "%s is missing: the kernel is %s(%s)", strings.Join(missing, ", "), step.Kernel, strings.Join(names, ", "))
	}
	if b.device().Traits().MemoryParams {
		return args
	}
	for _, name := range slices.Sorted(maps.Keys(union(b.work.args, l.args))) {
		if arg := b.lookUp(l, name); arg.array != nil && arg.array.constant && !slices.Contains(names, name) && mentions(b.source, name) {
			constant := b.argument(arg, device.Param{})
			constant.Symbol = name
			args = append(args, constant)
		}
	}
	if shared > 0 {
		args = append(args, workload.Argument{Shared: int64(shared)})
	}
	return args
}

func union(a, b map[string]*argument) map[string]*argument {
	if len(b) == 0 {
		return a
	}
	all := maps.Clone(a)
	maps.Copy(all, b)
	return all
}

// mentions reports whether a source or one of its headers has a name.
func mentions(source device.Source, name string) bool {
	return slices.ContainsFunc(append(slices.Collect(maps.Values(source.Headers)), source.Text), func(text string) bool { return strings.Contains(text, name) })
}

func hasWord(text, word string) bool {
	return regexp.MustCompile(`\b` + regexp.QuoteMeta(word) + `\b`).MatchString(text)
}

// argument converts an argument for a parameter, of which as little as nothing may be known.
func (b *builder) argument(arg *argument, p device.Param) workload.Argument {
	if b.check != nil {
		b.check.used[arg] = true
	}
	isHandle := arg.view != nil && (arg.view.isTensorMap || arg.view.texture != nil)
	form, fits := "an array", p.Kind == device.ParamBuffer
	switch {
	case p.Kind == 0, isHandle, arg.isStruct, arg.view != nil && !arg.node.IsTable():
		fits = true
	case arg.shared != nil:
		form, fits = "shared memory", p.Kind == device.ParamShared
	case arg.pipe != nil:
		form, fits = "a pipe", p.Kind == device.ParamPipe
	case arg.array == nil && arg.view == nil && !arg.null:
		form, fits = "a number", p.Kind == device.ParamScalar
	}
	if !fits {
		b.failf(arg.node, "it is %s, but the kernel takes %s", form, wanted(p))
		return workload.Argument{}
	}
	switch {
	case arg.null:
		return workload.Argument{Null: true}
	case arg.shared != nil:
		return workload.Argument{Shared: int64(b.whole(arg.shared, 1))}
	case arg.view != nil:
		return b.view(arg, p)
	case arg.isStruct:
		return b.structure(arg, p)
	case arg.array == nil && arg.pipe == nil:
		return b.scalar(arg, p)
	}
	a := b.array(arg, p)
	whole := workload.Argument{View: a.Slice(0, a.Len)}
	if arg.array != nil && arg.array.constant && b.device().Traits().MemoryParams {
		whole.Symbol = arg.node.Key
	}
	return whole
}

func wanted(p device.Param) string {
	return map[device.ParamKind]string{
		device.ParamScalar: "a value",
		device.ParamBuffer: `a pointer: give an array, as in { in = "random", count = "n" }`,
		device.ParamShared: `local memory: give its bytes, as in { shared = "4 * block" }`,
		device.ParamPipe:   "a pipe: give { packets = ..., packet_bytes = ... }",
		device.ParamOpaque: "an image, a sampler or a queue, which cannot be passed",
	}[p.Kind]
}

func (b *builder) view(arg *argument, p device.Param) workload.Argument {
	v := arg.view
	name, _ := v.name.Value.(string)
	target := b.work.args[name]
	switch {
	case target == nil || target.view != nil:
		var arrays []string
		for _, other := range slices.Sorted(maps.Keys(b.work.args)) {
			if b.work.args[other].array != nil {
				arrays = append(arrays, other)
			}
		}
		b.failf(v.name, "[args] has no array %s%s", name, suggest(name, arrays))
		return workload.Argument{}
	case b.depth > maxDepth:
		b.failf(v.name, "%s holds itself", name)
		return workload.Argument{}
	case v.isTensorMap, v.texture != nil:
		p = device.Param{Kind: device.ParamBuffer} // whose own type says nothing of the elements
	}
	b.depth++
	defer func() { b.depth-- }()
	converted := b.argument(target, p)
	a := converted.View.Array
	if a == nil {
		if arg.node.IsTable() && b.sound() {
			b.failf(v.name, "%s is no array", name)
		}
		return converted
	}
	offset := b.whole(v.offset, 0)
	count := a.Len - offset
	if v.count != nil {
		count = b.whole(v.count, 1)
	}
	if count < 1 || offset+count > a.Len {
		b.failf(arg.node, "the part from element %d up to %d is not within the %d of %s%s", offset, offset+max(count, 1), a.Len, name, b.at())
	}
	if converted.View = a.Slice(offset, offset+count); v.isTensorMap {
		converted.TensorMap = &device.Tiling{
			Dims: b.sizes(v.dims), Strides: b.sizes(v.strides), Box: b.sizes(v.box), ElementStrides: b.sizes(v.elementStrides),
			Swizzle: b.whole(v.swizzle, 0), L2Promotion: b.whole(v.l2Promotion, 0), FillNaN: v.fillNaN,
		}
	}
	if v.texture != nil {
		converted.Texture = new(*v.texture)
		converted.Texture.Dims = b.sizes(v.dims)
	}
	return converted
}

// maxDepth is how many structs may hold one another by name.
const maxDepth = 4

func (b *builder) structure(arg *argument, p device.Param) workload.Argument {
	var fields []workload.Field
	for _, field := range arg.fields {
		if b.fields++; b.fields > workload.MaxNumbers {
			b.failf(arg.node, "there are more than %d fields, which is the limit", workload.MaxNumbers)
		}
		if !b.sound() {
			return workload.Argument{}
		}
		fields = append(fields, workload.Field{Name: fieldName(field.node), Argument: b.argument(field, device.Param{})})
	}
	value, err := workload.Struct(cmp.Or(p.Elem, arg.node.Key), fields)
	if err != nil {
		b.failf(arg.node, "%v", err)
	}
	if p.Pointer {
		return workload.PointerTo(value)
	}
	return value
}

// typeOf returns an argument's element: the one that it states, or else its parameter's.
func (b *builder) typeOf(arg *argument, p device.Param) (workload.Element, bool) {
	declared, known := ElementInC(p.Elem, b.device())
	if arg.elemType == nil {
		return declared, known
	}
	stated := b.element(arg.elemType)
	// Memory is often read as wider integers or vectors, so only other floats are a sure mistake.
	if known && (!p.Pointer && stated.Size != declared.Size || stated.Float && declared.Float && stated.Name != declared.Name) {
		b.failf(arg.elemType.node, "it is %s, but the kernel takes %s", stated.Name, p.Elem)
	}
	return stated, true
}

func (b *builder) untyped(arg *argument, p device.Param, example string) {
	if p.Elem == "" {
		b.failf(arg.node, "no signature gives its type: state it, as in %s", example)
	} else {
		b.failf(arg.node, "the signature does not show what %s is: state the type, as in %s", p.Elem, example)
	}
}

func (b *builder) scalar(arg *argument, p device.Param) workload.Argument {
	e, known := b.typeOf(arg, p)
	if !known {
		b.untyped(arg, p, `{ value = 1, type = "float32" }, or for a struct { fields = { ... } }`)
		return workload.Argument{}
	}
	parts := e.Parts()
	if padded := strings.HasSuffix(p.Elem, "3") && len(arg.numbers) == 3; len(arg.numbers) != len(parts) && !padded {
		b.failf(arg.node, "a %s is %d numbers, not %d", e.Name, len(parts), len(arg.numbers))
		return workload.Argument{}
	}
	value := workload.Value(e, nil)
	b.store(value.Scalar, e, arg.numbers)
	return value
}

// store writes numbers into elements.
func (b *builder) store(data []byte, e workload.Element, numbers []*number) {
	parts := e.Parts()
	for i, n := range numbers {
		part := parts[i%len(parts)]
		dst, value := data[i/len(parts)*e.Size+part.Offset:][:part.Element.Size], n.Number(b.env)
		exact, literal := n.Value.(int64)
		if !part.Element.Float {
			value = rounded(value)
		}
		switch integer := !part.Element.Float; {
		case literal && integer && len(dst) == 8 && exact > 0, literal && part.Element.Name == workload.Int64.Name:
			binary.LittleEndian.PutUint64(dst, uint64(exact)) // which a float64 may not hold
		case integer && value != math.Trunc(value) && !math.IsNaN(value):
			b.failf(n.node, "%s, which is not whole: round it with ceil(...)", b.tell(n, value))
		case !part.Element.Put(dst, value):
			b.failf(n.node, "%s, which does not fit in %s", b.tell(n, value), part.Element.Name)
		}
	}
}
