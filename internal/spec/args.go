package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/npy"
	"github.com/kernmeter/kernmeter/internal/spec/expression"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// An Argument is one key of [args], or one field of a struct. Apart from its type, it
// has one of the forms below.
type Argument struct {
	Node *Located
	Type *Type // nil unless it is stated

	Numbers  []*Formula // a scalar, or a vector
	Null     bool
	Array    *Array
	View     *View
	Shared   *Formula
	Pipe     *Pipe
	Sampler  *device.Sampler
	Fields   []*Argument
	Bytes    *StructBytes
	IsStruct bool

	At       *Formula // a field's place among its struct's Bytes
	Variable string   // of the kernel's module, which it fills in place of a parameter
}

// An Array is an argument with memory of its own.
type Array struct {
	In, Out   *ArrayData
	Count     *Formula
	Range     []*Formula // of random values
	Seed      *Formula   // nil for the one that it is numbered with
	Number    uint64     // among the random arrays
	Tolerance []*Formula // absolute, and relative
	Auto      bool       // in place of Tolerance
	Only      *Formula
	Filled    *Located // the array that counts the elements that are written
	Unordered *Formula // how many elements in a row may come in any order, or true for all
	Image     *Image
	State     bool
	Constant  bool
	Location  workload.Location
}

// A View is another argument's array, or a part of it, perhaps behind a tensor map or a texture.
type View struct {
	Name          *Located
	Offset, Count *Formula

	Texture                            *device.Sampling // without its dims
	IsTensorMap                        bool
	Dims, Strides, Box, ElementStrides []*Formula
	Swizzle, L2Promotion               *Formula
	FillNaN                            bool
}

// A Pipe is one of OpenCL's.
type Pipe struct{ Packets, PacketBytes *Formula }

// ArrayData are what an array starts or ends with: one of a word, a file, a list or a formula.
type ArrayData struct {
	Node    *Located
	Word    string
	File    *Template
	List    []*Formula
	Formula *Formula
}

// The words that in and out take.
const (
	InRandom     = "random"
	InNormal     = "normal"
	InZeros      = "zeros"
	OutReference = "reference"
	OutUnchecked = "unchecked"
)

var arrayKeys = []string{
	"in", "out", "count", "type", "tolerance", "range", "seed", "only", "filled", "unordered", "state", "constant", "memory",
	"image", "channels", "normalized_values", "at", "variable",
}

func (r *treeReader) readArgs(table *Located) map[string]*Argument {
	args := map[string]*Argument{}
	for _, n := range r.entries(table) {
		args[n.Key] = r.argument(n)
	}
	return args
}

func (r *treeReader) argument(n *Located) *Argument {
	arg := r.anyArgument(n)
	if arg.At != nil {
		r.failf(arg.At.Located, "only a field of a struct has a place")
	}
	return arg
}

func (r *treeReader) field(n *Located) *Argument {
	field := r.anyArgument(n)
	if field.Variable != "" {
		r.failf(n.Get("variable"), "a field cannot be a variable")
	}
	return field
}

