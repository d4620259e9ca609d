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

// newTracer returns nil if maxOps is 0.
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

// isTransfer reports whether a step is an upload or a download.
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

// addOps keeps the first timed ops. The cap counts steps, but never splits an op.
func (t *tracer) addOps(steps []workload.Step, items []device.QueueItem, ops [][]device.Span) {
	for _, spans := range ops {
		if t == nil || t.timedOps > 0 && len(t.timed)+len(spans) > t.maxOps {
			return
		}
		t.timedOps++
		for i, span := range spans {
			name := cmp.Or(steps[i].Kernel, transferName(items[i]), strings.ToLower(steps[i].Name()))
			t.timed = append(t.timed, profile.Interval{Name: name, Span: span, Lane: steps[i].Lane, IsKernel: steps[i].Kind != workload.Copy})
		}
	}
}

// dropOps forgets the ops of the warm-up, or of a sample that is taken again.
func (t *tracer) dropOps() {
	if t != nil {
		t.timed, t.timedOps = nil, 0
	}
}

// profile ends the point's profile.
func (m *Meter) profile(c *builtCase) (*profile.Timeline, error) {
	t := m.tracer
	m.tracer = nil // the probes that follow are no part of the point
	point := &profile.Timeline{
		Host: t.phases, Ops: t.timedOps, Device: slices.Concat(t.setUp["upload"], t.setUp["download"], t.timed),
		Bytes: c.Bytes, Cold: c.Cold,
	}
	for i := range c.Steps {
		step := &c.Steps[i]
		if step.Kind != workload.Launch {
			continue
		}
		usage, err := c.launchUsage(step)
		if err != nil {
			return nil, err
		}
		point.Kernels = append(point.Kernels, profile.KernelUsage{
			Name: step.Source.Kernel, Options: step.Source.Options, Block: step.Shape.Block[:step.Shape.Dims], Usage: usage,
		})
	}
	return point, nil
}
