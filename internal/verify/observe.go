package verify

import (
	"bytes"
	"errors"
	"sort"

	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Use is what an op was seen to do with an array. An extent is one past the last such element.
type Use struct {
	Name    string
	Written int // the extent of the elements that it writes
	Read    int // the extent of those whose initial values matter to some result
	Count   int // of the elements that it writes
}

// ErrPartlyLaunched says that an op has more results when it is given more blocks.
var ErrPartlyLaunched = errors.New("the launch does not cover the work, or the kernel has no bounds")

// Observe runs a resolved case of one launch several times, to see how it uses its arrays. They
// must all be updated in place, start with random values, and be longer than it needs.
func (v *Verifier) Observe(c workload.Case) ([]Use, error) {
	o := observer{Verifier: v, c: c}
	own := o.initial(-1, 0)
	results, err := o.results(c, own)
	if err != nil {
		return nil, err
	}
	if err := o.checkCovered(results); err != nil {
		return nil, err
	}
	var uses []Use
	for i, a := range c.Arrays {
		use, err := o.use(i, results, changed(a, own[i], results[i]))
		if err != nil {
			return nil, err
		}
		uses = append(uses, use)
	}
	return uses, nil
}

type observer struct {
	*Verifier
	c workload.Case
}

// checkCovered makes sure that more blocks would find no more work. They may write one value that does
// not depend on the inputs, as a block past the end writes a partial sum of 0.
func (o observer) checkCovered(results [][]byte) error {
	larger := o.c.Clone()
	for dim := range larger.Steps[0].Shape.Dims {
		larger.Steps[0].Shape.Grid[dim] *= 2
	}
	own, others := o.initial(-1, 0), make([][]byte, len(results))
	for i := range others {
		others[i] = o.initial(i, 0)[i]
	}
	more, err := o.results(larger, own)
	if err != nil {
		return err
	}
	again, err := o.results(larger, others)
	if err != nil {
		return err
	}
	for i, a := range o.c.Arrays {
		written, depends := changed(a, own[i], results[i]), changed(a, more[i], again[i])
		var filler []byte
		for at, now := range changed(a, own[i], more[i]) {
			if now == written[at] {
				continue
			}
			value := a.Element.Slice(more[i], at, at+1)
			if depends[at] || filler != nil && !bytes.Equal(value, filler) {
				return ErrPartlyLaunched
			}
			filler = value
		}
	}
	return nil
}

// use finds how one array is used, given the results of the first run and what that changed in it.
func (o observer) use(array int, results [][]byte, written []bool) (use Use, err error) {
	a, other := o.c.Arrays[array], o.initial(array, 0)
	again, err := o.results(o.c, other)
	if err != nil {
		return use, err
	}
	use.Name = a.Name
	// An element may have been given the value that it had, but hardly twice.
	for i, also := range changed(a, other[array], again[array]) {
		if written[i] = written[i] || also; written[i] {
			use.Written, use.Count = i+1, use.Count+1
		}
	}
	use.Read = sort.Search(a.Len, func(from int) bool {
		var got [][]byte
		if err == nil {
			got, err = o.results(o.c, o.initial(array, from))
		}
		return err != nil || o.same(got, results, array, written)
	})
	return use, err
}

// initial returns each array's initial values. One array has others, from an element on.
func (o observer) initial(array, from int) (all [][]byte) {
	for i, a := range o.c.Arrays {
		data := a.Initial.Bytes
		if i == array { // its own values backwards are other values of the same range
			data = raw.Clone(data)
			for at := from; at < a.Len; at++ {
				copy(a.Element.Slice(data, at, at+1), a.Element.Slice(a.Initial.Bytes, a.Len-1-at, a.Len-at))
			}
		}
		all = append(all, data)
	}
	return all
}

func (o observer) results(c workload.Case, initial [][]byte) ([][]byte, error) {
	c = c.Clone()
	results := make([][]byte, len(c.Arrays))
	for i, a := range c.Arrays {
		a.Initial = workload.Data{Bytes: initial[i]}
		keepResult(a, &results[i], &scratch{})
	}
	return results, o.runOnce(c)
}

// same reports whether two runs gave the same results. Of the array whose initial values
// differed, only the elements that are written count.
func (o observer) same(got, want [][]byte, array int, written []bool) bool {
	const atomics = 1e-5 // which may add up in any order
	for i, a := range o.c.Arrays {
		expected := workload.Array{Element: a.Element, Len: a.Len, Role: workload.Output, Want: workload.Data{Bytes: want[i]}}
		if a.Element.AllFloats() {
			expected.Tolerance.Relative = atomics
		}
		if i == array {
			expected.Written = func(at int) bool { return written[at] }
		}
		if count, _ := expected.Differences(got[i]); count > 0 {
			return false
		}
	}
	return true
}

// changed reports for each element whether it differs.
func changed(a *workload.Array, before, after []byte) []bool {
	differs := make([]bool, a.Len)
	for i := range differs {
		differs[i] = !bytes.Equal(a.Element.Slice(before, i, i+1), a.Element.Slice(after, i, i+1))
	}
	return differs
}
