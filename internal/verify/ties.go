package verify

import (
	"slices"

	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// dependsOnTies reports whether an output of integers, such as the indices of a top-k, depends
// on the order in which the reference takes equal values. A kernel may take them in another.
//
// Ties are broken in two ways. Zeros become positive in both, so a threshold at zero gives the
// same result twice, and a mistake there is still found.
func (j *judge) dependsOnTies(o *output) bool {
	at := slices.Index(j.judged(), o)
	if at < 0 || !slices.ContainsFunc(o.columns, func(c column) bool { return !c.isFloat() }) {
		return false
	}
	defer j.enter(Stage{Inputs: j.inputs})
	var memory scratch
	var results [2][]byte
	for way := range results {
		all, err := j.runEdited(&memory, func(_ int, a *workload.Array) (workload.Data, bool) {
			return breakTies(a, way, &memory)
		})
		if err != nil {
			return false
		}
		results[way] = all[at]
	}
	return slices.ContainsFunc(o.columns, func(c column) bool {
		return !c.isFloat() && !raw.Equal(o.Element.Column(results[0], c.Component), o.Element.Column(results[1], c.Component))
	})
}

// breakTies returns an operand in which zeros, and neighbours that were equal, differ by a few
// last bits. The two ways, 0 and 1, put them in opposite orders.
func breakTies(a *workload.Array, way int, memory *scratch) (data workload.Data, changed bool) {
	if !a.Initial.AnyValue {
		return a.Initial, false
	}
	const period = 7 // so that zeros a power of two apart differ too
	edited := memory.clone(a.Initial.Bytes)
	a.Element.EditColumns(edited, func(number *dtype.Element, column []byte) {
		if !number.Float {
			return
		}
		changed = true
		f, value := formats[number.Precision], make([]float64, 1)
		for i := range len(column) / number.Size {
			bytes := number.Slice(column, i, i+1)
			number.Read(value, bytes)
			if value[0] == 0 {
				value[0] = f.least * float64([]int{1 + i%period, period - i%period}[way])
			} else if i%2 == way {
				value[0] *= 1 - f.step()
			}
			number.Write(bytes, value)
		}
	})
	return workload.Data{Bytes: edited}, changed
}
