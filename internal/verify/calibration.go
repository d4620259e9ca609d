package verify

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A calibration is what a reference has told of its rounding. In a trial it runs on x + d and on
// x - d, where d moves each operand by a few last bits. Half the difference of the two results is
// the effect of the operands' precision. The distance of their mean from the result for x is the
// reference's own rounding.
//
// Allowances only ever grow, and trials are seeded. So a verdict is the one that all trials would
// give, though most are never made.
type calibration struct {
	trials int
	// impossible says that the reference has no operand to move, or fails once they are moved.
	impossible bool
	allowed    [][][]workload.Magnitude // by output, column and element
}

const (
	// firstTrials show the usual error among elements of like size. The rest are for an element
	// that is more sensitive than those, which a few trials can miss by chance.
	firstTrials, allTrials = 3, 12
	// The largest of all trials is about twice the root mean square of an element's errors, and
	// the largest of the first ones typically 1.25 times.
	ownWeight, usualWeight = 1 / 2.0, 1 / 1.25
	// neighbours is how many sampled elements of like size give the usual error.
	neighbours = 64
	// ownRounding times the reference's own rounding is allowed in float32 and float64. It is less
	// than those types' steps, as it already holds the effect of a long sum.
	ownRounding = 48
	// float64Distance times the reference's distance from its result in float64 is allowed.
	float64Distance = 4
	// maxCalibrations are kept for later points.
	maxCalibrations = 16
)

// judged returns the outputs that the reference gives.
func (j *judge) judged() []*output {
	return slices.DeleteFunc(slices.Clone(j.outputs), func(o *output) bool { return o.judge == nil })
}

// recallCalibration takes up what an earlier point with the same reference has learnt.
func (j *judge) recallCalibration() {
	if judged := j.judged(); len(judged) > 0 && j.calibrations[judged[0].Want.ID] != nil {
		j.calibration = j.calibrations[judged[0].Want.ID]
		j.applyCalibration()
	}
}

// calibrate makes the next trials, and reports whether the allowances of o may have grown.
func (j *judge) calibrate(o *output) (learnt bool, err error) {
	if o.judge == nil {
		return false, nil
	}
	if j.calibration == nil {
		j.newCalibration()
	}
	cal := j.calibration
	if cal.impossible || cal.trials == allTrials {
		return false, nil
	}
	until := firstTrials
	if cal.trials > 0 {
		until = allTrials
	}
	var memory scratch
	for ; cal.trials < until && !cal.impossible; cal.trials++ {
		memory.reclaim()
		err := j.trial(uint64(cal.trials), &memory)
		if err != nil && j.meter.Corrupted {
			return false, j.reference.Blame(errOnNearbyInputs(err))
		}
		cal.impossible = err != nil
	}
	if until == firstTrials && !cal.impossible {
		j.addFloat64Distance()
		for i, o := range j.judged() {
			for k, c := range o.columns {
				o.raiseToUsual(c, cal.allowed[i][k])
			}
		}
	}
	j.applyCalibration()
	j.enter(Stage{Inputs: j.inputs})
	return true, nil
}

func (j *judge) newCalibration() {
	j.calibration = &calibration{}
	judged := j.judged()
	for _, o := range judged {
		columns := make([][]workload.Magnitude, len(o.columns))
		for k := range columns {
			columns[k] = make([]workload.Magnitude, o.Len)
		}
		j.calibration.allowed = append(j.calibration.allowed, columns)
	}
	if id := judged[0].Want.ID; id != 0 {
		if len(j.calibrations) == maxCalibrations {
			clear(j.calibrations)
		}
		j.calibrations[id] = j.calibration
	}
}

func (j *judge) applyCalibration() {
	for i, o := range j.judged() {
		for k, c := range o.columns {
			r := &o.rounding[k]
			r.Measured = j.calibration.allowed[i][k]
			if j.calibration.impossible {
				byType := j.byTypeAndScale(o, c)
				r.Relative, r.Floor = max(r.Relative, r.Weight*byType.Relative), max(r.Floor, r.Weight*byType.Floor)
			}
		}
	}
}

func (j *judge) trial(seed uint64, memory *scratch) error {
	up, err := j.runNearby(seed, 1, wideSteps, memory)
	if err != nil {
		return err
	}
	down, err := j.runNearby(seed, -1, wideSteps, memory)
	if err != nil {
		return err
	}
	for i, o := range j.judged() {
		if o.Unordered > 0 || o.FilledBy != "" { // on nearby inputs its elements may be in other places
			continue
		}
		for k, c := range o.columns {
			allowance, allowed, number := j.allowance(o, c), j.calibration.allowed[i][k], c.Element
			raw.Chunks(o.Len, func(lo, hi int) {
				var values [3][run]float64
				for ; lo < hi; lo += run {
					end := min(lo+run, hi)
					for side, data := range [][]byte{o.Want.Bytes, up[i], down[i]} {
						number.Read(values[side][:end-lo], o.Element.Column(o.Element.Slice(data, lo, end), c.Component))
					}
					for at, want := range values[0][:end-lo] {
						raise(&allowed[lo+at], allowance(want, values[1][at], values[2][at]))
					}
				}
			})
		}
	}
	return nil
}

