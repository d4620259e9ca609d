package analysis

import (
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis/diagnosis"
	"github.com/kernmeter/kernmeter/internal/lists"
)

// markNeighbours links each point that has counters to the others of its run that do the same
// work: those that differ from it in one choice, and the quickest of all.
func markNeighbours(run *Run) {
	usable := lists.Where(run.Points, func(p *Result) bool {
		p.neighbours = nil
		return p.counted && p.Timed() && p.FailedElsewhere == nil
	})
	for _, f := range Families(usable) {
		link := func(points, neighbours []*Result) {
			for _, p := range points {
				p.neighbours = append(p.neighbours, neighbours)
			}
		}
		for _, choice := range f.Choices {
			for _, row := range Split(f.Points, Without(f.Keys, choice)...) {
				link(row, row)
			}
		}
		if len(f.Choices) > 1 {
			for _, rivals := range Split(f.Points, Without(f.Keys, f.Choices...)...) {
				link(rivals, []*Result{Best(rivals)})
			}
		}
	}
}

// maxNeighbours along one choice are consulted, which keeps the work linear for an axis of thousands.
const maxNeighbours = 32

// measuredNeighbours returns what the sweep shows of the point's other choices.
func (p *Result) measuredNeighbours() (neighbours []diagnosis.Neighbour) {
	for _, row := range p.neighbours {
		if len(row) > maxNeighbours {
			first := min(max(slices.Index(row, p)-maxNeighbours/2, 0), len(row)-maxNeighbours)
			row = row[first : first+maxNeighbours]
		}
		for _, other := range row {
			if other == p || other.HeldDown != p.HeldDown {
				continue
			}
			evidence, _ := other.counters()
			neighbours = append(neighbours, diagnosis.Neighbour{Choice: other.differences(p), Evidence: evidence, Outcome: other.outcome(p)})
		}
	}
	return neighbours
}

// leastGain is the gain that is believed from too few samples for a verdict.
const leastGain = 0.1

// outcome says whether p is quicker than base.
func (p *Result) outcome(base *Result) diagnosis.Outcome {
	own, other := p.Metric(UnitTime), base.Metric(UnitTime)
	switch gain := other.Median/own.Median - 1; {
	case gain <= TieMargin:
		return diagnosis.NoGain
	case own.Against(other) == Faster, gain >= leastGain && min(len(own.Values), len(other.Values)) < TestableSamples:
		return diagnosis.Gain
	}
	return diagnosis.Unclear
}

// differences writes the axes in which p differs from another point, as in a name.
func (p *Result) differences(other *Result) string {
	var levels []string
	for _, axis := range p.Axes {
		if !slices.Contains(other.Axes, axis) {
			levels = append(levels, axis.Key+"="+axis.Value)
		}
	}
	return strings.Join(levels, "/")
}
