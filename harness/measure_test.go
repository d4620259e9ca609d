package harness

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/host"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/verify"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// smallCache keeps the cold arenas of these tests small.
const smallCache = 256 << 10

// A hostMeter measures cases on the host device, in this process.
type hostMeter struct {
	*measure.Meter
	point Point
}

func newHostMeter(t *testing.T, options measure.Options) hostMeter {
	t.Helper()
	info := host.Probe()
	info.CacheBytes = smallCache
	m := hostMeter{measure.New(device.WithInfo(host.Open(), info), nil, options), Point{device: info}}
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	return m
}

func (m hostMeter) measure(cold bool, describe func(Point) Case) (measure.Sample, error) {
	m.point.cold = cold
	c, err := m.point.build(describe)
	if err != nil {
		return measure.Sample{}, err
	}
	var sample measure.Sample
	_, err = verify.New(m.Meter).Run(c, func(c workload.Case) (err error) {
		sample, err = m.Measure(c, "")
		return err
	})
	return sample, err
}

// single launches a Go kernel once, as one block.
func single(kernel any, args ...any) Case {
	return Launch(nil, "k").Grid(1).Block(1).Args(args...).Host(kernel)
}

func just(c Case) func(Point) Case { return func(Point) Case { return c } }

func wantError(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func TestWrongKernelsFail(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	sets := func(values ...float32) func(Blocks, []float32) {
		return func(_ Blocks, out []float32) { copy(out, values) }
	}
	odd := func(i int) bool { return i%2 == 1 }
	launches := 0
	for name, test := range map[string]struct {
		c    Case
		want string
	}{
		"right":            {single(sets(1, 2), Out([]float32{1, 2})), ""},
		"wrong":            {single(sets(1, 3, 4), Out([]float32{1, 2, 2})), "out[1] = 3, want 2; 2 of 3 differ; the worst error is 2, at out[2] = 4, want 2"},
		"never written":    {single(sets(1), Out([]float32{1, 2})), "want 2 (never written); 1 of 2 differ"},
		"within":           {single(sets(0.009, 101), Out([]float32{0, 100}).Within(0.01)), ""},
		"not within":       {single(sets(0.011), Out([]float32{0}).Within(0.01)), "want 0 within 0.01 + 0.01 × |want|"},
		"NaN":              {single(sets(nan), Out([]float32{1}).Within(0.004)), "out[0] = NaN"},
		"NaN for NaN":      {single(sets(nan), Out([]float32{nan})), ""},
		"number for NaN":   {single(sets(1), Out([]float32{nan}).Within(0.1)), "out[0] = 1, want NaN"},
		"finite for Inf":   {single(sets(1), Out([]float32{inf}).Within(0.1)), "want +Inf"},
		"Inf for Inf":      {single(sets(inf), Out([]float32{inf})), ""},
		"in place":         {single(sets(1, 5), InOut([]float32{1, 2}).Equal([]float32{1, 4})), "inout[1] = 5, want 4"},
		"by a function":    {single(sets(1), Blank[float32](1).Check(func([]float32) error { return errors.New("no") })), "out: no"},
		"only part":        {single(func(_ Blocks, out []int8) { out[1] = 7 }, Out([]int8{0, 7, 0}).Only(odd)), ""},
		"past its part":    {single(sets(0, 7), Out([]float32{0, 7}).Only(odd)), "out[0] = 0, but Only says"},
		"equal to poison":  {single(func(Blocks, []uint8) {}, Out([]uint8{0xEF})), "out[0] = 255, want 239 (never written); 1 of 1 differ; the worst error is 16, at out[0]; an earlier launch passed"},
		"last bit of long": {single(func(_ Blocks, out []int64) { out[0] = 1<<60 + 1 }, Out([]int64{1 << 60})), "1 of 1 differ"},
		"half":             {single(func(_ Blocks, out []Float16) { out[0] = ToFloat16(1.5) }, Out([]Float16{ToFloat16(1)}).Within(0.01)), "out[0] = 1.5, want 1"},
		"writes an input": {
			single(func(_ Blocks, in, out []int16) { in[1], out[0] = 9, 1 }, In([]int16{4, 5}), Out([]int16{1})),
			"wrote to an input: in[1] = 9, was 5",
		},
		"right only once": {
			single(func(_ Blocks, out []int32) {
				if launches++; launches == 1 {
					out[0] = 1
				}
			}, Out([]int32{1})),
			"an earlier launch passed",
		},
		"a maximum with no reset": {single(func(_ Blocks, out []int32) { out[0] = max(out[0], 1<<30) }, Out([]int32{1 << 30})), "an earlier launch passed"},
		"a minimum with no reset": {single(func(_ Blocks, out []uint32) { out[0] = min(out[0], 5) }, Out([]uint32{5})), "an earlier launch passed"},
		"a state that drifts":     {single(func(_ Blocks, sum []int32) { sum[0]++ }, State([]int32{0}).Equal([]int32{1})), "an earlier launch passed"},
		"the first of two checks": {
			single(sets(1), Blank[float32](1).Check(func([]float32) error { return errors.New("no") }).Check(func([]float32) error { return nil })), "out: no",
		},
	} {
		for _, cold := range []bool{false, true} {
			launches = 0
			_, err := newHostMeter(t, measure.Options{Ops: 3}).measure(cold, just(test.c))
			wantError(t, name, err, test.want)
		}
	}
}

// Large buffers are compared on the device, with data that is uploaded once.
func TestOneWrongElementOfMany(t *testing.T) {
	const n = 1<<19 + 5
	m := newHostMeter(t, measure.Options{Ops: 1})
	for _, test := range []struct {
		damage func(in, out []int32)
		want   string
	}{
		{func(_, _ []int32) {}, ""},
		{func(_, out []int32) { out[n-1]++ }, "out[524292]"},
		{func(in, _ []int32) { in[n/2]++ }, "wrote to an input: in[262146]"},
		{func(_, _ []int32) {}, ""}, // the damaged input has been replaced
	} {
		_, err := m.measure(true, func(Point) Case {
			data := Random[int32](n, 1)
			return single(func(_ Blocks, in, out []int32) { copy(out, in); test.damage(in, out) }, In(data), Out(data))
		})
		wantError(t, "copy", err, test.want)
	}
}

func TestInPlaceAndResetComeBeforeEveryOp(t *testing.T) {
	for _, cold := range []bool{false, true} {
		var stale int
		sum := Out([]int32{7})
		c := single(func(_ Blocks, x, sum []int32) {
			if x[0] != 3 || sum[0] != 0 {
				stale++
			}
			x[0], sum[0] = 2*x[0], sum[0]+7
		}, InOut([]int32{3}).Equal([]int32{6}), sum).Reset(single(func(_ Blocks, sum []int32) { sum[0] = 0 }, sum))
		result, err := newHostMeter(t, measure.Options{Ops: 3000}).measure(cold, just(c))
		if err != nil || stale > 0 || result.Ops != 3000 {
			t.Errorf("cold=%v: %d of %d ops found stale data: %v", cold, stale, result.Ops, err)
		}
	}
}

func TestColdOutrunsTheCache(t *testing.T) {
	for _, n := range []int{1024, 5000, 100_000, 400_000} {
		m := newHostMeter(t, measure.Options{Ops: 100})
		var touched []*int32
		for range 4 { // the cursor goes on from point to point
			if _, err := m.measure(true, func(Point) Case {
				data := Random[int32](n, 1)
				return single(func(_ Blocks, in, out []int32) { copy(out, in); touched = append(touched, &in[0]) }, In(data), Out(data))
			}); err != nil {
				t.Fatal(err)
			}
		}
		touched = slices.Compact(touched) // a point ends by verifying its last op's buffers again
		reuses := 0
		for i, buffer := range touched {
			if between := slices.Index(touched[i+1:], buffer); between >= 0 {
				reuses++
				if passed := between * 8 * n; passed < 4*smallCache {
					t.Fatalf("n=%d: a buffer was touched again after %d bytes", n, passed)
				}
			}
		}
		if reuses == 0 {
			t.Errorf("n=%d: no rotation was completed, so nothing was shown", n)
		}
	}
}

func TestAReportedFigureIsOfTheLastTimedOp(t *testing.T) {
	var launches int32
	var figure float64
	var checked []float64
	number := Blank[int32](1).Check(func(got []int32) error {
		figure = float64(got[0])
		checked = append(checked, figure)
		return nil
	})
	c := single(func(_ Blocks, number []int32) { launches++; number[0] = launches }, number).Report("launch", &figure)
	result, err := newHostMeter(t, measure.Options{Ops: 10}).measure(false, just(c))
	if err != nil {
		t.Fatal(err)
	}
	// The first check comes before the sample, and the second of its last op.
	if got := result.Value("launch"); got != checked[1] || got <= 10 {
		t.Errorf("launch %v is reported, and these were checked: %v", got, checked)
	}
}

func TestMetrics(t *testing.T) {
	x, figure := InOut(make([]int32, 100)).Check(func([]int32) error { return nil }), 42.0
	c := Sequence(
		single(func(Blocks, []int64, []int32) {}, In(make([]int64, 50)), x).Label("first"),
		single(func(Blocks, []int32) {}, x.Slice(0, 10)).Label("second"),
	).FLOPs(500).Report("things", &figure).HostTime()
	result, err := newHostMeter(t, measure.Options{}).measure(false, just(c))
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]float64{}
	for _, metric := range result.Metrics {
		got[metric.Unit] = metric.Value
	}
	nanos := got["ns/op"]
	for unit, want := range map[string]float64{
		"MB/s": (400 + 2*400 + 2*40) / nanos * 1e3, "FLOP/s": 500 / nanos * 1e9, "things": 42,
		"first-ns/op": nanos - got["second-ns/op"],
	} {
		if math.Abs(got[unit]/want-1) > 1e-9 {
			t.Errorf("%s is %v, want %v", unit, got[unit], want)
		}
	}
	if len(got) != 7 || got["host-ns/op"] <= 0 {
		t.Errorf("the metrics are %v", got)
	}
}

func TestColdAboveThePeakIsFlagged(t *testing.T) {
	info := host.Probe()
	info.CacheBytes, info.PeakBandwidth = smallCache, 1e12
	m := hostMeter{measure.New(device.WithInfo(host.Open(), info), nil, measure.Options{Ops: 3}), Point{device: info}}
	defer m.Close()
	for bytes, flagged := range map[int]bool{4: false, 1 << 50: true} {
		result, err := m.measure(true, just(single(func(_ Blocks, out []int32) { out[0] = 1 }, Out([]int32{1})).Bytes(bytes)))
		if err != nil || strings.Contains(strings.Join(result.Warnings, ""), "above the device's peak") != flagged {
			t.Errorf("%d bytes: warnings %q, %v", bytes, result.Warnings, err)
		}
	}
}
