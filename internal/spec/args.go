package spec

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/npy"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// An argument is one key of [args], or one field of a struct. Apart from its type, it
// has one of the forms below.
type argument struct {
	node     *node
	elemType *elemType // nil unless it is stated

	numbers  []*number // a scalar, or a vector
	null     bool
	array    *array
	view     *view
	shared   *number
	pipe     *pipe
	fields   []*argument
	isStruct bool
}

// An array is an argument with memory of its own.
type array struct {
	in, out   *values
	count     *number
	span      []*number // of random values
	seed      uint64
	tolerance []*number // absolute, and relative
	only      *number
	state     bool
	constant  bool
	location  workload.Location
}

// A view is another argument's array, or a part of it, perhaps behind a tensor map or a texture.
type view struct {
	name          *node
	offset, count *number

	texture                            *device.Sampling // without its dims
	isTensorMap                        bool
	dims, strides, box, elementStrides []*number
	swizzle, l2Promotion               *number
	fillNaN                            bool
}

type pipe struct{ packets, packetBytes *number }

// values are what an array starts or ends with: one of a word, a file, a list or a formula.
type values struct {
	node    *node
	word    string
	file    *template
	list    []*number
	formula *number
}

// The words that in and out take.
const (
	inRandom     = "random"
	inZeros      = "zeros"
	outReference = "reference"
	outUnchecked = "unchecked"
)

var arrayKeys = []string{"in", "out", "count", "type", "tolerance", "range", "seed", "only", "state", "constant", "memory"}

func (r *reader) readArgs(table *node) map[string]*argument {
	args := map[string]*argument{}
	for _, n := range r.entries(table) {
		args[n.Key] = r.argument(n)
	}
	return args
}

func (r *reader) argument(n *node) *argument {
	arg := &argument{node: n, elemType: r.elemType(n.Get("type"))}
	r.arguments = append(r.arguments, arg)
	text, _ := n.Value.(string)
	switch {
	case text == "null":
		arg.null = true
	case r.isArrayName(text):
		arg.view = &view{name: n}
	case r.axisNamed(text) < 0 && (text == inRandom || text == inZeros || namesFile(n)):
		r.failf(n, "an array is a table, as in { in = %q, count = \"n\" }", text)
	case !n.IsTable():
		arg.numbers = r.numbers(n)
	case n.Get("value") != nil:
		r.keys(n, "value", "type")
		arg.numbers = r.numbers(n.Get("value"))
	case n.Get("fields") != nil:
		r.keys(n, "fields")
		arg.isStruct = true
		for _, field := range r.entries(n.Get("fields")) {
			arg.fields = append(arg.fields, r.argument(field))
		}
	case n.Get("array") != nil:
		r.keys(n, "array", "offset", "count")
		arg.view = r.view(n, "array")
	case n.Get("tensor_map") != nil:
		r.keys(n, "tensor_map", "offset", "count", "dims", "strides", "box", "element_strides", "swizzle", "l2_promotion", "fill_nan")
		v := r.view(n, "tensor_map")
		v.dims, v.box = r.numbers(r.required(n, "dims")), r.numbers(r.required(n, "box"))
		v.strides, v.elementStrides = r.numbers(n.Get("strides")), r.numbers(n.Get("element_strides"))
		v.swizzle, v.l2Promotion, v.fillNaN = r.number(n.Get("swizzle")), r.number(n.Get("l2_promotion")), r.flag(n.Get("fill_nan"))
		v.isTensorMap, arg.view = true, v
	case n.Get("texture") != nil:
		r.keys(n, "texture", "offset", "count", "dims", "edge", "interpolate", "normalized_coordinates", "normalized_values")
		arg.view = r.view(n, "texture")
		arg.view.dims, arg.view.texture = r.numbers(n.Get("dims")), &device.Sampling{
			Edge: r.text(n.Get("edge")), Interpolate: r.flag(n.Get("interpolate")),
			NormalizedCoordinates: r.flag(n.Get("normalized_coordinates")), NormalizedValues: r.flag(n.Get("normalized_values")),
		}
	case n.Get("shared") != nil:
		r.keys(n, "shared")
		arg.shared = r.number(n.Get("shared"))
	case n.Get("packets") != nil:
		r.keys(n, "packets", "packet_bytes")
		arg.pipe = &pipe{r.number(n.Get("packets")), r.number(r.required(n, "packet_bytes"))}
	default:
		r.keys(n, slices.Concat(arrayKeys, []string{"value", "fields", "array", "tensor_map", "texture", "shared", "packets"})...)
		arg.array = r.array(n)
	}
	return arg
}

