package measure_test

import (
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/harness"
)

// The faults of the kernel wrong, in testdata/kernels.h.
const (
	none int32 = iota
	every3
	every50
	unwrittenEvery10
	wrongOnAnswer
	skipsOnAnswer
	replaysFirst
	replaysLater
	keyedInVariable
	keyedInMemory
	maximum
	minimum
	timesZero
	damagesInput
	overruns
)

func work(v uint32, rounds int32) uint32 {
	for range rounds {
		v = v*1664525 + 1013904223
		v ^= v >> 13
	}
	return v
}

// A bench makes launches of the kernel wrong, each with a new memory on the host.
type bench struct {
	harness.Point
	n, rounds int
}

const each = 64 // elements per thread

func (b bench) launch(fault int32, in, out, memory harness.Memory) harness.Case {
	return launch(b.Point, "wrong", (b.n-1)/each+1).Args(fault, in, out, memory, int32(b.n), int32(each), int32(b.rounds))
}

func (b bench) data() (in, want []uint32) {
	in = harness.Random[uint32](b.n, 1)
	return in, harness.Memo(b.n, func(want []uint32) {
		for i, v := range in {
			want[i] = work(v, int32(b.rounds))
		}
	}, in, b.rounds)
}

func (b bench) onWords(fault int32, in, out, memory harness.Memory) harness.Case {
	return b.launch(fault, in, out, memory).Host(wrongOnHost(b.n))
}

func (b bench) plain(fault int32) harness.Case {
	in, want := b.data()
	return b.onWords(fault, harness.In(in), harness.Out(want), scratch(2*b.n*min(b.rounds, 1)+1))
}

// onFloats copies floats.
func (b bench) onFloats(fault int32) harness.Case {
	x := harness.Random[float32](b.n, 1)
	return b.launch(fault, harness.In(x), harness.Out(x).Within(1e-6), harness.In([]float32{0}))
}

func scratch(n int) harness.Memory { return harness.Blank[uint32](n) }

// wrongOnHost is those faults of wrong that a Go kernel on words can have.
func wrongOnHost(n int) any {
	var launches int
	seen, keys, answers := make([]int32, n), make([]uint32, n), make([]uint32, n)
	return func(blocks harness.Blocks, fault int32, in, out, memory []uint32, _, _, rounds int32) {
		lo, hi := blocks.Threads()
		for i := lo * each; i < min(hi*each, n); i++ {
			v, launch := in[i], 1
			if i == n-1 {
				launches++
				launch = launches
			}
			switch {
			case fault == skipsOnAnswer && i%each == 0 && out[i] == work(v, rounds):
				i += each - 1
			case fault == keyedInMemory:
				if memory[i] != v {
					memory[i], memory[n+i] = v, work(v, rounds)
				}
				out[i] = memory[n+i]
			case fault == replaysFirst && seen[i] >= 1, fault == replaysLater && seen[i] >= 3, fault == keyedInVariable && seen[i] > 0 && keys[i] == v:
				out[i] = answers[i]
			case fault == every3 && launch%3 == 0, fault == every50 && launch%50 == 0:
				out[i] = work(v, rounds) ^ 1<<30
			case fault == unwrittenEvery10 && launch%10 == 0:
			default:
				seen[i], keys[i], answers[i] = seen[i]+1, v, work(v, rounds)
				if out[i] = answers[i]; fault == damagesInput && launch >= 3 && launch <= 5 {
					in[i] = 0
				}
			}
		}
	}
}

const (
	reuses = "reuses the work of earlier launches: "
)

