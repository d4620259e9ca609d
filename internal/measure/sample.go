package measure

import (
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

	// CUPTI's serial method adds a fixed time to a launch. Below serialFrom that is more than the
	// concurrent method adds, and above serialAlways it is negligible. In between both are tried.
	serialFrom   = 20 * time.Microsecond
	serialAlways = 2 * time.Millisecond
)

// sample warms up and times c, on a card that has recovered from earlier work.
func (m *Meter) sample(c *builtCase, first firstLaunches) (Sample, error) {
	if m.options.Sustain > 0 {
		return m.sustain(c, first)
	}
	start, err := m.awaitRecovery()
	if err != nil {
		return Sample{}, err
	}
	if slow, err := m.dropIfSlow(c, first, start); err != nil || slow.Dropped {
		return slow, err
	}
	var previous *attempt
	for {
		a, err := m.attempt(c, first, start)
		if err != nil {
			return Sample{}, err
		}
		if m.recovery.keeps(a, previous) {
			return m.reportAttempt(c, a)
		}
		previous = &a
		start, err = m.awaitRecovery()
		if err != nil {
			return Sample{}, err
		}
	}
}

// dropIfSlow returns a short sample if two batches of c are both past SlowerThan. A single
// slow batch could have been interrupted.
func (m *Meter) dropIfSlow(c *builtCase, first firstLaunches, start startState) (sample Sample, err error) {
	otherState := start.heldDown && m.recovery.wasRested // than the one that SlowerThan may come from
	if m.SlowerThan == 0 || float64(first.verified) <= m.SlowerThan || otherState {
		return Sample{}, nil
	}
	var s timings
	for opTime := first.wall; len(s.batchMeans) < 2; {
		opTime, err = m.batch(c, c.batchOps(opTime), &s)
		if err != nil || slices.Min(s.batchMeans) <= m.SlowerThan {
			return Sample{}, err
		}
	}
	sample, err = m.reportAttempt(c, attempt{timings: &s, start: start, during: start.Health})
	sample.Dropped = true
	return sample, err
}

// warmUp runs c until it has settled, given the card's health before it. It returns how long to
// expect an op to take. The verified op is no guide to that, since a runtime may compile at a first launch.
func (m *Meter) warmUp(c *builtCase, first firstLaunches, health device.Health) (_ time.Duration, err error) {
	defer m.tracer.phase("warm up")()
	start := m.clock.Now()
	opTime, previous, timeSettled := first.wall, math.Inf(1), false
	if first.decoy != nil && first.verified > c.pace.warm { // two ops this long have warmed up already
		previous, timeSettled = float64(first.verified), true
	}
	for {
		clockSettled := health.CoreMHz == m.coreMHz || m.since(start) > clockTime
		m.coreMHz = health.CoreMHz
		if clockSettled && timeSettled {
			c.warmNanos = previous
			return opTime, m.chooseMethod(c, opTime, previous)
		}
		var s timings
		opTime, err = m.batch(c, c.batchOps(opTime), &s)
		if err != nil {
			return 0, err
		}
		mean := s.batchMeans[0]
		timeSettled = math.Abs(mean-previous) <= warmAgreement*mean || m.since(start) > c.pace.warm
		previous = mean
		health, err = m.health()
		if err != nil {
			return 0, err
		}
	}
}

// chooseMethod settles which of CUPTI's two methods times c, unless an earlier round has.
// Both only ever add time, so the one that reads lower is the better.
func (m *Meter) chooseMethod(c *builtCase, opTime time.Duration, concurrentNanos float64) error {
	if m.Info.Timer != device.TimerCUPTI || c.method != "" {
		return nil
	}
	perStep := concurrentNanos / float64(len(c.Steps))
	if c.Elapsed || c.hasGraphs || perStep < float64(serialFrom) {
		c.method = Concurrent
		return nil
	}
	c.method = Serial
	if perStep > float64(serialAlways) && !c.CallsLibrary() { // whose step may be many short launches
		return nil
	}
	var serial timings
	if _, err := m.batch(c, c.batchOps(opTime), &serial); err != nil {
		return err
	}
	if serial.batchMeans[0] >= concurrentNanos {
		c.method = Concurrent
	}
	return nil
}

