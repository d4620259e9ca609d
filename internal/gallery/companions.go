package gallery

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/chart"
	"github.com/kernmeter/kernmeter/internal/dataset"
)

// isCompanion reports whether unit is a time that goes with the op's own, as write-sec/op does.
func isCompanion(unit string) bool { return strings.HasSuffix(unit, "-"+dataset.UnitTime) }

// otherClocks says what the harness's companions are that are never a part of the op.
var otherClocks = map[string]string{
	"host-sec/op": "the host's time to queue it",
	"spun-sec/op": "the kernel's own clock",
}

// companions sets the times that go with an op beside its own. They are called its
// parts only if they add up to it, as a pipe's write and read sides do.
func (p *planner) companions(f *dataset.Family) {
	points := having(f.Points, dataset.UnitTime)
	others := dataset.Where(dataset.Units(points), isCompanion)
	if parts := dataset.Where(others, func(unit string) bool { return otherClocks[unit] == "" }); addUp(points, parts) {
		p.companionBars(f, parts, "the op's time and its parts")
		others = dataset.Without(others, parts...)
	}
	if len(others) > 0 {
		names := dataset.Distinct(others, func(unit string) string { return cmp.Or(otherClocks[unit], unit) })
		p.companionBars(f, others, "the op's time beside "+listOf(names, 3, " and "),
			"sec/op is the op's time by the device's timer. Each other bar is a measurement of its own: the bars do not add up.")
	}
}

// addUp reports whether several units sum to the op's time at every point that has any.
// It takes means, since medians do not add.
func addUp(points []*dataset.Point, units []string) bool {
	const rounding = 0.01
	return len(units) > 1 && !slices.ContainsFunc(points, func(p *dataset.Point) bool {
		sum := 0.0
		for _, unit := range intersect(units, dataset.Units([]*dataset.Point{p})) {
			sum += mean(p.Metric(unit).Values)
		}
		whole := mean(p.Metric(dataset.UnitTime).Values)
		return sum != 0 && math.Abs(sum-whole) > rounding*whole
	})
}

func mean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

// companionBars draws the op's time and the companions, for each device.
func (p *planner) companionBars(f *dataset.Family, companions []string, subject string, notes ...string) {
	points, units := having(f.Points, dataset.UnitTime), slices.Concat([]string{dataset.UnitTime}, companions)
	folded := dataset.Where(f.Choices, func(key string) bool { return dataset.NewAxis(points, key).IsScale() })
	rowKeys := dataset.Without(dataset.Without(f.Keys, folded...), dataset.KeyDevice)
	for _, dev := range dataset.Split(points, dataset.KeyDevice) {
		rows := ordered(dev, rowKeys)
		if len(rows)*len(units) > maxBars/2 && f.Size != "" {
			rows = nil
			for _, sweep := range ordered(dev, dataset.Without(rowKeys, f.Size)) {
				sizes := dataset.Along(sweep, f.Size)
				rows = append(rows, sizes[len(sizes)-1])
			}
		}
		bests := make([]*dataset.Point, len(rows))
		for i, rivals := range rows {
			bests[i] = dataset.Best(rivals)
		}
		for suffix, page := range pages(bests, max(1, maxBars/len(units))) {
			text := title(f.Title+": "+subject, dev[0].Device) + suffix
			figure := &chart.Bars{Heading: p.heading(text, page, dataset.UnitTime, starredValues), Axis: chart.Axis{Label: "time", Unit: dataset.UnitTime}}
			figure.Notes = append(figure.Notes, notes...)
			styles := p.legend(figure, units)
			for _, best := range page {
				row := chart.Row{Label: best.Describe(dataset.Without(f.Keys, dataset.KeyDevice))}
				for _, unit := range intersect(units, dataset.Units([]*dataset.Point{best})) {
					row.Bars = append(row.Bars, bar(best, unit, styles[unit]))
				}
				figure.Rows = append(figure.Rows, row)
			}
			p.add(f.Title, subject, detail, figure)
		}
	}
}
