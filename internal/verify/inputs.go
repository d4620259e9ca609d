package verify

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// Other kinds of input look for mistakes of logic, which are gross. They get this many times the
// usual allowance, as equal signs and equal values make rounding errors add up instead of cancel.
const wideRoom, narrowRoom = 32, 2

var (
	errSameInputs = errors.New("the kind changes no input")
	errLeftOut    = errors.New("the reference cannot take the kind")
)

// OtherInputs verifies a resolved case on each other kind of input, but for those named in without.
// It does nothing unless the case has a reference, and an input that may hold any value.
func (v *Verifier) OtherInputs(c workload.Case, without []string) (report Report, err error) {
	if !TakesOtherInputs(c) {
		return report, nil
	}
	own, err := v.expect(c.Clone(), "")
	if err != nil {
		return report, err
	}
	var memory scratch
	if v.meter.Info.SharesMemory {
		own.lendExpected(&memory)
	}
	for i := range kinds {
		for k := &kinds[i]; k != nil; k = k.milder {
			err := errLeftOut
			if !slices.Contains(without, k.name) {
				memory.reclaim()
				err = v.tryKind(c.Clone(), k, own, &memory)
			}
			if errors.Is(err, errLeftOut) {
				report.LeftOut = append(report.LeftOut, k.name)
				continue
			}
			if err == nil {
				report.Inputs = append(report.Inputs, k.name)
			} else if !errors.Is(err, errSameInputs) {
				return report, err
			}
			break
		}
	}
	v.enter(Stage{})
	return report, nil
}

// worthLending is the size of expected values that a later point should rather compute again than find
// kept, where the device's arrays take the host's memory too.
var worthLending int64 = 256 << 20

// lendExpected gives up the memory of large expected values. The judge keeps what it knows of them.
func (j *judge) lendExpected(memory *scratch) {
	for _, o := range j.judged() {
		if o.Size() >= worthLending && workload.Withdraw(o.Want.Bytes) {
			o.notFinite()
			memory.spare, o.Want = append(memory.spare, o.Want.Bytes), workload.Data{}
		}
	}
}

// TakesOtherInputs reports whether [Verifier.OtherInputs] has anything to try on a case. A few
// values are no sample of a kind, and their results show no scale to judge by.
func TakesOtherInputs(c workload.Case) bool {
	return slices.ContainsFunc(openOperands(c), func(a *workload.Array) bool { return a.Len*len(a.Element.Parts()) >= fewValues })
}

// openOperands returns the operands that may be given other values. There are none if the kernel
// reads data that the reference does not, since that may have been made from the rest.
func openOperands(c workload.Case) (open []*workload.Array) {
	if c.Reference == nil {
		return nil
	}
	for _, a := range c.Arrays {
		shared := slices.ContainsFunc(c.Reference.Arrays, func(other *workload.Array) bool { return sameData(a, other) })
		switch {
		case !isOperand(a):
		case !shared && !isConstant(a):
			return nil
		case shared && a.Initial.AnyValue:
			open = append(open, a)
		}
	}
	return open
}

// isConstant reports whether an array starts with one value throughout, as a workspace does.
func isConstant(a *workload.Array) bool {
	data, size := a.Initial.Bytes, a.Element.Size
	return raw.Equal(data[size:], data[:len(data)-size]) && (a.Len > 1 || !slices.ContainsFunc(data, func(b byte) bool { return b != 0 }))
}

func sameData(a, b *workload.Array) bool {
	x, y := a.Initial.Bytes, b.Initial.Bytes
	return len(x) > 0 && len(x) == len(y) && (&x[0] == &y[0] || raw.Equal(x, y))
}

