package search

import (
	"fmt"
	"math"
	"slices"
)

// A Space is the combinations of its dimensions' values. A point is known by its index,
// a mixed-radix number in which the last dimension varies fastest.
type Space struct {
	Dimensions []Dimension
	// Valid reports whether the constraints allow a point. Nil allows all.
	Valid func(index int64) bool
}

// A Dimension is one axis, or several that move in step.
type Dimension struct {
	Len int
	// Numbers holds the Len values, in any order, or is nil for a switch or strings.
	Numbers []float64
}

// maxSize leaves room in an index for one more switch: see history.
const maxSize = math.MaxInt64 / 2

// A grid is a Space that has been checked.
type grid struct {
	Space
	size    int64   // combinations, valid or not
	strides []int64 // what one step in each dimension adds to an index
	free    []int   // the dimensions with more than one value
}

func newGrid(space Space) (*grid, error) {
	g := &grid{Space: space, size: 1, strides: make([]int64, len(space.Dimensions))}
	g.Dimensions = slices.Clone(g.Dimensions)
	if g.Valid == nil {
		g.Valid = func(int64) bool { return true }
	}
	for d, dim := range slices.Backward(g.Dimensions) {
		switch {
		case dim.Len < 1:
			return nil, fmt.Errorf("dimension %d has no values", d)
		case dim.Numbers != nil && len(dim.Numbers) != dim.Len:
			return nil, fmt.Errorf("dimension %d has %d values and %d numbers", d, dim.Len, len(dim.Numbers))
		case g.size > maxSize/int64(dim.Len):
			return nil, fmt.Errorf("the axes have more than %d combinations", int64(maxSize))
		case slices.ContainsFunc(dim.Numbers, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }):
			g.Dimensions[d].Numbers = nil // they have no distances, so they are as good as strings
		}
		if dim.Len > 1 {
			g.free = append(g.free, d)
		}
		g.strides[d] = g.size
		g.size *= int64(dim.Len)
	}
	return g, nil
}

func (g *grid) contains(index int64) bool { return 0 <= index && index < g.size }

// value returns which of dimension d's values a point has.
func (g *grid) value(index int64, d int) int {
	return int(index / g.strides[d] % int64(g.Dimensions[d].Len))
}

// with returns the point that differs from index only in having this value in dimension d.
func (g *grid) with(index int64, d, value int) int64 {
	return index + int64(value-g.value(index, d))*g.strides[d]
}

// isPowerOfTwo counts 0 in, which usually turns a feature off.
func isPowerOfTwo(x float64) bool {
	fraction, _ := math.Frexp(x)
	return math.Abs(fraction) == 0.5 || x == 0
}

// preference is how much a point is favoured before any evidence. Hardware comes in
// powers of two, so each number that is not one counts against it, less with every try.
func (g *grid) preference(index int64, tries int) float64 {
	others := 0
	for _, d := range g.free {
		if numbers := g.Dimensions[d].Numbers; numbers != nil && !isPowerOfTwo(numbers[g.value(index, d)]) {
			others++
		}
	}
	return math.Exp(-float64(others) * 20 / float64(10+tries))
}

// withSwitchFirst returns the grid with a switch as its first dimension. A point keeps
// its index where the switch is off, and g.size is added where it is on.
func (g *grid) withSwitchFirst() *grid {
	wider := &grid{size: 2 * g.size, strides: slices.Concat([]int64{g.size}, g.strides)}
	wider.Dimensions = slices.Concat([]Dimension{{Len: 2}}, g.Dimensions)
	for _, d := range g.free {
		wider.free = append(wider.free, d+1)
	}
	wider.free = append(wider.free, 0)
	return wider
}

func outsideError(index int64, g *grid) error {
	return fmt.Errorf("point %d is outside a space of %d combinations", index, g.size)
}