func (r *treeReader) anyArgument(n *Located) *Argument {
	arg := &Argument{Node: n, Type: r.elemType(n.Get("type")), At: r.number(n.Get("at")), Variable: r.text(n.Get("variable"))}
	r.Arguments = append(r.Arguments, arg)
	text, _ := n.Value.(string)
	switch {
	case text == "null":
		arg.Null = true
	case r.isArrayName(text):
		arg.View = &View{Name: n}
	case r.axisNamed(text) < 0 && (text == InRandom || text == InNormal || text == InZeros || namesFile(n)):
		r.failf(n, "an array is a table, as in { in = %q, count = \"n\" }", text)
	case !n.IsTable():
		arg.Numbers = r.numbers(n)
	case n.Get("value") != nil:
		r.keys(n, "value", "type", "at", "variable")
		arg.Numbers = r.numbers(n.Get("value"))
	case n.Get("fields") != nil, n.Get("bytes") != nil:
		r.structure(n, arg)
	case n.Get("array") != nil:
		r.keys(n, "array", "offset", "count", "at")
		arg.View = r.view(n, "array")
	case n.Get("tensor_map") != nil:
		r.keys(n, "tensor_map", "offset", "count", "dims", "strides", "box", "element_strides", "swizzle", "l2_promotion", "fill_nan", "at")
		v := r.view(n, "tensor_map")
		v.Dims, v.Box = r.numbers(r.required(n, "dims")), r.numbers(r.required(n, "box"))
		v.Strides, v.ElementStrides = r.numbers(n.Get("strides")), r.numbers(n.Get("element_strides"))
		v.Swizzle, v.L2Promotion, v.FillNaN = r.number(n.Get("swizzle")), r.number(n.Get("l2_promotion")), r.flag(n.Get("fill_nan"))
		v.IsTensorMap, arg.View = true, v
	case n.Get("texture") != nil:
		r.keys(n, "texture", "offset", "count", "dims", "edge", "interpolate", "normalized_coordinates", "normalized_values", "at")
		arg.View = r.view(n, "texture")
		arg.View.Dims, arg.View.Texture = r.numbers(n.Get("dims")), &device.Sampling{
			Edge: r.text(n.Get("edge")), Interpolate: r.flag(n.Get("interpolate")),
			NormalizedCoordinates: r.flag(n.Get("normalized_coordinates")), NormalizedValues: r.flag(n.Get("normalized_values")),
		}
	case n.Get("sampler") != nil:
		r.keys(n, "sampler")
		arg.Sampler = r.sampler(n.Get("sampler"))
	case n.Get("shared") != nil:
		r.keys(n, "shared")
		arg.Shared = r.number(n.Get("shared"))
	case n.Get("packets") != nil:
		r.keys(n, "packets", "packet_bytes")
		arg.Pipe = &Pipe{r.number(n.Get("packets")), r.number(r.required(n, "packet_bytes"))}
	default:
		r.keys(n, slices.Concat(arrayKeys, []string{"value", "fields", "bytes", "array", "tensor_map", "texture", "sampler", "shared", "packets"})...)
		arg.Array = r.array(n)
	}
	return arg
}

// isArrayName reports whether a bare name means another argument, and not an axis.
func (r *treeReader) isArrayName(name string) bool {
	return (r.Root.Get("args").Get(name).IsTable() || r.Root.Get("reference").Get("args").Get(name).IsTable()) &&
		r.axisNamed(name) < 0 && r.Root.Get("let").Get(name) == nil
}

func (r *treeReader) view(n *Located, key string) *View {
	r.text(n.Get(key))
	return &View{Name: n.Get(key), Offset: r.number(n.Get("offset")), Count: r.number(n.Get("count"))}
}

func (r *treeReader) array(n *Located) *Array {
	r.inArray = true
	defer func() { r.inArray = false }()
	a := &Array{
		In: r.arrayValues(n.Get("in"), InRandom, InNormal, InZeros), Out: r.arrayValues(n.Get("out"), OutReference, OutUnchecked),
		Count: r.number(n.Get("count")), Range: r.numbers(n.Get("range")), Only: r.elementNumber(n.Get("only")),
		State: r.flag(n.Get("state")), Constant: r.flag(n.Get("constant")),
		Filled: r.counter(n.Get("filled")), Unordered: r.number(n.Get("unordered")), Image: r.image(n),
	}
	if a.Out != nil && a.Out.Word == OutReference && r.Space.Unverified && r.Root.Get("reference") == nil {
		a.Out.Word = OutUnchecked // so that verify = false is the only edit that it takes
	}
	if tolerance := n.Get("tolerance"); tolerance.IsTable() {
		r.keys(tolerance, "absolute", "relative")
		a.Tolerance = []*Formula{r.number(tolerance.Get("absolute")), r.number(tolerance.Get("relative"))}
	} else if r.isAuto(tolerance) {
		a.Auto = true
	} else if tolerance != nil {
		a.Tolerance = slices.Repeat([]*Formula{r.number(tolerance)}, 2)
	}
	if memory := n.Get("memory"); memory != nil {
		var known bool
		a.Location, known = map[string]workload.Location{"device": workload.OnDevice, "pageable": workload.Pageable, "pinned": workload.Pinned}[r.text(memory)]
		if !known {
			r.failf(memory, `want "device", "pageable" or "pinned"`)
		}
	}
	uniform := a.In != nil && a.In.Word == InRandom
	random := uniform || a.In != nil && a.In.Word == InNormal
	if random {
		a.Seed, a.Number = r.number(n.Get("seed")), r.numberOfRandom(n.Key)
	}
	for _, rule := range []struct {
		key   string
		holds bool
		needs string
	}{
		{"range", uniform && len(a.Range) == 2, `in = "random" and two numbers: the lowest value, and the end that is not reached`},
		{"seed", random, `in = "random" or "normal"`},
		{"tolerance", a.Out != nil, "out"},
		{"only", a.Out != nil && !a.State, "out, and no state"},
		{"filled", a.Out != nil && !a.State && a.Only == nil, "out, and neither state nor only"},
		{"unordered", a.Out != nil, "out"},
		{"image", !a.Constant && a.Location == workload.OnDevice, "an array in the device's ordinary memory"},
		{"channels", a.Image != nil, "image"},
		{"normalized_values", a.Image != nil, "image"},
		{"state", !a.State || a.In != nil, "in"},
		{"variable", !a.Constant && a.Image == nil && a.Location == workload.OnDevice, "an array without constant, image or memory"},
		{"constant", !a.Constant || a.In != nil && a.Out == nil, "in, and no out"},
	} {
		if n.Get(rule.key) != nil && !rule.holds {
			r.failf(n.Get(rule.key), "it needs %s", rule.needs)
		}
	}
	return a
}

