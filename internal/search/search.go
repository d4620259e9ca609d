// Package search decides which point of a tuning space to try next. It knows no device
// and no axis's name, and has no settings.
//
// The method is Bayesian optimization. After a few random points, a Gaussian process
// predicts the rank of any point's cost from the points tried so far, and the next is the
// one that is expected to improve most on the best. The model learns, for each axis, how
// much it matters and in what way: by a number's magnitude, by its alignment, or value by
// value. Failures rank last, so their neighbourhood is avoided as a slow one is. Once the
// best has stopped improving, most tries go to a scout, which looks for another valley.
//
// The space is never listed, and the model sees a bounded number of tries, so neither time
// nor memory for a choice grows with them.
package search

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// An Outcome is what trying a point gave.
type Outcome struct {
	// Cost is what to minimize, such as time or energy. For a point that was dropped as
	// too slow, a rough figure will do. One that is not positive and finite is a failure.
	Cost   float64
	Failed bool
}

func (o Outcome) ok() bool { return !o.Failed && o.Cost > 0 && !math.IsInf(o.Cost, 1) }

// cost ranks failures last.
func (o Outcome) cost() float64 {
	if o.ok() {
		return o.Cost
	}
	return math.Inf(1)
}

// A Try is a point and its outcome.
type Try struct {
	Index int64
	Outcome
}

// Options are the circumstances of a search.
type Options struct {
	// Seed decides all that is random: the same seed and calls give the same points.
	Seed uint64
	// Budget limits the points that are asked for or told. With 0, the caller ends the search.
	Budget int
	// Earlier holds the tries of a search over the same dimensions under other conditions,
	// such as another size. Its best points are tried first, and the model learns from it.
	Earlier []Try
}

const (
	// starters is how many points are taken before the model chooses, and minTold how many
	// outcomes it needs. Up to earlierStarters come from an earlier search, and the rest are random.
	starters, minTold, earlierStarters = 10, 3, 4
	// maxPending is how many of the points that await an outcome the model keeps away from.
	maxPending = 64
)

// A Strategy chooses the points of one space. It is for one goroutine at a time.
type Strategy struct {
	grid    *grid
	orders  []*order // by dimension
	budget  int
	random  *rand.Rand
	sampler *sampler
	history *history
	scout   *scout

	taken     map[int64]bool // asked for or told
	pending   []int64        // asked for and not told, oldest first
	planned   []int64        // to ask for before any other
	sweep     bool           // planned is the whole space
	succeeded bool           // some try has a cost
	runnersUp []candidate    // of the last choice
}

// New starts a search. It checks up to a million combinations, to find valid ones.
func New(space Space, options Options) (*Strategy, error) {
	g, err := newGrid(space)
	if err != nil {
		return nil, err
	}
	if options.Budget < 0 {
		return nil, fmt.Errorf("the budget of %d points is negative", options.Budget)
	}
	random := rand.New(rand.NewPCG(options.Seed, 0))
	s := &Strategy{grid: g, budget: options.Budget, random: random, sampler: newSampler(g, random), taken: map[int64]bool{}}
	for _, try := range options.Earlier {
		if !g.contains(try.Index) {
			return nil, fmt.Errorf("the earlier search: %w", outsideError(try.Index, g))
		}
	}
	s.history, s.scout = newHistory(g, options.Earlier, random), newScout(s)
	for _, dim := range g.Dimensions {
		s.orders = append(s.orders, newOrder(dim))
	}
	s.sampler.fill(poolSize+min(s.budget, checksAtStart), checksAtStart)
	switch {
	case s.sampler.gaveUp:
		return nil, fmt.Errorf("none of %d combinations picked at random from %d meets the constraints: leave out the values that they rule out",
			s.sampler.visited, g.size)
	case s.sampler.finished() && s.sampler.found <= int64(max(s.budget, 1)):
		s.planned, s.sweep = slices.Sorted(slices.Values(s.sampler.pool)), true
	default:
		s.planEarlierBest(options.Earlier)
	}
	return s, nil
}

// planEarlierBest starts with the earlier search's 1st, 2nd, 4th and 8th best points that
// are valid here, which differ more than its first four.
func (s *Strategy) planEarlierBest(earlier []Try) {
	rank := 0
	for _, try := range slices.SortedStableFunc(slices.Values(earlier), byCost) {
		if !try.ok() || len(s.planned) == earlierStarters {
			break
		}
		if s.grid.Valid(try.Index) {
			if rank++; rank == 1<<len(s.planned) {
				s.planned = append(s.planned, try.Index)
			}
		}
	}
}

// Ask returns the next n points to try, whether or not earlier ones have been told. Each
// is valid, and has been neither asked for nor told. It returns fewer only when the budget
// or the space is used up. A space that fits the budget comes whole, and in order of index
// unless it has more than a million combinations.
//
// A point is chosen from what has been told by then, so ask as late as possible.
func (s *Strategy) Ask(n int) (points []int64) {
	for len(points) < n && (s.budget == 0 || len(s.taken) < s.budget) {
		index, ok := s.next()
		if !ok {
			break
		}
		s.taken[index] = true
		s.pending = append(s.pending[max(0, len(s.pending)+1-maxPending):], index)
		points = append(points, index)
	}
	return points
}

func (s *Strategy) next() (index int64, ok bool) {
	for len(s.planned) > 0 {
		if index, s.planned = s.planned[0], s.planned[1:]; !s.taken[index] {
			return index, true
		}
	}
	if s.sweep {
		return 0, false
	}
	random := s.sampler.draw(randomCandidates, func(index int64) bool { return s.taken[index] })
	if !s.succeeded || len(s.history.tries) < minTold || len(s.taken) < starters {
		return s.byPreference(random)
	}
	if s.scout.takesTurn() {
		if index, ok := s.scout.next(random); ok {
			return index, true
		}
	}
	return s.byModel(random)
}

// byPreference picks one of the points, each with a chance in proportion to its preference.
func (s *Strategy) byPreference(points []int64) (index int64, ok bool) {
	var total float64
	for _, point := range points {
		preference := s.grid.preference(point, len(s.history.tries))
		if total += preference; s.random.Float64()*total <= preference {
			index = point
		}
	}
	return index, len(points) > 0
}

// Tell records a point's outcome, in place of any earlier one. The point need not have
// been asked for, so a log can be replayed. It panics if the index is outside the space.
func (s *Strategy) Tell(index int64, outcome Outcome) {
	if !s.grid.contains(index) {
		panic(outsideError(index, s.grid))
	}
	s.taken[index] = true
	s.pending = slices.DeleteFunc(s.pending, func(other int64) bool { return other == index })
	s.succeeded = s.succeeded || outcome.ok()
	s.history.add(Try{index, outcome})
	s.scout.tell(Try{index, outcome})
}

// Tries returns what has been told, in that order.
func (s *Strategy) Tries() []Try { return slices.Clone(s.history.tries) }

// ValidPoints returns how many points the space has. It counts them if there are up to two
// million combinations, which may take two seconds, and otherwise may estimate.
func (s *Strategy) ValidPoints() (n int64, exact bool) {
	n, exact = s.sampler.count()
	if !exact {
		n = max(n, int64(len(s.taken)))
	}
	return n, exact
}
