// Package trace gathers what happens while one point is measured, for a profile.
package trace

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

// A Tracer gathers one point's events. A nil tracer gathers nothing.
type Tracer struct {
	maxOps   int
	Phases   []profile.Interval
	SetUp    map[string][]profile.Interval // by name
	Timed    []profile.Interval
	TimedOps int
}

// NewTracer returns nil if maxOps is 0.
func NewTracer(maxOps int) *Tracer {
	if maxOps == 0 {
		return nil
	}
	return &Tracer{maxOps: maxOps, SetUp: map[string][]profile.Interval{}}
}

// Phase starts an event on the host's track, and returns what ends it.
func (t *Tracer) Phase(name string) (end func()) {
	start := time.Now()
	return func() {
		if t != nil {
			span := device.Span{Start: start.UnixNano(), End: start.UnixNano() + int64(time.Since(start))}
			t.Phases = append(t.Phases, profile.Interval{Name: name, Span: span})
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

// IsTransfer reports whether a step is an upload or a download.
func IsTransfer(step device.QueueItem) bool { return transferName(step) != "" }

// Transfers keeps the largest of the uploads and downloads that prepare and verify.
func (t *Tracer) Transfers(steps []device.QueueItem, spans []device.Span) {
	for i, step := range steps {
		c, ok := step.Command.(device.Copy)
		if name := transferName(step); ok && name != "" {
			events := append(slices.Clip(t.SetUp[name]), profile.Interval{Name: name + " (untimed)", Span: spans[i], Bytes: c.Src.Size})
			slices.SortStableFunc(events, func(a, b profile.Interval) int { return int(b.Bytes - a.Bytes) })
			t.SetUp[name] = events[:min(len(events), tracedTransfers)]
		}
	}
}

// Ops keeps the first timed ops. The cap counts steps, but never splits an op.
func (t *Tracer) Ops(steps []workload.Step, items []device.QueueItem, ops [][]device.Span) {
	for _, spans := range ops {
		if t == nil || t.TimedOps > 0 && len(t.Timed)+len(spans) > t.maxOps {
			return
		}
		t.TimedOps++
		for i, span := range spans {
			name := cmp.Or(steps[i].Kernel, transferName(items[i]), strings.ToLower(steps[i].Name()))
			t.Timed = append(t.Timed, profile.Interval{Name: name, Span: span, Lane: steps[i].Lane})
		}
	}
}

// DropOps forgets the ops of the warm-up, or of a sample that is taken again.
func (t *Tracer) DropOps() {
	if t != nil {
		t.Timed, t.TimedOps = nil, 0
	}
}
