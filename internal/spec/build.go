package spec

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/spec/expression"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// Case returns the work of one point, ready to be measured.
func Case(s *Spec, p space.Point, signatures Signatures) (_ workload.Case, err error) {
	env := envAt(p)
	defer env.Begin().End(&err)
	c, err := describe(s, p, signatures, nil)
	if err != nil {
		return c, err
	}
	if outline, err := Outline(s, p); err == nil {
		c.OutlineDigest = outline.Digest()
	}
	return env.Resolve(c)
}

// Outline returns a point's launches with their sources and shapes, but with no arguments.
// It tells what the point would compile, and needs no compiler.
func Outline(s *Spec, p space.Point) (workload.Case, error) { return describe(s, p, nil, nil) }

func envAt(p space.Point) workload.Env {
	return workload.Env{Device: *p.Device(), Defines: p.Defines(), Cold: p.Cold(), Unverified: p.Unverified()}
}

// A stepBuilder makes the steps of one work at one point. After a mistake it goes on with a
// stand-in, and makes no more data.
type stepBuilder struct {
	*Spec
	*outcome
	env        expression.Scope
	work       *Work
	defines    []string
	signatures Signatures // nil for an outline
	check      *checker   // nil unless the case is only being checked, and so needs no data

	arrays   map[*Argument]*workload.Array
	swapped  map[*Argument]*workload.Array // the memory that names stand for, once a loop has swapped them
	order    []*Argument                   // of arrays
	source   device.Source                 // of the launch in hand
	otherEnd *workload.Array               // of the copy in hand
	// Structs may hold each other by name, so their nesting and their fields are counted.
	depth, fields int
}

// An outcome is shared by a point's builder and that of its reference.
type outcome struct {
	found    map[string]device.Source
	mistakes Mistakes
	skip     error // why the point goes no further: a [device.SkipError], or a source that does not compile
}

// describe returns a point's case before it is resolved.
func describe(s *Spec, p space.Point, signatures Signatures, check *checker) (workload.Case, error) {
	b := &stepBuilder{Spec: s, outcome: &outcome{found: map[string]device.Source{}}, env: expression.Scope{Point: p}, work: &s.Work, defines: p.Defines(), signatures: signatures, check: check}
	c := b.build()
	if c.Elapsed, c.HostTime = s.Elapsed, s.HostTime; s.Bytes != nil {
		c.Bytes, c.BytesStated = int64(b.whole(s.Bytes, 0)), true
	}
	for _, rate := range s.Rates {
		count := rate.Count.Number(b.env)
		if !(count > 0) || math.IsInf(count, 0) {
			b.failf(rate.Count.Located, "%s; it must be above 0", b.tell(rate.Count, count))
		}
		c.Rates = append(c.Rates, workload.UserMetric{Value: &count, Unit: rate.Unit})
	}
	if b.sound() {
		c.Reference = b.buildReference()
	}
	if b.skip != nil {
		return c, b.skip
	}
	return c, b.mistakes.Err()
}

func (b *stepBuilder) build() (c workload.Case) {
	b.arrays, b.swapped = map[*Argument]*workload.Array{}, map[*Argument]*workload.Array{}
	c.Steps = b.steps(b.work.Launches, b.work.Loop)
	atEnd := b.swapped
	b.swapped = map[*Argument]*workload.Array{} // each op starts, and is reset, with the names as they are written
	c.Reset = b.steps(b.work.Resets, Loop{})
	if !b.sound() {
		return c
	}
	if c.Steps == nil {
		first := b.work.Launches[0]
		b.failf(cmp.Or(first.When, first.Loop.Repeat, b.work.Loop.Repeat).Located, "no launch takes part%s: leave the point out with where", b.at())
	}
	b.endSwaps(atEnd)
	return c
}

