package plot

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/compare"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// A digest is a comparison in words and tables, for both the page and Markdown.
type digest struct {
	Headline string
	Passed   bool
	Base     string
	New      string
	Summary  string
	Reasons  []string
	Tables   []table
	// Commands measure the undecided points again.
	Commands []string
}

// A table's cells are plain text; whoever writes them out escapes them.
type table struct {
	Title   string
	Columns []column
	Rows    [][]string
	// Omitted counts the rows that only comparison.csv has.
	Omitted int
	// Folded tables are a click away.
	Folded bool
}

type column struct {
	Name    string
	Numeric bool
	// Verbatim marks a column of the user's own text.
	Verbatim bool
}

const (
	maxTableRows = 2000
	maxCommands  = 20
)

func newTable[T any](title string, columns []column, items []T, row func(T) []string) table {
	kept := min(len(items), maxTableRows)
	return table{Title: title, Columns: columns, Rows: analysis.Map(items[:kept], row), Omitted: len(items) - kept}
}

func newDigest(c *compare.Comparison, v *compare.Verdict) *digest {
	d := &digest{Headline: "Comparison", Passed: true, Base: c.Base.Label, New: c.New.Label, Summary: tally(c)}
	if n := len(c.New.Failures) + len(c.New.FailedDevices); n > 0 {
		d.Summary += fmt.Sprintf(" The new run has %s in all.", quantity.Count(n, "failure"))
	}
	notable := analysis.Where(c.Changes, func(change compare.Change) bool {
		return change.Significant() && (change.Judged || !analysis.IsRate(change.Before.Unit))
	})
	unchanged := analysis.Where(c.Judged(), func(change compare.Change) bool { return !change.Significant() })
	changeTable := changeTables(c, v)
	point := column{Name: "point", Verbatim: true}
	name := func(p *analysis.Result) []string { return []string{c.Name(p)} }
	d.Tables = []table{
		newTable("What differs", []column{{Name: "key", Verbatim: true}, {Name: "base", Verbatim: true}, {Name: "new", Verbatim: true}},
			c.Differences, func(d compare.Difference) []string { return []string{d.Key, d.Old, d.New} }),
		newTable("Failed in the new run", []column{point, {Name: "cause", Verbatim: true}},
			c.Failed, func(l compare.Loss) []string { return []string{c.Name(l.Point), l.Cause} }),
	}
	significant := "Changes with p ≤ 0.05"
	if v != nil {
		d.judge(v)
		if len(v.Regressions)+len(v.Undecided) > 0 {
			significant = "Other changes with p ≤ 0.05"
		}
		d.Tables = append(d.Tables,
			changeTable("Regressions", compare.Largest(v.Regressions)),
			changeTable("Past the threshold, but undecided", compare.Largest(v.Undecided)))
		status := statuses(v)
		unlisted := func(change compare.Change) bool { return status(change) != regressed && status(change) != undecided }
		notable, unchanged = analysis.Where(notable, unlisted), analysis.Where(unchanged, unlisted)
	}
	steady := changeTable("No significant change", unchanged)
	steady.Folded = len(steady.Rows) > 20
	d.Tables = append(d.Tables,
		changeTable(significant, compare.Largest(notable)),
		newTable("Only in the base", []column{point}, c.Missing, name),
		newTable("Only in the new run", []column{point}, c.Added, name),
		steady)
	d.Tables = analysis.Where(d.Tables, func(t table) bool { return len(t.Rows) > 0 })
	return d
}

func (d *digest) judge(v *compare.Verdict) {
	d.Passed, d.Reasons = v.Decision == compare.Pass, v.Reasons
	d.Headline = map[compare.Decision]string{
		compare.Pass:         "Passed: no point is proven slower by more than " + v.String(),
		compare.Fail:         "Failed",
		compare.CannotDecide: "Cannot decide",
	}[v.Decision]
	d.Summary += fmt.Sprintf(" The gate fails a point that is slower by more than %s with p ≤ %.2g, which is 0.05 over the number of points.", v.Gate, v.Level)
	for _, change := range compare.Largest(v.Undecided)[:min(len(v.Undecided), maxCommands)] {
		d.Commands = append(d.Commands, change.Remeasure())
	}
	d.Commands = slices.Compact(d.Commands)
}

func tally(c *compare.Comparison) string {
	judged := c.Judged()
	count := func(sign float64) int {
		return len(analysis.Where(judged, func(c compare.Change) bool { return c.Significant() && c.Slowdown()*sign > 0 }))
	}
	points := len(analysis.GroupBy(judged, func(c compare.Change) *analysis.Result { return c.Old }))
	return fmt.Sprintf("%s compared; at p ≤ 0.05, %d worse and %d better.", quantity.Count(points, "point"), count(1), count(-1))
}

func changeTables(c *compare.Comparison, v *compare.Verdict) func(string, []compare.Change) table {
	columns := []column{
		{Name: "point", Verbatim: true}, {Name: "unit", Verbatim: true}, {Name: "base", Numeric: true}, {Name: "new", Numeric: true},
		{Name: "change", Numeric: true}, {Name: "p", Numeric: true}, {Name: "samples", Numeric: true},
	}
	return func(title string, changes []compare.Change) table {
		return newTable(title, columns, changes, func(change compare.Change) []string {
			p := strconv.FormatFloat(change.P, 'f', 3, 64)
			if v != nil && change.P < 0.001 {
				p = strconv.FormatFloat(change.P, 'g', 2, 64) // to be read against the gate's level
			}
			return []string{
				c.Name(change.New), change.Before.Unit, median(change.Before), median(change.After),
				quantity.Change(change.Delta()), p, fmt.Sprintf("%d+%d", len(change.Before.Values), len(change.After.Values)),
			}
		})
	}
}

// median writes a median to four digits, as benchstat does, with its interval's wider side.
func median(m *analysis.Distribution) string {
	scale := quantity.PrefixFor(m.Median, m.Unit)
	text := scale.Digits(m.Median, 4) + scale.Suffix
	if m.HasInterval() && m.Low > 0 {
		text += fmt.Sprintf(" ±%.0f%%", 100*max(m.High/m.Median-1, 1-m.Low/m.Median))
	}
	return text
}

const (
	regressed = "regression"
	undecided = "undecided"
)

// statuses returns a function that names a change's standing. The verdict may be nil.
func statuses(v *compare.Verdict) func(compare.Change) string {
	gated := map[*analysis.Distribution]string{}
	if v != nil {
		for _, change := range v.Regressions {
			gated[change.Before] = regressed
		}
		for _, change := range v.Undecided {
			gated[change.Before] = undecided
		}
	}
	return func(change compare.Change) string {
		if !change.Significant() {
			return gated[change.Before]
		}
		return cmp.Or(gated[change.Before], []string{"better", "changed", "worse"}[1+cmp.Compare(change.Slowdown(), 0)])
	}
}
