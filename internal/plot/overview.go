package plot

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// The overview opens on what matters, and leaves the rest to the explorer.
const (
	maxCards    = 24
	maxPreviews = 2
	// leadingTunings are in sight when the page opens, or as many as there are devices.
	leadingTunings = 6
	maxTunings     = 120
)

// A deviceKey tells the devices of a report apart.
type deviceKey struct {
	input  *analysis.Input
	device string
}

func deviceOf(p *analysis.Result) deviceKey { return deviceKey{p.Run.Input, p.Device} }

// byDevice groups the points that ran on devices. Cards come first, and the host last,
// since it is only the baseline. Age plays no part.
func byDevice(families []*analysis.Family) [][]*analysis.Result {
	points := lists.FlatMap(lists.Where(families, (*analysis.Family).OnDevices), func(f *analysis.Family) []*analysis.Result { return f.Points })
	place := func(group []*analysis.Result) int {
		return slices.Index([]bool{onCard(group[0]), group[0].Axes.Get(analysis.KeyDevice) != analysis.Host, true}, true)
	}
	groups := lists.GroupBy(points, deviceOf)
	slices.SortStableFunc(groups, func(a, b []*analysis.Result) int { return place(a) - place(b) })
	return groups
}

// A deviceSummary is a device's main result.
type deviceSummary struct{ Model, Source, Figure, Beside, Point, Warning, Link string }

// newCard takes a device's points. Its main result is the winner of its first tuning at the
// largest size, or else the highest rate there of its first benchmark that has one.
func newCard(d *pageData, points []*analysis.Result, tunings []analysis.Tuning) deviceSummary {
	p := points[0]
	if len(tunings) > 0 {
		p = tunings[0].Rankings[len(tunings[0].Rankings)-1].Best
	} else if rated := lists.Where(points, func(p *analysis.Result) bool { return rateOf(p) != nil && p.Axes.Get(analysis.KeyCache) != "hot" }); rated != nil {
		rivals := lists.Where(rated, func(p *analysis.Result) bool {
			return d.home[p] == d.home[rated[0]] && rateOf(p).Unit == rateOf(rated[0]).Unit
		})
		sizes := analysis.Along(rivals, d.home[rated[0]].Size)
		p = slices.MaxFunc(sizes[len(sizes)-1], func(a, b *analysis.Result) int { return cmp.Compare(rateOf(a).Median, rateOf(b).Median) })
	}
	f, id := d.home[p].family, p.Axes.Get(analysis.KeyDevice)
	c := deviceSummary{
		Model: cmp.Or(p.Config.Model(), id), Source: id + " · " + p.Run.Cite(), Figure: headlineFigure(p), Link: d.link(p, f.Choices...),
		Point: strings.TrimSuffix(f.Title+": "+p.Describe(analysis.Without(f.Keys, analysis.KeyDevice, analysis.KeyFile)), ": "),
	}
	if p.Run.Published {
		c.Source += ", published"
	}
	if p.Older {
		c.Source += ", an older run"
	}
	if p.FailedElsewhere != nil {
		c.Warning = "This choice failed at " + p.FailedElsewhere.Name
	}
	beside := shares(p)
	if rate(p) != "" {
		beside = append(beside, measured(p, analysis.UnitTime))
	}
	c.Beside = strings.Join(lists.Distinct(beside, strings.Clone), " · ")
	return c
}

