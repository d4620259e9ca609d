package verify

import (
	"math"
	"slices"
	"testing"

	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// but is the identity, except where a condition holds.
func but(wrong func(x float64) bool) kernel {
	return each(func(x float64) float64 {
		if wrong(x) {
			return 1
		}
		return x
	})
}

func TestEachKindOfInputCatchesItsMistake(t *testing.T) {
	extreme := func(pick func(a, b float64) float64, start float64) kernel {
		return func(x [][]float64, y []float64) {
			found := start
			for _, v := range x[0] {
				found = pick(found, v)
			}
			each(func(float64) float64 { return found })(x, y)
		}
	}
	normalised := func(epsilon float64) kernel {
		return func(x [][]float64, y []float64) {
			var squares float64
			for _, v := range x[0] {
				squares += v * v / float64(len(y))
			}
			each(func(v float64) float64 { return v / math.Sqrt(squares+epsilon) })(x, y)
		}
	}
	v := newVerifier(t)
	for kind, test := range map[string]struct {
		e               dtype.Element
		tested, trusted kernel
	}{
		"large":             {dtype.Float32, but(func(x float64) bool { return x > 89 }), each(same)},
		"tiny":              {dtype.Float32, normalised(0), normalised(1e-6)},
		"all negative":      {dtype.Float16, extreme(math.Max, 0), extreme(math.Max, math.Inf(-1))},
		"all positive":      {dtype.Int16, extreme(math.Min, 0), extreme(math.Min, math.Inf(1))},
		"zeros and repeats": {dtype.Float64, but(func(x float64) bool { return x == 0 }), each(same)},
		"small integers":    {dtype.Int32, but(func(x float64) bool { return x == -3 }), each(same)},
		"extreme integers":  {dtype.Int32, but(func(x float64) bool { return x == math.MinInt32 }), each(same)},
	} {
		c := v.caseOf(t, test.tested, test.trusted, random(test.e, 256, 1), result(test.e, 256, auto))
		_, err := v.Run(c, v.runOnce)
		wantError(t, kind+", on its own inputs", err, "")
		_, err = v.OtherInputs(c, nil)
		wantError(t, kind, err, "on other inputs ("+kind+"): y[")
		wantError(t, kind, err, "state a range for x")
		_, err = v.OtherInputs(c, []string{kind, "scattered " + kind})
		wantError(t, kind+", left out", err, "")
	}
}

func TestLargeInputsAreSizedByTheCasesOwn(t *testing.T) {
	for largest, want := range map[float32]float64{0.01: 128, 0.999: 128, -4.5: 32, 1000: 1} {
		if got := enlargement(&dtype.Float32, raw.As[byte]([]float32{0, largest, float32(math.Inf(-1))}), 128); got != want {
			t.Errorf("values up to %v are enlarged %v times, want %v", largest, got, want)
		}
	}
}

func TestAFloat16SumMayOverflowOnLargeInputs(t *testing.T) {
	v, e := newVerifier(t), dtype.Float16
	past := func(result float64) kernel {
		return each(func(x float64) float64 { return map[bool]float64{true: result, false: x}[math.Abs(x) > 100] })
	}
	same := each(func(x float64) float64 { return x })
	_, err := v.OtherInputs(v.caseOf(t, past(0), same, random(e, 256, 1), result(e, 256, auto)), nil)
	wantError(t, "a norm that gives 0", err, "")
	_, err = v.OtherInputs(v.caseOf(t, past(math.NaN()), same, random(e, 256, 1), result(e, 256, auto)), nil)
	wantError(t, "an exp that overflows", err, "on other inputs (large)")
}

func TestAStatedRangeKeepsOtherInputsAway(t *testing.T) {
	v, e := newVerifier(t), dtype.Float32
	x := input(e, workload.RandomIn(e, 256, 1, -1, 1))
	report, err := v.OtherInputs(v.caseOf(t, but(func(x float64) bool { return x > 1 }), each(same), x, result(e, 256, auto)), nil)
	if err != nil || report.Inputs != nil {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestAKindThatTheReferenceCannotTakeIsLeftOut(t *testing.T) {
	v, e := newVerifier(t), dtype.Float32
	stable := each(func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) })
	overflowing := each(func(x float64) float64 { return math.Log1p(f32(math.Exp(x))) })
	x := input(e, workload.Normal(e, 256, 1))
	report, err := v.OtherInputs(v.caseOf(t, stable, overflowing, x, result(e, 256, auto)), nil)
	if err != nil || !slices.Equal(report.LeftOut, []string{"large"}) || !slices.Contains(report.Inputs, "fairly large") {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestAStatedToleranceGivesNoFalseAlarmOnOtherInputs(t *testing.T) {
	v, e := newVerifier(t), dtype.Float32
	c := v.caseOf(t, product(depth, same, f32, 1), product(depth, same, same, 1),
		random(e, side*depth, 1), random(e, side*depth, 2), result(e, side*side, workload.Tolerance{Absolute: 1e-3}))
	wantError(t, "an absolute one", v.check(c), "")
	// Both are exact on multiples of 2^-20, and one of them is not on tiny values.
	forwards, backwards := each(func(x float64) float64 { return f32(x/2+0.25) - 0.25 }), each(func(x float64) float64 { return x / 2 })
	values := decode(e, workload.Random(e, 256, 1))
	each(func(x float64) float64 { return math.Round(x*0x1p20) / 0x1p20 })([][]float64{values}, values)
	x := input(e, encode(e, values))
	x.Initial.AnyValue = true
	wantError(t, "none", v.check(v.caseOf(t, forwards, backwards, x, result(e, 256, workload.Tolerance{}))), "")
}

func TestTiesMayBeBrokenEitherWay(t *testing.T) {
	const row = 16
	argmax := func(wins func(x, best float64) bool) kernel {
		return func(x [][]float64, y []float64) {
			for r := range y {
				values, best := x[0][r*row:][:row], 0
				for i, v := range values {
					if wins(v, values[best]) {
						best = i
					}
				}
				y[r] = float64(best)
			}
		}
	}
	mask := func(passes func(x float64) bool) kernel {
		return each(func(x float64) float64 { return map[bool]float64{true: 1}[passes(x)] })
	}
	v := newVerifier(t)
	for _, e := range []dtype.Element{dtype.Float32, dtype.Float64} {
		first, last := argmax(func(x, best float64) bool { return x > best }), argmax(func(x, best float64) bool { return x >= best })
		wantError(t, "the last of equal maxima", v.check(v.caseOf(t, last, first, random(e, 64*row, 1), result(dtype.Int32, 64, auto))), "")

		above, from := mask(func(x float64) bool { return x > 0 }), mask(func(x float64) bool { return x >= 0 })
		wantError(t, "a mask that takes zero in", v.check(v.caseOf(t, from, above, random(e, 256, 1), result(dtype.Int32, 256, auto))), "(zeros and repeats)")
	}
}

func TestLargeExpectedValuesMakeRoomForOtherInputs(t *testing.T) {
	defer func(usual int64) { worthLending = usual }(worthLending)
	worthLending = 0
	v, runs := newVerifier(t), 0
	logarithm := each(math.Log) // of which half the values are not finite
	counted := func(x [][]float64, y []float64) {
		runs++
		logarithm(x, y)
	}
	arrays := []*workload.Array{random(dtype.Float32, 256, 1), result(dtype.Float32, 256, auto)}
	c := v.caseOf(t, logarithm, counted, arrays...)
	c.Reference.Key = t.Name()
	report, err := v.OtherInputs(c, nil)
	if err != nil || !slices.Contains(report.Inputs, "tiny") || !slices.Contains(report.LeftOut, "all negative") {
		t.Errorf("got %+v, %v", report, err)
	}
	runs = 0
	if _, err := v.Run(c, v.runOnce); err != nil || runs == 0 {
		t.Errorf("the next point ran the reference %d times, and got %v", runs, err)
	}
}
