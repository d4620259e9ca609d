package workload

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// An array of structs, vectors or complex numbers is judged as columns: one array of
// plain numbers for each number of its element. So padding is never compared.

// columns yields each column, and where it lies in an element.
func (a *Array) columns(yield func(*Array, dtype.Component) bool) {
	floats := slices.ContainsFunc(a.Element.Fields, func(c dtype.Component) bool { return c.Element.Float })
	for _, c := range a.Element.Fields {
		column := *a
		column.Element, column.path, column.Checks = *c.Element, c.Path, nil
		column.Initial, column.Want = Data{Bytes: a.gather(a.Initial.Bytes, c)}, Data{Bytes: a.gather(a.Want.Bytes, c)}
		if floats && !c.Element.Float { // such as an index beside a distance
			column.Tolerance = Tolerance{}
		}
		if !yield(&column, c) {
			return
		}
	}
}

// gather returns one column of data, or nil for nil.
func (a *Array) gather(data []byte, c dtype.Component) []byte {
	if data == nil {
		return nil
	}
	width, stride := c.Element.Size, a.Element.Size
	column := raw.Make(Bytes(a.Len, width))
	raw.Chunks(a.Len, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			copy(column[i*width:][:width], data[i*stride+c.Offset:])
		}
	})
	return column
}

// verifyColumns is [Array.Verify] without the checks.
func (a *Array) verifyColumns(got []byte, poison *uint32) error {
	if a.Role != Input && a.Want.Bytes == nil || bytes.Equal(got, a.Exact().Bytes) {
		return nil
	}
	var poisoned []byte
	if a.Role == Output && poison != nil {
		poisoned = raw.Pattern(*poison, 0, a.Size())
	}
	for column, c := range a.columns {
		if poisoned != nil { // a column of poison is no longer a repeated word
			column.Role, column.Initial.Bytes = InPlace, a.gather(poisoned, c)
		}
		if err := column.Verify(a.gather(got, c), poison); err != nil {
			return err
		}
	}
	return nil
}

// checkColumnsTolerance refuses a tolerance that swallows every column to which it
// applies. One may well be near zero, as the imaginary part of a real result is.
func (a *Array) checkColumnsTolerance() (err error) {
	if a.Tolerance == (Tolerance{}) {
		return nil
	}
	for column := range a.columns {
		if column.Tolerance != (Tolerance{}) && column.wantsNonzero() {
			if err = column.checkTolerance(); err == nil && (column.hidesZeros || column.hidesInitial) {
				err = fmt.Errorf("the tolerance (%v) is so wide that most of the work could be left undone; narrow it with Tolerance", a.Tolerance)
			}
			if err == nil {
				a.loose = column.loose
				break
			}
		}
	}
	return err
}

// place names an element, or for a column its number there.
func (a *Array) place(i int) string { return fmt.Sprintf("%s[%d]%s", a.Name, i, a.path) }
