package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A cholesky is the rows of L, where L Lᵀ = K. Unlike gonum's, it gains or loses a last
// row without a copy, which the model does for every point.
type cholesky [][]float64

// grow adds a row of K, up to the diagonal. It keeps the slice.
func (c *cholesky) grow(row []float64) {
	const smallestPivot = 1e-9 // against rounding: K is positive definite
	n := len(*c)
	c.forward(row, 0, n)
	row[n] = math.Sqrt(max(row[n]-floats.Dot(row[:n], row[:n]), smallestPivot))
	*c = append(*c, row)
}

// forward replaces v[from:to] with that part of L⁻¹v, given that v[:from] has been replaced.
func (c cholesky) forward(v []float64, from, to int) {
	for i := from; i < to; i++ {
		v[i] = (v[i] - floats.Dot(c[i][:i], v[:i])) / c[i][i]
	}
}

// solve returns K⁻¹y, and the variance by which K must be scaled to explain y best.
func (c cholesky) solve(y []float64) (x []float64, variance float64) {
	const smallestVariance = 1e-12 // for when all of y is 0
	x = append(x, y...)
	c.forward(x, 0, len(c))
	variance = max(floats.Dot(x, x)/float64(len(c)), smallestVariance)
	for i, row := range slices.Backward(c) {
		x[i] /= row[i]
		floats.AddScaled(x[:i], -x[i], row[:i])
	}
	return x, variance
}

// invert writes the columns of L⁻¹, each from the diagonal down.
func (c cholesky) invert(columns [][]float64) {
	for j, column := range columns {
		column[j] = 1 / c[j][j]
		for i := j + 1; i < len(c); i++ {
			column[i] = -floats.Dot(c[i][j:i], column[j:i]) / c[i][i]
		}
	}
}
