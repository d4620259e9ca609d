package measure

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// A batch is long enough to keep the device busy, and short enough for the
	// watchdog and for every driver's queue.
	batchTime     = 3 * time.Millisecond
	maxBatchSteps = 128

	// Warming up ends when two batches agree this closely at the same clocks. It
	// waits longer for clocks that still move than for times that do.
	warmAgreement = 0.02
	warmTime      = 8 * time.Millisecond
	clockTime     = time.Second

	// Without -benchtime, a sample ends when the standard error of its batches is
	// this share of their mean, or else when the time is up.
	steadyError = 0.002
	sampleTime  = 25 * time.Millisecond
	minBatches  = 3
	// Five ops let the trimmed mean drop both extremes; slow ops stop at minBatches.
	minOps   = 5
	slowTime = 100 * time.Millisecond

	// A sample longer than retakeTime is itself what throttles a card, so another would be no better.
	maxRetakes = 2
	retakeTime = 200 * time.Millisecond

	// The fixed cost of timing serially outweighs the other method's below the first
	// of these, and is lost in a launch longer than the second.
	serialFrom   = 20 * time.Microsecond
	serialAlways = 2 * time.Millisecond
)

// sample warms up and times c.
func (m *Meter) sample(c *builtCase, first firstLaunches) Sample {
	if slow := m.dropIfSlow(c, first); slow.Dropped {
		return slow
	}
	opTime := m.warmUp(c, first)
	if m.options.Sustain > 0 {
		return m.sustain(c, opTime)
	}
	defer m.Tracer.Phase("sample")()
	for retakes := 0; m.Err == nil; retakes++ {
		start := time.Now()
		s := m.take(c, opTime)
		if health := m.health(); m.Err == nil && (health.Throttle == "" || retakes == maxRetakes || time.Since(start) > retakeTime) {
			return m.report(c, s, health)
		}
	}
	return Sample{}
}

// dropIfSlow returns a short sample if two batches of c are both past SlowerThan. One
// could have been interrupted.
func (m *Meter) dropIfSlow(c *builtCase, first firstLaunches) (sample Sample) {
	if m.SlowerThan == 0 || float64(first.verified) <= m.SlowerThan {
		return sample
	}
	var s timings
	for opTime := first.wall; len(s.batchMeans) < 2; {
		if opTime = m.batch(c, m.batchOps(c, opTime), &s); m.Err != nil || slices.Min(s.batchMeans) <= m.SlowerThan {
			return sample
		}
	}
	sample = m.report(c, &s, device.Health{})
	sample.Dropped = true
	return sample
}

func (m *Meter) health() device.Health {
	if m.monitor == nil {
		return device.Health{}
	}
	health, err := m.monitor.Health()
	if err != nil {
		m.OK(fmt.Errorf("reading the card's clocks: %w", err))
	}
	return health
}

// warmUp runs c until it has settled, and returns how long to expect an op to take.
// The verified op is no guide to that, since a runtime may compile at a first launch.
func (m *Meter) warmUp(c *builtCase, first firstLaunches) time.Duration {
	defer m.Tracer.Phase("warm up")()
	start := time.Now()
	opTime, previous, timeSettled := first.wall, math.Inf(1), false
	if first.decoy != nil && first.verified > warmTime { // two ops this long have warmed up already
		previous, timeSettled = float64(first.verified), true
	}
	for m.Err == nil {
		health := m.health()
		clockSettled := health.CoreMHz == m.coreMHz || time.Since(start) > clockTime
		m.coreMHz = health.CoreMHz
		if clockSettled && timeSettled {
			m.chooseMethod(c, opTime, previous)
			break
		}
		var s timings
		opTime = m.batch(c, m.batchOps(c, opTime), &s)
		mean := s.batchMeans[0]
		timeSettled = math.Abs(mean-previous) <= warmAgreement*mean || time.Since(start) > warmTime
		previous = mean
	}
	return opTime
}

// chooseMethod settles which of CUPTI's two methods times c, unless an earlier round has.
// Its op has just read nanos by the concurrent one. Both only ever add time, so the lower
// reading is the better.
func (m *Meter) chooseMethod(c *builtCase, opTime time.Duration, nanos float64) {
	if m.Info.Timer != device.TimerCUPTI || c.method != "" {
		return
	}
	perStep := nanos / float64(len(c.Steps))
	serial := !c.Elapsed && perStep >= float64(serialFrom)
	if c.method = Serial; serial && perStep <= float64(serialAlways) {
		var s timings
		m.batch(c, m.batchOps(c, opTime), &s)
		serial = s.batchMeans[0] < nanos
	}
	if !serial {
		c.method = Concurrent
	}
}

// take times batches until the sample is complete.
func (m *Meter) take(c *builtCase, opTime time.Duration) *timings {
	s := &timings{}
	m.Tracer.DropOps()
	for start := time.Now(); m.Err == nil && !m.complete(s, time.Since(start)); {
		ops := m.batchOps(c, opTime)
		if m.options.Ops > 0 {
			ops = min(ops, m.options.Ops-len(s.ops))
		}
		opTime = m.batch(c, ops, s)
	}
	return s
}

func (m *Meter) complete(s *timings, elapsed time.Duration) bool {
	switch {
	case len(s.ops) == 0:
		return false
	case m.options.Ops > 0:
		return len(s.ops) >= m.options.Ops
	case m.options.Duration > 0:
		return elapsed >= m.options.Duration
	case len(s.batchMeans) < minBatches, len(s.ops) < minOps && elapsed < slowTime:
		return false
	}
	return elapsed >= sampleTime || relativeError(s.batchMeans) <= steadyError
}

func (m *Meter) batchOps(c *builtCase, opTime time.Duration) int {
	// Lanes meet only at the end of a batch, and the host's buffers are reset
	// while a batch is put together, so such ops go one at a time.
	if c.UsesLanes() || c.Has(func(b *workload.Array) bool { return b.OnHost() && b.Role == workload.InPlace }) {
		return 1
	}
	return max(1, min(int(batchTime/max(opTime, 1)), maxBatchSteps/len(c.Steps)))
}

// batch queues up to ops ops back to back and adds their times to s. It returns
// how long the next batch should expect an op to take, its reset included.
func (m *Meter) batch(c *builtCase, ops int, s *timings) time.Duration {
	ops = m.Room(c.LoadedCase, ops)
	var items, trailing []device.QueueItem
	firsts := make([]int, ops)
	for i := range firsts {
		slot := m.Arena.Advance()
		reset := m.Reset(c.LoadedCase, slot)
		items = append(items, trailing...)
		switch {
		case m.Arena.Slots > 1: // reset after its op, so that a whole rotation passes before the next
			trailing = reset
		case c.UsesLanes(): // the other lanes would not wait for it
			m.Do(reset...)
		default:
			items = append(items, reset...)
		}
		firsts[i] = len(items)
		items = append(items, m.Bind(c.LoadedCase, c.Steps, slot)...)
	}
	detail := device.PerStep
	if len(items) == ops*len(c.Steps) && !c.Elapsed && c.Labels() == nil {
		detail = device.Pooled
	}
	timing := m.Run(device.Batch{Items: items, Detail: detail, Serial: c.method == Serial})
	m.Do(trailing...)
	spans := lists.Map(firsts, func(first int) []device.Span { return timing.Spans[first : first+len(c.Steps)] })
	s.add(c.Case, spans, timing)
	m.Tracer.Ops(c.Steps, items[firsts[0]:], spans)
	busy := max(time.Duration(elapsed(timing.Spans)), timing.Queuing)
	return busy / time.Duration(ops)
}
