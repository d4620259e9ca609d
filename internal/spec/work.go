package spec

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/spec/expression"
)

// A Work is what is timed, or what its reference does.
type Work struct {
	Launches, Resets []Launch
	Args             map[string]*Argument
	Loop             Loop // around all its launches
}

// A Reference is the [reference] table.
type Reference struct {
	Work
	Node       *Located
	Choice     map[string]any // the other choices are at their first values
	OwnDefines bool
	Recorded   bool // it is what a program ran, so it may be the same code as the kernel
}

// A Launch is one step of a work. It starts as a copy of the keys above it.
type Launch struct {
	Node *Located
	When *Formula
	Loop Loop // around this launch alone

	Sources []Template
	Kernel  Template
	Params  []string
	Options []Option

	Threads, Grid, Block, Cluster []*Formula
	Shared                        *Formula
	Cooperative                   bool
	AutoBlock                     bool // in place of Block
	Offset                        []*Formula

	Args     map[string]*Argument // before those of its work
	CopyEnds []*Argument          // the destination and the source, if it is a copy
	Label    string
	Lane     *Formula
}

// An Option is for the compiler.
type Option struct {
	Template
	From string // that it comes from: define, options or include
	API  string // empty for all
}

var (
	launchKeys = []string{
		"source", "kernel", "threads", "grid", "block", "cluster", "cooperative", "shared", "global_offset",
		"define", "options", "include", "params", "args",
	}
	stepKeys      = slices.Concat(launchKeys, loopKeys, []string{"when", "label", "lane", "copy"})
	referenceKeys = slices.Concat(launchKeys, loopKeys, []string{"choice", "recorded", "launch", "reset"})
)

func (r *treeReader) readWork() {
	r.Work.Args = r.readArgs(r.Root.Get("args"))
	r.Work.Loop = r.loop(r.Root, Loop{})
	top := r.launch(r.Root, Launch{})
	r.Work.Launches = r.steps(r.Root.Get("launch"), top)
	if r.Work.Launches == nil {
		r.Work.Launches = []Launch{top}
	}
	r.Work.Resets = r.steps(r.Root.Get("reset"), top)
	r.requireKeys(r.Work)
	if n := r.Root.Get("reference"); n != nil {
		r.readReference(n, top)
	}
	r.checkOutputs()
}

func (r *treeReader) readReference(n *Located, top Launch) {
	r.keys(n, referenceKeys...)
	ref := &Reference{Node: n, Choice: map[string]any{}, OwnDefines: n.Get("define") != nil, Recorded: r.flag(n.Get("recorded"))}
	r.Reference, ref.Args = ref, maps.Clone(r.Work.Args)
	maps.Copy(ref.Args, r.readArgs(n.Get("args")))
	ref.Loop = r.loop(n, r.Work.Loop)
	own := r.launch(n, top)
	inherit := func(launches []Launch) (changed []Launch) {
		for _, l := range launches {
			changed = append(changed, r.launch(n, l))
		}
		return changed
	}
	switch {
	case n.Get("launch") != nil:
		ref.Launches = r.steps(n.Get("launch"), own)
	case n.Get("kernel") != nil:
		ref.Launches = []Launch{own}
	default:
		ref.Launches = inherit(r.Work.Launches)
	}
	if ref.Resets = r.Work.Resets; n.Get("reset") != nil {
		ref.Resets = r.steps(n.Get("reset"), own)
	}
	r.requireKeys(ref.Work)
	for _, choice := range r.entries(n.Get("choice")) {
		if column := r.column(choice, choice.Key); column >= 0 {
			if values := r.values(choice, r.Axes[column].Type); len(values) == 1 {
				ref.Choice[choice.Key] = values[0]
			} else {
				r.failf(choice, "want one value")
			}
		}
	}
}