// isArrayName reports whether a bare name means another argument, and not an axis.
func (r *reader) isArrayName(name string) bool {
	return (r.root.Get("args").Get(name).IsTable() || r.root.Get("reference").Get("args").Get(name).IsTable()) &&
		r.axisNamed(name) < 0 && r.root.Get("let").Get(name) == nil
}

func (r *reader) view(n *node, key string) *view {
	r.text(n.Get(key))
	return &view{name: n.Get(key), offset: r.number(n.Get("offset")), count: r.number(n.Get("count"))}
}

func (r *reader) array(n *node) *array {
	a := &array{
		in: r.arrayValues(n.Get("in"), inRandom, inZeros), out: r.arrayValues(n.Get("out"), outReference, outUnchecked),
		count: r.number(n.Get("count")), span: r.numbers(n.Get("range")), only: r.elementNumber(n.Get("only")),
		state: r.flag(n.Get("state")), constant: r.flag(n.Get("constant")),
	}
	if a.out != nil && a.out.word == outReference && r.Space.Unverified && r.root.Get("reference") == nil {
		a.out.word = outUnchecked // so that verify = false is the only edit that it takes
	}
	if tolerance := n.Get("tolerance"); tolerance.IsTable() {
		r.keys(tolerance, "absolute", "relative")
		a.tolerance = []*number{r.number(tolerance.Get("absolute")), r.number(tolerance.Get("relative"))}
	} else if tolerance != nil {
		a.tolerance = slices.Repeat([]*number{r.number(tolerance)}, 2)
	}
	if memory := n.Get("memory"); memory != nil {
		var known bool
		a.location, known = map[string]workload.Location{"device": workload.OnDevice, "pageable": workload.Pageable, "pinned": workload.Pinned}[r.text(memory)]
		if !known {
			r.failf(memory, `want "device", "pageable" or "pinned"`)
		}
	}
	random := a.in != nil && a.in.word == inRandom
	if random {
		a.seed = r.seed(n)
	}
	for _, rule := range []struct {
		key   string
		holds bool
		needs string
	}{
		{"range", random && len(a.span) == 2, `in = "random" and two numbers: the lowest value, and the end that is not reached`},
		{"seed", random, `in = "random"`},
		{"tolerance", a.out != nil, "out"},
		{"only", a.out != nil && !a.state, "out, and no state"},
		{"state", !a.state || a.in != nil, "in"},
		{"constant", !a.constant || a.in != nil && a.out == nil, "in, and no out"},
	} {
		if n.Get(rule.key) != nil && !rule.holds {
			r.failf(n.Get(rule.key), "it needs %s", rule.needs)
		}
	}
	return a
}

// seed numbers the random arrays from 1, in the file's order. Those of one name share a seed.
func (r *reader) seed(array *node) uint64 {
	if r.seeds[array.Key] == 0 {
		r.seeds[array.Key] = uint64(len(r.seeds) + 1)
	}
	n := array.Get("seed")
	if n == nil {
		return r.seeds[array.Key]
	}
	seed, ok := n.Value.(int64)
	if !ok || seed < 0 {
		r.failf(n, "want a whole number from 0 to %d", int64(math.MaxInt64))
	}
	return uint64(seed)
}

func namesFile(n *node) bool {
	if n == nil {
		return false
	}
	name, _ := n.Value.(string)
	_, _, ok := npy.Split(name)
	return ok
}

func (r *reader) arrayValues(n *node, words ...string) *values {
	if n == nil {
		return nil
	}
	v := &values{node: n}
	switch word, quoted := n.Value.(string); {
	case namesFile(n):
		file := r.template(n)
		v.file = &file
	case quoted && slices.Contains(words, word):
		v.word = word
	case quoted:
		hint := ""
		if near := suggest(word, words); strings.HasSuffix(near, "?") {
			hint = near
		} else if strings.HasSuffix(word, ".pt") || strings.HasSuffix(word, ".pth") || strings.HasSuffix(word, ".pkl") {
			hint = "; a pickle is never loaded, so save the array with np.save"
		}
		r.failf(n, "%q is not %s, or a .npy or .npz file%s", word, fmt.Sprintf("%q, %q", words[0], words[1]), hint)
	case isList(n):
		v.list = append([]*number{}, r.numbers(n)...)
	case n.IsTable():
		r.keys(n, "each")
		v.formula = r.elementNumber(r.required(n, "each"))
	default:
		v.formula = r.number(n)
	}
	return v
}
