package draft

import (
	"fmt"
	"go/ast"
	"go/parser"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
)

// A term is an integer that the kernel's sizes are made of: a size, another parameter, or what is
// worked out from those.
type term struct {
	text   string // an expression that can stand as a factor
	values [2]int // at the two sets of watched sizes
	sizes  uint   // a bit for each size that it follows from
	pitch  bool   // it is the distance between rows, of which the last may be shorter
}

// A binding is a line of [let].
type binding struct {
	name, value, comment string
	derived              bool // it is the code's variable, and no parameter
	mayBeEmpty           bool // at small sizes
}

var (
	sizeName   = regexp.MustCompile(`^([nMNK]|width|height|rows|cols|columns)$`)
	windowName = regexp.MustCompile(`(?i)radius|taps|^window$|^(k|kernel|filter|mask|window|pool)_?(size|width|height|len|length|h|w)$`)
	pitchName  = regexp.MustCompile(`(?i)^ld([a-z]|_\w+)?$|pitch|row_?stride`)
	strideName = regexp.MustCompile(`(?i)stride`) // a pitch too, unless a window moves by it
)

// bodies returns the text of the reference, if there is one, and then the kernel's.
func (d *drafter) bodies() []code {
	if d.trusted == nil {
		return []code{d.code}
	}
	return []code{d.trusted.code, d.code}
}

// integers returns the parameters that are wide enough to be sizes.
func (d *drafter) integers() (names []string) {
	for _, p := range d.params {
		if e, known := spec.ElementInC(p.Elem, &d.on); known && !p.Pointer && isSize(e) {
			names = append(names, p.Name)
		}
	}
	return names
}

// limits reports whether an index is compared with a name, with a product that has it, or with a
// variable that holds such a product or a share of it.
func (c code) limits(name string) bool {
	for _, product := range c.body.productsWith(name) {
		if c.bounds(product) {
			return true
		}
		for _, a := range c.body.definitions() {
			if slices.Equal(a.value[:a.value.end("/")], product) && c.bounds(tokens{a.variable()}) {
				return true
			}
		}
	}
	return c.bounds(tokens{name})
}

// productsWith returns, for each use of a name, the names that are multiplied there, with their stars.
func (t tokens) productsWith(name string) (products []tokens) {
	for i, word := range t {
		if word != name {
			continue
		}
		from, to := i, i+1
		for t.at(from-1) == "*" && identifier.MatchString(t.at(from-2)) {
			from -= 2
		}
		for t.at(to) == "*" && identifier.MatchString(t.at(to+1)) {
			to += 2
		}
		products = append(products, t[from:to])
	}
	return products
}

// findSizes gives an axis to each integer parameter that seems to be a size.
func (d *drafter) findSizes() {
	integers := slices.DeleteFunc(d.integers(), func(name string) bool { return windowName.MatchString(name) || pitchName.MatchString(name) })
	bounds := slices.DeleteFunc(slices.Clone(integers), func(name string) bool {
		return !sizeName.MatchString(name) && !slices.ContainsFunc(d.bodies(), func(c code) bool { return c.limits(name) })
	})
	if len(bounds) == 0 {
		bounds = integers
	}
	d.axes = map[string]string{}
	if len(bounds) < 2 {
		d.sizes = []string{"n"}
	}
	for _, name := range bounds {
		if d.axes[name] = "n"; len(bounds) > 1 {
			if name != "n" {
				d.axes[name] = d.freeAxis(name)
			}
			d.sizes = append(d.sizes, d.axes[name])
		}
	}
	d.maybeSquare = len(bounds) == 1 && slices.ContainsFunc(d.bodies(), func(c code) bool { return c.body.multipliesByVariable(bounds[0]) })
}

// multipliesByVariable reports whether a name is a factor of some other, as in row * n.
func (t tokens) multipliesByVariable(name string) bool {
	isVariable := func(word string) bool {
		return identifier.MatchString(word) && !capitals.MatchString(word) || word == ")" || word == "("
	}
	for i, word := range t {
		if word == name && (t.at(i-1) == "*" && isVariable(t.at(i-2)) || t.at(i+1) == "*" && isVariable(t.at(i+2))) {
			return true
		}
	}
	return false
}

// definitions returns the assignments to those variables that get only one.
func (t tokens) definitions() []assignment {
	all, times := t.assignments(), map[string]int{}
	for _, a := range all {
		times[a.variable()]++
	}
	return slices.DeleteFunc(all, func(a assignment) bool { return a.variable() == "" || times[a.variable()] > 1 })
}

// findTerms gives values to the pitches and windows, and reads the sizes that the code works out.
// The reference's come first, since the kernel's may hold the mistake.
func (d *drafter) findTerms() {
	if len(d.sizes) > len(watchedSizes[0]) {
		return
	}
	known := map[string]term{}
	for i, size := range d.sizes {
		d.terms = append(d.terms, term{text: size, values: [2]int{d.watchedValue(0, i), d.watchedValue(1, i)}, sizes: 1 << i})
	}
	for name, axis := range d.axes {
		known[name] = d.terms[slices.Index(d.sizes, axis)]
	}
	hasWindow := slices.ContainsFunc(d.integers(), windowName.MatchString)
	window, other := [2]int{3, 5}, [2]int{2, 1} // taken in turn; a stride or a padding is less than its window
	for _, name := range d.integers() {
		switch isStride := strideName.MatchString(name); {
		case d.axes[name] != "":
		case pitchName.MatchString(name) || isStride && !hasWindow && len(d.sizes) > 1:
			known[name] = d.addPitch(name)
		case windowName.MatchString(name):
			known[name], window = d.addConstant(name, window[0]), [2]int{window[1], window[0]}
			d.terms = append(d.terms, known[name])
		case hasWindow:
			known[name], other = d.addConstant(name, other[0]), [2]int{other[1], other[0]}
		}
	}
	for _, c := range d.bodies() {
		d.addDerived(c, maps.Clone(known))
	}
}

