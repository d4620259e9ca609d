package harness

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/host"
	"github.com/kernmeter/kernmeter/internal/measure"
)

func TestMistakesAreNamedBeforeAnyLaunch(t *testing.T) {
	never := func(Blocks, []int32) { t.Error("a kernel was launched") }
	out := func() *Array[int32] { return Out([]int32{1, 2}) }
	shared := out()
	m := newHostMeter(t, measure.Options{})
	for want, c := range map[string]Case{
		"the case is empty":                              {},
		"needs Block, and Threads or Grid":               Launch(nil, "k").Threads(4).Host(never),
		"every size must be at least 1":                  single(never, out()).Threads(0),
		"one to three dimensions":                        single(never, out()).Threads(1, 1, 1, 1),
		"a bare []int32; wrap it in In":                  single(never, []int32{1}),
		"a string is neither a number nor an array":      single(never, "x"),
		"a *int32 is neither":                            single(never, new(int32)),
		"calls for a func(harness.Blocks, []int32, int)": single(never, out(), 3),
		"nothing checks that the kernel":                 single(never, In([]int32{1})),
		"nothing says what inout should hold":            single(never, InOut([]int32{1})),
		"3 expected values for 2 elements":               single(never, out().Equal(make([]int32, 3))),
		"it needs at least one":                          single(never, Out([]int32{})),
		"the tolerance is NaN":                           single(never, out().Within(math.NaN())),
		"an In is never written":                         single(never, In([]int32{1}).Equal([]int32{1})),
		"Slice(1, 3) is no part of 2":                    single(never, out().Slice(1, 3)),
		"Shared(0)":                                      single(never, out(), Shared(0)),
		"4 bytes do not fill 8":                          Copy(out(), In([]int32{1})),
		"Block applies to one Launch":                    Copy(out(), In([]int32{1, 2})).Block(1),
		"that the kernel does anything":                  single(never, InOut([]int32{1}).Equal([]int32{1})),
		"an output that must change":                     single(never, out().Only(func(int) bool { return false })),
		"give it an output":                              single(never, In([]int32{1})).Reset(single(never, out())),
		"zeros would pass":                               single(func(Blocks, []float32) {}, Out([]float32{1e-6, 2e-6}).Within(1e-5)),
		"lanes 0 and 1 share elements of out":            Sequence(single(never, shared.Slice(0, 2)), single(never, shared.Slice(1, 2)).Lane(1)),
		"a unit is one word":                             single(never, out()).Label("a b"),
		"on the sequence, not on a part":                 Sequence(single(never, out()).FLOPs(1)),
	} {
		_, err := m.measure(false, just(c))
		wantError(t, want, err, want)
		if skip := new(device.SkipError); errors.As(err, &skip) {
			t.Errorf("%s: a mistake was taken for a skip", want)
		}
	}
}

func TestLimitsSkipBeforeAllocating(t *testing.T) {
	m := newHostMeter(t, measure.Options{})
	fine := single(func(Blocks) {})
	for want, describe := range map[string]func(Point) Case{
		"limit of 1024 threads": just(fine.Block(2048)),
		"per allocation":        func(Point) Case { Random[int32](1<<60, 1); return fine },
		"do not fit in what is free": func(p Point) Case {
			p.Need(int(p.Device().Memory/8), 4, 4)
			return fine
		},
		"has no pipes":   just(single(func(Blocks) {}, Pipe(4, 16))),
		"no Go version":  just(Launch(nil, "k").Grid(1).Block(1)),
		"a CUDA library": just(External(nil)),
		"my reason":      func(p Point) Case { p.Skipf("my %s", "reason"); return fine },
	} {
		_, err := m.measure(false, describe)
		wantError(t, want, err, want)
		if skip := new(device.SkipError); !errors.As(err, &skip) {
			t.Errorf("%s: not a skip", want)
		}
	}
}

func TestUnverifiedNeedsNoExpectation(t *testing.T) {
	m := newHostMeter(t, measure.Options{Ops: 1})
	m.point.unverified = true
	if _, err := m.measure(false, just(single(func(_ Blocks, x []int32) { x[0]++ }, InOut([]int32{1})))); err != nil {
		t.Error(err)
	}
}

