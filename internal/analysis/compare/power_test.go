package compare_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/compare"
)

// A scenario is pairs of simulated runs of 500 points, in which one sample in five
// is 4.5% slow, as one process in five can be on a GPU.
type scenario struct {
	samples           int
	noise, regression float64 // the regression is of the first point only
}

func (s scenario) run(tb testing.TB, random *rand.Rand, regression float64) *analysis.Run {
	tb.Helper()
	var text strings.Builder
	for point := range 500 {
		for range s.samples {
			ns := 1000 * (1 + s.noise*random.NormFloat64())
			if random.IntN(5) == 0 {
				ns *= 1.045
			}
			if point == 0 {
				ns *= 1 + regression
			}
			fmt.Fprintf(&text, "BenchmarkK/n=%d 1 %v ns/op\n", point, ns)
		}
	}
	run, err := analysis.Read("simulated", strings.NewReader(text.String()))
	if err != nil {
		tb.Fatal(err)
	}
	return run
}

// count gates so many pairs at 3%. It returns how many failed, how many of those named
// the first point, and how many named it at least as undecided.
func (s scenario) count(tb testing.TB, pairs int) (failed, caught, listed int) {
	tb.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	first := func(changes []compare.Change) bool { return changes != nil && changes[0].New.Name == "K/n=0" }
	for range pairs {
		v := compare.Gate{Threshold: 0.03}.Decide(compare.Compare(s.run(tb, random, 0), s.run(tb, random, s.regression), nil))
		if v.Decision != compare.Pass {
			failed++
		}
		if first(v.Regressions) {
			caught++
		}
		if first(v.Regressions) || first(v.Undecided) {
			listed++
		}
	}
	return failed, caught, listed
}

func TestGateRarelyFailsAnUnchangedRun(t *testing.T) {
	t.Parallel()
	if failed, _, _ := (scenario{10, 0.01, 0}).count(t, 100); failed > 1 {
		t.Errorf("%d of 100 unchanged pairs failed, want at most 1", failed)
	}
}

func TestGateCatchesOneRegression(t *testing.T) {
	t.Parallel()
	if _, caught, _ := (scenario{10, 0.01, 0.10}).count(t, 100); caught < 95 {
		t.Errorf("a 10%% regression was caught in %d of 100 pairs, want at least 95", caught)
	}
}

// BenchmarkPower gives the table in docs/regressions.md, over as many pairs as -benchtime says.
func BenchmarkPower(b *testing.B) {
	for _, s := range []scenario{
		{10, 0.01, 0}, {10, 0.01, 0.05}, {10, 0.01, 0.10},
		{10, 0.05, 0}, {10, 0.05, 0.10}, {10, 0.05, 0.20}, {20, 0.05, 0.10},
	} {
		b.Run(fmt.Sprintf("samples=%d/noise=%g/regression=%g", s.samples, s.noise, s.regression), func(b *testing.B) {
			failed, caught, listed := s.count(b, b.N)
			b.ReportMetric(100*float64(failed)/float64(b.N), "%failed")
			b.ReportMetric(100*float64(caught)/float64(b.N), "%caught")
			b.ReportMetric(100*float64(listed)/float64(b.N), "%listed")
		})
	}
}
