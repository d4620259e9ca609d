package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/quantity"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/verify"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A variant is the points of a sweep that differ only in their sizes and the state of the cache: one
// choice, at one value of each other condition. They run the same code, so the checks on other sizes
// and inputs are made once for all of them.
type variant struct {
	label              string          // its values, as in block=64/mode=2
	points             []*plannedPoint // the smallest first
	checked, sanitized bool
}

// sweepChecks are what has been checked of one sweep on one device.
type sweepChecks struct {
	found   verify.Report
	without []string // the kinds of input on which the reference has ended a worker
	// Of sanitizers: those that found nothing, and the reasons why others did not finish.
	sanitized, unsanitized []string
}

// groupVariants gives each point its variant. One that has a sample was checked before the run was resumed.
func groupVariants(all []*plannedPoint) {
	ungrouped := lists.Where(all, func(p *plannedPoint) bool { return p.variant == nil })
	for _, sweep := range lists.GroupBy(ungrouped, func(p *plannedPoint) *plannedSweep { return p.sweep }) {
		columns := sweep[0].sweep.columns
		isSize := lists.Map(columns, func(c space.Column) bool { return c.IsSize() })
		numbers := lists.Map(columns, func(c space.Column) []float64 { return c.Numbers() })
		labels, sizes := map[*plannedPoint]string{}, map[*plannedPoint]float64{}
		for _, p := range sweep {
			var levels []string
			sizes[p] = 1
			for i := range columns {
				if c := &columns[i]; isSize[i] {
					sizes[p] *= numbers[i][c.Position(p.index)]
				} else if c.Name != space.CacheAxis {
					levels = append(levels, c.Name+"="+c.Text(p.index))
				}
			}
			labels[p] = strings.Join(levels, "/")
		}
		for _, points := range lists.GroupBy(sweep, func(p *plannedPoint) string { return labels[p] }) {
			slices.SortStableFunc(points, func(a, b *plannedPoint) int { return cmp.Compare(sizes[a], sizes[b]) })
			v := &variant{label: labels[points[0]], points: points}
			for _, p := range points {
				p.variant, v.checked = v, v.checked || p.samples > 0
			}
		}
	}
}

// smallest returns nil if every point has failed or was skipped.
func (v *variant) smallest() *plannedPoint {
	if i := slices.IndexFunc(v.points, func(p *plannedPoint) bool { return !p.dropped }); i >= 0 {
		return v.points[i]
	}
	return nil
}

// isCheckedBy reports whether another point has passed the same checked launches as p would get. They
// use one copy of the buffers, and so are the same whether the cache is cold or hot.
func (p *plannedPoint) isCheckedBy(other *plannedPoint) bool {
	return other.samples > 0 && !other.dropped && !slices.ContainsFunc(p.sweep.columns, func(c space.Column) bool {
		return c.Name != space.CacheAxis && c.Position(p.index) != c.Position(other.index)
	})
}

// A checkingPicker adds the checks of each variant to the first of its points that passes.
type checkingPicker struct {
	*listPicker
	d *deviceRun
}

func (d *deviceRun) withChecks(points *listPicker) picker {
	if d.ref.CompileFor != "" {
		return points
	}
	groupVariants(d.points)
	return checkingPicker{points, d}
}

func (c checkingPicker) pick(ctx context.Context, s *session) (*plannedPoint, worker.Request, error) {
	for len(c.points) > 0 && c.points[0].dropped { // with its variant
		c.points = c.points[1:]
	}
	p, request, err := c.listPicker.pick(ctx, s)
	if p != nil && request.LongChecks && slices.ContainsFunc(p.variant.points, p.isCheckedBy) {
		request.LongChecks = false
	}
	if p != nil && !p.variant.checked {
		request.Checks = &worker.ChoiceChecks{
			Smallest: p.variant.smallest().index, Thorough: c.d.run.options.VerifyOnly, Without: p.sweep.checks.without,
		}
	}
	return p, request, err
}

func (c checkingPicker) take(p *plannedPoint, result outcome) {
	checks, stage := &p.sweep.checks, result.stage
	switch {
	case result.Kind == worker.Skipped:
	case result.Kind != worker.Failed:
		p.variant.checked = true
		checks.found.Add(result.Verified)
	case result.retry:
	case stage.Reference && stage.Inputs != "" && !slices.Contains(checks.without, stage.Inputs):
		checks.without, c.points = append(checks.without, stage.Inputs), slices.Insert(c.points, 0, p)
		return
	case stage.Inputs != "" || stage.Conditions != "":
		c.d.failVariant(p, result)
		return
	}
	c.listPicker.take(p, result)
}

// failVariant fails a point, and for the same cause the others of its variant.
func (d *deviceRun) failVariant(p *plannedPoint, result outcome) {
	d.failed(p, result)
	result.Text = "its choice has failed a check, at " + p.name
	for _, other := range p.variant.points {
		if !other.dropped {
			d.failed(other, result)
		}
	}
}

// atStage says in a failure's cause what was running. A worker that died could not say so itself.
func atStage(cause string, stage verify.Stage, died bool) string {
	switch {
	case !died:
	case stage.Reference:
		cause = "the reference: " + cause
	case stage.Inputs != "":
		headline, trace, _ := strings.Cut(cause, "\n")
		cause = verify.OnOtherInputs(stage.Inputs, errors.New(headline), "its random inputs").Error() + "\n" + trace
	}
	if stage.Conditions != "" {
		cause = "at " + stage.Conditions + ": " + cause
	}
	return cause
}

// sumUpChecks emits what was checked of each sweep, beyond each point's own result.
func (d *deviceRun) sumUpChecks() {
	for _, points := range lists.GroupBy(d.points, func(p *plannedPoint) *plannedSweep { return p.sweep }) {
		if !slices.ContainsFunc(points, func(p *plannedPoint) bool { return p.samples > 0 && !p.dropped }) {
			continue
		}
		sweep := points[0].sweep
		summary := record.Checks{Device: d.label(), Benchmark: sweep.id.Benchmark}
		summary.Made, summary.Missed = sweep.checks.describe()
		if summary.Made != nil || summary.Missed != nil {
			d.emit(summary)
		}
	}
}

func (c *sweepChecks) describe() (made, missed []string) {
	if share := c.found.WorstShare; share != nil {
		made = append(made, fmt.Sprintf("the worst error is %.0f%% of what rounding explains", math.Ceil(100**share)))
	}
	if c.found.Sizes > 0 {
		made = append(made, quantity.Count(c.found.Sizes, "other size"))
	}
	if c.found.Inputs != nil {
		made = append(made, "other inputs ("+strings.Join(c.found.Inputs, ", ")+")")
	}
	if left := lists.Where(c.found.LeftOut, func(kind string) bool { return !slices.Contains(c.found.Inputs, kind) }); len(left) > 0 {
		missed = append(missed, "inputs that the reference cannot take ("+strings.Join(left, ", ")+")")
	}
	return append(made, c.sanitized...), append(missed, c.unsanitized...)
}
