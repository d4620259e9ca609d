package search

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// A problem is a made-up space and its costs.
type problem struct {
	space   Space
	measure func(index int64) Outcome
}

func numbers(values ...float64) Dimension { return Dimension{Len: len(values), Numbers: values} }

// steps returns n numbers, from first on.
func steps(n int, first, step float64) Dimension {
	values := make([]float64, n)
	for i := range values {
		values[i] = first + float64(i)*step
	}
	return numbers(values...)
}

// coordinates returns a point's numbers, or the positions of values that are not numbers.
func coordinates(dimensions []Dimension, index int64) []float64 {
	x := make([]float64, len(dimensions))
	for d, dim := range slices.Backward(dimensions) {
		value := index % int64(dim.Len)
		if x[d] = float64(value); dim.Numbers != nil {
			x[d] = dim.Numbers[value]
		}
		index /= int64(dim.Len)
	}
	return x
}

// scatter maps an index to a number in [0, 1) that looks random.
func scatter(index int64, salt uint64) float64 {
	var source rand.PCG
	source.Seed(uint64(index), salt)
	source.Uint64()
	return float64(source.Uint64()>>11) / (1 << 53)
}

// bowl has n dimensions of size numbers around 0. Its cost is 1 at one inner point, and
// rises from there along valleys that follow no single axis.
func bowl(n, size int) problem {
	var p problem
	for range n {
		p.space.Dimensions = append(p.space.Dimensions, steps(size, -float64(size/2), 1))
	}
	p.measure = func(index int64) Outcome {
		cost, last := 1.0, 0.0
		for d, x := range coordinates(p.space.Dimensions, index) {
			off := (x - float64((d%3-1)*size/4)) / float64(size)
			cost += 2*off*off + 2*(off+last)*(off+last)
			last = off
		}
		return Outcome{Cost: cost}
	}
	return p
}

// tiled imitates a tiled matrix product of size n, with 36,864 combinations. Reuse pulls
// towards large tiles, and too few blocks or too many registers away from them. One
// variant is slower, one is wrong, and tiles that are too large fail.
func tiled(n float64) problem {
	tile, work := numbers(16, 32, 48, 64, 96, 128, 192, 256), numbers(1, 2, 4, 8)
	dimensions := []Dimension{tile, tile, work, work, numbers(4, 8, 16, 32), numbers(0, 1, 2), {Len: 3}}
	threads := func(x []float64) float64 { return x[0] / x[2] * x[1] / x[3] }
	valid := func(index int64) bool { return threads(coordinates(dimensions, index)) <= 1024 }
	return problem{Space{dimensions, valid}, func(index int64) Outcome {
		x := coordinates(dimensions, index)
		rows, columns, depth, padding, variant := x[0], x[1], x[4], x[5], x[6]
		if variant == 1 || (rows+columns+padding)*depth > 8192 {
			return Outcome{Failed: true}
		}
		blocks := math.Ceil(n/rows) * math.Ceil(n/columns)
		cost := math.Ceil(blocks/64) * rows * columns * n
		cost *= 1 + 16/rows + 16/columns + 1/x[2] + 1/x[3] + 2/depth
		cost *= max(1, 128/threads(x)) * max(1, x[2]*x[3]/40)
		cost *= 1 + 0.1*math.Abs(padding-1) + 0.1*(2-variant) + 0.02*scatter(index, 1)
		return Outcome{Cost: cost}
	}}
}

// optimum tries every point.
func (p problem) optimum(tb testing.TB) float64 {
	return lowestCost(replay(tb, p.space, Options{Budget: math.MaxInt}, 1, p.measure).Tries())
}

// meanShare returns the mean over some seeds of optimum over the lowest cost found.
func (p problem) meanShare(tb testing.TB, optimum float64, options Options, ahead, seeds int) (share float64) {
	for seed := range seeds {
		options.Seed = uint64(seed)
		share += optimum / lowestCost(replay(tb, p.space, options, ahead, p.measure).Tries()) / float64(seeds)
	}
	return share
}

func start(t interface{ Fatal(...any) }, space Space, options Options) *Strategy {
	s, err := New(space, options)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// replay runs a search to its end, with up to ahead points asked for and not yet told.
func replay(tb testing.TB, space Space, options Options, ahead int, measure func(int64) Outcome) *Strategy {
	tb.Helper()
	s := start(tb, space, options)
	for queue := s.Ask(ahead); len(queue) > 0; queue = append(queue[1:], s.Ask(1)...) {
		s.Tell(queue[0], measure(queue[0]))
	}
	return s
}

// lowestCost is infinite if every try failed.
func lowestCost(tries []Try) float64 {
	lowest := math.Inf(1)
	for _, try := range tries {
		if !try.Failed {
			lowest = min(lowest, try.Cost)
		}
	}
	return lowest
}
