package search

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
)

// The model's cost grows with the cube of its points, so it sees only so many.
const (
	fittedPoints   = 100 // when it learns its weights
	observedPoints = 200 // when it predicts, besides those told since it learnt
	maxUnfitted    = 64  // told since then, before it learns again
	earlierPoints  = 64  // of an earlier search
)

// A history is what a search has been told, and keeps a model up to date with it.
//
// The model also sees the tries of an earlier search. It takes them for points of a space
// with one more dimension, a switch between then and now, and learns how much that switch
// matters as it does for any other.
type history struct {
	grid    *grid
	random  *rand.Rand
	model   *model
	tries   []Try
	place   map[int64]int // of each point in tries
	earlier []Try         // best first

	fitted   int     // len(tries) at the last fit
	observed []int64 // the points that were chosen for the model then
}

func newHistory(g *grid, earlier []Try, random *rand.Rand) *history {
	h := &history{grid: g, random: random, place: map[int64]int{}}
	h.earlier = h.sample(earlier, earlierPoints)
	if len(h.earlier) > 0 {
		g = g.withSwitchFirst()
	}
	h.model = newModel(g)
	return h
}

func (h *history) add(try Try) {
	if i, told := h.place[try.Index]; told {
		h.tries[i] = try
		return
	}
	h.place[try.Index] = len(h.tries)
	h.tries = append(h.tries, try)
}

// passed returns the tries of those points that have been told and have not failed.
func (h *history) passed(points []int64) (tries []Try) {
	for _, index := range points {
		if i, told := h.place[index]; told && h.tries[i].ok() {
			tries = append(tries, h.tries[i])
		}
	}
	return tries
}

// sample returns up to n tries, best first: the n/3 best, and others at random.
func (h *history) sample(tries []Try, n int) []Try {
	tries = slices.Clone(tries)
	slices.SortStableFunc(tries, byCost)
	if len(tries) > n {
		rest := tries[n/3:]
		h.random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
		tries = tries[:n]
		slices.SortStableFunc(tries, byCost)
	}
	return tries
}

func byCost(a, b Try) int { return cmp.Compare(a.cost(), b.cost()) }

// update brings the model up to date. It returns the tries that the model sees, best
// first, and the score of the best. There must be one.
func (h *history) update(pending []int64) (ranked []Try, best float64) {
	// A few more tries change the weights little, so they are learnt after each seventh more.
	if fresh := len(h.tries) - h.fitted; fresh > min(h.fitted/7, maxUnfitted) {
		points, scores := h.score(h.sample(h.tries, fittedPoints))
		h.model.fit(points, scores)
		h.fitted, h.observed = len(h.tries), nil
		for _, try := range h.sample(h.tries, observedPoints) {
			h.observed = append(h.observed, try.Index)
		}
	}
	for _, index := range h.observed {
		ranked = append(ranked, h.tries[h.place[index]])
	}
	ranked = append(ranked, h.tries[h.fitted:]...)
	points, scores := h.score(ranked)
	h.model.observe(append(points, pending...), scores)
	slices.SortStableFunc(ranked, byCost)
	return ranked, slices.Max(scores[len(h.earlier):])
}

// score returns the model's indices and the scores of the earlier tries, and then of these.
func (h *history) score(tries []Try) (points []int64, scores []float64) {
	var costs []float64
	ratio := h.costRatio()
	for _, try := range h.earlier {
		points, costs = append(points, h.grid.size+try.Index), append(costs, ratio*try.cost())
	}
	for _, try := range tries {
		points, costs = append(points, try.Index), append(costs, try.cost())
	}
	return points, normalScores(costs)
}

// costRatio puts earlier costs on today's scale, by the points that both searches tried.
func (h *history) costRatio() float64 {
	var ratios []float64
	for _, then := range h.earlier {
		if i, told := h.place[then.Index]; told && then.ok() && h.tries[i].ok() {
			ratios = append(ratios, h.tries[i].Cost/then.Cost)
		}
	}
	if len(ratios) > 0 {
		slices.Sort(ratios)
		return ratios[len(ratios)/2]
	}
	if len(h.earlier) > 0 && h.earlier[0].ok() {
		return slices.MinFunc(h.tries, byCost).cost() / h.earlier[0].Cost
	}
	return 1
}

// normalScores replaces each cost with the normal quantile of its rank, highest for the
// lowest cost, with a mean of 0. Ranks make the search the same whether the best point is
// 1% or 100 times ahead of the median, and give failures a place: last.
func normalScores(costs []float64) []float64 {
	sorted := slices.Sorted(slices.Values(costs))
	scores := make([]float64, len(costs))
	for i, cost := range costs {
		below, _ := slices.BinarySearch(sorted, cost)
		upTo := sort.Search(len(sorted), func(j int) bool { return sorted[j] > cost })
		scores[i] = math.Sqrt2 * math.Erfinv(1-float64(below+upTo)/float64(len(costs)))
	}
	floats.AddConst(-floats.Sum(scores)/float64(len(scores)), scores)
	return scores
}
