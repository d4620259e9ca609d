package measure

import (
	"fmt"
	"math"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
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

	maxRetakes = 2

	// The fixed cost of timing serially outweighs the other method's below the first
	// of these, and is lost in a launch longer than the second.
	serialFrom   = 20 * time.Microsecond
	serialAlways = 2 * time.Millisecond
)

// sample warms up and times c, whose op is thought to take opTime.
func (m *Meter) sample(c *builtCase, opTime time.Duration) (Sample, error) {
	opTime, err := m.warmUp(c, opTime)
	if err != nil {
		return Sample{}, err
	}
	defer m.tracer.phase("sample")()
	for retakes := 0; ; retakes++ {
		s, err := m.take(c, opTime)
		if err != nil {
			return Sample{}, err
		}
		health, err := m.health()
		if err != nil {
			return Sample{}, err
		}
		if health.Throttle == "" || retakes == maxRetakes {
			return m.report(c, s, health)
		}
	}
}

func (m *Meter) health() (device.Health, error) {
	if m.monitor == nil {
		return device.Health{}, nil
	}
	health, err := m.monitor.Health()
	if err != nil {
		return health, fmt.Errorf("reading the card's clocks: %w", err)
	}
	return health, nil
}

// warmUp runs c until it has settled, and returns how long to expect an op to take.
// The verified op is no guide to that, since a runtime may compile at a first launch.
func (m *Meter) warmUp(c *builtCase, opTime time.Duration) (time.Duration, error) {
	defer m.tracer.phase("warm up")()
	start := time.Now()
	previous, timeSettled := math.Inf(1), false
	for {
		health, err := m.health()
		if err != nil {
			return 0, err
		}
		clockSettled := health.CoreMHz == m.coreMHz || time.Since(start) > clockTime
		m.coreMHz = health.CoreMHz
		if clockSettled && timeSettled {
			return opTime, m.chooseMethod(c, opTime, previous)
		}
		var s timings
		if opTime, err = m.batch(c, m.batchOps(c, opTime), &s); err != nil {
			return 0, err
		}
		mean := s.batchMeans[0]
		timeSettled = math.Abs(mean-previous) <= warmAgreement*mean || time.Since(start) > warmTime
		previous = mean
	}
}

// chooseMethod settles which of CUPTI's two methods times c, whose op has just read
// nanos by the usual one. Both only ever add time, so the lower reading is the better.
func (m *Meter) chooseMethod(c *builtCase, opTime time.Duration, nanos float64) error {
	perStep := nanos / float64(len(c.Steps))
	if m.info.Timer != device.TimerCUPTI || c.Elapsed || perStep < float64(serialFrom) {
		return nil
	}
	c.serial = true
	if perStep > float64(serialAlways) {
		return nil
	}
	var s timings
	if _, err := m.batch(c, m.batchOps(c, opTime), &s); err != nil {
		return err
	}
	c.serial = s.batchMeans[0] < nanos
	return nil
}

// take times batches until the sample is complete.
func (m *Meter) take(c *builtCase, opTime time.Duration) (*timings, error) {
	s := &timings{}
	m.tracer.dropOps()
	for start := time.Now(); !m.complete(s, time.Since(start)); {
		ops := m.batchOps(c, opTime)
		if m.options.Ops > 0 {
			ops = min(ops, m.options.Ops-len(s.ops))
		}
		var err error
		if opTime, err = m.batch(c, ops, s); err != nil {
			return nil, err
		}
	}
	return s, nil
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
func (m *Meter) batch(c *builtCase, ops int, s *timings) (time.Duration, error) {
	ops, err := m.room(c, ops)
	if err != nil {
		return 0, err
	}
	var steps, trailing []device.QueueItem
	firsts := make([]int, ops)
	for i := range firsts {
		slot := m.arena.advance()
		reset, err := m.reset(c, slot)
		if err != nil {
			return 0, err
		}
		steps = append(steps, trailing...)
		switch {
		case m.arena.slots > 1: // reset after its op, so that a whole rotation passes before the next
			trailing = reset
		case c.UsesLanes(): // the other lanes would not wait for it
			if err := m.do(reset...); err != nil {
				return 0, err
			}
		default:
			steps = append(steps, reset...)
		}
		firsts[i] = len(steps)
		steps = append(steps, m.bind(c, c.Steps, slot)...)
	}
	detail := device.PerStep
	if len(steps) == ops*len(c.Steps) && !c.Elapsed && c.Labels() == nil {
		detail = device.Pooled
	}
	timing, err := m.run(device.Batch{Items: steps, Detail: detail, Serial: c.serial})
	if err != nil {
		return 0, err
	}
	spans := each(firsts, func(first int) []device.Span { return timing.Spans[first : first+len(c.Steps)] })
	s.add(c.Case, spans, timing)
	m.tracer.ops(c.Steps, spans)
	busy := max(time.Duration(elapsed(timing.Spans)), timing.Queuing)
	return busy / time.Duration(ops), m.do(trailing...)
}
