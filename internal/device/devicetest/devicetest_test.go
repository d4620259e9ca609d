package devicetest

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/host"
)

// A verdict stands in for a test, and notes how it ends.
type verdict struct {
	testing.TB
	failed, skipped bool
}

func (v *verdict) Errorf(string, ...any) { v.failed = true }
func (v *verdict) Fatalf(string, ...any) { v.Fatal() }
func (v *verdict) Fatal(...any)          { v.failed = true; runtime.Goexit() }
func (v *verdict) Skip(...any)           { v.skipped = true; runtime.Goexit() }

func judge(t *testing.T, test func(testing.TB)) *verdict {
	v := &verdict{TB: t}
	var done sync.WaitGroup
	done.Go(func() { test(v) })
	done.Wait()
	return v
}

// A faulty device is the host, with a change to each step before it runs or to
// each span after.
type faulty struct {
	device.Device
	step func(device.Command) device.Command
	span func(device.Span) device.Span
	mute bool // it swallows errors
}

func (d faulty) Run(batch device.Batch) (device.Timing, error) {
	batch.Items = slices.Clone(batch.Items)
	for i, step := range batch.Items {
		if d.step != nil {
			batch.Items[i].Command = d.step(step.Command)
		}
	}
	timing, err := d.Device.Run(batch)
	for i, span := range timing.Spans {
		if d.span != nil {
			timing.Spans[i] = d.span(span)
		}
	}
	if d.mute {
		err = nil
	}
	return timing, err
}

// changing applies a change to the commands of one type.
func changing[C device.Command](change func(*C)) faulty {
	return faulty{step: func(command device.Command) device.Command {
		if c, ok := command.(C); ok {
			change(&c)
			return c
		}
		return command
	}}
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	for fault, c := range map[string]struct {
		check  func(Fixture)
		device faulty
	}{
		"a copy ignores its offset": {checkCopy, changing(func(c *device.Copy) { c.Dst.Offset = 0 })},
		"a fill goes on too far":    {checkFill, changing(func(f *device.Fill) { f.Dst.Size += 4 })},
		"the last block is lost":    {checkScalars, changing(func(l *device.Launch) { l.Grid[0] = max(l.Grid[0]-1, 1) })},
		"x and y change places":     {checkDimensions, changing(func(l *device.Launch) { slices.Reverse(l.Grid[:l.Dims]) })},
		"mistakes go unreported":    {checkMistakes, faulty{mute: true}},
		"the clock is the device's": {checkSpans, faulty{span: func(s device.Span) device.Span { return device.Span{Start: 1, End: 1 + s.End - s.Start} }}},
		"times are twice too long":  {checkDuration, faulty{span: func(s device.Span) device.Span { s.Start -= s.End - s.Start; return s }}},
	} {
		t.Run(fault, func(t *testing.T) {
			c.device.Device = Open(t, func() (device.Device, error) { return host.Open(), nil }).Device
			if !judge(t, func(tb testing.TB) { c.check(Fixture{tb, c.device}) }).failed {
				t.Error("the check passed")
			}
		})
	}
}

func TestAbsent(t *testing.T) {
	for required, wantFailure := range map[string]bool{"": false, "opencl,no-pipes": false, "pipes": true, "opencl, pipes": true} {
		t.Setenv("KERNMETER_REQUIRE", required)
		if v := judge(t, func(tb testing.TB) { Absent(tb, "pipes", "there are none") }); v.failed != wantFailure || v.skipped == wantFailure {
			t.Errorf("KERNMETER_REQUIRE=%s: failed %v, skipped %v", required, v.failed, v.skipped)
		}
	}
}
