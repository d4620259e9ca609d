package plot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// namedTies are the most that a cell lists.
const namedTies = 24

// A tuningView is a tuning as the page shows it: one line, which opens into a table.
type tuningView struct {
	Title, Headline, Source string
	Table                   table
	Open                    bool
}

func newTuningView(t analysis.Tuning, open bool) tuningView {
	f := t.Family
	view := tuningView{Title: t.Title, Open: open}
	var ranked []*analysis.Result
	most := 0
	for _, r := range t.Rankings {
		ranked, most = append(ranked, r.Ranked...), max(most, len(r.Ranked))
	}
	view.Source = strings.Join(slices.Concat(
		analysis.Distinct(ranked, func(p *analysis.Result) string { return p.Config.Model() }),
		analysis.Distinct(ranked, func(p *analysis.Result) string { return p.Run.Cite() })), " · ")
	if older := analysis.OlderRuns(ranked); older != nil {
		view.Source += ". Choices with * are from an older run: " + strings.Join(older, ", ") + "."
	}

	columns := []column{
		{Name: f.Size, Numeric: true}, {Name: "best " + strings.Join(f.Choices, " / "), Verbatim: true}, {Name: "time", Numeric: true}, {Name: "rate", Numeric: true},
		{Name: "of peak", Numeric: true}, {Name: "gain over the worst", Numeric: true}, {Name: "worst"}, {Name: "ties"},
		{Name: "note"},
	}
	view.Table = newTable("", columns, t.Rankings, func(r analysis.Ranking) []string {
		gain, worst := "", ""
		if r.Worst != r.Best && r.Best.Score().Median > 0 && r.Worst.Score().Median > 0 {
			gain, worst = quantity.Times(r.Gain()), choices(f.Choices, r.Worst)
		}
		return []string{
			analysis.Abbreviate(f.Size, r.Best.Dim(f.Size)), choices(f.Choices, r.Best), measured(r.Best, analysis.UnitTime), rate(r.Best),
			measured(r.Best, analysis.UnitPeakShare), gain, worst, choices(f.Choices, r.Ties...), caveat(f.Choices, r, most),
		}
	}).withoutEmptyColumns()

	last := t.Rankings[len(t.Rankings)-1]
	view.Headline = last.Best.Describe(f.Choices)
	if f.Size != "" {
		view.Headline += " at " + last.Best.Describe([]string{f.Size})
	}
	view.Headline += ": " + headlineFigure(last.Best)
	if share := measured(last.Best, analysis.UnitPeakShare); share != "" {
		view.Headline += ", " + share + " of peak"
	}
	if len(last.Ties) > 0 {
		view.Headline += ", with " + quantity.Count(len(last.Ties), "tie")
	}
	if last.Best.Older {
		view.Headline += "; from an older run, " + last.Best.Run.Cite()
	}
	if note := caveat(f.Choices, last, most); note != "" {
		view.Headline += "; " + note
	}
	return view
}

// caveat says if a ranking is of fewer than the most choices of any size, and what the
// newest run found if an older one holds the best: the code may since have slowed.
func caveat(keys []string, r analysis.Ranking, most int) string {
	var notes []string
	if len(r.Ranked) < most {
		notes = append(notes, fmt.Sprintf("only %d of %d choices measured", len(r.Ranked), most))
	}
	if r.Best.Older && r.Recent != nil {
		best := r.Recent[0]
		notes = append(notes, fmt.Sprintf("the newest run's best of %d is %s, at %s", len(r.Recent), choices(keys, best), headlineFigure(best)))
	}
	return strings.Join(notes, "; ")
}

func headlineFigure(p *analysis.Result) string { return cmp.Or(rate(p), measured(p, p.Score().Unit)) }

func measured(p *analysis.Result, unit string) string {
	if m := p.Metric(unit); m != nil {
		return quantity.Format(m.Median, unit)
	}
	return ""
}

// rate returns a point's own rate, such as packets/s, or else its bandwidth.
func rate(p *analysis.Result) string {
	for _, m := range p.Metrics {
		if analysis.IsRate(m.Unit) && m.Unit != analysis.UnitBandwidth && m.Unit != analysis.UnitPeakShare {
			return measured(p, m.Unit)
		}
	}
	return measured(p, analysis.UnitBandwidth)
}

func (t table) withoutEmptyColumns() table {
	for i := range slices.Backward(t.Columns) {
		if !slices.ContainsFunc(t.Rows, func(row []string) bool { return row[i] != "" }) {
			t.Columns = slices.Delete(t.Columns, i, i+1)
			for j, row := range t.Rows {
				t.Rows[j] = slices.Delete(row, i, i+1)
			}
		}
	}
	return t
}

// choices writes the points' values of keys in brief, as "tuned / 128, 256; direct / 256".
// Those from an older run get a star.
func choices(keys []string, points ...*analysis.Result) string {
	leading, last := keys[:len(keys)-1], keys[len(keys)-1]
	var groups []string
	for _, group := range analysis.Split(points[:min(len(points), namedTies)], leading...) {
		var levels, values []string
		for _, key := range leading {
			levels = append(levels, group[0].Dim(key))
		}
		for _, same := range analysis.Along(group, last) {
			value := same[0].Dim(last)
			if same[0].Older {
				value += "*"
			}
			values = append(values, value)
		}
		groups = append(groups, strings.Join(append(levels, strings.Join(values, ", ")), " / "))
	}
	if len(points) > namedTies {
		groups = append(groups, fmt.Sprintf("and %d more", len(points)-namedTies))
	}
	return strings.Join(groups, "; ")
}