// buildReference returns nil if none of the point's arrays needs it.
func (b *stepBuilder) buildReference() *workload.Reference {
	checked := slices.DeleteFunc(slices.Clone(b.order), func(arg *Argument) bool {
		return arg.Array == nil || arg.Array.Out == nil || arg.Array.Out.Word == OutUnchecked
	})
	outline := b.signatures == nil // which has no arrays
	if len(checked) == 0 && !b.Space.Unverified && !outline {
		b.failf(b.work.Launches[0].Node, "%s%s", NoOutput, b.at())
	}
	judged := slices.DeleteFunc(checked, func(arg *Argument) bool { return arg.Array.Out.Word != OutReference })
	if len(judged) == 0 && (!outline || b.Reference == nil) {
		return nil
	}
	at := b.env.Point.AtFirstChoices(b.Reference.Choice)
	trusted := &stepBuilder{Spec: b.Spec, outcome: b.outcome, env: expression.Scope{Point: at}, work: &b.Reference.Work, signatures: b.signatures, check: b.check}
	if !b.Reference.OwnDefines {
		trusted.defines = at.Defines()
	}
	n := b.Reference.Node
	if !b.Allows(trusted.env) && b.SameKernel() {
		b.failf(n, "where rules out its choice%s: state another, as in choice = { block = 64 }", trusted.at())
	}
	ref := &workload.Reference{
		Case: trusted.build(), Defines: trusted.defines, Outputs: map[*workload.Array]*workload.Array{},
		Title: fmt.Sprintf("%s:%d: the reference", n.File, n.Line),
	}
	for _, arg := range b.order {
		at := slices.IndexFunc(trusted.order, func(other *Argument) bool { return other.Node.Key == arg.Node.Key })
		isJudged := slices.Contains(judged, arg)
		if !b.sound() || at < 0 && !isJudged {
			continue
		}
		if at < 0 {
			b.failf(n, "it takes no array %s, which it is to fill in: under [reference.args], give its own parameter the value %[1]q", arg.Node.Key)
			continue
		}
		ours, theirs := b.arrays[arg], trusted.arrays[trusted.order[at]]
		switch {
		case ours.Element.Name != theirs.Element.Name && trusted.order[at] == arg:
			b.failf(arg.Node, "the kernel takes it as %s and the reference as %s: give it a type", ours.Element.Name, theirs.Element.Name)
		case isJudged && (ours.Element.Name != theirs.Element.Name || ours.Len != theirs.Len):
			b.failf(arg.Node, "it is %d of %s%s, but %d of %s for the reference, so the two cannot be compared",
				ours.Len, ours.Element.Name, b.at(), theirs.Len, theirs.Element.Name)
		case isJudged:
			ref.Outputs[ours] = theirs
		}
	}
	return ref
}

// steps writes out launches, within a loop around them all.
func (b *stepBuilder) steps(launches []Launch, around Loop) (steps []workload.Step) {
	var copies []func() // which come last, since the kernels' signatures give their arrays a type
	add := func(l *Launch) {
		if len(steps) == maxLaunches {
			b.failf(l.Node, "there are more than %d launches%s, which is the limit", maxLaunches, b.at())
			return
		}
		step := workload.Step{Kind: workload.Copy}
		if l.CopyEnds == nil {
			step = b.launch(l)
		} else {
			at, env, swapped := len(steps), b.env, maps.Clone(b.swapped)
			copies = append(copies, func() {
				b.env, b.swapped = env, swapped
				steps[at].Args = b.copyEnds(l)
			})
		}
		step.Label, step.Lane = l.Label, b.whole(l.Lane, 0)
		steps = append(steps, step)
	}
	b.repeat(around, func() {
		for i := range launches {
			if l := &launches[i]; b.skip == nil && (l.When == nil || l.When.Holds(b.env)) {
				b.repeat(l.Loop, func() { add(l) })
			}
		}
	})
	env, swapped := b.env, b.swapped
	for _, bind := range copies {
		if b.skip == nil && b.signatures != nil {
			bind()
		}
	}
	b.env, b.swapped = env, swapped
	return steps
}

