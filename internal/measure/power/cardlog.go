// Package power follows a card's clocks and energy while it is under load.
package power

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
)

const (
	readInterval = 5 * time.Millisecond
	// settleAgreement is how closely two mean clocks must agree.
	settleAgreement = 0.02
)

// A CardReading is a card's state at one time.
type CardReading struct {
	At     time.Time
	Joules float64 // 0 if unknown
	device.Health
}

// A CardLog reads a card's state beside the load, which must not pause for that. Nothing
// else may use the monitor until it has stopped.
type CardLog struct {
	Stop func() error

	mutex    sync.Mutex
	readings []CardReading
}

// WatchCard starts a log. Without a monitor it stays empty.
func WatchCard(monitor device.Monitor) *CardLog {
	if monitor == nil {
		return &CardLog{Stop: func() error { return nil }}
	}
	log, quit, failure := &CardLog{}, make(chan struct{}), make(chan error)
	log.Stop = sync.OnceValue(func() error {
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

func (l *CardLog) read(monitor device.Monitor) (err error) {
	var r CardReading
	if meter, ok := monitor.(device.EnergyMeter); ok {
		r.Joules, _ = meter.Energy() // many cards have no such counter
	}
	r.At = time.Now()
	if r.Health, err = monitor.Health(); err != nil {
		return err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.readings = append(l.readings, r)
	return nil
}

// Since returns the readings from start on.
func (l *CardLog) Since(start time.Time) []CardReading {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	first, _ := slices.BinarySearchFunc(l.readings, start, func(r CardReading, t time.Time) int { return r.At.Compare(t) })
	return l.readings[first:]
}

// Settled compares the clock of the last period with that of the one before.
func (l *CardLog) Settled(period time.Duration) bool {
	readings := l.Since(time.Now().Add(-2 * period))
	before, after := Summarize(readings[:len(readings)/2]).Health.CoreMHz, Summarize(readings[len(readings)/2:]).Health.CoreMHz
	return len(readings) < 2 || math.Abs(float64(after-before)) <= settleAgreement*float64(before)
}

// A CardSummary is a card's state over some time.
type CardSummary struct {
	Health device.Health // the mean clock, and the commonest reason for holding it down
	Watts  float64       // 0 if unknown
}

// Summarize takes the power from the energy counter's steps, since the power reading lags.
func Summarize(readings []CardReading) (s CardSummary) {
	var steps []CardReading // the first readings of new values of the energy counter
	var clock, joules float64
	throttles := map[string]int{}
	for _, r := range readings {
		if r.Joules > 0 {
			if joules > 0 && r.Joules != joules {
				steps = append(steps, r)
			}
			joules = r.Joules
		}
		clock += float64(r.CoreMHz) / float64(len(readings))
		// A power cap comes and goes from one reading to the next.
		if throttles[r.Throttle]++; r.Throttle != "" && (s.Health.Throttle == "" || throttles[r.Throttle] > throttles[s.Health.Throttle]) {
			s.Health.Throttle = r.Throttle
		}
		s.Health.MemoryMHz, s.Health.OtherProcesses = r.MemoryMHz, max(s.Health.OtherProcesses, r.OtherProcesses)
	}
	s.Health.CoreMHz = int(math.Round(clock))
	// Between two steps no part of one is missing, as it would be from any two readings.
	if len(steps) >= 2 {
		first, last := steps[0], steps[len(steps)-1]
		s.Watts = max(0, (last.Joules-first.Joules)/last.At.Sub(first.At).Seconds())
	}
	return s
}
