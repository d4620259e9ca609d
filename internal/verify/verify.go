// Package verify decides whether a kernel's results are right. It gets the expected values from
// the case's reference, works out how much error is rounding, refuses a tolerance that would
// pass a wrong result, and tries other kinds of input. docs/verification.md is its manual.
//
// Package measure launches the cases, and makes the checks that belong to a sample.
package verify

import (
	"errors"
	"slices"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Verifier judges cases on one meter's device.
type Verifier struct {
	// Watch, if set, is told whenever the stage changes.
	Watch func(Stage)

	meter        *measure.Meter
	stage        Stage
	calibrations map[uint64]*calibration // by the ID of a reference's first result
	sampled      map[sampledKey][]column
}

// A Stage says what is running, so that a crash or a hang can be blamed on it. The zero Stage is
// the kernel on the case's own inputs.
type Stage struct {
	Conditions string `json:",omitempty"` // as given to [Verifier.At]
	Reference  bool   `json:",omitempty"`
	Inputs     string `json:",omitempty"` // the name of another kind
}

// A Report says what a case that passed was checked on.
type Report struct {
	// WorstShare is the largest error of an output with an automatic tolerance, as a share of
	// what it was allowed. It is nil if there is no such output.
	WorstShare *float64 `json:",omitempty"`
	Sizes      int      `json:",omitempty"` // how many checked conditions passed
	Inputs     []string `json:",omitempty"` // the other kinds that passed
	LeftOut    []string `json:",omitempty"` // those on which the reference failed or was not finite
}

// Add takes in another report.
func (r *Report) Add(other Report) {
	if other.WorstShare != nil && (r.WorstShare == nil || *other.WorstShare > *r.WorstShare) {
		r.WorstShare = other.WorstShare
	}
	distinct := func(kinds []string) []string { return lists.Distinct(kinds, func(kind string) string { return kind }) }
	r.Sizes, r.Inputs, r.LeftOut = max(r.Sizes, other.Sizes), distinct(slices.Concat(r.Inputs, other.Inputs)), distinct(slices.Concat(r.LeftOut, other.LeftOut))
}

// New returns a verifier that runs references on the meter.
func New(meter *measure.Meter) *Verifier {
	return &Verifier{meter: meter, calibrations: map[uint64]*calibration{}, sampled: map[sampledKey][]column{}}
}

// Run gives a resolved case its expected values and allowances, and has launch run it on the
// meter. Launch is called again if a result that it took for wrong proves to be rounding.
func (v *Verifier) Run(c workload.Case, launch func(workload.Case) error) (Report, error) {
	j, err := v.expect(c.Clone(), "")
	if err != nil {
		return Report{}, err
	}
	if err := j.checkStrength(); err != nil {
		return Report{}, err
	}
	return j.run(launch)
}

// RunChecked verifies a case at conditions that are never timed. They are small, so their results
// may well be all zeros or all alike, and say nothing of the tolerance.
func (v *Verifier) RunChecked(c workload.Case) (Report, error) {
	j, err := v.expect(c.Clone(), "")
	if err != nil {
		return Report{}, err
	}
	j.lenient = true
	return j.run(v.runUntimed)
}

func (v *Verifier) runUntimed(c workload.Case) error {
	_, err := v.meter.RunUntimed(c)
	return err
}

func (v *Verifier) runOnce(c workload.Case) error {
	_, err := v.meter.RunOnce(c)
	return err
}

// At names the conditions of the cases that follow, such as n=1. It is "" for those of the point in hand.
func (v *Verifier) At(conditions string) { v.setStage(Stage{Conditions: conditions}) }

// enter moves to another stage under the same conditions.
func (v *Verifier) enter(stage Stage) {
	stage.Conditions = v.stage.Conditions
	v.setStage(stage)
}

func (v *Verifier) setStage(stage Stage) {
	if stage != v.stage && v.Watch != nil {
		v.Watch(stage)
	}
	v.stage = stage
}

// A judge holds one case on one set of inputs, with all that is known of its right results.
type judge struct {
	*Verifier
	c           workload.Case       // without its reference
	reference   *workload.Reference // nil if the case has none
	inputs      string              // the name of their kind; empty for the case's own
	lenient     bool                // the results may be of little use: all zeros, say
	outputs     []*output
	calibration *calibration // nil until it is needed
}

// run launches the case until it passes, or fails by more than rounding explains. The allowances
// start from the types alone, which is enough for most right kernels. The reference is asked
// for more only when that fails, since asking costs several runs of it.
func (j *judge) run(launch func(workload.Case) error) (report Report, err error) {
	for {
		for _, o := range j.outputs {
			if o.Tolerance.Auto && slices.ContainsFunc(o.columns, column.isFloat) {
				if report.WorstShare == nil {
					report.WorstShare = new(float64)
				}
				*report.WorstShare, o.WorstShare = 0, report.WorstShare
			}
		}
		j.enter(Stage{Inputs: j.inputs})
		err := launch(j.c)
		mismatch, wrong := errors.AsType[*workload.MismatchError](err)
		if !wrong || j.meter.Corrupted {
			return report, err
		}
		if err := j.reconsider(mismatch, err); err != nil {
			return Report{}, err
		}
	}
}

// reconsider returns nil if more runs of the reference show that a mismatch is only rounding.
// Otherwise it returns the failure, with what is known of its size.
func (j *judge) reconsider(mismatch *workload.MismatchError, failure error) error {
	o := j.outputOf(mismatch.Array)
	if o == nil || !o.isFiniteWhereExpected(mismatch.Got) {
		return failure
	}
	for {
		learnt, err := j.calibrate(o)
		switch {
		case err != nil:
			return err
		case !learnt:
			return j.explain(o, mismatch, failure)
		case o.Rounding == nil: // its tolerance is stated, and rounding serves only the message
			if o.timesRounding(mismatch.Got) <= 1 {
				return j.explain(o, mismatch, failure)
			}
		case o.passes(mismatch):
			return j.checkAutomatic(o)
		}
	}
}

func (j *judge) outputOf(a *workload.Array) *output {
	for _, o := range j.outputs {
		if o.Array == a {
			return o
		}
	}
	return nil
}