// copyEnds lets an end that has no type of its own take the other's.
func (b *stepBuilder) copyEnds(l *Launch) (ends []workload.Argument) {
	for _, end := range l.CopyEnds {
		if end.View != nil {
			name, _ := end.View.Name.Value.(string)
			b.otherEnd = cmp.Or(b.otherEnd, b.arrays[b.work.Args[name]])
		}
	}
	for _, end := range l.CopyEnds {
		ends = append(ends, b.argument(end, device.Param{Kind: device.ParamBuffer}))
	}
	b.otherEnd = nil
	return ends
}

func (b *stepBuilder) launch(l *Launch) workload.Step {
	step := workload.Step{
		Kind: workload.Launch, Kernel: l.Kernel.Text(b.env), Cooperative: l.Cooperative,
		Threads: b.sizes(l.Threads), Grid: b.sizes(l.Grid), Block: b.sizes(l.Block), Cluster: b.sizes(l.Cluster),
	}
	for _, first := range l.Offset {
		step.Offset = append(step.Offset, b.whole(first, 0))
	}
	if step.AutoBlock = l.AutoBlock; l.AutoBlock {
		step.Block = []int{1}
	}
	if l.AutoBlock && l.Grid != nil {
		b.failf(l.Grid[0].Located, `with block = "auto", give threads in its place`)
	}
	if strings.TrimSpace(step.Kernel) == "" {
		b.failf(l.Kernel.Located, "the name is empty%s", b.at())
		return step
	}
	if l.Threads != nil && len(l.Block) > len(l.Threads) {
		b.failf(l.Threads[0].Located, "it has fewer dimensions than block%s", b.role())
	}
	if b.check != nil {
		b.check.sawBlock(b, l, step.Block)
	}
	if params, ok := b.signature(l, &step); ok {
		step.Args = b.bind(l, &step, params)
	}
	return step
}

func (b *stepBuilder) device() *device.Info { return b.env.Point.Device() }

func (b *stepBuilder) isReference() bool { return b.work != &b.Work }

func (b *stepBuilder) sound() bool { return b.skip == nil && len(b.mistakes) == 0 }

func (b *stepBuilder) failf(n *Located, format string, args ...any) {
	b.mistakes.Add(n.Errorf(format, args...))
}

func (b *stepBuilder) role() string {
	if b.isReference() {
		return " for the reference"
	}
	return ""
}

// at names the point, for a message.
func (b *stepBuilder) at() string {
	var values []string
	for column, a := range b.Axes {
		if a.Name != space.CacheAxis {
			values = append(values, a.Name+"="+a.Expression(column).Format(b.env))
		}
	}
	if values == nil {
		return ""
	}
	return " at " + strings.Join(values, ", ")
}

// tell says what a number came to.
func (b *stepBuilder) tell(n *Formula, value float64) string {
	spelt := expression.Constant(value).Format(b.env)
	if math.Abs(value) > expression.MaxExact {
		spelt = fmt.Sprint(value)
	}
	if text, ok := n.Value.(string); ok {
		return fmt.Sprintf("%q is %s%s%s", text, spelt, b.role(), b.at())
	}
	return "it is " + spelt
}

// whole evaluates a size. One that is not given is the least.
func (b *stepBuilder) whole(n *Formula, least int) int {
	if n == nil {
		return least
	}
	switch value := expression.Rounded(n.Number(b.env)); {
	case math.IsNaN(value) || math.IsInf(value, 0):
		b.failf(n.Located, "%s, which is not a finite number", b.tell(n, value))
	case value < 0:
		b.failf(n.Located, "%s, and a size cannot be negative", b.tell(n, value))
	case value != math.Trunc(value):
		b.failf(n.Located, "%s, which is not whole: round it with ceil(...)", b.tell(n, value))
	case value < float64(least):
		b.failf(n.Located, "%s; it must be %d or more", b.tell(n, value), least)
	case value > expression.MaxExact:
		b.failf(n.Located, "%s, which is larger than any device takes", b.tell(n, value))
	default:
		return int(value)
	}
	return least
}

func (b *stepBuilder) sizes(numbers []*Formula) (sizes []int) {
	for _, n := range numbers {
		sizes = append(sizes, b.whole(n, 1))
	}
	return sizes
}
