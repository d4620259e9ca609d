package plot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/compare"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// maxDiagnoses are listed for one benchmark on one device. The explorer has every point's.
const maxDiagnoses = 100

// addDiagnoses gives each point that has counters its sentence, and makes its limit an axis to show and search.
func (b *benchmarkData) addDiagnoses() {
	axis := axisData{Key: ".limit", Label: "limit", Follows: true}
	for i, p := range b.family.Points {
		value := -1
		if d, ok := p.Diagnosis(); ok {
			if value = slices.Index(axis.Values, string(d.Limit)); value < 0 {
				value, axis.Values = len(axis.Values), append(axis.Values, string(d.Limit))
			}
			b.Notes[i] = append(b.Notes[i], d.String())
		}
		axis.Of = append(axis.Of, value)
	}
	if axis.Values != nil {
		b.Limits = &axis
	}
}

// addLimits lists the diagnoses of each benchmark on each device: if they are too many, the winners'.
func (p *page) addLimits(d *pageData, families []*analysis.Family) {
	type diagnosed struct {
		*analysis.Result
		limit, text string
	}
	for _, f := range families {
		if d.home[f.Points[0]].Limits == nil {
			continue
		}
		for _, points := range lists.GroupBy(f.Points, deviceOf) {
			var all []diagnosed
			title := f.Title + " – " + points[0].Describe([]string{analysis.KeyDevice})
			if len(points) > maxDiagnoses && f.Choices != nil {
				points, title = lists.Map(analysis.Split(points, analysis.Without(f.Keys, f.Choices...)...), analysis.Best), title+", the winners"
			}
			for _, point := range points {
				if diagnosis, ok := point.Diagnosis(); ok {
					all = append(all, diagnosed{point, string(diagnosis.Limit), diagnosis.String()})
				}
			}
			if all == nil {
				continue
			}
			limits := lists.GroupBy(all, func(p diagnosed) string { return p.limit })
			slices.SortStableFunc(limits, func(a, b []diagnosed) int { return len(b) - len(a) })
			counts := lists.Map(limits, func(same []diagnosed) string { return fmt.Sprintf("%s (%d)", same[0].limit, len(same)) })
			listed, keys := all[:min(len(all), maxDiagnoses)], analysis.Without(f.Keys, analysis.KeyDevice, analysis.KeyFile)
			columns := []column{{Name: "point", Verbatim: true}, {Name: "time", Numeric: true}, {Name: "limit"}, {Name: "why, and what to try"}}
			t := newTable(title+": "+strings.Join(counts, ", "), columns, listed, func(p diagnosed) []string {
				return []string{p.Describe(keys), measured(p.Result, analysis.UnitTime), p.limit, p.text}
			})
			t.Links, t.Omitted = lists.Map(listed, func(p diagnosed) string { return d.link(p.Result) }), len(all)-len(listed)
			p.Limits = append(p.Limits, t)
		}
	}
}

// movedCounters says, for the points whose counters differ, which did: the worse changes first.
func movedCounters(c *compare.Comparison, link func(*analysis.Result) string) table {
	type moved struct {
		compare.Change
		counters string
	}
	var all []moved
	for _, change := range compare.Largest(lists.Where(c.Changes, func(c compare.Change) bool { return c.Before == c.Old.Score() })) {
		if moves := analysis.Moved(change.Old, change.New); moves != nil {
			all = append(all, moved{change, moves.String()})
		}
	}
	columns := []column{{Name: "point", Verbatim: true}, {Name: "change", Numeric: true}, {Name: "counters"}}
	t := newTable("Counters that moved", columns, all, func(m moved) []string { return []string{c.Name(m.New), quantity.Change(m.Delta()), m.counters} })
	t.Links = lists.Map(all[:len(t.Rows)], func(m moved) string { return link(m.New) })
	return t
}
