package plot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

const (
	// namedTies are the most that a cell lists.
	namedTies = 24
	// maxSizes are the most that a table lists: the largest.
	maxSizes = 64
)

// A tuningView is a tuning as the page shows it: one line, which opens into a table.
type tuningView struct {
	Title, Headline, Source string
	Table                   table
	Notes                   []string
	Open                    bool
}

func newTuningView(d *pageData, t analysis.Tuning, open bool) tuningView {
	f := t.Family
	view := tuningView{Title: t.Title, Open: open}
	var ranked []*analysis.Result
	most := 0
	for _, r := range t.Rankings {
		ranked, most = append(ranked, r.Ranked...), max(most, len(r.Ranked)+len(r.Disqualified))
	}
	view.Source = strings.Join(slices.Concat(
		lists.Distinct(ranked, func(p *analysis.Result) string { return p.Config.Model() }),
		lists.Distinct(ranked, func(p *analysis.Result) string { return p.Run.Cite() })), " · ")
	if older := analysis.OlderRuns(ranked); older != nil {
		view.Source += ". Choices with * are from an older run: " + strings.Join(older, ", ") + "."
	}

	columns := []column{
		{Name: f.Size, Numeric: true}, {Name: "best " + strings.Join(f.Choices, " / "), Verbatim: true}, {Name: quantity.Name(ranked[0].Score().Unit), Numeric: true},
		{Name: "time", Numeric: true}, {Name: "rate", Numeric: true},
		{Name: "of the roofline", Numeric: true}, {Name: "of peak bandwidth", Numeric: true}, {Name: "gain over the worst", Numeric: true}, {Name: "worst"}, {Name: "ties"},
		{Name: "undecided"}, {Name: "note"},
	}
	rankings := t.Rankings[max(0, len(t.Rankings)-maxSizes):]
	view.Table = newTable("", columns, rankings, func(r analysis.Ranking) []string {
		gain, worst, undecided := "", "", ""
		if r.Best.Score().HasInterval() { // or else nearly all are
			undecided = choices(f.Choices, r.Undecided...)
		}
		// The worst of a search's finalists is one of the best, and says nothing of the gain.
		if r.Worst != r.Best && !r.Worst.Finalist && r.Best.Score().Median > 0 && r.Worst.Score().Median > 0 {
			gain, worst = quantity.Times(r.Gain()), choices(f.Choices, r.Worst)
		}
		return []string{
			analysis.Abbreviate(f.Size, r.Best.Dim(f.Size)), choices(f.Choices, r.Best), otherScore(r.Best), measured(r.Best, analysis.UnitTime), rate(r.Best),
			measured(r.Best, counter.Roofline), measured(r.Best, analysis.UnitPeakShare),
			gain, worst, choices(f.Choices, r.Ties...), undecided, caveat(f.Choices, r, most),
		}
	}).withoutEmptyColumns()
	view.Table.Links = lists.Map(rankings, func(r analysis.Ranking) string { return d.link(r.Best) })
	view.Table.Omitted = len(t.Rankings) - len(rankings)

	last := t.Rankings[len(t.Rankings)-1]
	view.Headline = last.Best.Describe(f.Choices)
	if f.Size != "" {
		view.Headline += " at " + last.Best.Describe([]string{f.Size})
	}
	view.Headline += ": " + headlineFigure(last.Best)
	for _, share := range shares(last.Best) {
		view.Headline += ", " + share
	}
	if len(last.Ties) > 0 {
		view.Headline += ", with " + quantity.Count(len(last.Ties), "tie")
	}
	if last.Undecided != nil && last.Confirmed() {
		view.Headline += fmt.Sprintf(", and %d undecided", len(last.Undecided))
	}
	if last.Best.Older {
		view.Headline += "; from an older run, " + last.Best.Run.Cite()
	}
	if note := caveat(f.Choices, last, most); note != "" {
		view.Headline += "; " + note
	}
	if diagnosis, ok := last.Best.Diagnosis(); ok {
		view.Headline += "; limit: " + string(diagnosis.Limit)
		title := map[bool]string{true: "The winner, ", false: "The leader, "}[last.Confirmed()]
		view.Notes = []string{title + last.Best.Describe(append(slices.Clone(f.Choices), analysis.Without([]string{f.Size}, "")...)) + ": " + diagnosis.String() + "."}
	}
	if contrast := last.Contrast(); contrast != "" {
		view.Notes = append(view.Notes, "It is "+contrast+".")
	}
	return view
}

// caveat says if a ranking is of fewer than the most choices of any size, and what the
// newest run found if an older one holds the best: the code may since have slowed.
func caveat(keys []string, r analysis.Ranking, most int) string {
	var notes []string
	if !r.Confirmed() {
		notes = append(notes, "undecided, from "+quantity.Count(len(r.Best.Score().Values), "sample"))
	}
	if r.Best.Finalist {
		notes = append(notes, "among a search's "+quantity.Count(len(r.Ranked), "finalist"))
	} else if measured := len(r.Ranked) + len(r.Disqualified); measured < most {
		notes = append(notes, fmt.Sprintf("only %d of %d choices measured", measured, most))
	}
	if r.Best.Older && r.Recent != nil {
		best := r.Recent[0]
		notes = append(notes, fmt.Sprintf("the newest run's best of %d is %s, at %s", len(r.Recent), choices(keys, best), headlineFigure(best)))
	}
	if p := r.PassedOver(); p != nil {
		notes = append(notes, fmt.Sprintf("%s is ahead here, at %s, but failed at %s", choices(keys, p), headlineFigure(p), p.FailedElsewhere.Name))
	}
	return strings.Join(notes, "; ")
}

func headlineFigure(p *analysis.Result) string {
	return cmp.Or(otherScore(p), rate(p), measured(p, cmp.Or(p.Score(), p.Metrics[0]).Unit))
}

// otherScore returns what a point was ranked by, such as energy, unless that is its time or a rate.
func otherScore(p *analysis.Result) string {
	if score := p.Score(); score != nil && score.Unit != analysis.UnitTime && !analysis.IsRate(score.Unit) {
		return measured(p, score.Unit)
	}
	return ""
}

// shares says how near a point is to what its card allows. Where bandwidth sets the roofline, one figure says it all.
func shares(p *analysis.Result) (texts []string) {
	roofline, math := p.Metric(counter.Roofline), p.Metric(counter.MathPeak)
	if kind, peak := p.MathRoof(); peak > 0 && math != nil && (roofline == nil || math.Median >= roofline.Median) {
		texts = append(texts, measured(p, counter.MathPeak)+" of the peak for "+kind.String())
	}
	if share := measured(p, analysis.UnitPeakShare); share != "" {
		texts = append(texts, share+" of peak bandwidth")
	}
	return texts
}

func measured(p *analysis.Result, unit string) string {
	if m := p.Metric(unit); m != nil {
		return quantity.Format(m.Median, unit)
	}
	return ""
}

// rateOf returns a point's own rate, such as packets/s, or else its bandwidth, or nil.
func rateOf(p *analysis.Result) *analysis.Distribution {
	for _, unit := range analysis.LeadingUnits([]*analysis.Result{p}) {
		if analysis.IsRate(unit) && unit != analysis.UnitPeakShare {
			return p.Metric(unit)
		}
	}
	return nil
}

func rate(p *analysis.Result) string {
	if m := rateOf(p); m != nil {
		return quantity.Format(m.Median, m.Unit)
	}
	return ""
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
