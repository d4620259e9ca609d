package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A feature is one way in which two values of a dimension can be alike. The distance
// between two points is a weighted sum over all features, and the weights are learnt.
type feature struct {
	dimension int
	metric    metric
	// coordinates places each value between 0 and 1. The metric unequal needs none.
	coordinates []float64
	prior       float64 // the weight to expect before any evidence
}

type metric int

const (
	unequal metric = iota
	absolute
	squared
)

// The prior weights, for one dimension alone. Only their rough sizes matter.
const (
	priorSwitch     = 0.3
	priorMagnitude  = 1.3
	priorPowerOfTwo = 0.2
	priorAlignment  = 0.25
	priorIdentity   = 0.08 // a number can be special for no reason that the others show
)

func featuresOf(g *grid) (features []feature) {
	// With more dimensions, each is expected to matter less.
	share := 1 / math.Sqrt(float64(len(g.free)))
	for _, d := range g.free {
		numbers := g.Dimensions[d].Numbers
		if len(numbers) <= 2 {
			features = append(features, feature{d, unequal, nil, share * priorSwitch})
			continue
		}
		features = append(features, feature{d, unequal, nil, share * priorIdentity})
		add := func(m metric, prior float64, place func(float64) float64) {
			if coordinates := normalized(numbers, place); coordinates != nil {
				features = append(features, feature{d, m, coordinates, share * prior})
			}
		}
		add(squared, priorMagnitude, magnitude(numbers))
		if slices.ContainsFunc(numbers, func(x float64) bool { return !isPowerOfTwo(x) }) {
			add(absolute, priorPowerOfTwo, powerOfTwo)
			add(absolute, priorAlignment, alignment)
		}
	}
	return features
}

// normalized places each number and scales the results to [0, 1]. It is nil if all are equal.
func normalized(numbers []float64, place func(float64) float64) []float64 {
	places := make([]float64, len(numbers))
	for i, x := range numbers {
		places[i] = place(x)
	}
	low, high := slices.Min(places), slices.Max(places)
	if low == high {
		return nil
	}
	floats.AddConst(-low, places)
	floats.Scale(1/(high-low), places)
	return places
}

// magnitude places numbers by their logarithm, since sizes act by ratio, or by their rank
// where some have no logarithm.
func magnitude(numbers []float64) func(float64) float64 {
	if slices.Min(numbers) > 0 {
		return math.Log
	}
	sorted := slices.Sorted(slices.Values(numbers))
	return func(x float64) float64 {
		rank, _ := slices.BinarySearch(sorted, x)
		return float64(rank)
	}
}

func powerOfTwo(x float64) float64 {
	if isPowerOfTwo(x) {
		return 1
	}
	return 0
}

// alignment is how many times 2 divides x, which makes 96 more like 64 than 80 is.
func alignment(x float64) (times float64) {
	for ; x != 0 && math.Mod(x, 2) == 0; x /= 2 {
		times++
	}
	return times
}

// addDistances adds weight times the distance between value and others[i] to each sums[i].
func (f *feature) addDistances(sums []float64, weight float64, value int, others []int) {
	switch f.metric {
	case unequal:
		for i, other := range others {
			if other != value {
				sums[i] += weight
			}
		}
	case absolute:
		x := f.coordinates[value]
		for i, other := range others {
			sums[i] += weight * math.Abs(x-f.coordinates[other])
		}
	case squared:
		x := f.coordinates[value]
		for i, other := range others {
			sums[i] += weight * (x - f.coordinates[other]) * (x - f.coordinates[other])
		}
	}
}
