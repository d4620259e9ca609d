package measure

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// A card rests between batches, and under a power cap it spends the rest on a higher
	// clock. So a sustained batch is this many times as long as another.
	sustainedBatches = 16
	// The clock has settled when its means over two such periods agree this closely.
	settleTime      = 500 * time.Millisecond
	settleAgreement = 0.02
	// sustainedTime is a sample's length: ten steps of NVML's energy counter.
	sustainedTime = time.Second
	readInterval  = 5 * time.Millisecond
	// Below this share of the sample, the ops' own time leaves too much energy to all else.
	busyShare = 0.9
)

// sustain holds c's load on the device, and then times it without a pause.
func (m *Meter) sustain(c *builtCase, opTime time.Duration) Sample {
	hold := m.options.Sustain
	load := func(s *timings, enough func() bool) {
		for more := true; more && m.err == nil; more = !enough() {
			opTime = m.batch(c, m.batchOps(c, opTime/sustainedBatches), s)
		}
	}
	end := m.tracer.phase("sustain")
	log, start, settled := watchCard(m.monitor), time.Now(), false
	defer func() { m.ok(log.stop()) }() // after a panic too
	// It waits as long again for a clock that still moves.
	for m.err == nil && !settled && time.Since(start) < 2*hold {
		load(&timings{}, func() bool { return true })
		settled = time.Since(start) >= hold && log.settled(min(settleTime, hold/2))
	}
	end()

	defer m.tracer.phase("sample")()
	m.tracer.dropOps()
	window := cmp.Or(m.options.Duration, min(hold, sustainedTime))
	if m.monitor != nil {
		window = max(window, sustainedTime)
	}
	s := &timings{}
	start = time.Now()
	load(s, func() bool { return time.Since(start) >= window && len(s.ops) >= max(m.options.Ops, minBatches) })
	took, card := time.Since(start), summarize(log.since(start))
	if !m.ok(log.stop()) {
		return Sample{}
	}

	throttle := card.health.Throttle
	card.health.Throttle = "" // which is no fault here
	sample := m.report(c, s, card.health)
	sample.add(card.watts*took.Seconds()/float64(len(s.ops)), workload.EnergyUnit)
	sample.add(card.watts, workload.PowerUnit)
	sample.add(float64(card.health.CoreMHz), workload.ClockUnit)
	var busy float64
	for _, op := range s.ops {
		busy += op.total
	}
	sample.warn(throttle != "", "under sustained load the clock is held down (%s)", throttle)
	sample.warn(!settled && m.monitor != nil, "the clock was still moving after twice the time of -sustain; give it longer")
	sample.warn(card.watts > 0 && busy < busyShare*float64(took),
		"the timed ops filled under %.0f%% of the sample, so the load is lighter than back to back, and J/op includes the gaps and resets", 100*busyShare)
	if card.watts == 0 {
		sample.Notes = append(sample.Notes, "no watts or joules: this device has no energy counter that can be read")
	}
	return sample
}

// A cardReading is a card's state at one time.
type cardReading struct {
	at     time.Time
	joules float64 // 0 if unknown
	device.Health
}

// A cardLog reads a card's state beside the load, which must not pause for that. Nothing
// else may use the monitor until it has stopped.
type cardLog struct {
	stop func() error

	mutex    sync.Mutex
	readings []cardReading
}

func watchCard(monitor device.Monitor) *cardLog {
	if monitor == nil {
		return &cardLog{stop: func() error { return nil }}
	}
	log, quit, failure := &cardLog{}, make(chan struct{}), make(chan error)
	log.stop = sync.OnceValue(func() error {
		close(quit)
		return <-failure
	})
	go func() {
		for {
			if err := log.read(monitor); err != nil {
				failure <- fmt.Errorf("reading the card's clocks: %w", err)
				return
			}
			select {
			case <-quit:
				failure <- nil
				return
			case <-time.After(readInterval):
			}
		}
	}()
	return log
}

func (l *cardLog) read(monitor device.Monitor) (err error) {
	var r cardReading
	if meter, ok := monitor.(device.EnergyMeter); ok {
		r.joules, _ = meter.Energy() // many cards have no such counter
	}
	r.at = time.Now()
	if r.Health, err = monitor.Health(); err != nil {
		return err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.readings = append(l.readings, r)
	return nil
}

func (l *cardLog) since(start time.Time) []cardReading {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	first, _ := slices.BinarySearchFunc(l.readings, start, func(r cardReading, t time.Time) int { return r.at.Compare(t) })
	return l.readings[first:]
}

// settled compares the clock of the last period with that of the one before.
func (l *cardLog) settled(period time.Duration) bool {
	readings := l.since(time.Now().Add(-2 * period))
	before, after := summarize(readings[:len(readings)/2]).health.CoreMHz, summarize(readings[len(readings)/2:]).health.CoreMHz
	return len(readings) < 2 || math.Abs(float64(after-before)) <= settleAgreement*float64(before)
}

// A cardSummary is a card's state over some time.
type cardSummary struct {
	health device.Health // the mean clock, and the commonest reason for holding it down
	watts  float64       // 0 if unknown
}

func summarize(readings []cardReading) (s cardSummary) {
	var steps []cardReading // the first readings of new values of the energy counter
	var clock, joules float64
	throttles := map[string]int{}
	for _, r := range readings {
		if r.joules > 0 {
			if joules > 0 && r.joules != joules {
				steps = append(steps, r)
			}
			joules = r.joules
		}
		clock += float64(r.CoreMHz) / float64(len(readings))
		// A power cap comes and goes from one reading to the next.
		if throttles[r.Throttle]++; r.Throttle != "" && (s.health.Throttle == "" || throttles[r.Throttle] > throttles[s.health.Throttle]) {
			s.health.Throttle = r.Throttle
		}
		s.health.MemoryMHz, s.health.OtherProcesses = r.MemoryMHz, max(s.health.OtherProcesses, r.OtherProcesses)
	}
	s.health.CoreMHz = int(math.Round(clock))
	// Between two steps no part of one is missing, as it would be from any two readings.
	if len(steps) >= 2 {
		first, last := steps[0], steps[len(steps)-1]
		s.watts = max(0, (last.joules-first.joules)/last.at.Sub(first.at).Seconds())
	}
	return s
}
