package compare

import (
	"fmt"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// A Gate decides whether a comparison passes.
type Gate struct {
	// Threshold is the slowdown that is tolerated, as 0.03 for 3%.
	Threshold float64
	// AllowMismatch tolerates missing points, and another device or timer.
	AllowMismatch bool
}

// A Decision is a gate's answer.
type Decision int

// The decisions, whose values are benchplot's exit statuses.
const (
	Pass Decision = iota
	Fail
	CannotDecide
)

// A Verdict is a decision with its grounds.
type Verdict struct {
	Gate
	Decision Decision
	// Reasons says why the decision is not Pass, in sentences.
	Reasons []string
	// Level is the p-value that a point must reach: alpha over the number judged.
	Level float64
	// Regressions are past the threshold and significant; Undecided are only past it.
	Regressions, Undecided []Change
}

// Decide applies the gate. Among hundreds of unchanged points some always reach
// p < 0.05, so the level is divided by their number (Bonferroni's correction).
func (g Gate) Decide(c *Comparison) *Verdict {
	judged := lists.Where(c.Judged(), func(c Change) bool { return c.Before.Better != analysis.Undirected })
	v := &Verdict{Gate: g, Level: alpha / float64(max(1, len(judged)))}
	var starved []Change
	for _, change := range judged {
		if !change.Before.Exact && analysis.SmallestP(len(change.Before.Values), len(change.After.Values)) > v.Level {
			starved = append(starved, change)
		}
		switch {
		case change.Slowdown() <= g.Threshold*(1+1e-9): // rounding must not push exactly 3% past 3%
		case change.P <= v.Level:
			v.Regressions = append(v.Regressions, change)
		default:
			v.Undecided = append(v.Undecided, change)
		}
	}

	// The first ground decides. Part of a sweep is no run to judge, and a slowdown on other
	// hardware is no regression; otherwise one that is proven stands, whatever else is wrong.
	for _, run := range []*analysis.Run{c.Base, c.New} {
		if run.MissingShards != "" {
			v.object(CannotDecide, "The run %s lacks %s. Measure what is missing, or name a file to judge it alone.", run.File, run.MissingShards)
		}
	}
	for _, d := range c.Differences {
		if d.Incomparable() && !g.AllowMismatch {
			v.object(CannotDecide, "The runs differ in %s: %q, then %q. To compare them anyway, give -allow-mismatch.", d.Key, d.Old, d.New)
		}
	}
	if n := len(v.Regressions); n > 0 {
		v.object(Fail, "%s slower by more than %s, such as %s.", quantity.Count(n, "point"), g, v.Regressions[0].New.Name)
	}
	if n := len(c.Failed); n > 0 {
		v.object(Fail, "%s of the base failed in the new run, such as %s.", quantity.Count(n, "point"), c.Failed[0].Point.Name)
	}
	if n := len(c.Missing); n > 0 && !g.AllowMismatch {
		v.object(CannotDecide, "%s of the base missing from the new run, such as %s. To judge only the rest, give -allow-mismatch.",
			quantity.Count(n, "point"), c.Missing[0].Name)
	}
	if len(starved) > 0 {
		first := starved[0]
		v.object(CannotDecide, "Too few samples to ever decide at %s of %d: %s has %d and %d. %s.",
			quantity.Count(len(starved), "point"), len(judged), first.New.Name, len(first.Before.Values), len(first.After.Values),
			first.MoreSamples(SamplesNeeded(len(judged))))
	}
	if len(judged) == 0 && v.Decision == Pass {
		v.object(CannotDecide, "The runs share no point in a unit that is known to be better when lower or higher.")
	}
	return v
}

// String returns the threshold, as "3%".
func (g Gate) String() string { return fmt.Sprintf("%.6g%%", 100*g.Threshold) }

func (v *Verdict) object(decision Decision, format string, args ...any) {
	if v.Decision == Pass {
		v.Decision = decision
	}
	v.Reasons = append(v.Reasons, fmt.Sprintf(format, args...))
}

// SamplesNeeded returns the fewest samples a side that can decide among so many points.
func SamplesNeeded(points int) int {
	n := 1
	for analysis.SmallestP(n, n) > alpha/float64(points) {
		n++
	}
	return n
}