// numberOfRandom numbers the random arrays from 1, in the file's order. Those of one name share a number.
func (r *treeReader) numberOfRandom(name string) uint64 {
	if r.seeds[name] == 0 {
		r.seeds[name] = uint64(len(r.seeds) + 1)
	}
	return r.seeds[name]
}

func namesFile(n *Located) bool {
	if n == nil {
		return false
	}
	name, _ := n.Value.(string)
	_, _, ok := npy.Split(name)
	return ok
}

func (r *treeReader) arrayValues(n *Located, words ...string) *ArrayData {
	if n == nil {
		return nil
	}
	v := &ArrayData{Node: n}
	switch word, quoted := n.Value.(string); {
	case namesFile(n):
		file := r.template(n)
		v.File = &file
	case quoted && slices.Contains(words, word):
		v.Word = word
	case quoted && r.isNumber(word):
		v.Formula = r.number(n)
	case quoted:
		hint := ""
		if near := Suggest(word, words); strings.HasSuffix(near, "?") {
			hint = near
		} else if strings.HasSuffix(word, ".pt") || strings.HasSuffix(word, ".pth") || strings.HasSuffix(word, ".pkl") {
			hint = "; a pickle is never loaded, so save the array with np.save"
		} else if usesIndex.MatchString(word) {
			hint = fmt.Sprintf("; a formula of the index is { each = %q }", word)
		}
		r.failf(n, "%q is not %s, or a .npy or .npz file%s", word, `"`+strings.Join(words, `", "`)+`"`, hint)
	case isList(n):
		v.List = append([]*Formula{}, r.numbers(n)...)
	case n.IsTable():
		r.keys(n, "each")
		v.Formula = r.elementNumber(r.required(n, "each"))
	default:
		v.Formula = r.number(n)
	}
	return v
}

var usesIndex = regexp.MustCompile(`\bi\b`)

// isNumber reports whether a text is an expression that gives a number.
func (r *treeReader) isNumber(text string) bool {
	e, err := expression.Compile(text, r.lookUp)
	return err == nil && e.Number != nil
}

// A Type is the type key of an argument: a name, or the fields of a struct.
type Type struct {
	Node   *Located
	Name   Template
	Fields []*Type
}

func (r *treeReader) elemType(n *Located) *Type {
	if n == nil {
		return nil
	}
	t := &Type{Node: n}
	if !n.IsTable() {
		t.Name = r.template(n)
		return t
	}
	for _, field := range r.entries(n) {
		t.Fields = append(t.Fields, r.elemType(field))
	}
	if t.Fields == nil {
		r.failf(n, "a struct needs a field")
	}
	return t
}
