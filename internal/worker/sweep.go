package worker

import (
	"fmt"
	"sync"
	"testing"

	"github.com/kernmeter/kernmeter/internal/pattern"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Sweep is a grid with the user's functions.
type Sweep struct {
	space.Spec
	Keep  func(space.Point) bool // nil keeps every point
	Build func(space.Point) (workload.Case, error)
}

// calls counts the sweeps of each running test or benchmark.
var calls sync.Map

// Identify names the next sweep of tb.
func Identify(tb testing.TB) SweepID {
	count, known := calls.LoadOrStore(tb, new(int))
	if !known {
		tb.Cleanup(func() { calls.Delete(tb) })
	}
	next, _ := count.(*int)
	*next++
	return SweepID{Benchmark: tb.Name(), Call: *next - 1}
}

// A Filter is the -bench and -skip flags.
type Filter struct{ Match, Skip pattern.Pattern }

// List declares the sweep and names its points on each of the job's devices.
// A nil filter takes them all.
func (s Sweep) List(id SweepID, job Job, filter *Filter, emit func(Event)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in Where or Valid: %v", cause)
		}
	}()
	grids := make([]*space.Grid, len(job.Devices))
	total := 0
	for i, dev := range job.Devices {
		if grids[i], err = s.Expand(id.Benchmark, dev.Info, job.Axes); err != nil {
			return err
		}
		if total += grids[i].Len(); total > space.MaxPoints {
			return space.ErrTooMany
		}
	}
	for i, g := range grids {
		share := Share{Sweep: id, Device: i}
		emit(Event{Kind: Declared, Share: share, Axes: g.Outline()})
		s.listGrid(g, share, filter, emit)
	}
	return nil
}

func (s Sweep) listGrid(g *space.Grid, share Share, filter *Filter, emit func(Event)) {
	const namesPerEvent = 1024
	for first := 0; first < g.Len(); first += namesPerEvent {
		event := Event{Kind: Planned, Share: share}
		for index := first; index < min(first+namesPerEvent, g.Len()); index++ {
			levels := g.Levels(index)
			if filter != nil && (!filter.Match.Match(levels) || filter.Skip.Match(levels)) {
				continue
			}
			if s.Keep == nil || s.Keep(g.At(index)) {
				event.Share.Indexes = append(event.Share.Indexes, index)
				event.Names = append(event.Names, space.Name(levels))
			}
		}
		if len(event.Names) > 0 {
			emit(event)
		}
	}
}
