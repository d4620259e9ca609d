package search

import (
	"math"
	"testing"
)

// These tests are seeded. Their thresholds lie well between what the search reaches and
// what chance does, so that another machine's rounding cannot fail them.

func TestFindsGoodPoints(t *testing.T) {
	product := tiled(2048)
	optimum := product.optimum(t)
	noisy := problem{product.space, func(index int64) Outcome {
		outcome := product.measure(index)
		outcome.Cost *= 1 + 0.1*scatter(index, 2)
		return outcome
	}}
	// Four equations leave one point in 10,000. The best is among them.
	tight := bowl(9, 10)
	tight.space.Valid = func(i int64) bool { return i%1000 == i/1000%1000 && i/1e8 == i/1e5%10 }
	for _, c := range []struct {
		name string
		problem
		optimum       float64
		budget, ahead int
		want          float64
	}{
		{"tiled", product, optimum, 80, 1, 0.9},
		{"asked ahead", product, optimum, 120, 16, 0.9},
		{"noisy", noisy, noisy.optimum(t), 80, 1, 0.88},
		{"long axes", bowl(3, 1000), 1, 60, 1, 0.99},
		{"many axes", bowl(9, 10), 1, 120, 1, 0.8},
		{"many switches", bowl(30, 2), 1, 100, 1, 0.6},
		{"tight constraints", tight, 1, 60, 1, 0.85},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := c.meanShare(t, c.optimum, Options{Budget: c.budget}, c.ahead, 4)
			// Points that are all asked for before any is told are random.
			chance := c.meanShare(t, c.optimum, Options{Budget: c.budget}, c.budget, 4)
			t.Logf("reached %.3f of the best, and chance %.3f", got, chance)
			if got < c.want || chance >= c.want {
				t.Errorf("want %.2f between them", c.want)
			}
		})
	}
}

func TestAvoidsFailures(t *testing.T) {
	p := bowl(5, 10)
	// Three points in four fail, and the best lies next to those.
	measure := func(index int64) Outcome {
		if x := coordinates(p.space.Dimensions, index); x[1] < 0 || x[4] < 0 {
			return Outcome{Failed: true}
		}
		return p.measure(index)
	}
	const seeds, budget = 4, 80
	var failures int
	for seed := range uint64(seeds) {
		for _, try := range replay(t, p.space, Options{Seed: seed, Budget: budget}, 1, measure).Tries() {
			if try.Failed {
				failures++
			}
		}
	}
	if failures > seeds*budget/2 {
		t.Errorf("%d of %d tries failed", failures, seeds*budget)
	}
}

func TestGoesOnFromALog(t *testing.T) {
	p := bowl(6, 10)
	const logged, more = 600, 30
	s := start(t, p.space, Options{Seed: 2, Budget: logged + more})
	for _, index := range start(t, p.space, Options{Seed: 1}).Ask(logged) {
		s.Tell(index, p.measure(index))
	}
	for points := s.Ask(1); points != nil; points = s.Ask(1) {
		s.Tell(points[0], p.measure(points[0]))
	}
	tries := s.Tries()
	before, after := lowestCost(tries[:logged]), lowestCost(tries[logged:])
	if len(tries) != logged+more || after >= before || after > 1.1 {
		t.Errorf("%d tries; the lowest cost went from %g to %g", len(tries), before, after)
	}
}

func TestLearnsFromAnEarlierSearch(t *testing.T) {
	small, large := tiled(512), tiled(2048)
	earlier := replay(t, small.space, Options{Seed: 9, Budget: 100}, 1, small.measure).Tries()
	optimum := large.optimum(t)
	cold := large.meanShare(t, optimum, Options{Budget: 20}, 1, 8)
	warm := large.meanShare(t, optimum, Options{Budget: 20, Earlier: earlier}, 1, 8)
	if warm < cold+0.03 {
		t.Errorf("reached %.3f of the best with the earlier search, and %.3f without", warm, cold)
	}
	first := start(t, large.space, Options{Earlier: earlier}).Ask(1)[0]
	if small.measure(first).Cost != lowestCost(earlier) {
		t.Errorf("the first point, %d, is not the earlier best", first)
	}
}

func TestRecoversFromAMisleadingEarlierSearch(t *testing.T) {
	p := bowl(5, 10)
	opposite := func(index int64) Outcome { return Outcome{Cost: math.Exp(-p.measure(index).Cost)} }
	earlier := replay(t, p.space, Options{Budget: 80}, 1, opposite).Tries()
	got := p.meanShare(t, 1, Options{Budget: 80, Earlier: earlier}, 1, 4)
	if got < 0.85 {
		t.Errorf("reached %.3f of the best", got)
	}
}
