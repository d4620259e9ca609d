package selection

import (
	"slices"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
)

// How a caption calls the marks on results that come from an older run.
const (
	hollowMarkers = "Hollow markers"
	starredValues = "Values with *"
)

// olderNotes explains the marks on those of points that are older, if any are.
func olderNotes(points []*analysis.Result, marks string) []string {
	runs := analysis.OlderRuns(points)
	if runs == nil {
		return nil
	}
	return []string{marks + " are from an older run: " + listOf(runs, 3, ", ") + "."}
}

func anyOlder(points []*analysis.Result) bool {
	return slices.ContainsFunc(points, func(p *analysis.Result) bool { return p.Older })
}

func starred(text string, p *analysis.Result) string {
	if p.Older {
		return text + "*"
	}
	return text
}

func sample(x float64, p *analysis.Result, unit string) chart.Marker {
	return chart.Marker{X: x, Estimate: value(p.Metric(unit)), Hollow: p.Older}
}
