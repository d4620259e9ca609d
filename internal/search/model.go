package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A model is a Gaussian process with mean 0. From the scores of some points it predicts
// the score of any other, and how far off that may be.
type model struct {
	grid     *grid
	features []feature
	weights  []float64 // of each feature
	noise    float64   // a score's own variance, as a share of that between points

	points []int64 // those with a score, then those that await one
	values [][]int // by dimension, then by point
	factor cholesky
	// distances holds, by dimension and value, what that value adds to the distance to
	// each point. A candidate's distances are then a few sums of vectors.
	distances []map[int][]float64

	coefficients []float64 // of the points with a score
	deviation    float64   // of a score about which nothing is known
	scratch      []float64
}

const (
	priorNoise = 0.01
	// cachedValues bounds the memory that a dimension with very many values takes.
	cachedValues = 256
)

func newModel(g *grid) *model {
	m := &model{grid: g, features: featuresOf(g), noise: priorNoise, values: make([][]int, len(g.Dimensions))}
	for _, f := range m.features {
		m.weights = append(m.weights, f.prior)
	}
	for range g.Dimensions {
		m.distances = append(m.distances, map[int][]float64{})
	}
	return m
}

// correlation is the rational quadratic kernel. It is close to exp(-distance), and cheaper.
func correlation(distance float64) float64 {
	k := 8 / (8 + distance)
	k *= k
	k *= k
	return k * k
}

// correlationSlope is the derivative of correlation.
func correlationSlope(distance float64) float64 { return -correlation(distance) * 8 / (8 + distance) }

// observe bases the model on these points. The first of them have scores, higher for
// better. The rest are being measured: the model expects to learn nothing more near them,
// which spreads out the points that are asked for together.
//
// It costs little if the points begin as they did the last time.
func (m *model) observe(points []int64, scores []float64) {
	same := 0
	for same < min(len(points), len(m.points)) && points[same] == m.points[same] {
		same++
	}
	m.truncate(same)
	for _, index := range points[same:] {
		m.add(index)
	}
	var variance float64
	m.coefficients, variance = m.factor[:len(scores)].solve(scores)
	m.deviation = math.Sqrt(variance)
	m.scratch = slices.Grow(m.scratch[:0], len(points))[:len(points)]
}

func (m *model) truncate(n int) {
	m.points, m.factor = m.points[:n], m.factor[:n]
	for _, d := range m.grid.free {
		m.values[d] = m.values[d][:n]
		for value, distances := range m.distances[d] {
			m.distances[d][value] = distances[:min(n, len(distances))]
		}
	}
}

func (m *model) add(index int64) {
	n := len(m.points)
	row := make([]float64, n+1)
	m.correlate(row[:n], index)
	row[n] = 1 + m.noise
	m.factor.grow(row)
	m.points = append(m.points, index)
	for _, d := range m.grid.free {
		m.values[d] = append(m.values[d], m.grid.value(index, d))
	}
}

// correlate writes a point's correlation with each of the model's.
func (m *model) correlate(k []float64, index int64) {
	clear(k)
	for _, d := range m.grid.free {
		floats.Add(k, m.distancesIn(d, m.grid.value(index, d)))
	}
	for i, distance := range k {
		k[i] = correlation(distance)
	}
}

func (m *model) distancesIn(d, value int) []float64 {
	cache := m.distances[d]
	distances, cached := cache[value]
	known := len(distances)
	if known == len(m.points) {
		return distances
	}
	if !cached && len(cache) == cachedValues {
		clear(cache)
	}
	distances = append(distances, make([]float64, len(m.points)-known)...)
	for i := range m.features {
		if f := &m.features[i]; f.dimension == d {
			f.addDistances(distances[known:], m.weights[i], value, m.values[d][known:])
		}
	}
	cache[value] = distances
	return distances
}

// improvement returns by how much a point is expected to beat the score best. It may
// instead return any upper bound on that which is below enough: the variance costs the
// most, and it only falls as more points are taken into account.
func (m *model) improvement(index int64, best, enough float64) float64 {
	k := m.scratch
	m.correlate(k, index)
	gain := floats.Dot(k[:len(m.coefficients)], m.coefficients) - best
	variance := 1.0
	for from := 0; ; {
		bound := expectedExcess(gain, m.deviation*math.Sqrt(max(variance, 1e-9)))
		if bound < enough || from == len(k) {
			return bound
		}
		to := min(len(k), from+min(from+4, 32))
		m.factor.forward(k, from, to)
		variance -= floats.Dot(k[from:to], k[from:to])
		from = to
	}
}

// residuals returns by how many deviations each point's score is above what the other points
// predict. That is its coefficient, over the root of its entry on the diagonal of K⁻¹.
func (m *model) residuals() []float64 {
	n := len(m.coefficients)
	columns := make([][]float64, n)
	for i := range columns {
		columns[i] = make([]float64, n)
	}
	m.factor[:n].invert(columns)
	residuals := make([]float64, n)
	for i, column := range columns {
		residuals[i] = m.coefficients[i] / floats.Norm(column, 2) / m.deviation
	}
	return residuals
}

// expectedExcess is the mean of max(x, 0) for a normal x.
func expectedExcess(mean, deviation float64) float64 {
	z := mean / deviation
	return mean*math.Erfc(-z/math.Sqrt2)/2 + deviation*math.Exp(-z*z/2)/math.Sqrt(2*math.Pi)
}
