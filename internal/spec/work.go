package spec

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/spec/expression"
)

// A work is what is timed, or what its reference does.
type work struct {
	launches, resets []launch
	args             map[string]*argument
}

// A reference is the [reference] table.
type reference struct {
	work
	node       *node
	choice     map[string]any // the other choices are at their first values
	ownDefines bool
}

// A launch is one step of a work. It starts as a copy of the keys above it.
type launch struct {
	node *node
	when *number

	sources []template
	kernel  template
	params  []string
	options []option

	threads, grid, block, cluster []*number
	shared                        *number
	cooperative                   bool

	args     map[string]*argument // before those of its work
	copyEnds []*argument          // the destination and the source, if it is a copy
	label    string
	lane     *number
}

// An option is for the compiler.
type option struct {
	template
	key string // that it comes from: define, options or include
	api string // empty for all
}

var (
	launchKeys = []string{
		"source", "kernel", "threads", "grid", "block", "cluster", "cooperative", "shared",
		"define", "options", "include", "params", "args",
	}
	stepKeys      = slices.Concat(launchKeys, []string{"when", "label", "lane", "copy"})
	referenceKeys = slices.Concat(launchKeys, []string{"choice", "launch", "reset"})
)

func (r *reader) readWork() {
	r.work.args = r.readArgs(r.root.Get("args"))
	top := r.launch(r.root, launch{})
	r.work.launches = r.steps(r.root.Get("launch"), top)
	if r.work.launches == nil {
		r.work.launches = []launch{top}
	}
	r.work.resets = r.steps(r.root.Get("reset"), top)
	r.requireKeys(r.work)
	if n := r.root.Get("reference"); n != nil {
		r.readReference(n, top)
	}
	r.checkOutputs()
}

func (r *reader) readReference(n *node, top launch) {
	r.keys(n, referenceKeys...)
	ref := &reference{node: n, choice: map[string]any{}, ownDefines: n.Get("define") != nil}
	r.reference, ref.args = ref, maps.Clone(r.work.args)
	maps.Copy(ref.args, r.readArgs(n.Get("args")))
	own := r.launch(n, top)
	inherit := func(launches []launch) (changed []launch) {
		for _, l := range launches {
			changed = append(changed, r.launch(n, l))
		}
		return changed
	}
	switch {
	case n.Get("launch") != nil:
		ref.launches = r.steps(n.Get("launch"), own)
	case n.Get("kernel") != nil:
		ref.launches = []launch{own}
	default:
		ref.launches = inherit(r.work.launches)
	}
	if ref.resets = r.work.resets; n.Get("reset") != nil {
		ref.resets = r.steps(n.Get("reset"), own)
	}
	r.requireKeys(ref.work)
	for _, choice := range r.entries(n.Get("choice")) {
		if column := r.column(choice, choice.Key); column >= 0 {
			if values := r.values(choice, r.axes[column].Type); len(values) == 1 {
				ref.choice[choice.Key] = values[0]
			} else {
				r.failf(choice, "want one value")
			}
		}
	}
}

// steps reads [[launch]] or [[reset]] tables.
func (r *reader) steps(list *node, above launch) (launches []launch) {
	for _, n := range list.Items() {
		r.keys(n, stepKeys...)
		// A step's options add to those above it.
		l := above
		l.options = nil
		l = r.launch(n, l)
		l.options, l.args = slices.Concat(above.options, l.options), r.readArgs(n.Get("args"))
		l.when, l.label, l.lane = r.number(n.Get("when")), r.text(n.Get("label")), r.number(n.Get("lane"))
		if ends := n.Get("copy"); ends != nil {
			r.keys(ends, "to", "from")
			l.copyEnds = []*argument{r.argument(r.required(ends, "to")), r.argument(r.required(ends, "from"))}
		}
		launches = append(launches, l)
	}
	return launches
}

// required returns a key's value, or after a mistake a stand-in.
func (r *reader) required(table *node, key string) *node {
	if n := table.Get(key); n != nil {
		return n
	}
	r.failf(table, "%s is missing", key)
	standIn := *table
	standIn.Value = int64(1)
	return &standIn
}

