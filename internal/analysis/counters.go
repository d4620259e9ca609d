package analysis

import (
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/analysis/diagnosis"
	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// counters returns the medians that a diagnosis goes by, if the point was measured with -counters.
func (p *Result) counters() (point diagnosis.Evidence, ok bool) {
	time := p.Metric(UnitTime)
	if !p.counted || time == nil {
		return point, false
	}
	point = diagnosis.Evidence{Nanos: time.Median * 1e9, Bytes: p.BytesMoved(), Counters: counter.Readings{}, Lines: p.Lines}
	for _, m := range p.Metrics {
		if counter.Is(m.Unit) {
			point.Counters[m.Unit] = m.Median
		}
	}
	return point, len(point.Counters) > 0
}

// MathRoof returns the kind of arithmetic that the point does, and the card's peak for it in FLOP/s.
// Only hardware counters tell, and without them the peak is 0.
func (p *Result) MathRoof() (kind counter.Arithmetic, peak float64) {
	for _, kind := range counter.Arithmetics {
		if m := p.Metric(kind.Peak()); m != nil && p.counted {
			return kind, m.Median * 1e12
		}
	}
	return "", 0
}

// Diagnosis says what limits the point, if it has counters.
func (p *Result) Diagnosis() (d diagnosis.Diagnosis, ok bool) {
	point, ok := p.counters()
	if ok {
		d = diagnosis.Of(point, p.measuredNeighbours()...)
	}
	return d, ok
}

// Moved returns the counters that differ most between two points. One whose samples on the
// two sides overlap has not moved.
func Moved(before, after *Result) diagnosis.Moves {
	from, ok := before.counters()
	to, okToo := after.counters()
	if !ok || !okToo {
		return nil
	}
	return diagnosis.Compare(from, to, func(unit string) bool {
		a, b := before.Metric(unit).Values, after.Metric(unit).Values
		return slices.Max(a) < b[0] || slices.Max(b) < a[0]
	})
}

// Contrast says what separates the best choice from the slowest. It is empty if they tie,
// or lack counters. Counters need no rounds, so it is given for a slowest that is still undecided.
func (r Ranking) Contrast() string {
	best, ok := r.Best.Diagnosis()
	worst, okToo := r.Worst.Diagnosis()
	if !ok || !okToo || r.Worst == r.Best || slices.Contains(r.Ties, r.Worst) || r.Gain() <= 1+TieMargin {
		return ""
	}
	lead := "faster than the slowest"
	if r.Best.Score().Unit == UnitEnergy {
		lead = "less energy than the worst"
	}
	text := fmt.Sprintf("%s %s choice, %s", quantity.Times(r.Gain()), lead, r.Worst.differences(r.Best))
	if best.Limit != worst.Limit {
		text += fmt.Sprintf("; the limit moves from %s to %s", worst.Limit, best.Limit)
	}
	if moves := Moved(r.Worst, r.Best); moves != nil {
		return text + "; " + moves.String()
	}
	return text + "; no counter shows why"
}