// steps reads [[launch]] or [[reset]] tables.
func (r *treeReader) steps(list *Located, above Launch) (launches []Launch) {
	for _, n := range list.Items() {
		r.keys(n, stepKeys...)
		// A step's options add to those above it.
		l := above
		l.Options = nil
		l = r.launch(n, l)
		l.Options, l.Args = slices.Concat(above.Options, l.Options), r.readArgs(n.Get("args"))
		l.When, l.Label, l.Lane = r.number(n.Get("when")), r.text(n.Get("label")), r.number(n.Get("lane"))
		l.Loop = r.loop(n, Loop{})
		if ends := n.Get("copy"); ends != nil {
			r.keys(ends, "to", "from")
			l.CopyEnds = []*Argument{r.argument(r.required(ends, "to")), r.argument(r.required(ends, "from"))}
		}
		launches = append(launches, l)
	}
	return launches
}

// required returns a key's value, or after a mistake a stand-in.
func (r *treeReader) required(table *Located, key string) *Located {
	if n := table.Get(key); n != nil {
		return n
	}
	r.failf(table, "%s is missing", key)
	standIn := *table
	standIn.Value = int64(1)
	return &standIn
}

// launch returns l with the keys that a table has.
func (r *treeReader) launch(table *Located, l Launch) Launch {
	l.Node = table
	if table.Get("threads") != nil && table.Get("grid") != nil {
		r.failf(table.Get("grid"), "give either threads or grid, which counts blocks")
	}
	for _, n := range r.entries(table) {
		switch n.Key {
		case "source":
			l.Sources = r.templates(n)
		case "kernel":
			l.Kernel, l.Params = r.template(n), nil
		case "threads":
			l.Threads, l.Grid = r.dimensions(n), nil
		case "grid":
			l.Threads, l.Grid = nil, r.dimensions(n)
		case "block":
			l.Block, l.AutoBlock = nil, r.isAuto(n)
			if !l.AutoBlock {
				l.Block = r.dimensions(n)
			}
		case "global_offset":
			l.Offset = r.dimensions(n)
		case "cluster":
			l.Cluster = r.dimensions(n)
		case "cooperative":
			l.Cooperative = r.flag(n)
		case "shared":
			l.Shared = r.number(n)
		case "define", "options", "include":
			kept := slices.DeleteFunc(slices.Clone(l.Options), func(o Option) bool { return o.From == n.Key })
			l.Options = slices.Concat(kept, r.options(n, table == r.Root))
		}
	}
	if n := table.Get("params"); n != nil {
		l.Params = []string{}
		for _, name := range n.Items() {
			l.Params = append(l.Params, r.text(name))
		}
	}
	return l
}

// isAuto reports whether a value is the word auto, and no axis or [let] has that name.
func (r *treeReader) isAuto(n *Located) bool {
	const auto = "auto"
	return n != nil && n.Value == auto && r.axisNamed(auto) < 0 && r.Root.Get("let").Get(auto) == nil
}

func (r *treeReader) dimensions(n *Located) []*Formula {
	if count := len(n.Items()); count < 1 || count > 3 {
		r.failf(n, "want one to three dimensions, not %d", count)
	}
	return r.numbers(n)
}

