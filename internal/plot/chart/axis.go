package chart

import (
	"math"
	"slices"

	"github.com/kernmeter/kernmeter/internal/quantity"
)

// A Tick is a labelled position on an axis.
type Tick struct {
	At    float64
	Label string
}

// An AxisLayout says how one direction of a chart is scaled and labelled.
type AxisLayout struct {
	Label string
	// Unit formats the ticks, unless Ticks gives them.
	Unit  string
	Ticks []Tick
	// Log asks for a logarithmic scale, which is granted if every value is positive.
	Log bool
	// Zero makes a linear scale include zero.
	Zero bool
}

// A fittedAxis is an axis fitted to its data.
type fittedAxis struct {
	low, high float64
	log       bool
	ticks     []Tick
	from, to  float64 // where low and high lie on the sheet
}

func (a AxisLayout) fit(values []float64) *fittedAxis {
	if len(values) == 0 {
		values = []float64{0}
	}
	sc := &fittedAxis{low: slices.Min(values), high: slices.Max(values), ticks: a.Ticks}
	for _, tick := range a.Ticks {
		sc.low, sc.high = min(sc.low, tick.At), max(sc.high, tick.At)
	}
	sc.log = a.Log && sc.low > 0
	switch {
	case a.Ticks != nil:
	case sc.log:
		sc.fitLog(a.Unit)
	default:
		if a.Zero {
			sc.low, sc.high = min(sc.low, 0), max(sc.high, 0)
		}
		sc.fitLinear(a.Unit)
	}
	return sc
}

// fitLinear widens the range to round numbers, about five steps apart.
func (sc *fittedAxis) fitLinear(unit string) {
	switch size := max(math.Abs(sc.low), math.Abs(sc.high)); {
	case size == 0:
		sc.high = 1
	case sc.high-sc.low < size*1e-3:
		sc.low, sc.high = sc.low-size*0.01, sc.high+size*0.01
	}
	prefix := quantity.PrefixFor(max(-sc.low, sc.high), unit)
	rough := (sc.high - sc.low) / prefix.Factor / 7
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, multiple := range []float64{1, 2, 5, 10} {
		if multiple*step >= rough {
			step *= multiple * prefix.Factor
			break
		}
	}
	first, last := int(math.Floor(sc.low/step+1e-9)), int(math.Ceil(sc.high/step-1e-9))
	sc.low, sc.high = float64(first)*step, float64(last)*step
	for i := first; i <= last; i++ {
		sc.ticks = append(sc.ticks, Tick{float64(i) * step, prefix.Round(float64(i) * step)})
	}
}

// fitLog ticks the decades, and within a narrow range their doubles and halves too.
func (sc *fittedAxis) fitLog(unit string) {
	multiples := []float64{1}
	if sc.high/sc.low < 300 {
		multiples = []float64{1, 2, 5}
	}
	var round []float64
	for exponent := math.Floor(math.Log10(sc.low)) - 1; exponent <= math.Ceil(math.Log10(sc.high))+1; exponent++ {
		for _, multiple := range multiples {
			round = append(round, multiple*math.Pow(10, exponent))
		}
	}
	first := slices.IndexFunc(round, func(v float64) bool { return v > sc.low*(1+1e-9) }) - 1
	last := max(first+1, slices.IndexFunc(round, func(v float64) bool { return v >= sc.high*(1-1e-9) }))
	sc.low, sc.high = round[first], round[last]
	for _, v := range round[first : last+1] {
		sc.ticks = append(sc.ticks, Tick{v, quantity.PrefixFor(v, unit).Round(v)})
	}
}

// at returns where a value lies on the sheet.
func (sc *fittedAxis) at(value float64) float64 {
	share := 0.5
	switch {
	case sc.low == sc.high:
	case sc.log:
		share = math.Log(value/sc.low) / math.Log(sc.high/sc.low)
	default:
		share = (value - sc.low) / (sc.high - sc.low)
	}
	return sc.from + share*(sc.to-sc.from)
}

// origin returns where bars start.
func (sc *fittedAxis) origin() float64 {
	if sc.log {
		return sc.from
	}
	return sc.at(0)
}

func (sc *fittedAxis) labels() []string {
	labels := make([]string, len(sc.ticks))
	for i, tick := range sc.ticks {
		labels[i] = tick.Label
	}
	return labels
}

// legible returns the ticks whose labels, each taking room(label), do not touch.
// The last is always among them: it is the largest size, or the newest run.
func (sc *fittedAxis) legible(room func(label string) float64) []Tick {
	var kept []Tick
	for _, tick := range slices.Backward(sc.ticks) {
		if len(kept) > 0 {
			last := kept[len(kept)-1]
			if math.Abs(sc.at(tick.At)-sc.at(last.At)) < (room(tick.Label)+room(last.Label))/2 {
				continue
			}
		}
		kept = append(kept, tick)
	}
	return kept
}

// maxTickWidth is the width at which a label under an axis wraps.
const maxTickWidth = 70.0

func tickLines(label string) []string { return smallFont.wrap(label, maxTickWidth) }

// overhang returns how far a label under the axis can reach past its tick.
func (sc *fittedAxis) overhang() float64 { return min(smallFont.widest(sc.labels()), maxTickWidth) / 2 }

// drawBelow draws a horizontal axis's grid in area, and its labels below. It returns where they end.
func (sc *fittedAxis) drawBelow(s *Sheet, area box, name string) float64 {
	bottom := area.bottom
	for _, tick := range sc.legible(func(label string) float64 { return smallFont.widest(tickLines(label)) + gap }) {
		x, lines := sc.at(tick.At), tickLines(tick.Label)
		height := float64(len(lines)) * smallFont.leading()
		s.stroke(pen{color: grid, width: 0.75}, position{x, area.top}, position{x, area.bottom})
		s.writeLines(lines, position{x, area.bottom + gap/2 + height/2}, alignCenter, smallFont, ink)
		bottom = max(bottom, area.bottom+gap/2+height)
	}
	return nameBelow(s, name, box{area.left, area.top, area.right, bottom})
}

// nameBelow centres an axis's name under area, and returns where it ends.
func nameBelow(s *Sheet, name string, area box) float64 {
	lines := bodyFont.wrap(name, area.right-area.left)
	height := float64(len(lines)) * bodyFont.leading()
	s.writeLines(lines, position{(area.left + area.right) / 2, area.bottom + gap/4 + height/2}, alignCenter, bodyFont, muted)
	return area.bottom + gap/4 + height
}