func TestRandomCoversItsRange(t *testing.T) {
	const n = 300_000
	ints, floats := Random[int8](n, 1), Random[float32](n, 1)
	if slices.Min(ints) != math.MinInt8 || slices.Max(ints) != math.MaxInt8 {
		t.Errorf("integers span %d to %d", slices.Min(ints), slices.Max(ints))
	}
	halves := make([]float32, n)
	for i, half := range Random[Float16](n, 1) {
		halves[i] = half.Float32()
	}
	for _, values := range [][]float32{floats, halves} {
		if lo, hi := slices.Min(values), slices.Max(values); lo < -1 || lo > -0.999 || hi >= 1 || hi < 0.999 {
			t.Errorf("floats span %v to %v", lo, hi)
		}
	}
	if slices.Equal(floats[:10], Random[float32](10, 2)) || !slices.Equal(floats[:10], Random[float32](10, 1)) {
		t.Error("the values do not follow from the seed alone")
	}
}

func TestOtherDistributions(t *testing.T) {
	const n = 300_000
	if dice := RandomIn[int32](n, 1, 1, 7); slices.Min(dice) != 1 || slices.Max(dice) != 6 {
		t.Errorf("values from 1 up to 7 span %d to %d", slices.Min(dice), slices.Max(dice))
	}
	var mean, variance float64
	for _, x := range Normal[float64](n, 1) {
		mean, variance = mean+x/n, variance+x*x/n
	}
	if math.Abs(mean) > 0.01 || math.Abs(variance-1) > 0.01 {
		t.Errorf("normal values have a mean of %v and a variance of %v", mean, variance)
	}
	_, err := Point{device: host.Probe()}.build(func(Point) Case { RandomIn[uint8](n, 1, 0, 300); return Case{} })
	wantError(t, "a range past the type's", err, "RandomIn: ")
}

func TestMemo(t *testing.T) {
	p, fine := Point{device: host.Probe()}, single(func(Blocks) {})
	run := time.Now().UnixNano() // which differs under -count
	build := func(use func()) error {
		_, err := p.build(func(Point) Case { use(); return fine })
		return err
	}

	made := 0
	fill := func([]int32) { made++; time.Sleep(2 * time.Millisecond) }
	for i, want := range []struct{ n, key, made int }{{4, 1, 1}, {4, 1, 1}, {4, 2, 2}, {5, 1, 3}, {4, 1, 3}} {
		if err := build(func() { Memo(want.n, fill, want.key, run) }); err != nil || made != want.made {
			t.Errorf("call %d: %d were made, want %+v: %v", i, made, want, err)
		}
	}

	const n = 1 << 20
	var in, derived []int32
	derive := func(change int32) {
		in = Random[int32](n, 7)
		in[n/3] += change
		derived = Memo(n, func(values []int32) { copy(values, in); time.Sleep(2 * time.Millisecond) }, in)
	}
	wantError(t, "one element changed", build(func() { derive(1) }), "was changed")
	wantError(t, "the next point", build(func() { derive(0) }), "")
	if !slices.Equal(derived, in) {
		t.Error("the next point got data that was made from the changed values")
	}

	p.inTest = true
	var forgotten int32
	forgetful := func(values []int32) { values[0] = forgotten }
	for _, want := range []string{"", "add to the keys"} {
		forgotten++
		wantError(t, "a forgotten key", build(func() { Memo(1, forgetful, run) }), want)
	}
}

func TestUnitsThatWouldBePooledAreRefused(t *testing.T) {
	figure := 1.0
	c := single(func(Blocks, []int32) {}, Out([]int32{1}))
	for name, test := range map[string]struct {
		c    Case
		want string
	}{
		"the time":           {c.Report("ns/op", &figure), `the time and Report("ns/op") would both be read as sec/op`},
		"the time, tidied":   {c.Report("sec/op", &figure), "sec/op"},
		"the bandwidth":      {c.Rate("B", 1), `the bandwidth and Rate("B") would both be read as B/s`},
		"the peak":           {c.Report("%peak", &figure), "%peak"},
		"the host's time":    {c.Label("host").HostTime(), "host-sec/op"},
		"a label":            {c.Label("x").Report("x-sec/op", &figure), `Label("x") and Report("x-sec/op")`},
		"two rates":          {c.FLOPs(1).Rate("FLOP", 2), "FLOP/s"},
		"a rate, a report":   {c.Rate("disk-MB", 1).Report("disk-B/s", &figure), "disk-B/s"},
		"two reports":        {c.Report("a", &figure).Report("a", &figure), "read as a,"},
		"no bandwidth":       {c.Bytes(0).Rate("MB", 1), ""},
		"one label for both": {Sequence(c.Label("host"), c.Label("host")).Report("spun-ns/op", &figure), ""},
	} {
		_, err := Point{device: host.Probe()}.build(just(test.c))
		wantError(t, name, err, test.want)
	}
}
