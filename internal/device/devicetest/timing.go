package devicetest

import (
	"slices"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
)

// Benchmark repeats a batch that holds one command n times, and reports the
// median and the 90th percentile of its time on the device.
func Benchmark(b *testing.B, dev device.Device, command device.Command, n int) {
	f, batch := Fixture{b, dev}, Batch(device.PerStep, slices.Repeat([]device.Command{command}, n)...)
	f.Time(batch)
	var times []int64
	for b.Loop() {
		for _, span := range f.Time(batch).Spans {
			times = append(times, span.End-span.Start)
		}
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2]), "median-ns/step")
	b.ReportMetric(float64(times[len(times)*9/10]), "p90-ns/step")
}

// timeAndCheck runs a batch and checks what must hold of any timing. It returns
// the sum of the spans, and how long the call took.
func (f Fixture) timeAndCheck(batch device.Batch) (busy, wall time.Duration) {
	f.Helper()
	before := time.Now()
	timing := f.Time(batch)
	wall = time.Since(before)
	if len(timing.Spans) != len(batch.Items) {
		f.Fatalf("%d steps gave %d spans", len(batch.Items), len(timing.Spans))
	}
	if timing.Queuing <= 0 || timing.Queuing > wall {
		f.Errorf("queuing took %v of a call of %v", timing.Queuing, wall)
	}

	const clockSlack = 20 * time.Millisecond // between the device's clock and the host's
	earliest, latest := before.Add(-clockSlack).UnixNano(), before.Add(wall+clockSlack).UnixNano()
	tick := f.Device.Info().Tick
	laneEnd := map[int]int64{}
	for i, span := range timing.Spans {
		step := batch.Items[i]
		if _, untimed := step.Command.(device.Fill); untimed {
			continue
		}
		switch {
		case span.End < span.Start || (span.End == span.Start && tick < time.Microsecond):
			f.Fatalf("step %d takes no time: %+v", i, span)
		case span.Start < earliest || span.End > latest:
			f.Fatalf("step %d, %+v, is outside the call, from %d to %d", i, span, earliest, latest)
		case span.Queued > span.Start || span.Submitted > span.Start || (span.Submitted != 0 && span.Submitted < span.Queued):
			f.Fatalf("the stages of step %d are out of order: %+v", i, span)
		// A GPU may stamp a start a little before the previous step's end.
		case batch.Detail == device.PerStep && span.End < laneEnd[step.Lane]:
			f.Fatalf("step %d ends %d ns before the one ahead of it in its lane", i, laneEnd[step.Lane]-span.End)
		}
		laneEnd[step.Lane] = span.End
		busy += time.Duration(span.End - span.Start)
	}
	return busy, wall
}

func checkSpans(f Fixture) {
	const n = 1024
	values := Random(n, 1)
	in, out := f.Alloc(n), f.Alloc(n)
	for _, detail := range []device.Detail{device.Pooled, device.PerStep} {
		if spans := f.Time(Batch(detail)).Spans; len(spans) != 0 {
			f.Errorf("an empty batch has %d spans", len(spans))
		}
		busy, wall := f.timeAndCheck(Batch(detail,
			device.Copy{Dst: in, Src: pageable(values)},
			device.Fill{Dst: out},
			f.affine(in, out, 3),
			f.affine(out, in, 3),
			device.Copy{Dst: out, Src: in},
			device.Copy{Dst: pageable(values), Src: out},
		))
		if busy <= 0 || busy > wall {
			f.Errorf("the steps of one lane took %v in a call of %v", busy, wall)
		}
		f.Expect(out, affined(affined(values, 3), 3))
	}
}

// checkDuration catches a timer in the wrong unit, or one that times only the
// queuing: a long enough kernel must fill most of the call, and no more than all.
// It asks for no speed, and a busy machine only makes it try a longer kernel.
func checkDuration(f Fixture) {
	churn := f.builtin("churn")
	for _, detail := range []device.Detail{device.Pooled, device.PerStep} {
		for rounds := int32(1 << 10); ; rounds *= 2 {
			state := f.Upload([]int32{1})
			busy, wall := f.timeAndCheck(Batch(detail, Launch(churn, 1, 1, state, Scalar(rounds))))
			f.Expect(state, []int32{churned(1, rounds)})
			if busy > wall+wall/100 {
				f.Fatalf("a kernel took %v in a call of %v", busy, wall)
			}
			if wall > 10*time.Millisecond && busy > wall*3/4 {
				break
			}
			if rounds == 1<<30 || (wall > 5*time.Second && rounds > 1<<12) {
				f.Fatalf("a kernel of %d rounds took only %v of a call of %v", rounds, busy, wall)
			}
		}
	}
}
