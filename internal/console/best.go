package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/quantity"
	"github.com/kernmeter/kernmeter/internal/record"
)

const (
	maxBestLines = 18 // with the closing lines, a terminal's 24
	maxBestWidth = 110
	maxBestSizes = 3
)

// best says in one screen which choices won, by the report's own ranking. The zero value is ready.
type best struct{ collector *analysis.Collector }

// Write takes a run's records.
func (b *best) Write(r record.Record) {
	if b.collector == nil {
		b.collector = analysis.NewCollector("")
	}
	if sample, ok := r.(record.Sample); ok {
		if sample.Name.Device == "" {
			return
		}
		// No other figure ranks.
		sample.Figures = lists.Where(sample.Figures, func(f record.Figure) bool { return f.Unit == "ns/op" || f.Unit == analysis.UnitEnergy })
		r = sample
	}
	_ = b.collector.Write(r) // past a million points, the rest go unranked
}

// Lines names the best choice of each benchmark on each device, and those that tie:
// at a few sizes, with the other conditions at their first values.
func (b *best) Lines() []string {
	if b.collector == nil {
		return nil
	}
	type entry struct {
		analysis.Ranking
		tuning *analysis.Tuning
	}
	var all []entry
	for _, t := range analysis.Tunings(analysis.Families(b.collector.Results())) {
		for _, r := range t.Rankings {
			if len(r.Ranked) > 1 {
				all = append(all, entry{r, &t})
			}
		}
	}
	sweeps := lists.GroupBy(all, func(e entry) [2]string { return [2]string{e.Best.Benchmark, e.Best.Device} })
	var lines []string
	for i, sweep := range sweeps {
		if len(sweeps) > maxBestLines && i == maxBestLines-1 {
			return append(lines, fmt.Sprintf("and %d more sweeps, which benchplot ranks", len(sweeps)-i))
		}
		sizes := lists.Where(sweep, func(e entry) bool { return e.tuning == sweep[0].tuning })
		// They are spread evenly, and the last is always among them.
		count, last := min(max(maxBestLines/len(sweeps), 1), maxBestSizes, len(sizes)), len(sizes)-1
		for left := count - 1; left >= 0; left-- {
			lines = append(lines, bestLine(sizes[last-left*last/max(count-1, 1)].Ranking, sweep[0].tuning.Family.Choices))
		}
	}
	return lines
}

func bestLine(r analysis.Ranking, choices []string) string {
	levels := func(p *analysis.Result, keep func(record.Field) bool) []string {
		return lists.Distinct(lists.Where(record.ParseName(p.Name).Axes, keep), func(f record.Field) string { return f.Key + "=" + f.Value })
	}
	isChoice := func(f record.Field) bool { return slices.Contains(choices, f.Key) }
	title := append([]string{r.Best.Benchmark, r.Best.Device}, levels(r.Best, func(f record.Field) bool { return !isChoice(f) })...)
	value, prefix := humanize.ComputeSI(r.Best.Metric(analysis.UnitTime).Median)
	line := fmt.Sprintf("%s: %s, %.4g %ss", strings.Join(title, " "), strings.Join(levels(r.Best, isChoice), "/"), value, prefix)
	if energy := r.Best.Metric(analysis.UnitEnergy); energy != nil {
		line += ", " + quantity.Format(energy.Median, energy.Unit)
	}
	if f := r.Best.FailedElsewhere; f != nil {
		line += "; but this choice failed at " + f.Name
	}
	for i, p := range r.Ties {
		// A tie shows only where it differs from the best.
		tie := strings.Join(levels(p, func(f record.Field) bool { return !slices.Contains(r.Best.Axes, f) }), "/")
		switch {
		case i == 0:
			line += "; ties: " + tie
		case len(line)+len(tie) > maxBestWidth-len(",  and 99 more"):
			return fmt.Sprintf("%s and %d more", line, len(r.Ties)-i)
		default:
			line += ", " + tie
		}
	}
	return line
}
