package selection

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/compare"
	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// title joins what a chart shows with the conditions under which it holds.
func title(subject, conditions string) string {
	if conditions == "" {
		return subject
	}
	return subject + " – " + conditions
}

// heading captions a chart of the given points: where they ran, and how sure they are.
// The chart shows older points by marks.
func (p *planner) heading(text string, points []*analysis.Result, unit, marks string) chart.Heading {
	fewest, most := len(points[0].Metric(unit).Values), 0
	intervals := 0
	for _, point := range points {
		m := point.Metric(unit)
		fewest, most = min(fewest, len(m.Values)), max(most, len(m.Values))
		if m.HasInterval() {
			intervals++
		}
	}
	samples := "Medians of " + quantity.Count(most, "sample")
	switch {
	case most == 1:
		samples = "One sample a point"
	case fewest < most:
		samples = fmt.Sprintf("Medians of %d to %s", fewest, quantity.Count(most, "sample"))
	}
	switch intervals {
	case 0:
		samples += "; an interval takes 6."
	case len(points):
		samples += ", with 95% intervals."
	default:
		samples += ", with 95% intervals where there are 6."
	}
	notes := slices.Concat([]string{samples + " " + provenance(points)}, olderNotes(points, marks), p.refs.timerNotes(points))
	return chart.Heading{Title: text, Subtitle: models(points), Notes: notes}
}

func models(points []*analysis.Result) string {
	return listOf(lists.Distinct(points, func(p *analysis.Result) string { return p.Config.Model() }), 6, "; ")
}

func provenance(points []*analysis.Result) string {
	return "From " + listOf(lists.Distinct(points, func(p *analysis.Result) string { return p.Run.Label }), 3, ", ") + "."
}

func listOf(items []string, most int, separator string) string {
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], separator), len(items)-most)
}

// pages yields items in even parts of at most size, each with a suffix for its title.
func pages[T any](items []T, size int) iter.Seq2[string, []T] {
	count := max(1, (len(items)+size-1)/size)
	return numbered(slices.Collect(slices.Chunk(items, max(1, (len(items)+count-1)/count))))
}

func numbered[T any](all [][]T) iter.Seq2[string, []T] {
	return func(yield func(string, []T) bool) {
		for i, page := range all {
			suffix := ""
			if len(all) > 1 {
				suffix = fmt.Sprintf(" (%d of %d)", i+1, len(all))
			}
			if !yield(suffix, page) {
				return
			}
		}
	}
}

func value(m *analysis.Distribution) chart.Estimate {
	if !m.HasInterval() {
		return exactly(m.Median)
	}
	return chart.Estimate{Y: m.Median, Low: m.Low, High: m.High}
}

func exactly(y float64) chart.Estimate { return chart.Estimate{Y: y, Low: y, High: y} }

// measure names a value axis.
func measure(m *analysis.Distribution) string {
	return counter.Name(quantity.Name(m.Unit)) + map[analysis.Direction]string{
		analysis.LowerIsBetter:  " (lower is better)",
		analysis.HigherIsBetter: " (higher is better)",
	}[m.Better]
}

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

func starred(text string, p *analysis.Result) string {
	if p.Older {
		return text + "*"
	}
	return text
}

func sample(x float64, p *analysis.Result, unit string) chart.Marker {
	return chart.Marker{X: x, Estimate: value(p.Metric(unit)), Hollow: p.Older}
}

func timer(p *analysis.Result) string { return p.Config.Get("timer") }

// timerNotes warns if points were timed in different ways. Each timer counts its own
// share of a launch, which at small sizes would pass for a difference between devices.
func (refs references) timerNotes(points []*analysis.Result) []string {
	if len(lists.Distinct(points, timer)) < 2 {
		return nil
	}
	keys := []string{analysis.KeyDevice}
	if len(analysis.Split(points, analysis.KeyFile)) > 1 {
		keys = append(keys, analysis.KeyFile)
	}
	var devices []string
	for _, dev := range analysis.Split(lists.Where(points, func(p *analysis.Result) bool { return timer(p) != "" }), keys...) {
		text := dev[0].Describe(keys) + ": timer " + timer(dev[0])
		if _, floor := refs.floor(dev[0]); floor != "" {
			text += ", " + floor
		}
		devices = append(devices, text)
	}
	return []string{"The timers differ, and each counts its own share of a launch, which can be most of a gap between short times. " +
		listOf(devices, maxLines, "; ") + "."}
}

// retimed returns both sides of the changes whose timer changed too.
func retimed(changes []compare.Change) []*analysis.Result {
	var points []*analysis.Result
	for _, change := range changes {
		if timer(change.Old) != timer(change.New) {
			points = append(points, change.Old, change.New)
		}
	}
	return points
}