// launch returns l with the keys that a table has.
func (r *reader) launch(table *node, l launch) launch {
	l.node = table
	if table.Get("threads") != nil && table.Get("grid") != nil {
		r.failf(table.Get("grid"), "give either threads or grid, which counts blocks")
	}
	for _, n := range r.entries(table) {
		switch n.Key {
		case "source":
			l.sources = r.templates(n)
		case "kernel":
			l.kernel, l.params = r.template(n), nil
		case "threads":
			l.threads, l.grid = r.dimensions(n), nil
		case "grid":
			l.threads, l.grid = nil, r.dimensions(n)
		case "block":
			l.block = r.dimensions(n)
		case "cluster":
			l.cluster = r.dimensions(n)
		case "cooperative":
			l.cooperative = r.flag(n)
		case "shared":
			l.shared = r.number(n)
		case "define", "options", "include":
			kept := slices.DeleteFunc(slices.Clone(l.options), func(o option) bool { return o.key == n.Key })
			l.options = slices.Concat(kept, r.options(n, table == r.root))
		}
	}
	if n := table.Get("params"); n != nil {
		l.params = []string{}
		for _, name := range n.Items() {
			l.params = append(l.params, r.text(name))
		}
	}
	return l
}

func (r *reader) dimensions(n *node) []*number {
	if count := len(n.Items()); count < 1 || count > 3 {
		r.failf(n, "want one to three dimensions, not %d", count)
	}
	return r.numbers(n)
}

func (r *reader) options(list *node, atTop bool) (options []option) {
	lists := []*node{list}
	if list.IsTable() && list.Key == "options" {
		r.keys(list, "cuda", "opencl")
		lists = r.entries(list)
	}
	for _, each := range lists {
		for _, n := range each.Items() {
			o := option{key: list.Key}
			if each != list {
				o.api = each.Key
			}
			if list.Key != "define" {
				o.template = r.template(n)
			} else if o.template = r.define(n, atTop); o.Text == nil {
				continue
			}
			options = append(options, o)
		}
	}
	return options
}

// definition matches WORK, TILE={tile} and T=any text.
var definition = regexp.MustCompile(`^([A-Za-z_]\w*)(?:\s*=\s*(?:\{\s*(\w+)\s*\}|(.*)))?$`)

// define reads one macro. One that carries an axis to every launch is left to the axis, and
// is returned without a text.
func (r *reader) define(n *node, atTop bool) template {
	match := definition.FindStringSubmatch(r.text(n))
	if match == nil {
		r.failf(n, `want the name of an axis, or a macro with its value, as in "TILE={tile}"`)
		return template{}
	}
	macro, name := match[1], match[2]
	if !strings.Contains(match[0], "=") {
		if name = macro; r.root.Get("let").Get(name) == nil && r.column(n, name) < 0 {
			return template{}
		}
	}
	switch column := r.axisNamed(name); {
	case column < 0 && name != "":
		return template{r.compileTemplate(n, "-D"+macro+"={"+name+"}"), n}
	case column < 0:
		return template{r.compileTemplate(n, "-D"+macro+"="+match[3]), n}
	case atTop && r.axes[column].Macro == "":
		r.axes[column].Macro = macro
		return template{}
	default:
		return template{expression.Expr{Text: func(env expression.Env) string { return "-D" + macro + "=" + env.Point.InC(column) }}, n}
	}
}

func (r *reader) requireKeys(w work) {
	for _, l := range slices.Concat(w.launches, w.resets) {
		var missing []string
		for key, given := range map[string]bool{
			"source": l.sources != nil, "kernel": l.kernel.node != nil, "block": l.block != nil,
			"threads (or grid)": l.threads != nil || l.grid != nil,
		} {
			if !given && l.copyEnds == nil {
				missing = append(missing, key)
			}
		}
		// A misspelt key has been reported already.
		if slices.Sort(missing); missing != nil && len(r.mistakes) == 0 {
			r.failf(l.node, "a launch needs %s", strings.Join(missing, ", "))
		}
	}
}

// checkOutputs refuses a spec that checks nothing, and a reference that is missing or idle.
func (r *reader) checkOutputs() {
	var checked, byReference, firstArray *node
	for _, arg := range r.arguments {
		if a := arg.array; a != nil {
			if firstArray = cmp.Or(firstArray, arg.node); a.out != nil && a.out.word != outUnchecked {
				checked = a.out.node
			}
			if a.out != nil && a.out.word == outReference {
				byReference = cmp.Or(byReference, a.out.node)
			}
		}
	}
	switch {
	case len(r.mistakes) > 0:
	case byReference == nil && r.reference != nil:
		r.failf(r.reference.node, `no array has out = "reference", so it would check nothing`)
	case r.Space.Unverified:
	case byReference != nil && r.reference == nil:
		r.failf(byReference, "there is no [reference]: name a trusted kernel there, or give a .npy file here; %s", unverifiedHint)
	case checked == nil:
		r.failf(cmp.Or(firstArray, r.root), "%s", noOutput)
	}
}

const (
	unverifiedHint = "verify = false, at the top, times a kernel unchecked"
	noOutput       = `no output is checked: give one out = "reference" or a .npy file; ` + unverifiedHint
)