// maxTerms keeps the products of terms few enough to try.
const maxTerms = 14

// addDerived names the sizes that a kernel works out, as in int pooled = width / 2.
func (d *drafter) addDerived(c code, known map[string]term) {
	for _, a := range c.body.definitions() {
		variable := a.variable()
		t, ok := parseTerm(a.value, known)
		if !ok || known[variable].text != "" || min(t.values[0], t.values[1]) <= 0 {
			continue
		}
		known[variable] = t
		if !c.bounds(tokens{variable}) && !c.body.multipliesByVariable(variable) {
			continue
		}
		if at := slices.IndexFunc(d.terms, func(other term) bool { return other.values == t.values && other.sizes == t.sizes }); at >= 0 {
			c.sizes[variable] = d.terms[at].text
		} else if len(d.terms) < maxTerms {
			value := t.text
			if words := tokenize(value); words.at(0) == "(" && len(words.inside(0)) == len(words)-2 {
				value = value[1 : len(value)-1]
			}
			t.text = d.freeAxis(variable)
			c.sizes[variable], d.terms = t.text, append(d.terms, t)
			d.lets = append(d.lets, binding{name: t.text, value: tomlfile.Quote(value), derived: true, mayBeEmpty: t.sizes != 0 && strings.ContainsAny(value, "-/")})
		}
	}
}

// addPitch makes a parameter longer than any row, and unlike the other pitches, so that a mix-up shows.
func (d *drafter) addPitch(name string) term {
	const vector = 4
	padding := vector * (len(d.lets) + 1)
	t := term{text: d.freeAxis(name), pitch: true}
	for set := range t.values {
		for i := range d.sizes {
			t.values[set] = max(t.values[set], d.watchedValue(set, i)+padding)
		}
	}
	d.terms, d.bound[name] = append(d.terms, t), t.text
	d.lets = append(d.lets, binding{name: t.text, value: tomlfile.Quote(fmt.Sprintf("%s + %d", d.ofSizes("max"), padding)), comment: "a guess: elements from one row to the next"})
	return t
}

// addConstant makes up a parameter that counts may follow from, such as a window's size or its stride.
func (d *drafter) addConstant(name string, value int) term {
	t := term{text: d.freeAxis(name), values: [2]int{value, value}}
	d.bound[name], d.lets = t.text, append(d.lets, binding{name: t.text, value: strconv.Itoa(value), comment: "a guess"})
	return t
}

// ofSizes applies min or max to the sizes.
func (d *drafter) ofSizes(function string) string {
	if len(d.sizes) == 1 {
		return d.sizes[0]
	}
	return function + "(" + strings.Join(d.sizes, ", ") + ")"
}

// parseTerm rewrites C's arithmetic on known integers, which Go's grammar shares, as a spec's.
func parseTerm(expression tokens, known map[string]term) (term, bool) {
	tree, err := parser.ParseExpr(strings.Join(expression, " "))
	if err != nil || !slices.ContainsFunc(expression, func(word string) bool { return known[word].text != "" }) {
		return term{}, false
	}
	return termOf(tree, known)
}

func termOf(tree ast.Expr, known map[string]term) (term, bool) {
	switch node := tree.(type) {
	case *ast.Ident:
		t, ok := known[node.Name]
		return t, ok
	case *ast.BasicLit:
		n, err := strconv.Atoi(node.Value)
		return term{text: strconv.Itoa(n), values: [2]int{n, n}}, err == nil
	case *ast.ParenExpr:
		return termOf(node.X, known)
	case *ast.BinaryExpr:
		a, okA := termOf(node.X, known)
		b, okB := termOf(node.Y, known)
		if okA && okB {
			return combine(a, node.Op.String(), b)
		}
	}
	return term{}, false
}

func combine(a term, operator string, b term) (term, bool) {
	t := term{text: a.text + " " + operator + " " + b.text, sizes: a.sizes | b.sizes}
	for set := range t.values {
		switch x, y := a.values[set], b.values[set]; {
		case operator == "+":
			t.values[set] = x + y
		case operator == "-":
			t.values[set] = x - y
		case operator == "*":
			t.values[set] = x * y
		case operator == "/" && y > 0:
			t.values[set] = x / y
		default:
			return term{}, false
		}
	}
	switch {
	case operator == "/" && tokenize(b.text).end("*") < len(tokenize(b.text)):
		t.text = "floor(" + a.text + " / (" + b.text + "))"
	case operator == "/":
		t.text = "floor(" + t.text + ")"
	case operator != "*":
		t.text = "(" + t.text + ")"
	}
	return t, true
}

// usedLets leaves out the derived sizes that no launch or count has.
func (d *drafter) usedLets() []binding {
	used := slices.Clone(d.shape.extent)
	if d.trusted != nil {
		used = append(used, d.trusted.shape.extent...)
	}
	for _, a := range d.arrays {
		used = append(used, a.count)
	}
	return slices.DeleteFunc(slices.Clone(d.lets), func(b binding) bool { return b.derived && !tokenize(strings.Join(used, " ")).has(b.name) })
}