// tryKind verifies a case, which it may change, on one kind of input.
func (v *Verifier) tryKind(c workload.Case, k *kind, own *judge, memory *scratch) error {
	changed := giveInputs(c, k, memory)
	if changed == nil {
		return errSameInputs
	}
	for _, a := range c.Arrays { // what was stated holds only for the case's own inputs
		if a.Checks = nil; a.Judge == nil {
			a.Want, a.Written, a.Tolerance = workload.Data{}, nil, workload.Tolerance{}
		}
	}
	j, err := v.expectOn(c, k.name, memory)
	switch {
	case err != nil && v.meter.Corrupted: // the supervisor asks a new worker, without this kind
		return err
	case err != nil, j.lostFiniteValues(own):
		return errLeftOut
	}
	j.lenient = true
	j.widen(own, k)
	_, err = j.run(v.runOnce)
	if mismatch, wrong := errors.AsType[*workload.MismatchError](err); wrong && !v.meter.Corrupted {
		// A kernel may work in its operands' float16, where a sum of large squares overflows and a norm then gives 0.
		operands, _ := j.operandFormat()
		pastRange := k.size != nil && k.milder != nil && operands.precision == dtype.Float16.Precision
		if o := j.outputOf(mismatch.Array); o != nil && o.isFiniteWhereExpected(mismatch.Got) && (pastRange || j.isErratic() || j.dependsOnTies(o)) {
			return errLeftOut
		}
	}
	if err != nil && !v.stage.Reference {
		return OnOtherInputs(k.name, err, strings.Join(changed, ", "))
	}
	return err
}

// OnOtherInputs returns a kernel's failure on a kind of input that was given to some arrays.
func OnOtherInputs(kind string, failure error, arrays string) error {
	return fmt.Errorf("on other inputs (%s): %w; if the kernel is not meant for such values, state a range for %s (in Go, RandomIn; in Python, kernmeter.fixed)", kind, failure, arrays)
}

// giveInputs replaces the open operands of a case and of its reference, and names those that changed.
func giveInputs(c workload.Case, k *kind, memory *scratch) (changed []string) {
	all := slices.Concat(c.Arrays, c.Reference.Arrays)
	var done []*workload.Array
	for i, a := range openOperands(c) {
		if slices.Contains(done, a) {
			continue
		}
		random := rand.NewPCG(uint64(i), 0)
		data := memory.clone(a.Initial.Bytes)
		a.Element.EditColumns(data, func(number *dtype.Element, column []byte) { k.edit(number, column, random) })
		if raw.Equal(data, a.Initial.Bytes) {
			continue
		}
		same := slices.DeleteFunc(slices.Clone(all), func(other *workload.Array) bool { return !isOperand(other) || !sameData(a, other) })
		for _, other := range same {
			other.Initial = workload.Data{Bytes: data, AnyValue: true}
		}
		done, changed = append(done, same...), append(changed, a.Name)
	}
	return changed
}

// lostFiniteValues reports whether the reference overflows, or is undefined, on these inputs. Some
// values are never finite, such as a mask's, and for a logarithm about as many on any inputs.
func (j *judge) lostFiniteValues(own *judge) bool {
	const chance = 1.1
	for i, o := range j.judged() {
		finite, others := o.countFinite()
		if others == 0 {
			continue
		}
		if finite == 0 || float64(others) > chance*float64(own.judged()[i].notFinite()) {
			return true
		}
	}
	return false
}

// widen gives each output the room for other inputs. A stated tolerance that is many times rounding
// says that the kernel is less precise, and its absolute part fits only the case's own inputs, so
// the allowances grow by as much.
func (j *judge) widen(own *judge, kind *kind) {
	for i, o := range j.judged() {
		stated := own.judged()[i]
		for k, c := range stated.columns {
			if !c.Element.Float {
				continue
			}
			room, usual := float64(wideRoom), own.byTypeAndScale(stated, c)
			if j.workingFormat(c.Element).narrow() {
				room = narrowRoom
			}
			if c.scale > 0 {
				room = max(room, stated.Tolerance.At(c.scale)/usual.At(0, c.scale))
			}
			r := &o.rounding[k]
			if o.Len < workload.MinForMean && !kind.smallResults { // a few may all have come out near 0, as a sigmoid's do
				r.Floor = max(r.Floor, own.beforeCalibration(stated, c).Floor)
			}
			r.Relative, r.Floor, r.Weight = room*r.Relative, math.Min(room*r.Floor, math.MaxFloat64), room
		}
	}
}

// isErratic reports whether the reference fails its own allowances once its operands move by one
// step. So does attention on large inputs, where near ties pick the result. Any kernel may fail there.
func (j *judge) isErratic() bool {
	results, err := j.runNearby(allTrials, 1, 1, &scratch{})
	j.enter(Stage{Inputs: j.inputs})
	if err != nil {
		return false
	}
	for i, o := range j.judged() {
		if count, _ := o.Differences(results[i]); count > 0 {
			return true
		}
	}
	return false
}
