package runner

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestEstimate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := estimate{rounds: 3}
		quick, slow, resumed := &plannedPoint{}, &plannedPoint{}, &plannedPoint{samples: 2}
		for _, p := range []*plannedPoint{quick, slow, resumed} {
			e.add(p)
		}
		sample := func(p *plannedPoint, took time.Duration) {
			e.resume()
			time.Sleep(took)
			e.sampled(p)
			p.samples++
		}
		want := func(done, total int, left time.Duration) {
			t.Helper()
			if e.done != done || e.total != total || e.left() != left {
				t.Errorf("%d/%d with %v left, want %d/%d with %v", e.done, e.total, e.left(), done, total, left)
			}
		}
		want(0, 7, 0)
		sample(quick, time.Second)
		want(1, 7, 6*time.Second)
		sample(slow, 9*time.Second)
		want(2, 7, (2*1+2*9+5)*time.Second)
		e.drop(slow)
		want(2, 5, (2*1+5)*time.Second)
	})
}
