package selection

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/aclements/go-moremath/stats"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
)

// isExtraTiming reports whether unit is a time that goes with the op's own, as write-sec/op does.
func isExtraTiming(unit string) bool { return strings.HasSuffix(unit, "-"+analysis.UnitTime) }

// otherClocks says what the harness's extra timings are that are never a part of the op.
var otherClocks = map[string]string{
	"host-sec/op": "the host's time to queue it",
	"spun-sec/op": "the kernel's own clock",
}

// extraTimings sets the times that go with an op beside its own. They are called its
// parts only if they add up to it, as a pipe's write and read sides do.
func (p *planner) extraTimings(f *analysis.Family) {
	points := having(f.Points, analysis.UnitTime)
	others := lists.Where(analysis.Units(points), isExtraTiming)
	if parts := lists.Where(others, func(unit string) bool { return otherClocks[unit] == "" }); addUp(points, parts) {
		p.timingBars(f, parts, "the op's time and its parts")
		others = analysis.Without(others, parts...)
	}
	if len(others) > 0 {
		names := lists.Distinct(others, func(unit string) string { return cmp.Or(otherClocks[unit], unit) })
		p.timingBars(f, others, "the op's time beside "+listOf(names, 3, " and "),
			"sec/op is the op's time by the device's timer. Each other bar is a measurement of its own: the bars do not add up.")
	}
}

// addUp reports whether several units sum to the op's time at every point that has any.
// It takes means, since medians do not add.
func addUp(points []*analysis.Result, units []string) bool {
	const rounding = 0.01
	return len(units) > 1 && !slices.ContainsFunc(points, func(p *analysis.Result) bool {
		sum := 0.0
		for _, unit := range intersect(units, analysis.Units([]*analysis.Result{p})) {
			sum += stats.Mean(p.Metric(unit).Values)
		}
		whole := stats.Mean(p.Metric(analysis.UnitTime).Values)
		return sum != 0 && math.Abs(sum-whole) > rounding*whole
	})
}

// timingBars draws the op's time and the extra timings, for each device.
func (p *planner) timingBars(f *analysis.Family, extra []string, subject string, notes ...string) {
	points, units := having(f.Points, analysis.UnitTime), slices.Concat([]string{analysis.UnitTime}, extra)
	folded := lists.Where(f.Choices, func(key string) bool { return analysis.ValuesOf(points, key).IsScale() })
	rowKeys := analysis.Without(analysis.Without(f.Keys, folded...), analysis.KeyDevice)
	for _, dev := range analysis.Split(points, analysis.KeyDevice) {
		rows := ordered(dev, rowKeys)
		if len(rows)*len(units) > maxBars/2 && f.Size != "" {
			rows = nil
			for _, sweep := range ordered(dev, analysis.Without(rowKeys, f.Size)) {
				sizes := analysis.Along(sweep, f.Size)
				rows = append(rows, sizes[len(sizes)-1])
			}
		}
		for suffix, page := range pages(lists.Map(rows, analysis.Best), max(1, maxBars/len(units))) {
			if p.full() {
				return
			}
			text := title(f.Title+": "+subject, dev[0].Device) + suffix
			figure := &chart.Bars{Heading: p.heading(text, page, analysis.UnitTime, starredValues), Axis: chart.AxisLayout{Label: "time", Unit: analysis.UnitTime}}
			figure.Notes = append(figure.Notes, notes...)
			styles := p.legend(figure, units)
			for _, best := range page {
				row := chart.Row{Label: best.Describe(analysis.Without(f.Keys, analysis.KeyDevice))}
				for _, unit := range intersect(units, analysis.Units([]*analysis.Result{best})) {
					row.Bars = append(row.Bars, bar(best, unit, styles[unit]))
				}
				figure.Rows = append(figure.Rows, row)
			}
			p.add(f.Title, subject, detail, figure)
		}
	}
}