// raise lifts an allowance, unless the reference was not finite there.
func raise(allowed *workload.Magnitude, to float64) {
	if to < math.MaxFloat64/2 {
		*allowed = max(*allowed, workload.MagnitudeOf(to))
	}
}

// allowance returns the rule that turns one element's results in a trial into what it is allowed.
func (j *judge) allowance(o *output, c column) func(want, up, down float64) float64 {
	if !c.Element.Float { // an integer may be whatever nearby operands make it, as at a tie
		return func(want, up, down float64) float64 { return max(math.Abs(up-want), math.Abs(down-want)) }
	}
	operands, _ := j.operandFormat()
	own := formats[c.Element.Precision]
	effectWeight, roundingWeight := operands.limit(j.terms(o))/wideStepsRMS, float64(ownRounding)
	if operands.narrow() {
		working := j.workingFormat(c.Element)
		effectWeight = working.steps * min(1, working.step()/operands.step())
		roundingWeight = effectWeight
	}
	var ownStep float64 // a coarser result's last bit may flip for the least of causes
	if own.precision < operands.precision {
		ownStep = own.step()
	}
	return func(want, up, down float64) float64 {
		flip := ownStep * max(math.Abs(want), math.Abs(up), math.Abs(down))
		effect, rounding := max(math.Abs(up/2-down/2)-flip, 0), max(math.Abs(up/2+down/2-want)-flip, 0)
		return ownWeight * math.Hypot(effectWeight*effect, roundingWeight*rounding)
	}
}

// raiseToUsual lifts each element's allowance to the median of those of like size.
func (o *output) raiseToUsual(c column, allowed []workload.Magnitude) {
	if !c.Element.Float || len(c.sample) == 0 {
		return
	}
	usual, from := make([]workload.Magnitude, math.MaxUint16+1), 0 // by the expected value's size
	for lo := 0; lo < len(c.sample); lo += neighbours {
		hi := min(lo+neighbours, len(c.sample))
		var group []workload.Magnitude
		for _, v := range c.sample[max(hi-neighbours, 0):hi] {
			group = append(group, allowed[v.index])
		}
		slices.Sort(group)
		var median workload.Magnitude
		raise(&median, group[len(group)/2].Float64()*usualWeight/ownWeight)
		end := int(workload.MagnitudeOf(c.sample[hi-1].want)) + 1
		if hi == len(c.sample) {
			end = len(usual)
		}
		for ; from < end; from++ {
			usual[from] = median
		}
	}
	o.eachWanted(c.Component, func(i int, want float64) {
		allowed[i] = max(allowed[i], usual[workload.MagnitudeOf(want)])
	})
}

// addFloat64Distance uses the reference's version in float64, if it has one that runs.
func (j *judge) addFloat64Distance() {
	if j.reference.InFloat64 == nil {
		return
	}
	inputs := map[string][]byte{}
	for _, a := range j.reference.Arrays {
		if a.Initial.Bytes != nil {
			inputs[a.Name] = a.Initial.Bytes
		}
	}
	results, err := j.reference.InFloat64(inputs)
	if err != nil {
		return // not every operation has a float64 version, and the trials stand without it
	}
	for i, o := range j.judged() {
		precise, parts := results[o.judge.Name], len(o.columns)
		for k, c := range o.columns {
			if !c.Element.Float || len(precise) != o.Len*parts {
				continue
			}
			o.eachWanted(c.Component, func(at int, want float64) {
				raise(&j.calibration.allowed[i][k][at], ownWeight*float64Distance*math.Abs(want-precise[at*parts+k]))
			})
		}
	}
}

// runNearby returns the reference's results once its operands are moved a little. The seed picks
// each one's move, and direction turns them all round.
func (j *judge) runNearby(seed uint64, direction, mostSteps int, memory *scratch) ([][]byte, error) {
	return j.runEdited(memory, func(i int, a *workload.Array) (workload.Data, bool) {
		return moveLastBits(a, rand.NewPCG(seed, uint64(i)).Uint64(), direction, mostSteps, memory)
	})
}

// runEdited returns the reference's results on the operands that edit makes from its arrays.
func (j *judge) runEdited(memory *scratch, edit func(i int, a *workload.Array) (_ workload.Data, changed bool)) ([][]byte, error) {
	nearby, moved := j.reference.Clone(), false
	for i, a := range nearby.Arrays {
		if isOperand(a) {
			data, changed := edit(i, a)
			a.Initial, moved = data, moved || changed
		}
	}
	if !moved {
		return nil, errNoOperands
	}
	judged := j.judged()
	results := make([][]byte, len(judged))
	for i, o := range judged {
		keepResult(nearby.Arrays[slices.Index(j.reference.Arrays, o.judge)], &results[i], memory)
	}
	j.enter(Stage{Reference: true, Inputs: j.inputs})
	if err := j.runOnce(nearby); err != nil {
		return nil, err
	}
	for i, o := range judged {
		results[i] = o.InOrder(results[i])
	}
	return results, nil
}