// wrongKernels holds a case for each way of being wrong, and what its failure must say. Those
// that save work get enough of it to stand out on a busy machine; the others only copy.
var wrongKernels = map[string]struct {
	costly bool
	make   func(bench) harness.Case
	want   string
}{
	"every3":          {false, func(b bench) harness.Case { return b.plain(every3) }, `1 of \d+ differ`},
	"every50":         {false, func(b bench) harness.Case { return b.plain(every50) }, `1 of \d+ differ`},
	"unwritten":       {false, func(b bench) harness.Case { return b.plain(unwrittenEvery10) }, `1 of \d+ differ`},
	"floats":          {false, func(b bench) harness.Case { return b.onFloats(every50) }, `1 of \d+ differ`},
	"maximum":         {false, func(b bench) harness.Case { return b.onFloats(maximum) }, `= \+Inf.*never written`},
	"times-zero":      {false, func(b bench) harness.Case { return b.onFloats(timesZero) }, `= NaN`},
	"damages-input":   {false, func(b bench) harness.Case { return b.plain(damagesInput) }, `wrote to an input`},
	"damages-nothing": {false, func(b bench) harness.Case { return b.plain(none) }, ``}, // next in line, on the same buffers
	"overruns": {false, func(b bench) harness.Case {
		in, want := b.data()
		return b.launch(overruns, harness.In(in), harness.Out(want), scratch(1))
	}, `wrote past the end of out`},
	"wrong-when-timed": {false, func(b bench) harness.Case {
		in, want := b.data()
		return b.launch(wrongOnAnswer, harness.In(in), harness.Out(want), scratch(1))
	}, `a timed one left this`},
	"minimum": {false, func(b bench) harness.Case {
		low := harness.Memo(b.n, func(low []int32) {
			for i := range low {
				low[i] = math.MinInt32 + 1 + int32(i)
			}
		})
		return b.launch(minimum, harness.In(low), harness.Out(low), scratch(1))
	}, `= -2147483648.*never written`},
	"in-place": {false, func(b bench) harness.Case {
		b.rounds = 1
		in, want := b.data()
		both := harness.InOut(in).Equal(want)
		return b.onWords(every50, both, both, scratch(1))
	}, `inout\[\d+\]`},
	"judged": {false, func(b bench) harness.Case {
		in, want := b.data()
		return b.onWords(every50, harness.In(in), harness.Blank[uint32](b.n).Check(func(got []uint32) error {
			if !slices.Equal(got, want) {
				return errors.New("not right")
			}
			return nil
		}), scratch(1))
	}, `not right`},
	"first-of-two": {false, func(b bench) harness.Case {
		in, want := b.data()
		between := scratch(b.n)
		return harness.Sequence(b.onWords(every50, harness.In(in), between, scratch(1)), b.onWords(none, between, harness.Out(want), scratch(1)))
	}, `1 of \d+ differ`},
	"round-trip": {false, func(b bench) harness.Case {
		in, want := b.data()
		x, y := scratch(b.n), scratch(b.n)
		return harness.Sequence(harness.Copy(x, harness.In(in).Pageable()), b.onWords(every50, x, y, scratch(1)), harness.Copy(harness.Out(want).Pageable(), y))
	}, `1 of \d+ differ`},

	"skips":            {true, func(b bench) harness.Case { return b.plain(skipsOnAnswer) }, reuses + `.* cleared`},
	"replays-first":    {true, func(b bench) harness.Case { return b.plain(replaysFirst) }, `differ`},
	"replays-later":    {true, func(b bench) harness.Case { return b.plain(replaysLater) }, `replays an earlier answer`},
	"keyed":            {true, func(b bench) harness.Case { return b.plain(keyedInVariable) }, reuses + `.* has not seen`},
	"keyed-in-scratch": {true, func(b bench) harness.Case { return b.plain(keyedInMemory) }, reuses + `.* cleared`},
	"keyed-in-state": {true, func(b bench) harness.Case {
		in, want := b.data()
		return b.onWords(keyedInMemory, harness.In(in), harness.Out(want), harness.State(make([]uint32, 2*b.n)))
	}, reuses + `.* cleared`},
	"keyed-fixed-input": {true, func(b bench) harness.Case {
		in, want := b.data()
		return b.launch(keyedInVariable, harness.In(slices.Clone(in)), harness.Out(want), scratch(1))
	}, reuses + `.* just been loaded`},
}

func BenchmarkWrong(b *testing.B) {
	kernel, n := harness.Axis("kernel", slices.Sorted(maps.Keys(wrongKernels))...), harness.Axis("n", 20_001)
	cache := harness.Cache()
	harness.Sweep(b, cache, kernel, n).Where(func(p harness.Point) bool {
		// Until a cold rotation comes round to them again, buffers hold no earlier work.
		return cache.At(p) == "hot" || !slices.Contains([]string{"skips", "keyed-in-scratch", "keyed-in-state", "wrong-when-timed", "keyed-fixed-input"}, kernel.At(p))
	}).Run(func(p harness.Point) harness.Case {
		wrong := wrongKernels[kernel.At(p)]
		if wrong.costly && strings.Contains(p.Device().ID, "intel") { // whose compiler makes short work of it
			return wrong.make(bench{p, 4096, 20_000})
		} else if wrong.costly {
			return wrong.make(bench{p, 4096, 1000})
		}
		return wrong.make(bench{p, n.At(p), 0})
	})
}

func TestNoWrongKernelGetsANumber(t *testing.T) {
	outcomes(t, func(point, kernel, failure string) {
		want := wrongKernels[kernel].want
		if strings.Contains(failure, "program scope variable must reside") {
			return // PoCL 3 has none, and so cannot compile the faults
		}
		if (failure == "") != (want == "") || !regexp.MustCompile(want).MatchString(failure) {
			t.Errorf("%s: got the failure %q, want %q", point, failure, want)
		}
		t.Log(point, failure)
	}, "-test.bench=Wrong", "-test.benchtime=100x")
}

func TestARareFaultIsCaughtWithoutBenchtime(t *testing.T) {
	outcomes(t, func(point, _, failure string) {
		if !strings.Contains(failure, "differ") {
			t.Errorf("%s: got the failure %q", point, failure)
		}
	}, "-test.bench=Wrong", "-device=host", "-axis=kernel=every50,unwritten,in-place", "-axis=n=1000")
}
