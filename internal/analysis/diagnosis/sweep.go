package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// A Neighbour is a measured point that does the same work by other choices.
type Neighbour struct {
	Choice string // how it differs, as in "block=256"
	Evidence
	Outcome Outcome
}

// An Outcome says whether a neighbour is quicker.
type Outcome int

// The outcomes.
const (
	Unclear Outcome = iota
	Gain
	NoGain
)

// Figures that only signs use.
const (
	threadsPerUnit = "threads/unit"
	usedPerLoad    = "used-sectors/load"
	atomicTime     = "atomic-time"
)

func (s subject) figure(unit string) (value float64, known bool) {
	switch unit {
	case threadsPerUnit:
		return s.v[counter.Blocks] * s.v[counter.Block], s.has(counter.Block)
	case usedPerLoad:
		return s.v[counter.SectorsPerLoad] * s.v[counter.LoadUse], s.has(counter.LoadUse)
	case atomicTime:
		return s.v[counter.AtomicBusy] * s.nanos, s.has(counter.AtomicBusy)
	}
	return s.v[unit], s.has(unit)
}

// follows reports whether other has made the change that r advises for s.
func (r remedy) follows(s, other subject) bool {
	return slices.ContainsFunc(r.signs, func(sign sign) bool {
		from, _ := s.figure(sign.unit)
		to, known := other.figure(sign.unit)
		return known && from > 0 && (sign.factor > 1 && to >= sign.factor*from || sign.factor < 1 && to <= sign.factor*from)
	})
}

// A trial is a neighbour, ready to be compared.
type trial struct {
	Neighbour
	subject subject
}

// A sweep is a point's neighbours, the quickest first.
type sweep []trial

// gain writes what a quicker trial gains.
func (t trial) gain(s subject) string { return quantity.Times(s.nanos/t.Nanos) + " as fast" }

// weigh drops the remedies that neighbours follow without gain, and says what each neighbour that
// follows one has shown. The quickest follower decides, since a change can also be overdone.
func (sw sweep) weigh(s subject, remedies []remedy) (kept []remedy, shown []string) {
	for _, r := range remedies {
		i := slices.IndexFunc(sw, func(t trial) bool { return r.follows(s, t.subject) })
		if i < 0 || sw[i].Outcome != NoGain {
			kept = append(kept, r)
		}
		switch {
		case i < 0, sw[i].Outcome == Unclear:
		case sw[i].Outcome == Gain:
			shown = append(shown, fmt.Sprintf("%s has %s, and is %s", sw[i].Choice, r.name, sw[i].gain(s)))
		case sw[i].Nanos > 1.05*s.nanos:
			shown = append(shown, fmt.Sprintf("%s has %s, but takes %s as long", sw[i].Choice, r.name, quantity.Times(sw[i].Nanos/s.nanos)))
		default:
			shown = append(shown, fmt.Sprintf("%s has %s, but is no faster", sw[i].Choice, r.name))
		}
	}
	return kept, shown
}

// withQuickest adds the quickest neighbour to what was shown, if it gains and is not there yet.
func (sw sweep) withQuickest(s subject, shown []string) []string {
	if len(sw) == 0 || sw[0].Outcome != Gain || slices.ContainsFunc(shown, func(text string) bool { return strings.HasPrefix(text, sw[0].Choice+" ") }) {
		return shown
	}
	return append(shown, sw[0].Choice+" is "+sw[0].gain(s))
}
