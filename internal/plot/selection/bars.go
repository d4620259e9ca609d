package selection

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/compare"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

const (
	maxBars = 48
	// maxGrouped is the most bars that share a row by default.
	maxGrouped = 4
	// largestChanges are shown in a comparison's first chart.
	largestChanges = 20
	// logBars is the ratio beyond which the shortest bars would vanish.
	logBars = 100

	changesSection = "Changes"
)

// bars draws a family with no numeric axis. The rows are v.x, or else all that is not a series.
func (p *planner) bars(v view, units []string) {
	varying := analysis.Without(analysis.Varying(v.Points, v.Keys), v.x)
	series := intersect(varying, append([]string{analysis.KeyFile}, p.Series...))
	if series == nil && len(varying) > 0 && (len(varying) > 1 || v.x != "") {
		count := func(key string) int { return len(analysis.Split(v.Points, key)) }
		backward := slices.Clone(varying)
		slices.Reverse(backward)
		if key := slices.MinFunc(backward, func(a, b string) int { return cmp.Compare(count(a), count(b)) }); count(key) <= maxGrouped {
			series = []string{key}
		}
	}
	rowKeys := analysis.Without(varying, series...)
	if v.x != "" {
		rowKeys = []string{v.x}
	} else if len(rowKeys) == 0 {
		rowKeys = analysis.Without(v.Keys, series...)
	}
	fixed := analysis.Without(v.Keys, slices.Concat(series, rowKeys)...)
	p.stylesOf(v.Points, series)
	for _, points := range ordered(v.Points, fixed) {
		for i, unit := range units {
			p.barPages(v.Title, having(points, unit), rowKeys, series, fixed, unit, min(useful+rank(i), detail))
		}
	}
}

func (p *planner) barPages(section string, points []*analysis.Result, rowKeys, series, fixed []string, unit string, r rank) {
	if points == nil || p.full() {
		return
	}
	subject, perRow := section+": "+quantity.Name(unit), len(analysis.Split(points, series...))
	label := func(row []*analysis.Result) string { return row[0].Describe(rowKeys) }
	for suffix, rows := range wholeGroups(ordered(points, rowKeys), max(1, maxBars/perRow), label) {
		if p.full() {
			return
		}
		figure := p.barChart(rows, rowKeys, series, unit)
		figure.Title = title(subject, points[0].Describe(fixed)) + suffix
		p.add(section, subject, r, figure)
	}
}

// wholeGroups is like pages, but keeps together the rows whose labels differ only in
// their last part, unless they are too many for one page.
func wholeGroups[T any](rows []T, size int, label func(T) string) iter.Seq2[string, []T] {
	var all [][]T
	for _, group := range lists.GroupBy(rows, func(row T) string {
		text := label(row)
		return text[:strings.LastIndexAny(text, ",/_")+1]
	}) {
		for _, part := range pages(group, size) {
			if last := len(all) - 1; last >= 0 && len(all[last])+len(part) <= size {
				all[last] = slices.Concat(all[last], part)
			} else {
				all = append(all, part)
			}
		}
	}
	if len(all) == 1 {
		return numbered([][]T{rows})
	}
	return numbered(all)
}

func (p *planner) barChart(rows [][]*analysis.Result, rowKeys, series []string, unit string) *chart.Bars {
	points := slices.Concat(rows...)
	figure := &chart.Bars{Heading: p.heading("", points, unit, starredValues), Axis: chart.AxisLayout{Label: measure(points[0].Metric(unit)), Unit: unit}}
	medians := lists.Map(points, func(p *analysis.Result) float64 { return p.Metric(unit).Median })
	figure.Axis.Log = slices.Max(medians) > logBars*slices.Min(medians)
	labels := describe(ordered(points, series), series)
	styles := p.legend(figure, labels)
	for _, row := range rows {
		drawn := chart.Row{Label: row[0].Describe(rowKeys)}
		for _, bars := range ordered(row, series) {
			drawn.Bars = append(drawn.Bars, bar(bars[0], unit, styles[bars[0].Describe(series)]))
		}
		figure.Rows = append(figure.Rows, drawn)
	}
	return figure
}

func (p *planner) legend(figure *chart.Bars, labels []string) map[string]chart.Style {
	styles := map[string]chart.Style{}
	for i, style := range p.assignStyles(labels) {
		styles[labels[i]] = style
		figure.Legend = append(figure.Legend, chart.Swatch{Label: labels[i], Style: style})
	}
	return styles
}

func bar(p *analysis.Result, unit string, style chart.Style) chart.Bar {
	m := p.Metric(unit)
	return chart.Bar{Estimate: value(m), Style: style, Text: starred(quantity.Format(m.Median, unit), p)}
}

// changes draws a comparison: its largest changes, and then every point's.
func (p *planner) changes(c *compare.Comparison) {
	for _, changes := range lists.GroupBy(c.Judged(), func(c compare.Change) string { return c.Before.Unit }) {
		subject := "Change in " + quantity.Name(changes[0].Before.Unit)
		if len(changes) <= largestChanges {
			p.add(changesSection, subject, headline, p.changeChart(subject, c, compare.Largest(changes)))
			continue
		}
		p.add(changesSection, subject, headline, p.changeChart(subject+": the largest, worse first", c, compare.Largest(changes)[:largestChanges]))
		for _, dev := range lists.GroupBy(changes, func(c compare.Change) string { return c.New.Device }) {
			for suffix, page := range wholeGroups(dev, maxBars, func(c compare.Change) string { return c.New.Stem }) {
				if p.full() {
					return
				}
				p.add(changesSection, subject, useful, p.changeChart(title(subject, page[0].New.Device)+suffix, c, page))
			}
		}
	}
}

func (p *planner) changeChart(text string, c *compare.Comparison, changes []compare.Change) *chart.Bars {
	figure := &chart.Bars{
		Heading: chart.Heading{
			Title: text, Subtitle: c.New.Label + " against " + c.Base.Label,
			Notes: []string{"Change of the median. Significant means p ≤ 0.05 by the U-test, with no correction for the number of points."},
		},
		Axis:   chart.AxisLayout{Label: "change in " + measure(changes[0].Before), Unit: quantity.Percent},
		Legend: []chart.Swatch{{Label: "worse", Style: chart.Bad}, {Label: "better", Style: chart.Good}, {Label: "not significant", Style: chart.Reference}},
	}
	figure.Notes = append(figure.Notes, p.refs.timerNotes(retimed(changes))...)
	const undirected = chart.Style(6)
	if changes[0].Before.Better == analysis.Undirected {
		figure.Legend = []chart.Swatch{{Label: "changed", Style: undirected}, figure.Legend[2]}
	}
	const unproven = chart.Style(1)
	if slices.ContainsFunc(changes, compare.Change.TooFew) {
		figure.Legend = append(figure.Legend, chart.Swatch{Label: "too few samples to tell", Style: unproven})
	}
	for _, change := range changes {
		b := chart.Bar{Style: undirected, Text: quantity.Change(change.Delta()) + fmt.Sprintf(", p=%.2g", change.P)}
		if !math.IsInf(change.Delta(), 0) {
			b.Estimate = exactly(100 * change.Delta())
		}
		switch {
		case change.TooFew():
			b.Style = unproven
		case !change.Significant():
			b.Style = chart.Reference
		case change.Slowdown() > 0:
			b.Style = chart.Bad
		case change.Slowdown() < 0:
			b.Style = chart.Good
		}
		figure.Rows = append(figure.Rows, chart.Row{Label: c.Name(change.New), Bars: []chart.Bar{b}})
	}
	return figure
}
