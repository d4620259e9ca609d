package search

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

// A trap is a problem of 10^8 points or so whose optimum costs about 1, and in which most slopes
// lead to a valley that costs 3 or more.
type trap struct {
	name string
	problem
}

// escaped is a cost that only the optimum's own basin has.
const escaped = 2

// shaped returns a problem on n axes of these values. Cost gets each axis's position, from 0 to 1.
func shaped(n int, axis Dimension, cost func(x []float64, index int64) float64) problem {
	positions := slices.Repeat([]Dimension{steps(axis.Len, 0, 1/float64(axis.Len-1))}, n)
	return problem{Space{Dimensions: slices.Repeat([]Dimension{axis}, n)}, func(index int64) Outcome {
		return Outcome{Cost: cost(coordinates(positions, index), index)}
	}}
}

// apart is the mean over the axes of a power of the distance from a centre, whose positions repeat.
func apart(x []float64, power float64, centre ...float64) (mean float64) {
	for d := range x {
		mean += math.Pow(math.Abs(x[d]-centre[d%len(centre)]), power) / float64(len(x))
	}
	return mean
}

var digit = steps(10, 1, 1)

// twoBowls has a broad valley, and a bowl of this steepness around the optimum.
func twoBowls(steepness float64) problem {
	return shaped(8, digit, func(x []float64, _ int64) float64 {
		return min(5+20*apart(x, 2, 2./9, 6./9), 1+steepness*apart(x, 2, 8./9, 1./9))
	})
}

// tunedOn are the traps on which the scout's constants were chosen.
var tunedOn = []trap{
	{"bowls", twoBowls(100)},
	{"narrow-bowl", twoBowls(200)},
	{"wells", shaped(8, digit, func(x []float64, _ int64) float64 {
		return 10 - max(5*math.Exp(-apart(x, 2, 3./9)/0.2), 9*math.Exp(-apart(x, 2, 7./9)/0.04))
	})},
	{"noisy-cones", shaped(8, digit, func(x []float64, index int64) float64 {
		return min(5+8*apart(x, 1, 3./9, 7./9, 4./9), 1+32*apart(x, 1, 8./9, 2./9, 1)) * (1 + 0.05*scatter(index, 3))
	})},
	{"variant", shaped(8, digit, func(x []float64, _ int64) float64 {
		if x[0] > 0.8 { // a variant that is slower unless all else suits it
			return 1 + 150*apart(x[1:], 2, 7./9, 2./9)
		}
		return 5 + x[0] + 20*apart(x[1:], 2, 2./9, 5./9)
	})},
}

// heldOut were scored only once those constants were fixed.
var heldOut = []trap{
	{"four-valleys", shaped(8, digit, func(x []float64, _ int64) float64 {
		return min(4+25*apart(x, 2, 4./9), 3.5+50*apart(x, 2, 1./9, 8./9), 3+60*apart(x, 2, 8./9, 8./9, 1./9), 1+90*apart(x, 2, 7./9, 1./9))
	})},
	{"long-axes", shaped(4, steps(100, 1, 1), func(x []float64, _ int64) float64 {
		return min(5+10*apart(x, 2, 0.3, 0.6), 1+250*apart(x, 2, 0.85, 0.15)+100*((x[0]+x[1]-1)*(x[0]+x[1]-1)))
	})},
	{"switches", shaped(27, Dimension{Len: 2}, func(x []float64, _ int64) float64 {
		off := apart(x, 1, 0, 1, 1)
		return min(5+4*(1-off), 1+22*off)
	})},
	{"idle-axes", shaped(8, digit, func(x []float64, index int64) float64 {
		return min(5+10*apart(x[:4], 2, 2./9), 1+300*apart(x[:4], 2, 8./9, 6./9)) * (1 + 0.03*scatter(index, 4))
	})},
	{"failures", shaped(8, numbers(1, 2, 4, 8, 16, 32, 64, 128, 256, 512), func(x []float64, index int64) float64 {
		if x[0]+x[1] > 1.5 || scatter(index, 5) < 0.2 {
			return math.Inf(1)
		}
		return min(5*math.Exp(3*apart(x, 2, 3./9, 2./9)), math.Exp(25*apart(x, 2, 5./9, 8./9, 7./9)))
	})},
	{"plateau", shaped(8, digit, func(x []float64, _ int64) float64 {
		return math.Floor(min(5+15*apart(x, 2, 6./9), 1+110*apart(x, 2, 1./9, 2./9)))
	})},
}