func (r *treeReader) options(list *Located, atTop bool) (options []Option) {
	lists := []*Located{list}
	if list.IsTable() && list.Key == "options" {
		r.keys(list, "cuda", "opencl")
		lists = r.entries(list)
	}
	for _, each := range lists {
		for _, n := range each.Items() {
			o := Option{From: list.Key}
			if each != list {
				o.API = each.Key
			}
			if list.Key != "define" {
				o.Template = r.template(n)
			} else if o.Template = r.define(n, atTop); o.Text == nil {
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
func (r *treeReader) define(n *Located, atTop bool) Template {
	match := definition.FindStringSubmatch(r.text(n))
	if match == nil {
		r.failf(n, `want the name of an axis, or a macro with its value, as in "TILE={tile}"`)
		return Template{}
	}
	macro, name := match[1], match[2]
	if !strings.Contains(match[0], "=") {
		if name = macro; r.Root.Get("let").Get(name) == nil && r.column(n, name) < 0 {
			return Template{}
		}
	}
	column := r.axisNamed(name)
	if column >= 0 {
		r.use(n, r.Axes[column].Expression(column))
	}
	switch {
	case column < 0 && name != "":
		return Template{r.compileTemplate(n, "-D"+macro+"={"+name+"}"), n}
	case column < 0:
		return Template{r.compileTemplate(n, "-D"+macro+"="+match[3]), n}
	case atTop && r.Axes[column].Macro == "":
		r.Axes[column].Macro = macro
		return Template{}
	default:
		return Template{expression.Expr{Text: func(env expression.Scope) string { return "-D" + macro + "=" + env.Point.InC(column) }}, n}
	}
}

func (r *treeReader) requireKeys(w Work) {
	for _, l := range slices.Concat(w.Launches, w.Resets) {
		var missing []string
		for key, given := range map[string]bool{
			"source": l.Sources != nil, "kernel": l.Kernel.Located != nil, "block": l.Block != nil || l.AutoBlock,
			"threads (or grid)": l.Threads != nil || l.Grid != nil,
		} {
			if !given && l.CopyEnds == nil {
				missing = append(missing, key)
			}
		}
		// A misspelt key has been reported already.
		if slices.Sort(missing); missing != nil && len(r.mistakes) == 0 {
			r.failf(l.Node, "a launch needs %s", strings.Join(missing, ", "))
		}
	}
}

// checkOutputs refuses a spec that checks nothing, and a reference that is missing or idle.
func (r *treeReader) checkOutputs() {
	var checked, byReference, firstArray *Located
	for _, arg := range r.Arguments {
		if a := arg.Array; a != nil {
			if firstArray = cmp.Or(firstArray, arg.Node); a.Out != nil && a.Out.Word != OutUnchecked {
				checked = a.Out.Node
			}
			if a.Out != nil && a.Out.Word == OutReference {
				byReference = cmp.Or(byReference, a.Out.Node)
			}
		}
	}
	switch {
	case len(r.mistakes) > 0:
	case byReference == nil && r.Reference != nil:
		r.failf(r.Reference.Node, `no array has out = "reference", so it would check nothing`)
	case r.Space.Unverified:
	case byReference != nil && r.Reference == nil:
		r.failf(byReference, "there is no [reference]: name a trusted kernel there, or give a .npy file here; %s", unverifiedHint)
	case checked == nil:
		r.failf(cmp.Or(firstArray, r.Root), "%s", NoOutput)
	}
}

const (
	unverifiedHint = "verify = false, at the top, times a kernel unchecked"
	// NoOutput refuses a spec, or one of its points, that checks nothing.
	NoOutput = `no output is checked: give one out = "reference" or a .npy file; ` + unverifiedHint
)

// SameKernel reports whether the reference is the kernel under test, at another choice.
func (s *Spec) SameKernel() bool {
	return slices.EqualFunc(s.Work.Launches, s.Reference.Launches, func(a, b Launch) bool {
		return a.Kernel.Located != nil && b.Kernel.Located != nil && a.Kernel.Value == b.Kernel.Value && a.Sources[0].Value == b.Sources[0].Value
	})
}

// Languages returns those that the spec's launches may have sources in.
func (s *Spec) Languages() (languages []device.Language) {
	for _, l := range s.Work.Launches {
		for _, source := range l.Sources {
			name, _ := source.Value.(string)
			if language := device.LanguageOf(name); language != 0 {
				languages = append(languages, language)
			} else {
				languages = append(languages, device.CUDACpp, device.OpenCLC)
			}
		}
	}
	if languages == nil { // it has only copies
		return []device.Language{device.CUDACpp, device.OpenCLC}
	}
	return languages
}
