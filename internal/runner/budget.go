package runner

import (
	"math/rand/v2"
	"time"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/record"
)

// finalistRounds is the default for -count with a budget: the fewest samples that give
// a confidence interval.
const finalistRounds = analysis.TestableSamples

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

// finalRounds returns how many rounds to plan for after a search.
func (r *Runner) finalRounds() int {
	if r.options.confirms() {
		return max(r.estimate.rounds, finalistRounds)
	}
	return r.estimate.rounds
}

func (b *budget) extend(by time.Duration) {
	if !b.deadline.IsZero() {
		b.deadline = b.deadline.Add(by)
	}
}

// left returns the time that no search has taken or set aside.
func (b *budget) left() time.Duration { return time.Until(b.deadline) - b.reserved }

// reserveStarts sets time aside for the workers of one device's rounds.
func (b *budget) reserveStarts(rounds int, startUp time.Duration) {
	b.reserved += max(min(time.Duration(rounds)*startUp, b.left()/4), 0)
}

// share returns how long a search may take in all, so that those that are not done end up with
// equal time. What they spent before the run was resumed counts.
func (b *budget) share(open []*searchRun) time.Duration {
	pool := b.left()
	for _, s := range open {
		pool += s.spent
	}
	return pool / time.Duration(len(open))
}

// confirmingTime returns what a search of this length sets aside for its finalists' rounds. It is
// generous, since the last tries add little, and a winner of one round is barely confirmed: a round
// lays out its buffers anew, and the first makes more checks.
func confirmingTime(finalists []candidate, rounds int, search time.Duration) time.Duration {
	var round time.Duration
	for _, c := range finalists {
		round += c.sample
	}
	return max(min(2*time.Duration(rounds)*round+search/32, search/3), 0)
}

// hasTimeFor reports whether another round of this length fits the budget. Rounds that
// -count asks for are always taken.
func (r *Runner) hasTimeFor(round time.Duration) bool {
	return r.budget.deadline.IsZero() || r.options.Given["count"] || time.Until(r.budget.deadline) >= round
}

// searchProgress returns how much of the budget is spent.
func (r *Runner) searchProgress(s *searchRun) record.Progress {
	p := record.Progress{Point: r.running, Tried: len(s.tried)}
	if s.best != nil {
		p.Best = record.Figure{Value: s.best[0].cost, Unit: r.options.SearchUnit()}
	}
	if whole := r.options.Budget.Duration; whole > 0 {
		p.Left = max(time.Until(r.budget.deadline), 0)
		p.Done, p.Total = int((whole - p.Left).Seconds()), int(whole.Seconds())
		return p
	}
	for _, other := range r.own.allSearches() {
		if p.Total += r.options.Budget.Count; other.done {
			p.Done += r.options.Budget.Count
		}
	}
	p.Done += len(s.tried)
	return p
}
