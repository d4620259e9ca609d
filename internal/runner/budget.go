package runner

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// finalistRounds is the default for -count with a budget: the fewest samples that give
// a confidence interval.
const finalistRounds = 6

func (o *Options) searches() bool { return o.Budget != Benchtime{} }

// defineSearch adds the flags of a search.
func (o *Options) defineSearch(flags *flag.FlagSet) {
	flags.Var(&o.Budget, "budget", "search the tunable axes, for this `long` in all (5m), or this many points for each device and set of conditions (200x)")
	flags.Uint64Var(&o.Seed, "seed", 0, "the search's `seed`; without one it is random, and recorded")
	flags.StringVar(&o.Best, "best", "", "write the winners to `file`, as .json or as a C header (.h)")
}

func (o *Options) checkSearch() error {
	switch extension := filepath.Ext(o.Best); {
	case o.Best != "" && extension != ".json" && extension != ".h":
		return fmt.Errorf("-best %s: want a name that ends in .json or .h", o.Best)
	case o.VerifyOnly && (o.searches() || o.Best != ""):
		return errors.New("-budget and -best need timings, and this run only verifies")
	case o.searches() && o.Against != "":
		return errors.New("-budget cannot go with -against: search first, then compare the winner with -axis")
	case o.Given["seed"] && !o.searches():
		return errors.New("-seed is the seed of a search: add -budget")
	}
	return nil
}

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
	all := analysis.FlatMap(devices, func(d *deviceRun) []*searchRun { return d.searches })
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
		p.Best = record.Figure{Value: best[0].Cost, Unit: r.options.searchUnit()}
	}
	if whole := r.options.Budget.Duration; whole > 0 {
		p.Left = max(time.Until(r.budget.deadline), 0)
		p.Done, p.Total = int((whole - p.Left).Seconds()), int(whole.Seconds())
		return p
	}
	for _, d := range r.builds[0].devices {
		for _, other := range d.searches {
			if p.Total += r.options.Budget.Ops; other.Done {
				p.Done += r.options.Budget.Ops
			}
		}
	}
	p.Done += len(s.Tried)
	return p
}

// searchUnit is that of the figure by which choices are ranked.
func (o *Options) searchUnit() string {
	if o.MinimizeEnergy {
		return analysis.UnitEnergy
	}
	return worker.TimeUnit
}

func (o *Options) setMinimize(quantity string) error {
	if o.MinimizeEnergy = quantity == "energy"; !o.MinimizeEnergy && quantity != "time" {
		return errors.New("want time or energy")
	}
	return nil
}
