package runner

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// finalistRounds is the default for -count with a budget: the fewest samples that give
// a confidence interval.
const finalistRounds = 6

// A budget is what a run with -budget has left.
type budget struct {
	seed     uint64
	deadline time.Time     // zero if it counts points
	reserved time.Duration // of the time left, for the finalists so far
}

func (r *Runner) startBudget() {
	o := r.options
	if r.budget.seed = o.Seed; !o.Given["seed"] {
		r.budget.seed = uint64(rand.Uint32()) // short enough to type
	}
	if o.Budget.Duration > 0 {
		r.budget.deadline = processStart.Add(o.Budget.Duration)
	}
	if !o.Given["count"] {
		r.estimate.rounds = finalistRounds
	}
}

// processStart is when a budget starts, since finding the devices takes from it too.
var processStart = time.Now()

// searchAll runs the searches of each device, and gives each a share of the time by
// their number.
func (r *Runner) searchAll(ctx context.Context) error {
	devices, left := r.builds[0].devices, 0
	for _, d := range devices {
		left += d.openSearches()
	}
	for _, d := range devices {
		count := d.openSearches()
		share := (time.Until(r.budget.deadline) - r.budget.reserved) / time.Duration(max(left, 1)) * time.Duration(count)
		if err := d.search(ctx, time.Now().Add(share)); err != nil {
			return err
		}
		left -= count
	}
	all := lists.FlatMap(devices, func(d *deviceRun) []*searchRun { return d.searches })
	if len(all) > 0 && !r.failed && r.builds[0].pointCount() == 0 && !slices.ContainsFunc(all, func(s *searchRun) bool { return s.Tried != nil }) {
		return fmt.Errorf("-bench %q with the constraints %w", r.options.Bench, ErrNoPoints)
	}
	return nil
}

// hasTimeFor reports whether another round of this length fits the budget. Rounds that
// -count asks for are always taken.
func (r *Runner) hasTimeFor(round time.Duration) bool {
	return r.budget.deadline.IsZero() || r.options.Given["count"] || time.Until(r.budget.deadline) >= round
}

// searchProgress returns how much of the budget is spent.
func (r *Runner) searchProgress(s *searchRun) record.Progress {
	p := record.Progress{Point: r.running, Tried: len(s.Tried)}
	if best := worker.Finalists(s.Tried); best != nil {
		p.Best = record.Figure{Value: best[0].Cost, Unit: r.options.SearchUnit()}
	}
	if whole := r.options.Budget.Duration; whole > 0 {
		p.Left = max(time.Until(r.budget.deadline), 0)
		p.Done, p.Total = int((whole - p.Left).Seconds()), int(whole.Seconds())
		return p
	}
	for _, d := range r.builds[0].devices {
		for _, other := range d.searches {
			if p.Total += r.options.Budget.Count; other.Done {
				p.Done += r.options.Budget.Count
			}
		}
	}
	p.Done += len(s.Tried)
	return p
}
