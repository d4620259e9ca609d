package runner

import (
	"context"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/lists"
)

// The limits on confirming.
const (
	// A choice that is undecided gets up to this many samples, since on a noisy machine no
	// number would show that two equal choices are within 2%.
	usualSamples = 15
	// It gets up to this many while it may still be really better than the one that leads.
	mostSamples = 100
	// Confirming takes this long at most, or as long as the run before it. The best choice gets
	// the samples for its interval all the same.
	confirmTime = 3 * time.Minute
)

// confirm gives the finalists of every contest more rounds, until each is decided or a limit is reached.
func (r *Runner) confirm(ctx context.Context) error {
	deadline := time.Now().Add(max(confirmTime, time.Since(r.started)))
	var lastRound time.Duration
	for {
		start := time.Now()
		withinBudget := r.hasTimeFor(lastRound)
		if !withinBudget && r.options.Best == "" {
			return nil
		}
		next := round{only: map[string]bool{}}
		for _, c := range r.own.contests() {
			for _, p := range c.due(withinBudget && start.Before(deadline), start.Before(deadline)) {
				next.only[p.name], next.number = true, max(next.number, p.samples)
			}
		}
		if len(next.only) == 0 {
			return nil
		}
		if err := r.own.takeRound(ctx, next); err != nil {
			return err
		}
		lastRound = time.Since(start)
	}
}

// due returns the points that need another sample. Unless there is time, those are only what a
// winner cannot do without. A search may put new finalists in the place of disqualified ones.
func (c *contest) due(hasTime, mayReplace bool) (due []*plannedPoint) {
	if c.search != nil && mayReplace {
		due = c.addFinalists(c.search)
	}
	if c.best() == nil || len(c.ranking.Ranked) == 1 && c.ranking.Disqualified == nil && c.run.options.Best == "" {
		return due
	}
	samples := func(r *analysis.Result) int { return c.points[r].samples }
	return append(due, lists.Map(needSamples(c.ranking, samples, hasTime), func(r *analysis.Result) *plannedPoint { return c.points[r] })...)
}

// needSamples returns the choices of a ranking that the next round is to take, given how many each has had.
func needSamples(r analysis.Ranking, samples func(*analysis.Result) int, hasTime bool) []*analysis.Result {
	best := r.Best.Score()
	// A card that changed its state may have made some of the best's samples unfit to compare.
	lacksInterval := !best.HasInterval() && samples(r.Best) < mostSamples
	open := lists.Where(r.Undecided, func(p *analysis.Result) bool {
		switch n := samples(p); {
		case p.SameAs != nil, !hasTime:
			return false
		case lacksInterval:
			// The rest wait for the best to have its samples, beside which two of theirs may do.
			return n < 2
		default:
			return n < usualSamples || n < mostSamples && p.Score().MayBeat(best)
		}
	})
	if open == nil && !lacksInterval {
		return nil
	}
	// The leading choices stay in every round, decided or not, so that drift hits them alike.
	var leading []*analysis.Result
	for _, p := range r.Ranked {
		if p.SameAs == nil && len(leading) < maxFinalists && (p.Score().Median <= slowFactor*best.Median || slices.Contains(r.Undecided, p)) {
			leading = append(leading, p)
		}
	}
	return append(open, leading...)
}
