package space

import "slices"

// A Subspace is some of a layout's dimensions, with their combinations numbered as a
// layout's are. It lists each dimension's first column.
type Subspace []Column

// Split separates the dimensions that are conditions from those that are choices: all
// of whose axes are tunable. An index is the sum of an offset from each. Dimensions of
// one value are in neither.
func Split(columns []Column) (conditions, choices Subspace) {
	for i, c := range columns {
		inStep := func(other Column) bool { return other.Stride == c.Stride && len(other.Texts) == len(c.Texts) }
		switch {
		case len(c.Texts) == 1, slices.ContainsFunc(columns[:i], inStep):
		case slices.ContainsFunc(columns, func(other Column) bool { return inStep(other) && !other.Tunable }):
			conditions = append(conditions, c)
		default:
			choices = append(choices, c)
		}
	}
	return conditions, choices
}

// Len returns the number of combinations.
func (s Subspace) Len() int64 {
	size := int64(1)
	for _, c := range s {
		size *= int64(len(c.Texts))
	}
	return size
}

// Offset returns what the nth combination adds to an index.
func (s Subspace) Offset(n int64) (offset Index) {
	for _, axis := range slices.Backward(s) {
		steps := int64(len(axis.Texts))
		offset, n = offset+Index(n%steps)*axis.Stride, n/steps
	}
	return offset
}

// Number returns which of the combinations an index has.
func (s Subspace) Number(index Index) (n int64) {
	for i := range s {
		n = n*int64(len(s[i].Texts)) + int64(s[i].Position(index))
	}
	return n
}

// Varies reports whether a column of the layout moves with one of the dimensions.
func (s Subspace) Varies(c *Column) bool {
	return slices.ContainsFunc(s, func(d Column) bool { return d.Stride == c.Stride && len(d.Texts) == len(c.Texts) })
}

// ListConditions returns the index of the first choice under each set of conditions
// in which the filter may match a point.
func (l *Layout) ListConditions(filter Filter, limit int) ([]Index, error) {
	conditions, choices := Split(l.Columns)
	if conditions.Len() > int64(limit) {
		return nil, ErrTooMany
	}
	matches := l.matcher(filter.Match, choices)
	var indexes []Index
	for n := range conditions.Len() {
		if index := conditions.Offset(n); l.size > 0 && (filter.Match == nil || matches(index)) {
			indexes = append(indexes, index)
		}
	}
	return indexes, nil
}

// Find returns the index of the combination with these values, one for each column.
func Find(columns []Column, texts []string) (index Index, ok bool) {
	if len(texts) != len(columns) {
		return 0, false
	}
	counted := map[Index]bool{} // the strides of dimensions
	for i, c := range columns {
		if position := slices.Index(c.Texts, texts[i]); position > 0 && !counted[c.Stride] {
			index, counted[c.Stride] = index+Index(position)*c.Stride, true
		}
	}
	for i := range columns {
		if len(columns[i].Texts) == 0 || columns[i].Text(index) != texts[i] {
			return 0, false
		}
	}
	return index, true
}