// triesToEscape returns how many points a search tries until it is out of a trap, or 0 if it never is.
func (p problem) triesToEscape(tb testing.TB, options Options, ahead int) int {
	s := start(tb, p.space, options)
	for tries, queue := 1, s.Ask(ahead); len(queue) > 0; tries, queue = tries+1, append(queue[1:], s.Ask(1)...) {
		outcome := p.measure(queue[0])
		if outcome.Cost < escaped {
			return tries
		}
		s.Tell(queue[0], outcome)
	}
	return 0
}

// The model alone is out of these by then with one seed in five, or with none.
func TestLeavesABroadValley(t *testing.T) {
	const seeds, budget = 4, 600
	for _, trap := range []trap{tunedOn[0], tunedOn[2], heldOut[2]} {
		t.Run(trap.name, func(t *testing.T) {
			var needed []int
			for seed := range uint64(seeds) {
				if tries := trap.triesToEscape(t, Options{Seed: seed, Budget: budget}, 4); tries > 0 {
					needed = append(needed, tries)
				}
			}
			if t.Log("tries:", needed); len(needed) < seeds-1 {
				t.Errorf("only %d of %d searches left the valley", len(needed), seeds)
			}
		})
	}
}

func TestScoutKeepsToValidPointsAndFailsLittle(t *testing.T) {
	p := bowl(7, 10)
	p.space.Valid = func(index int64) bool { return scatter(index, 0) < 0.3 }
	measure := func(index int64) Outcome {
		if x := coordinates(p.space.Dimensions, index); x[1] < 0 || x[4] < 0 || x[5] < 0 {
			return Outcome{Failed: true} // seven random points in eight
		}
		return p.measure(index)
	}
	const budget = 500
	s := replay(t, p.space, Options{Budget: budget}, 4, measure)
	tries := s.Tries() // which lists a point once, however often it was asked for
	if len(tries) != budget || len(s.scout.survey) < firstSurvey || slices.ContainsFunc(tries, func(try Try) bool { return !p.space.Valid(try.Index) }) {
		t.Fatalf("%d tries, %d of them the survey's, or one that is not valid", len(tries), len(s.scout.survey))
	}
	if failures := len(slices.DeleteFunc(tries, Try.ok)); failures > budget*42/100 {
		t.Errorf("%d of %d tries failed", failures, budget)
	}
}

// BenchmarkTraps reports the share of seeds with which the search is out of each trap by some
// numbers of tries. It takes one seed an iteration.
func BenchmarkTraps(b *testing.B) {
	for _, ahead := range []int{1, 16} {
		for _, trap := range slices.Concat(tunedOn, heldOut) {
			b.Run(fmt.Sprintf("ahead=%d/trap=%s", ahead, trap.name), func(b *testing.B) {
				var needed []int
				for b.Loop() {
					needed = append(needed, trap.triesToEscape(b, Options{Seed: uint64(len(needed)), Budget: 1000}, ahead))
				}
				for _, budget := range []int{250, 500, 1000} {
					out := slices.DeleteFunc(slices.Clone(needed), func(tries int) bool { return tries == 0 || tries > budget })
					b.ReportMetric(float64(len(out))/float64(len(needed)), fmt.Sprint("out-by-", budget))
				}
			})
		}
	}
}
