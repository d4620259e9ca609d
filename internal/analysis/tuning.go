package analysis

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/lists"
)

const (
	// TieMargin is the difference that is never worth acting on.
	TieMargin = 0.02
	// TestableSamples a side are the fewest with which the U-test can find a difference.
	TestableSamples = 4
)

// A Tuning is the best choice at each size, for one benchmark under one set of conditions.
type Tuning struct {
	Family *Family
	// Title names the benchmark, the device and the other axes that are not choices.
	Title    string
	Rankings []Ranking // in order of size
}

// A Ranking is the outcome among the choices at one size.
type Ranking struct {
	Best, Worst *Result
	// Ties cannot be told from Best; the nearest is first.
	Ties []*Result
	// Ranked is every choice, best first. Recent is those that are not from an older run.
	Ranked, Recent []*Result
}

// Gain returns how many times better the best is than the worst.
func (r Ranking) Gain() float64 {
	best, worst := r.Best.Score().Median, r.Worst.Score().Median
	return max(best, worst) / min(best, worst)
}

// Tunings ranks the choices of every family that has some, the newest run's first.
func Tunings(families []*Family) []Tuning {
	var tunings []Tuning
	for _, f := range families {
		conditions := Without(Without(f.Keys, f.Choices...), f.Size)
		for _, points := range Split(f.Points, conditions...) {
			if len(Varying(points, f.Choices)) == 0 {
				continue
			}
			t := Tuning{Family: f, Title: tuningTitle(f, points, conditions)}
			for _, rivals := range Along(points, f.Size) {
				if ranking, ok := Rank(rivals); ok {
					t.Rankings = append(t.Rankings, ranking)
				}
			}
			if t.Rankings != nil {
				tunings = append(tunings, t)
			}
		}
	}
	slices.SortStableFunc(tunings, func(a, b Tuning) int { return cmp.Compare(a.age(), b.age()) })
	return tunings
}

func tuningTitle(f *Family, points []*Result, conditions []string) string {
	title, first := f.Title, points[0]
	if dev := slices.Index(conditions, KeyDevice); dev > 0 && first.Benchmark == points[len(points)-1].Benchmark {
		title, conditions = first.Benchmark+strings.TrimPrefix(title, f.Base), conditions[dev:]
	}
	return strings.TrimSuffix(title+" – "+first.Describe(conditions), " – ")
}

// age counts the runs that are newer than the newest that t draws on.
func (t Tuning) age() int {
	age := math.MaxInt
	for _, r := range t.Rankings {
		for _, p := range r.Ranked {
			age = min(age, slices.Index(p.Run.Input.Runs, p.Run))
		}
	}
	return age
}

// Rank ranks results that differ only in their choices. It reports false if none has a score.
func Rank(rivals []*Result) (Ranking, bool) {
	ranked := contenders(rivals)
	if len(ranked) == 0 {
		return Ranking{}, false
	}
	r := Ranking{Best: ranked[0], Worst: ranked[len(ranked)-1], Ranked: ranked}
	r.Recent = lists.Where(ranked, func(p *Result) bool { return !p.Older })
	r.Ties = lists.Where(ranked[1:], func(p *Result) bool { return r.Best.Score().Ties(p.Score()) })
	return r, true
}

// Ties reports whether two medians are within TieMargin, or have samples enough for
// the U-test, which finds no difference.
func (m *Distribution) Ties(other *Distribution) bool {
	switch {
	case math.Abs(m.Median-other.Median) <= TieMargin*math.Abs(m.Median):
		return true
	case min(len(m.Values), len(other.Values)) < TestableSamples:
		return false
	case slices.Max(m.Values) < other.Values[0] || slices.Max(other.Values) < m.Values[0]:
		return false // the test's verdict, without its cost
	}
	return m.P(other) > 1-confidence
}
