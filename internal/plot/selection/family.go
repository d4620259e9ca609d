package selection

import (
	"cmp"
	"slices"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/lists"
)

const (
	// maxSeries is the number of colours; axes are combined into series only up to it.
	maxSeries = 8
	// maxLines is the most in one chart, when a single axis has many values.
	maxLines = 12
)

// A view is one way to draw a family: each key is the x axis, a series, folded into
// its best value, or else fixed within a chart.
type view struct {
	*analysis.Family
	x              string
	series, folded []string
}

// fixed returns the keys that have one value in each chart.
func (v view) fixed() []string {
	return analysis.Without(v.Keys, slices.Concat(v.series, v.folded, []string{v.x})...)
}

func (p *planner) family(f *analysis.Family) {
	if p.full() {
		return
	}
	units := p.units(f)
	if len(units) == 0 {
		return
	}
	v := view{Family: f, x: cmp.Or(f.Size, analysis.SizeKey(f.Points, f.Choices))}
	if slices.Contains(p.Series, v.x) {
		v.x = analysis.SizeKey(f.Points, analysis.Without(f.Keys, p.Series...))
	}
	if slices.Contains(f.Keys, p.X) {
		v.x = p.X
	}
	if v.x == "" || !analysis.ValuesOf(f.Points, v.x).IsScale() {
		p.bars(v, units)
	} else {
		p.sweeps(v, units)
	}
	if f.OnDevices() && p.Units == nil {
		p.extraTimings(f)
	}
}

// sweeps draws a family that has a numeric axis.
func (p *planner) sweeps(v view, units []string) {
	isScale := func(key string) bool { return analysis.ValuesOf(v.Points, key).IsScale() }
	v.folded = lists.Where(analysis.Without(analysis.Without(v.Choices, v.x), p.Series...), isScale)
	v.series = p.seriesKeys(v)
	p.stylesOf(v.Points, v.series)

	lead := useful
	if v.Choices != nil {
		lead = central
	}
	if !slices.Contains(v.series, analysis.KeyDevice) && len(analysis.Split(v.Points, analysis.KeyDevice)) > 1 {
		p.overview(v, units[0], lead-1)
	}
	for _, points := range ordered(v.Points, v.fixed()) {
		for i, unit := range units {
			p.lines(v, points, unit, min(lead+rank(i), detail))
		}
	}
	for _, key := range v.folded {
		p.heatMaps(v, key, units[0])
		p.crossSections(v, key, units)
	}
	if v.OnDevices() {
		for _, key := range lists.Where(v.fixed(), isScale) {
			p.crossSections(v, key, units)
		}
	}
}

// seriesKeys picks the axes whose values are most worth seeing in one chart.
func (p *planner) seriesKeys(v view) []string {
	free := analysis.Varying(v.Points, v.fixed())
	if wished := intersect(free, p.Series); wished != nil {
		return intersect(free, append(wished, analysis.KeyFile))
	}
	var others, lastResort []string
	for _, key := range slices.Backward(free) {
		switch {
		case key == analysis.KeyDevice && v.OnDevices(), key == analysis.KeyCache:
			lastResort = append(lastResort, key) // each has reference lines of its own
		case len(v.Choices) == 0 || !analysis.ValuesOf(v.Points, key).IsScale():
			others = append(others, key)
		}
	}
	first := slices.Concat([]string{analysis.KeyFile, analysis.KeyVariant}, v.Choices)
	series := v.extend(nil, slices.Concat(lists.Where(first, func(key string) bool { return slices.Contains(free, key) }), others))
	if series == nil && lastResort != nil {
		return lastResort[:1]
	}
	return series
}

// extend adds to series each candidate that still leaves every line a colour of its own.
func (v view) extend(series, candidates []string) []string {
	for _, key := range candidates {
		wider := intersect(v.Keys, append(slices.Clone(series), key))
		if series == nil || len(analysis.Split(v.Points, wider...)) <= maxSeries {
			series = wider
		}
	}
	return series
}

// overview sets the devices' best results side by side.
func (p *planner) overview(v view, unit string, r rank) {
	v.series, v.folded = nil, analysis.Varying(v.Points, analysis.Without(v.Choices, v.x))
	conditions := lists.Where(analysis.Varying(v.Points, v.fixed()), func(key string) bool {
		return key != analysis.KeyCache && key != analysis.KeyFile && !analysis.ValuesOf(v.Points, key).IsScale()
	})
	v.series = v.extend(intersect(v.Keys, []string{analysis.KeyDevice, analysis.KeyFile}), conditions)
	p.stylesOf(v.Points, v.series)
	for _, points := range ordered(v.Points, v.fixed()) {
		p.lines(v, points, unit, r)
	}
}

// crossSections draws against key, at the largest size at which it was swept the widest.
func (p *planner) crossSections(v view, key string, units []string) {
	across := view{Family: v.Family, x: key, series: v.series, folded: analysis.Without(v.folded, key)}
	for _, points := range ordered(v.Points, analysis.Without(v.fixed(), key)) {
		sizes := analysis.Along(points, v.x)
		slices.Reverse(sizes)
		widest := slices.MaxFunc(sizes, func(a, b []*analysis.Result) int {
			return cmp.Compare(len(analysis.Split(a, key)), len(analysis.Split(b, key)))
		})
		if len(analysis.Split(widest, key)) < 2 {
			continue
		}
		for i, unit := range units {
			p.lines(across, widest, unit, min(useful+rank(i), detail))
		}
	}
}

// units returns the units to draw, the most telling first. Counters are drawn only if asked for.
func (p *planner) units(f *analysis.Family) []string {
	all := analysis.LeadingUnits(f.Points)
	if p.Units != nil {
		return intersect(p.Units, all)
	}
	units := lists.Where(all, func(unit string) bool {
		if unit == analysis.UnitPeakShare || f.OnDevices() && isExtraTiming(unit) {
			return false // shown by the peak's line, and by the chart of extra timings
		}
		return !counter.Is(unit) && slices.ContainsFunc(f.Points, func(p *analysis.Result) bool {
			m := p.Metric(unit)
			return m != nil && m.Median != 0
		})
	})
	if units == nil {
		return all[:1]
	}
	return units
}

// intersect returns those of keys that are in set, in the order of keys.
func intersect(keys, set []string) []string {
	return lists.Where(keys, func(key string) bool { return slices.Contains(set, key) })
}

// ordered splits points by keys: numbers ascend, and other values keep their input order.
func ordered(points []*analysis.Result, keys []string) [][]*analysis.Result {
	groups := [][]*analysis.Result{points}
	for _, key := range keys {
		groups = lists.FlatMap(groups, func(group []*analysis.Result) [][]*analysis.Result { return analysis.Along(group, key) })
	}
	return groups
}

func describe(groups [][]*analysis.Result, keys []string) []string {
	return lists.Map(groups, func(group []*analysis.Result) string { return group[0].Describe(keys) })
}

func having(points []*analysis.Result, unit string) []*analysis.Result {
	return lists.Where(points, func(p *analysis.Result) bool { return p.Metric(unit) != nil })
}
