package spec

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/spec/expression"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// Case returns the work of one point, ready to be measured.
func (s *Spec) Case(p space.Point) (_ workload.Case, err error) {
	env := envAt(p)
	defer env.Begin().End(&err)
	c, err := s.describe(p, nil)
	if err != nil {
		return c, err
	}
	return env.Resolve(c)
}

func envAt(p space.Point) workload.Env {
	return workload.Env{Device: *p.Device(), Defines: p.Defines(), Cold: p.Cold(), Unverified: p.Unverified()}
}

// A builder makes the steps of one work at one point. After a mistake it goes on with a
// stand-in, and makes no more data.
type builder struct {
	*Spec
	*outcome
	env     expression.Env
	work    *work
	defines []string
	check   *checker // nil unless the case is only being checked, and so needs no data

	arrays map[*argument]*workload.Array
	order  []*argument   // of arrays
	source device.Source // of the launch in hand
	// Structs may hold each other by name, so their nesting and their fields are counted.
	depth, fields int
}

// An outcome is shared by a point's builder and that of its reference.
type outcome struct {
	mistakes mistakes
	skip     error
}

// describe returns a point's case before it is resolved.
func (s *Spec) describe(p space.Point, check *checker) (workload.Case, error) {
	b := &builder{Spec: s, outcome: &outcome{}, env: expression.Env{Point: p}, work: &s.work, defines: p.Defines(), check: check}
	c := b.build()
	if c.Elapsed, c.HostTime = s.elapsed, s.hostTime; s.bytes != nil {
		c.Bytes, c.BytesStated = int64(b.whole(s.bytes, 0)), true
	}
	for _, rate := range s.rates {
		count := rate.count.Number(b.env)
		if !(count > 0) || math.IsInf(count, 0) {
			b.failf(rate.count.node, "%s; it must be above 0", b.tell(rate.count, count))
		}
		c.Rates = append(c.Rates, workload.UserMetric{Value: &count, Unit: rate.unit})
	}
	if b.sound() {
		c.Reference = b.buildReference()
	}
	if b.skip != nil {
		return c, b.skip
	}
	return c, b.mistakes.err()
}

func (b *builder) build() workload.Case {
	b.arrays = map[*argument]*workload.Array{}
	c := workload.Case{Steps: b.steps(b.work.launches), Reset: b.steps(b.work.resets)}
	if c.Steps == nil && b.sound() {
		b.failf(b.work.launches[0].when.node, "no launch takes part%s: leave the point out with where", b.at())
	}
	return c
}

// buildReference returns nil if none of the point's arrays needs it.
func (b *builder) buildReference() *workload.Reference {
	checked := slices.DeleteFunc(slices.Clone(b.order), func(arg *argument) bool {
		return arg.array == nil || arg.array.out == nil || arg.array.out.word == outUnchecked
	})
	if len(checked) == 0 && !b.Space.Unverified {
		b.failf(b.work.launches[0].node, "%s%s", noOutput, b.at())
	}
	judged := slices.DeleteFunc(checked, func(arg *argument) bool { return arg.array.out.word != outReference })
	if len(judged) == 0 {
		return nil
	}
	at := b.env.Point.AtFirstChoices(b.reference.choice)
	trusted := &builder{Spec: b.Spec, outcome: b.outcome, env: expression.Env{Point: at}, work: &b.reference.work, check: b.check}
	if !b.reference.ownDefines {
		trusted.defines = at.Defines()
	}
	n := b.reference.node
	if !b.allows(trusted.env) && b.sameKernel() {
		b.failf(n, "where rules out its choice%s: state another, as in choice = { block = 64 }", trusted.at())
	}
	ref := &workload.Reference{
		Case: trusted.build(), Defines: trusted.defines, Outputs: map[*workload.Array]*workload.Array{},
		Title: fmt.Sprintf("%s:%d: the reference", n.File, n.Line),
	}
	for _, arg := range b.order {
		at := slices.IndexFunc(trusted.order, func(other *argument) bool { return other.node.Key == arg.node.Key })
		isJudged := slices.Contains(judged, arg)
		if !b.sound() || at < 0 && !isJudged {
			continue
		}
		if at < 0 {
			b.failf(n, "it takes no array %s, which it is to fill in: under [reference.args], give its own parameter the value %[1]q", arg.node.Key)
			continue
		}
		ours, theirs := b.arrays[arg], trusted.arrays[trusted.order[at]]
		switch {
		case ours.Element.Name != theirs.Element.Name && trusted.order[at] == arg:
			b.failf(arg.node, "the kernel takes it as %s and the reference as %s: give it a type", ours.Element.Name, theirs.Element.Name)
		case isJudged && (ours.Element.Name != theirs.Element.Name || ours.Len != theirs.Len):
			b.failf(arg.node, "it is %d of %s%s, but %d of %s for the reference, so the two cannot be compared",
				ours.Len, ours.Element.Name, b.at(), theirs.Len, theirs.Element.Name)
		case isJudged:
			ref.Outputs[ours] = theirs
		}
	}
	return ref
}

