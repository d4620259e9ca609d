package workload

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

func floats(values ...float32) Data { return Data{Bytes: raw.As[byte](values)} }

func TestAToleranceMustNotHideMostValues(t *testing.T) {
	// mix repeats small, with large at every period'th element.
	mix := func(n, period int, small, large float32) Data {
		values := slices.Repeat([]float32{small}, n)
		for i := 0; i < n; i += period {
			values[i] = large
		}
		return floats(values...)
	}
	for name, test := range map[string]struct {
		initial, want Data
		refusal       string
	}{
		"all small":            {want: mix(100, 1, 0, 1e-6), refusal: "zeros would pass;"},
		"one large of four":    {want: mix(4, 4, 1e-6, 5), refusal: "for 75%"},
		"one large of many":    {want: mix(1<<20, 1<<20, 1e-6, 5), refusal: "for 99%"},
		"one in each row":      {want: mix(1<<20, 1<<10, 1e-6, 5), refusal: "for 99%"},
		"half are large":       {want: mix(1<<20, 2, 1e-6, 5)},
		"sparse":               {want: mix(1<<20, 1<<10, 0, 5)},
		"rounding residue":     {want: mix(1<<20, 1<<10, 1e-16, 1)},
		"all zeros":            {want: mix(100, 1, 0, 0)},
		"a NaN lifts nothing":  {want: mix(100, 100, 1e-6, float32(math.NaN())), refusal: "zeros would pass for"},
		"one large change":     {mix(100, 1, 1, 1), mix(100, 100, 1.00001, 2), "would pass unchanged"},
		"few change, and much": {mix(100, 1, 1, 1), mix(100, 100, 1, 2), ""},
	} {
		a := Array{Element: dtype.Float32, Len: len(test.want.Bytes) / 4, Role: Output, Initial: test.initial, Want: test.want, Tolerance: Tolerance{1e-4, 1e-4}}
		if test.initial.Bytes != nil {
			a.Role = InPlace
		}
		if err := a.validate(); (err == nil) != (test.refusal == "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, test.refusal)
		}
	}
}

func TestATailWithinTheToleranceMustStillBeComputed(t *testing.T) {
	// As in a softmax, a tenth of the values stand out.
	values := func(base, tail float32) Data {
		return floats(slices.Repeat(append(slices.Repeat([]float32{base + tail}, 9), base+0.1), 500)...)
	}
	for base, role := range []Role{Output, InPlace} {
		base := float32(base)
		a := Array{Element: dtype.Float32, Len: 5000, Role: role, Want: values(base, 1e-5), Tolerance: Tolerance{1e-4, 0}}
		if role == InPlace {
			a.Initial = floats(slices.Repeat([]float32{base}, a.Len)...)
		}
		if err := cmp.Or(a.validate(), a.Verify(values(base, 1.1e-5).Bytes, nil)); err != nil {
			t.Errorf("an honest result: %v", err)
		}
		if err := a.Verify(values(base, 0).Bytes, nil); err == nil || !strings.Contains(err.Error(), "which the tolerance") {
			t.Errorf("a result without its tail: got %v", err)
		}
	}
}

func TestOnlyANaNMatchesANaN(t *testing.T) {
	nan, otherNaN, inf := float32(math.NaN()), math.Float32frombits(0xFFC00123), float32(math.Inf(1))
	values := []float32{nan, otherNaN, inf, -inf, 1, math.MaxFloat32}
	for _, tolerance := range []Tolerance{{}, {0.1, 0.1}} {
		for i, got := range values {
			for j, want := range values {
				a := Array{Element: dtype.Float32, Len: 1, Role: Output, Want: floats(want), Tolerance: tolerance}
				if err := a.Verify(floats(got).Bytes, nil); (err == nil) != (i == j || i < 2 && j < 2) {
					t.Errorf("%v for %v within %v: %v", got, want, tolerance, err)
				}
			}
		}
	}
}

func TestTheWorstErrorIsFoundAcrossChunks(t *testing.T) {
	const n = 3 * raw.ChunkLen
	got := make([]float32, n)
	got[5], got[raw.ChunkLen+7], got[n-1] = 1, -9, 9
	a := Array{Name: "out", Element: dtype.Float32, Len: n, Role: Output, Want: floats(make([]float32, n)...)}
	const want = "out[5] = 1, want 0; 3 of 786432 differ; the worst error is 9, at out[262151] = -9, want 0"
	if err := a.Verify(floats(got...).Bytes, nil); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
