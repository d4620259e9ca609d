package selection

import (
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

const maxPanels = 8

// history draws how each benchmark's time has moved over a folder's runs: one chart,
// with a panel for each device, however many runs there are.
func (p *planner) history(source *analysis.Input) {
	if len(source.Runs) < 2 {
		return
	}
	points := lists.Where(analysis.PointsOf(source.Runs), (*analysis.Result).Timed)
	var panels []chart.Drawing
	for _, dev := range analysis.Split(points, analysis.KeyDevice) {
		var trends []*trend
		for _, benchmark := range lists.GroupBy(dev, func(p *analysis.Result) string { return p.Config.Pkg() + "\n" + p.Benchmark }) {
			if t := newTrend(benchmark); len(t.runs) > 1 {
				trends = append(trends, t)
			}
		}
		for _, namesakes := range lists.GroupBy(trends, func(t *trend) string { return t.label }) {
			for _, t := range namesakes {
				if len(namesakes) > 1 {
					t.label += " in " + t.pkg
				}
			}
		}
		for suffix, page := range pages(trends, maxSeries) {
			panels = append(panels, p.historyPanel(dev[0].Device+suffix, source, page))
		}
	}
	for suffix, page := range pages(panels, maxPanels) {
		p.add("History", source.Label, headline, &chart.Stack{Panels: page, Heading: chart.Heading{
			Title: title("History", source.Label) + suffix,
			Notes: []string{"Each run's time against that of the benchmark's newest run, over the points that both have: " +
				"the line is their geometric mean, and the band their range."},
		}})
	}
}

// A trend is one benchmark's time on one device, run by run, in percent over its newest run's.
type trend struct {
	label, pkg string
	runs       map[*analysis.Run]chart.Estimate
}

// newTrend takes a benchmark's points, newest run first.
func newTrend(points []*analysis.Result) *trend {
	t := &trend{label: points[0].Benchmark, pkg: points[0].Config.Pkg(), runs: map[*analysis.Run]chart.Estimate{}}
	runs := lists.GroupBy(points, func(p *analysis.Result) *analysis.Run { return p.Run })
	latest := map[string]float64{}
	for _, p := range runs[0] {
		latest[p.Identity()+"\n"+p.Variant] = p.Metric(analysis.UnitTime).Median
	}
	for _, run := range runs {
		var logs []float64
		for _, p := range run {
			if now, ok := latest[p.Identity()+"\n"+p.Variant]; ok {
				logs = append(logs, math.Log(p.Metric(analysis.UnitTime).Median/now))
			}
		}
		if logs != nil {
			percent := func(log float64) float64 { return 100 * math.Expm1(log) }
			t.runs[run[0].Run] = chart.Estimate{Y: percent(stats.Mean(logs)), Low: percent(slices.Min(logs)), High: percent(slices.Max(logs))}
		}
	}
	return t
}

func (p *planner) historyPanel(text string, source *analysis.Input, trends []*trend) *chart.Lines {
	panel := &chart.Lines{
		Heading: chart.Heading{Title: text}, Short: true,
		X: chart.AxisLayout{Label: "runs, oldest first"},
		Y: chart.AxisLayout{Label: "time, against the newest run", Unit: quantity.Percent, Zero: true},
	}
	labels := lists.Map(trends, func(t *trend) string { return t.label })
	for i, style := range p.assignStyles(labels) {
		panel.Series = append(panel.Series, chart.Series{Label: labels[i], Style: style})
	}
	for _, run := range slices.Backward(source.Runs) {
		x, drawn := float64(len(panel.X.Ticks)), false
		for i, t := range trends {
			if v, ok := t.runs[run]; ok {
				panel.Series[i].Markers, drawn = append(panel.Series[i].Markers, chart.Marker{X: x, Estimate: v}), true
			}
		}
		if drawn {
			panel.X.Ticks = append(panel.X.Ticks, chart.Tick{At: x, Label: runTick(run)})
		}
	}
	return panel
}

func runTick(run *analysis.Run) string {
	if run.Date.IsZero() {
		return run.Label
	}
	return run.Date.UTC().Format("2006-01-02 ") + run.Meta.Get("commit")
}
