package measure

import (
	"cmp"
	"time"

	"github.com/kernmeter/kernmeter/internal/measure/power"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// A card rests between batches, and under a power cap it spends the rest on a higher
	// clock. So a sustained batch is this many times as long as another.
	sustainedBatches = 16
	// The clock has settled when its means over two such periods agree.
	settleTime = 500 * time.Millisecond
	// sustainedTime is a sample's length: ten steps of NVML's energy counter.
	sustainedTime = time.Second
	// Below this share of the sample, the ops' own time leaves too much energy to all else.
	busyShare = 0.9
)

// sustain holds c's load on the device, and then times it without a pause.
func (m *Meter) sustain(c *builtCase, opTime time.Duration) Sample {
	hold := m.options.Sustain
	load := func(s *timings, enough func() bool) {
		for more := true; more && m.Err == nil; more = !enough() {
			opTime = m.batch(c, m.batchOps(c, opTime/sustainedBatches), s)
		}
	}
	end := m.Tracer.Phase("sustain")
	log, start, settled := power.WatchCard(m.monitor), time.Now(), false
	defer func() { m.OK(log.Stop()) }() // after a panic too
	// It waits as long again for a clock that still moves.
	for m.Err == nil && !settled && time.Since(start) < 2*hold {
		load(&timings{}, func() bool { return true })
		settled = time.Since(start) >= hold && log.Settled(min(settleTime, hold/2))
	}
	end()

	defer m.Tracer.Phase("sample")()
	m.Tracer.DropOps()
	window := cmp.Or(m.options.Duration, min(hold, sustainedTime))
	if m.monitor != nil {
		window = max(window, sustainedTime)
	}
	s := &timings{}
	start = time.Now()
	load(s, func() bool { return time.Since(start) >= window && len(s.ops) >= max(m.options.Ops, minBatches) })
	took, card := time.Since(start), power.Summarize(log.Since(start))
	if !m.OK(log.Stop()) {
		return Sample{}
	}

	throttle := card.Health.Throttle
	card.Health.Throttle = "" // which is no fault here
	sample := m.report(c, s, card.Health)
	sample.add(card.Watts*took.Seconds()/float64(len(s.ops)), workload.EnergyUnit)
	sample.add(card.Watts, workload.PowerUnit)
	sample.add(float64(card.Health.CoreMHz), workload.ClockUnit)
	var busy float64
	for _, op := range s.ops {
		busy += op.total
	}
	sample.warn(throttle != "", "under sustained load the clock is held down (%s)", throttle)
	sample.warn(!settled && m.monitor != nil, "the clock was still moving after twice the time of -sustain; give it longer")
	sample.warn(card.Watts > 0 && busy < busyShare*float64(took),
		"the timed ops filled under %.0f%% of the sample, so the load is lighter than back to back, and J/op includes the gaps and resets", 100*busyShare)
	if card.Watts == 0 {
		sample.Notes = append(sample.Notes, "no watts or joules: this device has no energy counter that can be read")
	}
	return sample
}
