package selection

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

const (
	// PeerShapes is the axis of the suite's benchmark Peer whose values, such as tuned128, join
	// a tool and its launch shape. The names are released, so only the report takes them apart.
	PeerShapes = "impl"
	ourTool    = "tuned"
)

// PeerTool returns the tool that a point of the suite's peer benchmarks measures, and "" for any other point.
func PeerTool(p *analysis.Result) string {
	switch {
	case !strings.HasSuffix(p.Config.Pkg(), "kernmeter/bench/peers"):
		return ""
	case p.Benchmark == "Peer":
		return strings.TrimRight(p.Axes.Get(PeerShapes), "0123456789")
	case p.Benchmark == "PeerTriton":
		return "triton-cubin"
	case strings.HasPrefix(p.Benchmark, "PeerTritonEvict"):
		return "triton-cubin-with-hint"
	}
	return ""
}

// peers sets each tool's best shape against our kernel's best. The lines lie close, so a second
// panel gives the differences.
func (p *planner) peers(points []*analysis.Result) {
	const unit, size = analysis.UnitBandwidth, "n"
	if p.Units != nil && !slices.Contains(p.Units, unit) {
		return
	}
	conditions := []string{analysis.KeyFile, analysis.KeyDevice, analysis.KeyCache}
	points = lists.Where(having(points, unit), func(p *analysis.Result) bool { return PeerTool(p) != "" })
	for _, group := range analysis.Split(points, conditions...) {
		var tracks [][]*analysis.Result
		var labels []string
		ours := map[string]float64{}
		for _, tool := range lists.GroupBy(group, PeerTool) {
			sizes, label := analysis.Along(tool, size), PeerTool(tool[0])
			track := lists.Map(sizes, analysis.Best)
			if label == ourTool {
				for _, best := range track {
					ours[best.Dim(size)] = best.Metric(unit).Median
				}
			}
			if shapes := len(sizes[len(sizes)-1]); shapes > 1 {
				label += fmt.Sprint(", best of ", shapes)
			}
			tracks, labels = append(tracks, track), append(labels, label)
		}
		if len(tracks) < 2 || len(ours) < 2 || !analysis.ValuesOf(group, size).IsScale() {
			continue
		}
		rates, axis := p.lineChart(title("Peer: best against best", group[0].Describe(conditions[1:])), tracks, labels, size, unit)
		drawPeaks(rates, group)
		gaps := &chart.Lines{
			Heading: chart.Heading{Title: "Against the best of " + ourTool},
			X:       rates.X, Y: chart.AxisLayout{Label: "difference in throughput (higher is better)", Unit: quantity.Percent, Zero: true},
		}
		for i, series := range rates.Series {
			series.Markers = nil
			for _, best := range tracks[i] {
				if base := ours[best.Dim(size)]; base > 0 {
					gap := exactly(100 * (best.Metric(unit).Median/base - 1))
					series.Markers = append(series.Markers, chart.Marker{X: axis.Number[best.Dim(size)], Estimate: gap, Hollow: best.Older})
				}
			}
			gaps.Series = append(gaps.Series, series)
		}
		heading := rates.Heading
		rates.Heading, rates.Short = chart.Heading{Title: "Each tool at its best launch shape for each " + size}, true
		p.add("Peer", "best", headline, &chart.Stack{Heading: heading, Panels: []chart.Drawing{rates, gaps}})
	}
}