// attempt warms up, and then times batches until the sample is complete. It reads the card's
// state at the end, and at intervals during a sample that -benchtime makes long.
func (m *Meter) attempt(c *builtCase, first firstLaunches, start startState) (attempt, error) {
	if start.rest > 0 {
		// The first launches ran on a throttled card. Start again from a batch of one op, so
		// that their times do not decide how much of the power budget the warm-up uses.
		first = firstLaunches{wall: batchTime}
	}
	opTime, err := m.warmUp(c, first, start.Health)
	if err != nil {
		return attempt{}, err
	}
	defer m.tracer.phase("sample")()
	m.tracer.dropOps()
	s, began := &timings{}, m.clock.Now()
	var readings []cardReading
	for done, lastReading := false, began; !done; {
		ops := c.batchOps(opTime)
		if m.options.Ops > 0 {
			ops = min(ops, m.options.Ops-len(s.ops))
		}
		opTime, err = m.batch(c, ops, s)
		if err != nil {
			return attempt{}, err
		}
		done = m.complete(c, s, m.since(began))
		if done || m.since(lastReading) >= sampleTime {
			health, err := m.health()
			if err != nil {
				return attempt{}, err
			}
			readings, lastReading = append(readings, cardReading{Health: health}), m.clock.Now()
		}
	}
	return attempt{timings: s, start: start, during: summarize(readings).Health, took: m.since(began)}, nil
}

func (m *Meter) complete(c *builtCase, s *timings, elapsed time.Duration) bool {
	switch {
	case m.options.Ops > 0:
		return len(s.ops) >= m.options.Ops
	case m.options.Duration > 0:
		return elapsed >= m.options.Duration
	case len(s.ops) < minOps && elapsed < slowTime:
		return false
	case len(s.batchMeans) < minBatches:
		withWarmUp := append([]float64{c.warmNanos}, s.batchMeans...)
		return c.pace.trustsWarmUp && len(s.ops) >= minOps && len(withWarmUp) == minBatches && c.pace.steady(withWarmUp)
	}
	return elapsed >= c.pace.sample || c.pace.enoughOps > 0 && len(s.ops) >= c.pace.enoughOps || c.pace.steady(s.batchMeans)
}

// batchOps is how many ops that take opTime go into one batch.
func (c *builtCase) batchOps(opTime time.Duration) int {
	// Lanes meet only at the end of a batch, and the host's buffers are reset
	// while a batch is put together, so such ops go one at a time.
	if c.UsesLanes() || c.Has(func(b *workload.Array) bool { return b.OnHost() && b.Role == workload.InPlace }) {
		return 1
	}
	return max(1, min(int(c.pace.batch/max(opTime, 1)), maxBatchSteps/len(c.Steps)))
}

// batch queues up to ops ops back to back and adds their times to s. It returns
// how long the next batch should expect an op to take, its reset included.
func (m *Meter) batch(c *builtCase, ops int, s *timings) (time.Duration, error) {
	ops, err := m.room(c, ops)
	if err != nil {
		return 0, err
	}
	eviction, err := m.eviction(c)
	if err != nil {
		return 0, err
	}
	var items, trailing []device.QueueItem
	firsts := make([]int, ops) // where each op starts in items
	for i := range firsts {
		slot := m.arena.advance()
		reset := m.arena.reset(c, slot)
		items = append(items, trailing...)
		switch {
		case m.arena.slots > 1: // reset after its op, so that a whole rotation passes before the next
			trailing = reset
		case c.UsesLanes(): // the other lanes would not wait for it
			if err := m.do(reset...); err != nil {
				return 0, err
			}
		default:
			items = append(items, reset...)
		}
		op := m.arena.bind(c, c.Steps, slot)
		items = append(items, placeEviction(c, op, eviction)...)
		firsts[i] = len(items)
		items = append(items, op...)
	}
	detail := device.PerStep
	if len(items) == ops*len(c.Steps) && !c.Elapsed && c.Labels() == nil {
		detail = device.Pooled
	}
	timing, err := m.run(device.Batch{Items: items, Detail: detail, Serial: c.method == Serial})
	if err != nil {
		return 0, err
	}
	spans := lists.Map(firsts, func(first int) []device.Span { return timing.Spans[first : first+len(c.Steps)] })
	s.add(c.Case, spans, timing)
	c.hasGraphs = c.hasGraphs || timing.HasGraphs
	m.tracer.addOps(c.Steps, items[firsts[0]:], spans)
	busy := max(time.Duration(elapsed(timing.Spans)), timing.Queuing)
	return busy / time.Duration(ops), m.do(trailing...)
}
