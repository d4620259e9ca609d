package search

import (
	"math"
	"math/bits"
	"math/rand/v2"
)

// Limits on the sampler's work, in calls of Space.Valid, which take about a microsecond.
const (
	checksAtStart  = 1 << 20
	checksPerDraw  = 1 << 10
	checksToGiveUp = 1 << 24
)

// poolSize is how many valid points the sampler tries to have at hand.
const poolSize = 4096

// A sampler finds valid points by visiting every combination once, in a random order.
// So it needs no list of the space, and knows when it has seen all of it.
type sampler struct {
	grid    *grid
	random  *rand.Rand
	keys    [4]uint64
	visited int64
	found   int64
	gaveUp  bool
	pool    []int64 // found, and not yet known to be taken
}

func newSampler(g *grid, random *rand.Rand) *sampler {
	s := &sampler{grid: g, random: random}
	for i := range s.keys {
		s.keys[i] = random.Uint64()
	}
	return s
}

func (s *sampler) finished() bool { return s.visited == s.grid.size }

// fill goes on until the pool has want points, or it has made that many checks. It makes
// many more before it leaves the pool empty, and then gives up for good.
func (s *sampler) fill(want, checks int) {
	for made := 0; len(s.pool) < want && !s.finished() && !s.gaveUp && (made < checks || len(s.pool) == 0); made++ {
		if index := s.shuffle(s.visited); s.grid.Valid(index) {
			s.pool = append(s.pool, index)
			s.found++
		}
		s.visited++
		s.gaveUp = made == checksToGiveUp && len(s.pool) == 0
	}
}

// draw returns up to n random valid points that are not taken, perhaps with repeats.
// It returns none only if it can find no more.
func (s *sampler) draw(n int, taken func(int64) bool) (points []int64) {
	s.fill(poolSize, checksPerDraw)
	for len(points) < n && len(s.pool) > 0 {
		i := s.random.IntN(len(s.pool))
		if !taken(s.pool[i]) {
			points = append(points, s.pool[i])
			continue
		}
		s.pool[i] = s.pool[len(s.pool)-1]
		s.pool = s.pool[:len(s.pool)-1]
		s.fill(1, 0)
	}
	return points
}

// shuffle is a permutation of the indices. Each step is one-to-one on numbers of as many
// bits as the largest index, and repeating them until the result is in range keeps that.
func (s *sampler) shuffle(index int64) int64 {
	width := bits.Len64(uint64(s.grid.size - 1))
	mask := uint64(1)<<width - 1
	for x := uint64(index); ; {
		for _, key := range s.keys {
			x = (x + key) * 0x9e3779b97f4a7c15 & mask
			x ^= x >> (width/2 + 1)
		}
		if x < uint64(s.grid.size) {
			return int64(x)
		}
	}
}

// estimate scales up the share of valid points so far.
func (s *sampler) estimate() int64 {
	return int64(math.Round(float64(s.found) / float64(s.visited) * float64(s.grid.size)))
}

// count returns the number of valid points. Where counting would take more than a second
// or two, it estimates.
func (s *sampler) count() (n int64, exact bool) {
	if s.grid.size-s.visited > 2*checksAtStart {
		return s.estimate(), false
	}
	n = s.found
	for i := s.visited; i < s.grid.size; i++ {
		if s.grid.Valid(s.shuffle(i)) {
			n++
		}
	}
	return n, true
}
