package measure

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/profile"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// tracedTransfers caps a point's uploads, and its downloads, outside the timed ops.
const tracedTransfers = 2

// A tracer gathers one point's events. A nil tracer gathers nothing.
type tracer struct {
	maxOps   int
	phases   []profile.Interval
	setUp    map[string][]profile.Interval // by name
	timed    []profile.Interval
	timedOps int
}

func newTracer(maxOps int) *tracer {
	if maxOps == 0 {
		return nil
	}
	return &tracer{maxOps: maxOps, setUp: map[string][]profile.Interval{}}
}

// phase starts an event on the host's track, and returns what ends it.
func (t *tracer) phase(name string) (end func()) {
	start := time.Now()
	return func() {
		if t != nil {
			span := device.Span{Start: start.UnixNano(), End: start.UnixNano() + int64(time.Since(start))}
			t.phases = append(t.phases, profile.Interval{Name: name, Span: span})
		}
	}
}

// transferName returns "upload" or "download", or "" for any other step.
func transferName(step device.QueueItem) string {
	c, _ := step.Command.(device.Copy)
	if _, ok := c.Src.Buffer.(device.HostBuffer); ok {
		return "upload"
	}
	if _, ok := c.Dst.Buffer.(device.HostBuffer); ok {
		return "download"
	}
	return ""
}

func isTransfer(step device.QueueItem) bool { return transferName(step) != "" }

// transfers keeps the largest of the uploads and downloads that prepare and verify.
func (t *tracer) transfers(steps []device.QueueItem, spans []device.Span) {
	for i, step := range steps {
		c, ok := step.Command.(device.Copy)
		if name := transferName(step); ok && name != "" {
			events := append(slices.Clip(t.setUp[name]), profile.Interval{Name: name + " (untimed)", Span: spans[i], Bytes: c.Src.Size})
			slices.SortStableFunc(events, func(a, b profile.Interval) int { return int(b.Bytes - a.Bytes) })
			t.setUp[name] = events[:min(len(events), tracedTransfers)]
		}
	}
}

// ops keeps the first timed ops. The cap counts steps, but never splits an op.
func (t *tracer) ops(steps []workload.Step, items []device.QueueItem, ops [][]device.Span) {
	for _, spans := range ops {
		if t == nil || t.timedOps > 0 && len(t.timed)+len(spans) > t.maxOps {
			return
		}
		t.timedOps++
		for i, span := range spans {
			name := cmp.Or(steps[i].Kernel, transferName(items[i]), strings.ToLower(steps[i].Name()))
			t.timed = append(t.timed, profile.Interval{Name: name, Span: span, Lane: steps[i].Lane})
		}
	}
}

// dropOps forgets the ops of the warm-up, or of a sample that is taken again.
func (t *tracer) dropOps() {
	if t != nil {
		t.timed, t.timedOps = nil, 0
	}
}

// profile completes the point's profile with what it takes to say what bounds an
// op of opNanos.
func (m *Meter) profile(c *builtCase, opNanos float64) *profile.Timeline {
	t := m.tracer
	m.tracer = nil // the probes below are no part of the point
	point := &profile.Timeline{
		Host:   t.phases,
		Ops:    t.timedOps,
		Device: slices.Concat(t.setUp["upload"], t.setUp["download"], t.timed),
		Facts: profile.Facts{
			OpNanos: opNanos, Bytes: c.Bytes, Cold: c.Cold,
			FitsCache: c.Footprint() <= m.info.CacheBytes,
		},
	}
	for i := range c.Steps {
		l := &c.Steps[i]
		if l.Kind != workload.Launch {
			continue
		}
		block := l.Shape.Block[0] * l.Shape.Block[1] * l.Shape.Block[2]
		usage, err := c.kernels[l].Usage(block, l.Shared())
		m.ok(err)
		empty := l.Shape // a kernel that does nothing, in this shape
		empty.Kernel = m.builtinKernel("nothing")
		point.Facts.EmptyNanos += m.timeProbe(device.QueueItem{Command: empty})
		kernel := profile.KernelUsage{Name: l.Source.Kernel, Options: l.Source.Options, Block: l.Shape.Block[:l.Shape.Dims], Usage: usage, Resident: -1}
		if usage.Occupancy >= 0 && m.info.ThreadsPerUnit > 0 {
			threads := float64(block) * float64(l.Shape.Grid[0]) * float64(l.Shape.Grid[1]) * float64(l.Shape.Grid[2])
			kernel.Resident = min(usage.Occupancy, threads/float64(m.info.Units*m.info.ThreadsPerUnit))
		}
		point.Kernels = append(point.Kernels, kernel)
	}
	point.Facts.Ceiling = m.memoryCeiling()
	return point
}

func (m *Meter) timeProbe(item device.QueueItem) float64 {
	timing := m.run(device.Batch{Items: slices.Repeat([]device.QueueItem{item}, minOps), Detail: device.Pooled})
	return trimmedMean(each(timing.Spans, func(s device.Span) opTime { return opTime{total: float64(s.End - s.Start)} })).total
}

// memoryCeiling is the device's peak bandwidth, or failing that its copy's.
func (m *Meter) memoryCeiling() float64 {
	if known := cmp.Or(m.info.PeakBandwidth, m.copyRate); known > 0 {
		return known
	}
	half := roundUp(min(m.coldBytes(), m.info.MaxAlloc/2)/2, 4096)
	both := m.alloc(2 * half)
	m.do(fill(within(both, 0, half), firstPoison)...)
	nanos := m.timeProbe(copyItem(within(both, half, half), within(both, 0, half)))
	if both.Buffer != nil && m.ok(both.Buffer.Free()) {
		m.copyRate = float64(2*half) / nanos * 1e9
	}
	return m.copyRate
}
