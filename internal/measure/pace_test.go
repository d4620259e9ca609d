package measure

import (
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
)

func TestThePaceUnderCUPTI(t *testing.T) {
	alternating := func(low, high time.Duration) func(int) time.Duration {
		return func(batch int) time.Duration { return low + time.Duration(batch%2)*(high-low) }
	}
	for name, test := range map[string]struct {
		options Options
		trying  bool
		script  func(batch int) time.Duration
		ops     int
	}{
		"two batches of 1.5 ms agree with the warm-up": {script: alternating(100*microsecond, 100*microsecond), ops: 2 * 15},
		"a third follows if they do not": {
			script: func(batch int) time.Duration {
				return map[bool]time.Duration{true: 99e3, false: 100e3}[batch <= 2]
			}, ops: 3 * 15,
		},
		"a long op is timed five times":         {script: alternating(time.Millisecond, time.Millisecond), ops: 5},
		"a try's batch lasts a quarter as long": {script: alternating(100*microsecond, 100*microsecond), trying: true, ops: 2 * 3},
		"-benchtime holds for a try too":        {script: alternating(100*microsecond, 100*microsecond), trying: true, options: Options{Ops: 90}, ops: 90},
		"a standard error of 4 ns is enough":    {script: alternating(1000, 1010), ops: 2 * 128},
		"320 ops are enough with any error":     {script: alternating(1000, 1020), ops: 3 * 128},
		"a longer noisy kernel gets 25 ms":      {script: alternating(98*microsecond, 100*microsecond), ops: 17 * 15},
	} {
		m, d := newScriptedMeter(t, nil, test.options)
		m.Info.Timer, m.Trying = device.TimerCUPTI, test.trying
		if sample := sampleOf(t, m, Concurrent, func() time.Duration { return test.script(d.batches) }); sample.Ops != test.ops {
			t.Errorf("%s: %d ops were timed, want %d", name, sample.Ops, test.ops)
		}
	}
}
