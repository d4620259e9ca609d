package search

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// fitSteps can be few, since each fit starts where the last one ended.
const fitSteps = 8

// fit moves the weights and the noise towards the values that are most probable given
// these scores. Each has a log-normal prior, so that a few points cannot make the model
// sure that a dimension does not matter. The model must then observe its points again.
func (m *model) fit(points []int64, scores []float64) {
	l := newLikelihood(m, points, scores)
	climbers := make([]climber, len(m.weights)+1)
	for range fitSteps {
		byWeight, byNoise := l.gradient(m.weights, m.noise)
		for i, f := range m.features {
			m.weights[i] = climbers[i].step(m.weights[i], f.prior, byWeight[i])
		}
		m.noise = climbers[len(m.weights)].step(m.noise, priorNoise, byNoise)
	}
	m.truncate(0)
}

// A climber follows the sign of one parameter's gradient, in steps that grow until it
// overshoots (Rprop), so it needs no line search.
type climber struct{ size, lastSlope float64 }

// step returns the parameter's next value, given the log likelihood's derivative by it.
func (c *climber) step(value, prior, derivative float64) float64 {
	slope := derivative*value - math.Log(value/prior) // of the log posterior, by log(value)
	switch {
	case c.size == 0:
		c.size = 0.3
	case slope*c.lastSlope < 0:
		c.size *= 0.5
	default:
		c.size *= 1.2
	}
	c.lastSlope = slope
	return value * math.Exp(math.Copysign(c.size, slope))
}

// A likelihood is the probability of some scores, as a function of a model's parameters.
// Its slices of pairs hold (i, j) for j < i, row by row.
type likelihood struct {
	scores    []float64
	distances [][]float64 // by feature, then by pair

	pairs         []float64
	rows, inverse [][]float64
}

func newLikelihood(m *model, points []int64, scores []float64) *likelihood {
	n := len(points)
	l := &likelihood{scores: scores, pairs: make([]float64, n*(n-1)/2)}
	for i := range n {
		l.rows = append(l.rows, make([]float64, i+1))
		l.inverse = append(l.inverse, make([]float64, n))
	}
	values := make([]int, n)
	for _, f := range m.features {
		distances := make([]float64, len(l.pairs))
		for i, index := range points {
			values[i] = m.grid.value(index, f.dimension)
			f.addDistances(distances[i*(i-1)/2:], 1, values[i], values[:i])
		}
		l.distances = append(l.distances, distances)
	}
	return l
}

// gradient returns the derivatives of the log likelihood. By an entry of the correlation
// matrix K that is (a aᵀ/variance - K⁻¹)/2, where a = K⁻¹ scores.
func (l *likelihood) gradient(weights []float64, noise float64) (byWeight []float64, byNoise float64) {
	clear(l.pairs)
	for f, weight := range weights {
		floats.AddScaled(l.pairs, weight, l.distances[f])
	}
	factor := make(cholesky, 0, len(l.rows))
	for i, row := range l.rows {
		for j, distance := range l.pairs[i*(i-1)/2:][:i] {
			row[j] = correlation(distance)
		}
		row[i] = 1 + noise
		factor.grow(row)
	}
	a, variance := factor.solve(l.scores)
	factor.invert(l.inverse)
	twiceByEntry := func(i, j int) float64 {
		return a[i]*a[j]/variance - floats.Dot(l.inverse[i][i:], l.inverse[j][i:])
	}
	for i := range l.rows {
		pairs := l.pairs[i*(i-1)/2:][:i]
		for j, distance := range pairs {
			pairs[j] = twiceByEntry(i, j) * correlationSlope(distance) // a pair is two entries
		}
		byNoise += twiceByEntry(i, i) / 2
	}
	for _, distances := range l.distances {
		byWeight = append(byWeight, floats.Dot(l.pairs, distances))
	}
	return byWeight, byNoise
}
