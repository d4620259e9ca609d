package search

import (
	"math"
	"slices"
)

const (
	// A smaller fall of the cost may be noise, and is no sign that a search is getting somewhere.
	leastGain = 0.02
	// A descent has reached a bottom after this many tries without such a gain.
	descentPatience = 16
	// A step changes up to maxChanges dimensions. Its length is limited, so that it does not
	// leap out of a narrow valley: to stepScale times the root of the number of dimensions.
	maxChanges = 4
	stepScale  = 0.25
	// switchDistance is how far apart two values are that have no order, where the ends of an axis are 1 apart.
	switchDistance = 0.5
)

// A streak counts the tries since the last gain.
type streak struct {
	lowest float64 // the cost then; 0 before the first
	tries  int
}

func (s *streak) add(o Outcome) {
	s.tries++
	if o.ok() && (s.lowest == 0 || o.Cost < (1-leastGain)*s.lowest) {
		*s = streak{lowest: o.Cost}
	}
}

// A descent is a search in short steps from one point. It has a model of its own tries alone, so
// that better points elsewhere do not draw it away.
type descent struct {
	search       *Strategy
	history      *history
	asked        map[int64]bool
	stall        streak
	valleyRadius float64 // this near to a known bottom, it has nothing new to find
}

func newDescent(s *Strategy, start Try, valleyRadius float64) *descent {
	d := &descent{search: s, history: newHistory(s.grid, nil, s.random), asked: map[int64]bool{start.Index: true}, valleyRadius: valleyRadius}
	d.tell(start)
	return d
}

// tell reports whether the try is one of the descent's.
func (d *descent) tell(try Try) bool {
	if !d.asked[try.Index] {
		return false
	}
	d.history.add(try)
	d.stall.add(try.Outcome)
	return true
}

func (d *descent) best() Try { return slices.MinFunc(d.history.tries, byCost) }

// next returns the most promising point within a step of the best, unless the descent has ended.
func (d *descent) next() (index int64, ok bool) {
	if d.stall.tries >= descentPatience {
		return 0, false
	}
	pending := slices.DeleteFunc(slices.Clone(d.search.pending), func(index int64) bool { return !d.asked[index] })
	c, ranked := d.search.newAcquisition(d.history, pending)
	c.considerSteps(ranked[0].Index)
	if len(c.shortlist) == 0 {
		return 0, false
	}
	d.asked[c.shortlist[0].index] = true
	return c.shortlist[0].index, true
}

// considerSteps rates points that are near to one.
func (c *acquisition) considerSteps(from int64) {
	free := c.grid.free
	step := max(stepScale*math.Sqrt(float64(len(free))), switchDistance)
	for found, attempt := 0, 0; found < mutations && attempt < mutationAttempts; attempt++ {
		index := from
		for range 1 + c.random.IntN(maxChanges) {
			d := free[c.random.IntN(len(free))]
			index = c.grid.with(index, d, c.otherValue(index, d))
		}
		// The longer the constraints refuse, the further it looks.
		if c.distance(index, from) <= step*(1+3*float64(attempt)/mutationAttempts) && c.consider(index) {
			found++
		}
	}
}

// distance sums how far apart two points' values are in the order of each dimension.
func (s *Strategy) distance(a, b int64) (sum float64) {
	for _, d := range s.grid.free {
		x, y := s.grid.value(a, d), s.grid.value(b, d)
		if order := s.orders[d]; order != nil {
			sum += math.Abs(float64(order.ranks[x]-order.ranks[y])) / float64(len(order.ranks)-1)
		} else if x != y {
			sum += switchDistance
		}
	}
	return sum
}
