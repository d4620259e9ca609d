package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/space"
)

// A compiledPoint is a point that passed, and what it ran.
type compiledPoint struct {
	*plannedPoint
	measure.Compilation
}

// sameCodeNotes tells of each axis that changes what is given to the compiler, but never
// what comes out. Its macro is probably misspelt, and its values are one kernel.
func (d *deviceRun) sameCodeNotes() (notes []record.Note) {
	bySweep := map[*plannedSweep][]compiledPoint{}
	for _, p := range d.compiled {
		bySweep[p.sweep] = append(bySweep[p.sweep], p)
	}
	enough := 1
	if len(d.searches) > 0 { // whose few pairs may all lie where the macro is not used
		enough = 10
	}
	for _, sweep := range d.plan.sweeps {
		for i, c := range sweep.columns {
			inStep := func(other space.Column) bool { return other.Stride == c.Stride && len(other.Texts) == len(c.Texts) }
			if len(c.Texts) < 2 || slices.IndexFunc(sweep.columns, inStep) < i || samePairs(c, bySweep[sweep]) < enough {
				continue
			}
			var names []string
			for _, other := range sweep.columns {
				if inStep(other) {
					names = append(names, other.Name)
				}
			}
			notes = append(notes, record.Note{Subject: d.label(), Text: fmt.Sprintf(
				"%s: all the values of %s compile to the same code, so what they define has no effect; is a macro misspelt, or unused?",
				record.ShortName(sweep.id.Benchmark), strings.Join(names, " and "))})
		}
	}
	return notes
}

// samePairs counts the pairs of points that differ only along one axis, and have the same
// code from different sources or options. It is 0 if any such pair has different code, or if
// some value never passed, since that may be the very one that changes the code.
func samePairs(c space.Column, points []compiledPoint) (pairs int) {
	first, passed := map[space.Index]compiledPoint{}, make([]bool, len(c.Texts))
	for _, p := range points {
		passed[c.Position(p.index)] = true
		rest := p.index - space.Index(c.Position(p.index))*c.Stride
		other, ok := first[rest]
		switch {
		case !ok:
			first[rest] = p
		case other.Code != p.Code:
			return 0
		case other.Sources != p.Sources:
			pairs++
		}
	}
	if slices.Contains(passed, false) {
		return 0
	}
	return pairs
}
