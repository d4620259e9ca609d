package capture

import (
	"fmt"
	"math"
	"slices"

	"github.com/kernmeter/kernmeter/internal/lists"
)

// A strictness is how the floats of an array that barely changes are compared, as in a small time step.
// The automatic tolerance would pass a kernel that does nothing, and for an array in place the engine refuses it.
type strictness int

const (
	automatic strictness = iota
	lastBits
	exact
)

// checkSpec checks the spec that is to be offered. If that fails, it tries stricter tolerances, and uses that
// need no trust in the probes. It leaves the draft as the first that passes.
func (d *draft) checkSpec(try tryFunc) error {
	probed := lists.Map(d.arrays, func(a *array) use { return a.use })
	type variant struct {
		trustsProbes bool
		strictness
	}
	apply := func(v variant) {
		d.strictness = v.strictness
		for i, a := range d.arrays {
			switch a.use = probed[i]; {
			case v.trustsProbes || a.use == input || a.use == inPlace:
			case a.Changed:
				a.use = inPlace
			default:
				a.use = partialOutput
			}
		}
	}
	var tried []string
	var failure error
	for _, variants := range [][]variant{{{true, automatic}}, {{true, lastBits}, {true, exact}, {false, automatic}, {false, lastBits}, {false, exact}}} {
		var fresh []variant
		for _, v := range variants {
			apply(v)
			if text := d.text(); !slices.Contains(tried, text) && (v.strictness == automatic || !d.varies) {
				tried, fresh = append(tried, text), append(fresh, v)
			}
			if err := d.copyResults(); err != nil {
				return err
			}
		}
		for i, trial := range try(tried[len(tried)-len(fresh):]...) {
			if trial.Err == nil {
				apply(fresh[i])
				return nil
			}
			if failure == nil {
				failure = fmt.Errorf("its spec fails: %s", headline(trial.Err))
			}
		}
	}
	apply(variant{true, automatic})
	return failure
}

// copyResults makes the files of results that the spec names.
func (d *draft) copyResults() error {
	for _, a := range d.arrays {
		if _, out := d.filesOf(a); out == afterFile && !slices.Contains(a.files, afterFile) {
			if err := d.copyData(a, afterFile, d.launch.After(a.index)); err != nil {
				return err
			}
		}
	}
	return nil
}

// tolerance returns that of an output, or "" for none.
func (d *draft) tolerance(a *array) string {
	const steps = 4 // enough for a few operations in another order
	switch {
	case !a.element.AllFloats() && !a.floatFields:
		return ""
	case !a.barelyChanges || d.strictness == automatic && (!a.unread || d.varies):
		return `"auto"`
	case d.strictness == exact || a.floatFields:
		return ""
	}
	return fmt.Sprintf("{ relative = %.1e }", math.Ldexp(steps, 1-a.element.Parts()[0].Element.Precision))
}