// sameKernel reports whether the reference is the kernel under test, at another choice.
func (s *Spec) sameKernel() bool {
	return slices.EqualFunc(s.work.launches, s.reference.launches, func(a, b launch) bool {
		return a.kernel.node != nil && b.kernel.node != nil && a.kernel.Value == b.kernel.Value && a.sources[0].Value == b.sources[0].Value
	})
}

func (b *builder) steps(launches []launch) (steps []workload.Step) {
	for i := range launches {
		l := &launches[i]
		if b.skip != nil || l.when != nil && !l.when.Holds(b.env) {
			continue
		}
		step := workload.Step{Kind: workload.Copy}
		for _, end := range l.copyEnds {
			step.Args = append(step.Args, b.argument(end, device.Param{Kind: device.ParamBuffer}))
		}
		if l.copyEnds == nil {
			step = b.launch(l)
		}
		step.Label, step.Lane = l.label, b.whole(l.lane, 0)
		steps = append(steps, step)
	}
	return steps
}

func (b *builder) launch(l *launch) workload.Step {
	step := workload.Step{
		Kind: workload.Launch, Kernel: l.kernel.Text(b.env), Cooperative: l.cooperative,
		Threads: b.sizes(l.threads), Grid: b.sizes(l.grid), Block: b.sizes(l.block), Cluster: b.sizes(l.cluster),
	}
	if strings.TrimSpace(step.Kernel) == "" {
		b.failf(l.kernel.node, "the name is empty%s", b.at())
		return step
	}
	if l.threads != nil && len(l.block) > len(l.threads) {
		b.failf(l.threads[0].node, "it has fewer dimensions than block%s", b.role())
	}
	if b.check != nil {
		b.check.sawBlock(b, l, step.Block)
	}
	if params, ok := b.signature(l, &step); ok {
		step.Args = b.bind(l, &step, params)
	}
	return step
}

func (b *builder) device() *device.Info { return b.env.Point.Device() }

func (b *builder) isReference() bool { return b.work != &b.Spec.work }

func (b *builder) sound() bool { return b.skip == nil && len(b.mistakes) == 0 }

func (b *builder) failf(n *node, format string, args ...any) {
	b.mistakes.add(n.Errorf(format, args...))
}

func (b *builder) role() string {
	if b.isReference() {
		return " for the reference"
	}
	return ""
}

// at names the point, for a message.
func (b *builder) at() string {
	var values []string
	for column, a := range b.axes {
		if a.Name != space.CacheAxis {
			values = append(values, a.Name+"="+a.expression(column).Format(b.env))
		}
	}
	if values == nil {
		return ""
	}
	return " at " + strings.Join(values, ", ")
}

// tell says what a number came to.
func (b *builder) tell(n *number, value float64) string {
	spelt := expression.Constant(value).Format(b.env)
	if math.Abs(value) > maxWhole {
		spelt = fmt.Sprint(value)
	}
	if text, ok := n.Value.(string); ok {
		return fmt.Sprintf("%q is %s%s%s", text, spelt, b.role(), b.at())
	}
	return "it is " + spelt
}

// maxWhole is the last whole number that a float64 tells from its neighbours.
const maxWhole = 1<<53 - 1

// rounded takes a value for the whole number that it misses only by rounding, as 0.1 * 30 does 3.
func rounded(value float64) float64 {
	if nearest := math.Round(value); math.Abs(value-nearest) <= 0x1p-51*math.Abs(nearest) {
		return nearest
	}
	return value
}

// whole evaluates a size. One that is not given is the least.
func (b *builder) whole(n *number, least int) int {
	if n == nil {
		return least
	}
	switch value := rounded(n.Number(b.env)); {
	case math.IsNaN(value) || math.IsInf(value, 0):
		b.failf(n.node, "%s, which is not a finite number", b.tell(n, value))
	case value < 0:
		b.failf(n.node, "%s, and a size cannot be negative", b.tell(n, value))
	case value != math.Trunc(value):
		b.failf(n.node, "%s, which is not whole: round it with ceil(...)", b.tell(n, value))
	case value < float64(least):
		b.failf(n.node, "%s; it must be %d or more", b.tell(n, value), least)
	case value > maxWhole:
		b.failf(n.node, "%s, which is larger than any device takes", b.tell(n, value))
	default:
		return int(value)
	}
	return least
}

func (b *builder) sizes(numbers []*number) (sizes []int) {
	for _, n := range numbers {
		sizes = append(sizes, b.whole(n, 1))
	}
	return sizes
}
