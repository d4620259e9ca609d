package search

import (
	"runtime"
	"testing"
	"time"
)

// BenchmarkChoose times Ask and Tell after 2,000 tries. It also reports the slowest choice,
// which is one that fits the model anew, and all the memory that the process has taken.
func BenchmarkChoose(b *testing.B) {
	sparse := bowl(9, 10)
	sparse.space.Valid = func(index int64) bool { return scatter(index, 0) < 1e-4 }
	for _, c := range []struct {
		name string
		problem
		ahead int
	}{
		{"space=1e7", bowl(7, 10), 1},
		{"space=1e7/ahead=32", bowl(7, 10), 32},
		{"space=1e9/axes=3", bowl(3, 1000), 1},
		{"space=1e9/axes=30", bowl(30, 2), 1},
		{"space=1e9/valid=1e5", sparse, 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := start(b, c.space, Options{})
			queue := s.Ask(c.ahead)
			step := func() {
				s.Tell(queue[0], c.measure(queue[0]))
				queue = append(queue[1:], s.Ask(1)[0])
			}
			for range 2000 {
				step()
			}
			var slowest time.Duration
			for b.Loop() {
				start := time.Now()
				step()
				slowest = max(slowest, time.Since(start))
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(slowest), "slowest-ns")
			b.ReportMetric(float64(memory.Sys)/1e6, "total-MB")
		})
	}
}
