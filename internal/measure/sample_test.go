package measure

import (
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
)

const microsecond = time.Microsecond

// The times here are written out, and not taken from the constants, so that they hold the rule
// that docs/method.md states. A launch of 10 µs makes batches of 128 launches, or 1.3 ms.
func TestTheSamplingRule(t *testing.T) {
	constant := func(took time.Duration) func(int) time.Duration { return func(int) time.Duration { return took } }
	for name, test := range map[string]struct {
		options Options
		script  func(batch int) time.Duration // batch 0 is the verification
		want    time.Duration
		ops     int // timed
		batches int // of the warm-up and the sample
	}{
		"a steady kernel gets two batches to warm up, and three to time": {
			script: constant(10 * microsecond), want: 10 * microsecond, ops: 3 * 128, batches: 2 + 3,
		},
		"the warm-up lasts until two batches agree": {
			script: func(batch int) time.Duration { return time.Duration(max(14-batch, 10)) * microsecond },
			want:   10 * microsecond, ops: 3 * 128, batches: 5 + 3,
		},
		"a noisy kernel warms up for 8 ms and is timed for 25 ms": {
			script: func(batch int) time.Duration { return time.Duration(9+2*(batch%2)) * microsecond },
			want:   10 * microsecond, ops: 20 * 128, batches: 7 + 20,
		},
		"timing goes on until the standard error is 0.2%": {
			// One batch that is 1.5% slow gives a standard error of 1.5% over the number of batches.
			script: func(batch int) time.Duration { return map[bool]time.Duration{true: 10150, false: 10000}[batch == 3] },
			want:   10005, ops: 8 * 128, batches: 2 + 8,
		},
		"a batch lasts 3 ms": {
			script: constant(100 * microsecond), want: 100 * microsecond, ops: 3 * 30, batches: 2 + 3,
		},
		"a long op is timed five times, so that both extremes can be dropped": {
			script: func(batch int) time.Duration { return map[bool]time.Duration{true: 30e6, false: 10e6}[batch == 3] },
			want:   10 * time.Millisecond, ops: 5, batches: 1 + 5,
		},
		"a very long op is timed three times": {
			script: constant(time.Second), want: time.Second, ops: 3, batches: 1 + 3,
		},
		"-benchtime 300x": {
			options: Options{Ops: 300}, script: constant(10 * microsecond), want: 10 * microsecond, ops: 300, batches: 2 + 3,
		},
		"-benchtime 130ms": {
			options: Options{Duration: 130 * time.Millisecond}, script: constant(10 * microsecond), want: 10 * microsecond, ops: 100 * 128, batches: 2 + 100,
		},
	} {
		m, d := newScriptedMeter(t, nil, test.options)
		sample := sampleOf(t, m, "", func() time.Duration { return test.script(d.batches) })
		if timeOf(sample) != test.want || sample.Ops != test.ops || d.batches != test.batches {
			t.Errorf("%s: got %v from %d ops, in %d batches; want %v from %d, in %d",
				name, timeOf(sample), sample.Ops, d.batches, test.want, test.ops, test.batches)
		}
	}
}

func TestTheWarmUpWaitsForTheClock(t *testing.T) {
	// The clock gains 1% with each batch, which the batches' times alone would take for settled.
	var d *scriptedDevice
	clock := func() int { return min(1500+15*d.batches, 2000) }
	m, d := newScriptedMeter(t, monitorFunc(func() device.Health { return device.Health{CoreMHz: clock()} }), Options{})
	sample := sampleOf(t, m, "", func() time.Duration { return 10 * microsecond * 2000 / time.Duration(clock()) })
	if timeOf(sample) != 10*microsecond || sample.CoreMHz != 2000 {
		t.Errorf("got %v at %d MHz", timeOf(sample), sample.CoreMHz)
	}
}

func TestOnlyTwoSlowBatchesDropACandidate(t *testing.T) {
	for slowBatches, dropped := range map[int]bool{0: false, 1: false, 2: true} {
		m, d := newScriptedMeter(t, nil, Options{})
		m.SlowerThan = float64(20 * microsecond)
		sample := sampleOf(t, m, "", func() time.Duration {
			if d.batches <= slowBatches {
				return 30 * microsecond
			}
			return 10 * microsecond
		})
		if sample.Dropped != dropped || !dropped && timeOf(sample) != 10*microsecond {
			t.Errorf("after %d slow batches: got %v, dropped: %t", slowBatches, timeOf(sample), sample.Dropped)
		}
	}
}

func TestTheLowerMethodIsChosenAndALaterRoundKeepsIt(t *testing.T) {
	for _, test := range []struct {
		concurrent, serial time.Duration
		earlier, want      Method
	}{
		{101 * microsecond, 100 * microsecond, "", Serial},
		{100 * microsecond, 101 * microsecond, "", Concurrent},
		{100 * microsecond, 101 * microsecond, Serial, Serial},
		{101 * microsecond, 100 * microsecond, Concurrent, Concurrent},
	} {
		m, d := newScriptedMeter(t, nil, Options{})
		m.Info.Timer = device.TimerCUPTI
		reads := map[bool]time.Duration{false: test.concurrent, true: test.serial}
		sample := sampleOf(t, m, test.earlier, func() time.Duration { return reads[d.serial] })
		if sample.Method != test.want || timeOf(sample) != reads[test.want == Serial] {
			t.Errorf("%+v: got %v by the method %q", test, timeOf(sample), sample.Method)
		}
	}
}

func TestGraphsAreTimedByTheConcurrentMethod(t *testing.T) {
	m, d := newScriptedMeter(t, nil, Options{})
	m.Info.Timer, d.hasGraphs = device.TimerCUPTI, true
	const took = 600 * microsecond
	if sample := sampleOf(t, m, "", func() time.Duration { return took }); sample.Method != Concurrent || timeOf(sample) != took {
		t.Errorf("got %v by the method %q, want %v", timeOf(sample), sample.Method, took)
	}
}
