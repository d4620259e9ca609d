package measure

import (
	"errors"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/profile"
)

// tracedTransfers caps a point's uploads, and its downloads, outside the timed ops.
const tracedTransfers = 2

// A tracer gathers one point's events. A nil tracer gathers nothing.
type tracer struct {
	maxOps   int
	phases   []profile.Event
	setUp    map[string][]profile.Event // by name
	timed    []profile.Event
	timedOps int
}

func newTracer(maxOps int) *tracer {
	if maxOps == 0 {
		return nil
	}
	return &tracer{maxOps: maxOps, setUp: map[string][]profile.Event{}}
}

// phase starts an event on the host's track, and returns what ends it.
func (t *tracer) phase(name string) (end func()) {
	start := time.Now()
	return func() {
		if t != nil {
			span := device.Span{Start: start.UnixNano(), End: start.UnixNano() + int64(time.Since(start))}
			t.phases = append(t.phases, profile.Event{Name: name, Span: span})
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
			events := append(slices.Clip(t.setUp[name]), profile.Event{Name: name + " (untimed)", Span: spans[i], Bytes: c.Src.Size})
			slices.SortStableFunc(events, func(a, b profile.Event) int { return int(b.Bytes - a.Bytes) })
			t.setUp[name] = events[:min(len(events), tracedTransfers)]
		}
	}
}

// ops keeps the first timed ops. The cap counts steps, but never splits an op.
func (t *tracer) ops(steps []Step, ops [][]device.Span) {
	for _, spans := range ops {
		if t == nil || t.timedOps > 0 && len(t.timed)+len(spans) > t.maxOps {
			return
		}
		t.timedOps++
		for i, span := range spans {
			t.timed = append(t.timed, profile.Event{Name: steps[i].name(), Span: span, Lane: steps[i].Lane})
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
func (m *Meter) profile(j *job, opNanos float64) (*profile.Point, error) {
	t := m.tracer
	m.tracer = nil // the probes below are no part of the point
	point := &profile.Point{
		Host:   t.phases,
		Ops:    t.timedOps,
		Device: slices.Concat(t.setUp["upload"], t.setUp["download"], t.timed),
		Facts: profile.Facts{
			OpNanos: opNanos, Bytes: j.Bytes, Cold: j.Cold,
			FitsCache: j.footprint() <= m.info.CacheBytes,
		},
	}
	for _, step := range j.Steps {
		l := step.Launch
		if l == nil {
			continue
		}
		usage, err := j.kernels[l].Usage(l.threads(), l.shared())
		if err != nil {
			return nil, err
		}
		empty, err := m.timeEmptyLaunch(l)
		if err != nil {
			return nil, err
		}
		point.Facts.EmptyNanos += empty
		kernel := profile.Kernel{Name: l.Source.Kernel, Options: l.Source.Options, Block: l.Block[:l.Dims], Usage: usage, Resident: -1}
		if usage.Occupancy >= 0 && m.info.ThreadsPerUnit > 0 {
			threads := float64(l.threads()) * float64(l.Grid[0]) * float64(l.Grid[1]) * float64(l.Grid[2])
			kernel.Resident = min(usage.Occupancy, threads/float64(m.info.Units*m.info.ThreadsPerUnit))
		}
		point.Kernels = append(point.Kernels, kernel)
	}
	var err error
	point.Facts.Ceiling, err = m.memoryCeiling()
	return point, err
}

// timeEmptyLaunch times a kernel that does nothing, in l's shape.
func (m *Meter) timeEmptyLaunch(l *Launch) (float64, error) {
	kernel, err := m.ownKernel("nothing")
	if err != nil {
		return 0, err
	}
	return m.timeProbe(device.QueueItem{Command: device.Launch{Kernel: kernel, Dims: l.Dims, Grid: l.Grid, Block: l.Block}})
}

func (m *Meter) timeProbe(step device.QueueItem) (float64, error) {
	timing, err := m.run(device.Batch{Items: slices.Repeat([]device.QueueItem{step}, minOps), Detail: device.Pooled})
	if err != nil {
		return 0, err
	}
	times := each(timing.Spans, func(s device.Span) opTime { return opTime{total: float64(s.End - s.Start)} })
	return trimmedMean(times).total, nil
}

// memoryCeiling is the device's peak bandwidth, or failing that its copy's.
func (m *Meter) memoryCeiling() (rate float64, err error) {
	if m.info.PeakBandwidth > 0 {
		return m.info.PeakBandwidth, nil
	}
	if m.copyRate > 0 {
		return m.copyRate, nil
	}
	half := roundUp(min(coldFactor*cacheBytes(m.info), m.info.MaxAlloc/2)/2, 4096)
	buffer, err := m.device.Alloc(2 * half)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, buffer.Free()) }()
	src, dst := device.Region{Buffer: buffer, Size: half}, device.Region{Buffer: buffer, Offset: half, Size: half}
	if err := m.do(paint(src, firstPoison)...); err != nil {
		return 0, err
	}
	nanos, err := m.timeProbe(copyStep(dst, src))
	if err != nil {
		return 0, err
	}
	m.copyRate = float64(2*half) / nanos * 1e9
	return m.copyRate, nil
}
