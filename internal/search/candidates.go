package search

import (
	"cmp"
	"math"
	"slices"
)

// How much is looked at for each choice.
const (
	randomCandidates = 40
	mutations        = 90
	mutationAttempts = 8000 // tight constraints rule out most
	valuesPerAxis    = 32   // of a dimension's values, when looking at a point's neighbours
	climbs           = 2
	shortlistLength  = 8
)

type candidate struct {
	index int64
	merit float64
}

// An acquisition finds the untried point with the highest expected improvement, among a few
// hundred: the space may be far too large to rate them all.
type acquisition struct {
	*Strategy
	model     *model
	best      float64 // the score to beat
	seen      map[int64]bool
	shortlist []candidate // best first
}

// newAcquisition rates points by a history's model. It also returns the tries that the model sees, best first.
func (s *Strategy) newAcquisition(h *history, pending []int64) (*acquisition, []Try) {
	ranked, best := h.update(pending)
	return &acquisition{Strategy: s, model: h.model, best: best, seen: make(map[int64]bool, 512)}, ranked
}

// byModel returns the most promising point that it can find, given some random ones.
func (s *Strategy) byModel(random []int64) (index int64, ok bool) {
	c, ranked := s.newAcquisition(s.history, s.pending)
	for _, runnerUp := range s.runnersUp {
		c.consider(runnerUp.index)
	}
	c.considerNeighbours(ranked[0].Index)
	c.considerMutations(ranked, random)
	for _, index := range random {
		c.consider(index)
	}
	if len(c.shortlist) == 0 {
		return 0, false
	}
	for step, from := 0, int64(-1); step < climbs && from != c.shortlist[0].index; step++ {
		from = c.shortlist[0].index
		c.considerNeighbours(from)
	}
	s.runnersUp = c.shortlist[1:]
	return c.shortlist[0].index, true
}

// consider rates a point, and reports whether it is valid and new.
func (c *acquisition) consider(index int64) bool {
	if c.seen[index] || c.taken[index] {
		return false
	}
	c.seen[index] = true
	if !c.grid.Valid(index) {
		return false
	}
	enough := math.Inf(-1)
	if len(c.shortlist) == shortlistLength {
		enough = c.shortlist[shortlistLength-1].merit
	}
	preference := c.grid.preference(index, len(c.history.tries))
	if merit := preference * c.model.improvement(index, c.best, enough/preference); merit > enough {
		at, _ := slices.BinarySearchFunc(c.shortlist, merit, func(c candidate, merit float64) int { return cmp.Compare(merit, c.merit) })
		c.shortlist = slices.Insert(c.shortlist, at, candidate{index, merit})
		c.shortlist = c.shortlist[:min(len(c.shortlist), shortlistLength)]
	}
	return true
}

// considerNeighbours rates the points that differ from one in a single dimension.
func (c *acquisition) considerNeighbours(index int64) {
	for _, d := range c.grid.free {
		if n := c.grid.Dimensions[d].Len; n <= valuesPerAxis {
			for value := range n {
				c.consider(c.grid.with(index, d, value))
			}
			continue
		}
		for range valuesPerAxis / 2 {
			c.consider(c.grid.with(index, d, c.otherValue(index, d)))
		}
	}
}

// considerMutations rates points that differ from good ones in a few dimensions.
func (c *acquisition) considerMutations(ranked []Try, random []int64) {
	// Mostly one of the very best, and never one of the worse half.
	good := func() int64 { return ranked[int(math.Pow(c.random.Float64(), 3)*float64(len(ranked))/2)].Index }
	free := c.grid.free
	for found, attempt := 0, 0; found < mutations && attempt < mutationAttempts; attempt++ {
		// Values that come from one valid point tend to meet the constraints among them.
		index, donor := good(), good()
		if len(random) > 0 && attempt%4 == 0 {
			donor = random[c.random.IntN(len(random))]
		}
		// The longer the constraints refuse, the further it looks.
		for range 1 + c.random.IntN(3+len(free)*attempt/mutationAttempts) {
			d := free[c.random.IntN(len(free))]
			value := c.grid.value(donor, d)
			if attempt%3 == 0 || value == c.grid.value(index, d) {
				value = c.otherValue(index, d)
			}
			index = c.grid.with(index, d, value)
		}
		if c.consider(index) {
			found++
		}
	}
}

// otherValue picks a value of dimension d to try in place of a point's own. It favours near
// numbers and, among many, powers of two, which a blind pick would hardly ever give.
func (c *acquisition) otherValue(index int64, d int) int {
	dim, order := c.grid.Dimensions[d], c.orders[d]
	if order == nil {
		return c.random.IntN(dim.Len)
	}
	if dim.Len > valuesPerAxis && len(order.powersOfTwo) > 0 && c.random.IntN(4) == 0 {
		return order.powersOfTwo[c.random.IntN(len(order.powersOfTwo))]
	}
	step := int(math.Pow(float64(dim.Len), c.random.Float64())) // as often 1 to 10 as 10 to 100
	if c.random.IntN(2) == 0 {
		step = -step
	}
	if rank := order.ranks[c.grid.value(index, d)] + step; 0 <= rank && rank < dim.Len {
		return order.values[rank]
	}
	return c.random.IntN(dim.Len)
}

// An order sorts the values of a dimension of numbers.
type order struct {
	values      []int // by rank
	ranks       []int // by value
	powersOfTwo []int
}

// newOrder returns nil for a dimension that needs none.
func newOrder(dim Dimension) *order {
	if len(dim.Numbers) <= 2 {
		return nil
	}
	o := &order{ranks: make([]int, dim.Len)}
	for value, x := range dim.Numbers {
		o.values = append(o.values, value)
		if isPowerOfTwo(x) {
			o.powersOfTwo = append(o.powersOfTwo, value)
		}
	}
	slices.SortStableFunc(o.values, func(a, b int) int { return cmp.Compare(dim.Numbers[a], dim.Numbers[b]) })
	for rank, value := range o.values {
		o.ranks[value] = rank
	}
	return o
}
