package worker

import (
	"sync/atomic"
	"time"

	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/space"
)

const (
	// Constraints that are done sooner are not worth a word.
	quietFor       = time.Second
	reportInterval = 200 * time.Millisecond
)

// withProgress returns keeps, which now reports how many combinations it has tested, of total if
// that is not 0. Each call of restart begins a new count, and a new time of silence.
func (s *Server) withProgress(keeps func(space.Index) bool, name string, total space.Index) (_ func(space.Index) bool, restart func()) {
	// Reading the clock would cost more than most constraints do.
	var due atomic.Bool
	timer := time.AfterFunc(quietFor, func() { due.Store(true) })
	began, tested := time.Now(), int64(0)
	restart = func() {
		timer.Reset(quietFor)
		due.Store(false)
		began, tested = time.Now(), 0
	}
	return func(index space.Index) bool {
		if due.Load() && tested > 0 {
			due.Store(false)
			timer.Reset(reportInterval)
			progress := record.ConstraintProgress{Name: name, Tested: tested, Total: int64(total)}
			if total > 0 {
				progress.Left = time.Duration(float64(time.Since(began)) * float64(progress.Total-tested) / float64(tested))
			}
			s.emit(Event{Kind: Constraining, Progress: progress})
		}
		tested++
		return keeps(index)
	}, restart
}
