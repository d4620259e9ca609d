package harness

import (
	"slices"
	"sync"
	"testing"

	"github.com/kernmeter/kernmeter/internal/gotest"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/worker"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Grid is a sweep that has not run yet. Its methods other than Run change it
// and return it, so that they chain.
type Grid struct {
	tb         testing.TB
	dimensions []Dimension
	filters    []func(Point) bool
	noCache    bool
	unverified bool
	ran        bool
}

// Sweep declares a point for each selected device and each combination of the
// axes' values, with the last axis varying fastest. Points are named as in
//
//	BenchmarkSaxpy/dev=cuda0/cache=cold/n=65536/block=128
//
// where cache=cold is added unless [Cache] is among the axes. A run measures a million
// points at most, not counting those that [Grid.Where] rules out.
// The package's TestMain must call [Main].
//
// In a benchmark each point is verified and then timed, once a round. In a test it
// is only verified: a point that fails is an error of the test, and the test is
// skipped if all its points are.
//
// Points run in worker processes, which call the benchmark or test again from its
// start. So it must declare the same sweeps each time, should leave costly work to
// the function given to [Grid.Run], and cannot see after Run what that function
// did to its variables. It may call Sweep more than once if the names differ.
func Sweep(tb testing.TB, axes ...Dimension) *Grid {
	tb.Helper()
	g := &Grid{tb: tb, dimensions: axes}
	tb.Cleanup(func() {
		tb.Helper()
		if !g.ran && !tb.Failed() && !tb.Skipped() {
			tb.Error("a sweep was declared, but its Run was never called")
		}
	})
	return g
}

// Where keeps only the points for which keep is true, such as those whose tile
// divides their size. The others are not planned, counted or reported as skipped.
// Several calls must all agree to keep a point.
func (g *Grid) Where(keep func(Point) bool) *Grid {
	g.filters = append(g.filters, keep)
	return g
}

// WithoutCacheAxis leaves cache=cold out of the names, for cases to which the cache
// does not matter. Their buffers are reused, as with cache=hot.
func (g *Grid) WithoutCacheAxis() *Grid {
	g.noCache = true
	return g
}

// Unverified allows a case whose outputs nothing checks, such as a bare [Blank] or
// [InOut], and says so in the names with a last level verified=no. Inputs, guard bands
// and any expectation that is stated are still checked.
func (g *Grid) Unverified() *Grid {
	g.unverified = true
	return g
}

// Run runs the sweep. It calls describe for each point, in a worker, to learn what
// to launch and what the result must be. A panic there fails that point alone.
// It may call describe ahead of a point's turn too, to compile or to make data early.
func (g *Grid) Run(describe func(Point) Case) {
	g.tb.Helper()
	g.ran = true
	_, inTest := g.tb.(*testing.T)
	var differs sync.Once
	var ownReference error
	gotest.Sweep(g.tb, worker.Sweep{Space: g.space(), Case: func(at space.Point) (workload.Case, error) {
		p := newPoint(at)
		p.inTest = inTest
		c, err := p.build(describe)
		if err == nil && !at.IsChecked() && c.IsOwnReference() {
			differs.Do(func() { ownReference = checkReferenceDiffers(at, describe) })
			err = ownReference
		}
		return c, err
	}})
}

func (g *Grid) space() space.Space {
	s := space.Space{Unverified: g.unverified}
	if len(g.filters) > 0 {
		s.Where = func(at space.Point) bool {
			return !slices.ContainsFunc(g.filters, func(keep func(Point) bool) bool { return !keep(Point{at: at, device: *at.Device()}) })
		}
	}
	needsCache := !g.noCache
	for _, d := range g.dimensions {
		axes := d.axes()
		s.Dimensions = append(s.Dimensions, axes)
		needsCache = needsCache && !slices.ContainsFunc(axes, func(a space.Axis) bool { return a.Name == space.CacheAxis })
	}
	if needsCache {
		s.Dimensions = slices.Insert(s.Dimensions, 0, Cache(space.Cold).axes())
	}
	return s
}

func newPoint(at space.Point) Point {
	return Point{at: at, device: *at.Device(), defines: at.Defines(), cold: at.Cold(), unverified: at.Unverified()}
}