// addFindings gives every device its card, and its first tuning before any has a second.
func (p *page) addFindings(d *pageData, devices [][]*analysis.Result, tunings []analysis.Tuning) {
	own := map[deviceKey][]analysis.Tuning{}
	for _, t := range tunings {
		key := deviceOf(t.Rankings[0].Best)
		own[key] = append(own[key], t)
	}
	var leading []analysis.Tuning
	for _, points := range devices[:min(len(devices), maxCards)] {
		key := deviceOf(points[0])
		if p.Devices = append(p.Devices, newCard(d, points, own[key])); own[key] != nil {
			leading = append(leading, own[key][0])
		}
	}
	rest := lists.Where(tunings, func(t analysis.Tuning) bool {
		return !slices.ContainsFunc(leading, func(first analysis.Tuning) bool { return first.Rankings[0].Best == t.Rankings[0].Best })
	})
	place := map[deviceKey]int{}
	for i, points := range devices {
		place[deviceOf(points[0])] = i
	}
	slices.SortStableFunc(rest, func(a, b analysis.Tuning) int {
		return place[deviceOf(a.Rankings[0].Best)] - place[deviceOf(b.Rankings[0].Best)]
	})
	for i, t := range slices.Concat(leading, rest)[:min(len(tunings), maxTunings)] {
		if view := newTuningView(d, t, i == 0); i < max(leadingTunings, len(leading)) {
			p.Tunings = append(p.Tunings, view)
		} else {
			p.More = append(p.More, view)
		}
	}
	p.Unlisted = max(0, len(tunings)-maxTunings)
}

// addPublished gives a card to each device that only published runs have.
func (p *page) addPublished(d *pageData, devices [][]*analysis.Result, families []*analysis.Family) {
	if len(devices) == 0 {
		return
	}
	tunings := analysis.Tunings(families)
	for _, points := range devices[:min(len(devices), maxCards)] {
		own := lists.Where(tunings, func(t analysis.Tuning) bool { return deviceOf(t.Rankings[0].Best) == deviceOf(points[0]) })
		p.Published = append(p.Published, newCard(d, points, own))
	}
}

// addBenchmarks lists every benchmark.
func (p *page) addBenchmarks(d *pageData) {
	if len(d.Benchmarks) == 0 {
		return
	}
	columns := []column{{Name: "benchmark", Verbatim: true}, {Name: "points", Numeric: true}, {Name: "time", Numeric: true}, {Name: "axes"}}
	listed := newTable("", columns, d.Benchmarks, func(b *benchmarkData) []string {
		varying := lists.Where(b.Axes, func(axis axisData) bool { return len(axis.Values) > 1 })
		times := lists.Map(lists.Where(b.family.Points, (*analysis.Result).Timed), func(p *analysis.Result) float64 { return p.Metric(analysis.UnitTime).Median })
		span := ""
		if len(times) > 0 {
			span = strings.Join(slices.Compact([]string{quantity.Format(slices.Min(times), analysis.UnitTime), quantity.Format(slices.Max(times), analysis.UnitTime)}), " to ")
		}
		return []string{b.Title, humanize.Comma(int64(len(b.Machine))), span, strings.Join(lists.Map(varying, func(axis axisData) string { return axis.Label }), ", ")}
	})
	listed.Links = lists.Map(d.Benchmarks[:len(listed.Rows)], (*benchmarkData).link)
	p.Benchmarks = &listed
}

// addPreviews picks the charts that the overview shows, which leave out the published devices.
func (p *page) addPreviews(d *pageData, families []*analysis.Family, published [][]*analysis.Result) {
	// One with a size tells more than one without.
	worth := func(f *analysis.Family) int { return slices.Index([]bool{f.Choices != nil, f.Size != "", true}, true) }
	charted := lists.Where(families, func(f *analysis.Family) bool { return len(d.home[f.Points[0]].Machine) > 1 })
	slices.SortStableFunc(charted, func(a, b *analysis.Family) int { return cmp.Or(worth(a)-worth(b), len(b.Points)-len(a.Points)) })
	hidden := strings.Join(lists.Map(published, func(points []*analysis.Result) string { return "&hide=" + url.QueryEscape(points[0].Device) }), "")
	p.Previews = lists.Map(charted[:min(len(charted), maxPreviews)], func(f *analysis.Family) string { return d.home[f.Points[0]].link() + hidden })
	if len(p.Devices) > 1 && len(charted) > 0 && len(analysis.Split(charted[0].Points, analysis.KeyDevice)) > 1 && charted[0].Choices != nil {
		p.Previews = []string{p.Previews[0], p.Previews[0] + "&series=" + analysis.KeyDevice}
	}
}
