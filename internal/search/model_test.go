package search

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// smallModel returns a model of the tiled product, with some points and their scores.
func smallModel(t *testing.T) (m *model, points []int64, scores []float64) {
	t.Helper()
	p := tiled(1024)
	s := start(t, p.space, Options{})
	points = s.Ask(40)
	var costs []float64
	for _, index := range points {
		costs = append(costs, p.measure(index).cost())
	}
	return newModel(s.grid), points, normalScores(costs)
}

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	m, points, scores := smallModel(t)
	logLikelihood := func() float64 {
		m.truncate(0)
		m.observe(points, scores)
		sum := -float64(len(points)) * math.Log(m.deviation)
		for i, row := range m.factor {
			sum -= math.Log(row[i])
		}
		return sum
	}
	byWeight, byNoise := newLikelihood(m, points, scores).gradient(m.weights, m.noise)
	for i, got := range append(byWeight, byNoise) {
		parameter := &m.noise
		if i < len(m.weights) {
			parameter = &m.weights[i]
		}
		const h = 1e-7
		before := logLikelihood()
		*parameter += h
		want := (logLikelihood() - before) / h
		*parameter -= h
		if math.Abs(got-want) > 1e-3*(1+math.Abs(want)) {
			t.Errorf("derivative %d is %g, want %g", i, got, want)
		}
	}
}

func TestResidualsPointAtAnOutlier(t *testing.T) {
	m, points, scores := smallModel(t)
	const outlier = 17
	scores[outlier] += 6
	m.observe(points, scores)
	if residuals := m.residuals(); floats.MaxIdx(residuals) != outlier || residuals[outlier] < 3 {
		t.Errorf("the residuals are %.1f, and number %d should stand out", residuals, outlier)
	}
}

func TestUpdatedModelEqualsAFreshOne(t *testing.T) {
	updated, points, scores := smallModel(t)
	fresh := newModel(updated.grid)
	other := slices.Clone(points)
	slices.Reverse(other[15:])
	updated.observe(other, scores)
	updated.observe(points[:30], scores[:25])
	fresh.observe(points[:30], scores[:25])
	for _, index := range points[30:] {
		want := fresh.improvement(index, 1, math.Inf(-1))
		if got := updated.improvement(index, 1, math.Inf(-1)); got != want || !(want > 0) {
			t.Errorf("point %d: improvement %g, want %g", index, got, want)
		}
		if bound := fresh.improvement(index, 1, 2*want); bound < want || bound >= 2*want {
			t.Errorf("point %d: %g is no useful bound on %g", index, bound, want)
		}
	}
}

func TestLittleIsExpectedOfAPendingPoint(t *testing.T) {
	m, points, scores := smallModel(t)
	best := slices.Max(scores)
	m.observe(points[:20], scores[:20])
	before := m.improvement(points[20], best, 0)
	m.observe(points[:21], scores[:20])
	if after := m.improvement(points[20], best, 0); !(after < before/10) {
		t.Errorf("improvement went from %g to %g", before, after)
	}
}

func TestNormalScores(t *testing.T) {
	failed := math.Inf(1)
	const z = 0.8416212335729143 // the normal quantile of 0.8
	if got, want := normalScores([]float64{2, failed, 2, 1e9, failed}), []float64{z, -z, z, 0, -z}; !floats.EqualApprox(got, want, 1e-9) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Numbers at the ends of float64's range must not put NaN into the model.
func TestFeaturesAreFinite(t *testing.T) {
	g, err := newGrid(Space{Dimensions: []Dimension{
		numbers(-math.MaxFloat64, 0, math.MaxFloat64), numbers(5e-324, 0.3, math.MaxFloat64), numbers(3, 3, 3), numbers(1, 2, math.NaN()),
	}})
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range featuresOf(g) {
		if slices.ContainsFunc(f.coordinates, func(x float64) bool { return !(0 <= x && x <= 1) }) {
			t.Errorf("dimension %d has the coordinates %v", f.dimension, f.coordinates)
		}
	}
}
