package verify

import (
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// maxKeptOtherInputs is the largest case whose results on other kinds of input are kept for
// later points. There are several kinds, and all would be held at once.
const maxKeptOtherInputs = 64 << 20

// expect returns the judge of a case that it may change. The reference runs only if no earlier
// point had the same one.
func (v *Verifier) expect(c workload.Case, inputs string) (*judge, error) {
	return v.expectOn(c, inputs, &scratch{})
}

// expectOn is expect, with memory for the results that no later point will have.
func (v *Verifier) expectOn(c workload.Case, inputs string, memory *scratch) (*judge, error) {
	j := &judge{Verifier: v, c: c, reference: c.Reference, inputs: inputs}
	j.c.Reference = nil
	if j.reference != nil {
		if err := j.takeExpectedValues(memory); err != nil {
			return nil, j.reference.Blame(err)
		}
	}
	if err := c.SettleExpected(); err != nil {
		return nil, err
	}
	for _, a := range c.Arrays {
		// An exact comparison with stated values needs nothing from this package.
		if a.Judge != nil || a.Want.Bytes != nil && a.Tolerance != (workload.Tolerance{}) {
			j.outputs, a.Judge = append(j.outputs, v.output(a)), nil
		}
	}
	for _, o := range j.outputs {
		j.setRounding(o)
	}
	j.recallCalibration()
	return j, nil
}

func (j *judge) takeExpectedValues(memory *scratch) error {
	ref := j.reference
	judged := slices.DeleteFunc(slices.Clone(j.c.Arrays), func(a *workload.Array) bool { return a.Judge == nil })
	keeps := (ref.Key != "" || !ref.Opaque()) && (j.inputs == "" || ref.Footprint() <= maxKeptOtherInputs)
	var identity string
	if keeps {
		identity = ref.Identity()
	}
	keys := func(a *workload.Array) []any {
		return []any{j.meter.Info.ID, ref.Key, identity, slices.Index(ref.Arrays, a.Judge)}
	}
	known := keeps
	for i := 0; known && i < len(judged); i++ {
		judged[i].Want, known = workload.Recall(keys(judged[i])...)
	}
	if known {
		return nil
	}
	if keeps {
		memory = &scratch{}
	}
	if err := j.runReference(judged, memory); err != nil {
		return err
	}
	for i := 0; keeps && i < len(judged); i++ {
		judged[i].Want = workload.Keep(judged[i].Want.Bytes, keys(judged[i])...)
	}
	return nil
}

// runReference gives each array what the reference's first launch leaves, and holds its later
// launches to that. They start from other poisons, so an element that is not written differs.
func (j *judge) runReference(judged []*workload.Array, memory *scratch) error {
	var unsteady error // kept out of the meter, which would explain it as a kernel's fault
	for _, a := range judged {
		a.Want, a.Judge.ChecksOnlyRead = workload.Data{}, true
		a.Judge.Checks = []func([]byte) error{func(got []byte) error {
			if a.Want.Bytes == nil {
				a.Want.Bytes = memory.clone(got)
			} else if unsteady == nil && !raw.Equal(got, a.Want.Bytes) {
				unsteady = j.checkSteady(a, got)
			}
			return nil
		}}
	}
	j.enter(Stage{Reference: true, Inputs: j.inputs})
	if err := j.runUntimed(j.reference.Case); err != nil {
		return err
	}
	return unsteady
}

// checkSteady compares a later result of the reference with its first. Atomic additions may
// come in any order, so where rounding is allowed, only a plain error counts.
func (j *judge) checkSteady(a *workload.Array, later []byte) error {
	if err := j.c.SettleExpected(); err != nil {
		return err
	}
	first := *a
	if a.Tolerance.Auto || j.inputs != "" {
		for _, c := range newOutput(a, nil).columns {
			var allowed workload.Rounding
			if c.Element.Float {
				allowed.Relative = formats[c.Element.Precision].plainError
				allowed.Floor = allowed.Relative * c.scale
			}
			first.Rounding = append(first.Rounding, allowed)
		}
	}
	count, place := first.Differences(a.InOrder(later))
	if count == 0 {
		return nil
	}
	return fmt.Errorf("%s: %d of its %d elements, from %s on, are left unwritten or differ from run to run: "+
		"an output that is also read needs initial values, one that is partly written needs a smaller count or must say which part, "+
		"sums in any order need a tolerance, results in any order must say so, and random numbers need the same seed each time", a.Name, count, a.Len, place)
}

// checkReferenceWorks refuses expected values that a kernel which does nothing would give.
func (j *judge) checkReferenceWorks() error {
	var idle *output
	works := false
	for _, o := range j.outputs {
		if o.judge == nil {
			continue
		}
		if !slices.ContainsFunc(o.columns, func(c column) bool { return len(c.sample) > 0 }) {
			if finite, _ := o.countFinite(); finite == 0 {
				return fmt.Errorf("%s ends with no finite value, so it would check nothing: are the inputs in the kernel's range?", o.Name)
			}
		}
		if o.Role == workload.State || o.exact().MustChange() {
			works = true
		} else {
			idle = o
		}
	}
	if idle != nil && !works {
		return fmt.Errorf("%s is left unwritten, so a kernel that does nothing would pass: is it an input?", idle.Name)
	}
	return nil
}

// exact returns the array without any allowance.
func (o *output) exact() *workload.Array {
	exact := *o.Array
	exact.Tolerance, exact.Rounding = workload.Tolerance{}, nil
	return &exact
}

// keepResult has an array's result copied.
func keepResult(a *workload.Array, result *[]byte, memory *scratch) {
	a.ChecksOnlyRead = true
	a.Checks = []func([]byte) error{func(got []byte) error {
		*result = memory.clone(got)
		return nil
	}}
}
