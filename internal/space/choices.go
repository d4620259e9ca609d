package space

import (
	"cmp"
	"iter"
	"slices"
)

// At returns the point's value on the axis at this place in its name.
func (p Point) At(column int) any {
	c := &p.layout.Columns[column]
	return c.values[c.Position(p.index)]
}

// InC returns that value as a macro's.
func (p Point) InC(column int) string { return p.layout.Columns[column].InC(p.index) }

// AtFirstChoices returns the point that a reference runs at. It has p's conditions, and
// each choice at the first value that was declared, whatever -axis says. Stated values
// replace either.
func (p Point) AtFirstChoices(stated map[string]any) Point {
	single := *p.layout
	single.Columns, single.size = nil, 1
	for column, axis := range slices.Concat(single.space.Dimensions...) {
		value := p.At(column)
		if axis.Tunable {
			if value = axis.Default[0]; axis.OnCPU != nil && !single.device.GPU {
				value = axis.OnCPU[0]
			}
		}
		single.Columns = append(single.Columns, axis.column([]any{cmp.Or(stated[axis.Name], value)}))
	}
	return single.At(0)
}

// Others yields some other points of p's space as it was declared: first those that differ
// from p in one dimension, and then a few that follow it.
func (p Point) Others() iter.Seq[Point] {
	const following, farthest = 8, 1 << 20
	return func(yield func(Point) bool) {
		l, from := p.layout, p.index
		if len(l.overrides) > 0 {
			l, _ = l.space.Layout(l.benchmark, l.device, nil) // which passed with them
			from = 0
		}
		keeps := l.Keeps(Filter{})
		for _, c := range slices.Backward(l.Columns) {
			for position := range c.Texts {
				if index := from + Index(position-c.Position(from))*c.Stride; index != from && keeps(index) && !yield(l.At(index)) {
					return
				}
			}
		}
		for step, found := Index(1), 0; step <= min(l.size, farthest) && found < following; step++ {
			if index := (from + step) % l.size; keeps(index) {
				if found++; !yield(l.At(index)) {
					return
				}
			}
		}
	}
}
