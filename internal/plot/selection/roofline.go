package selection

import (
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// rooflines draws, for each device, the points that state their operations, under
// the limits that its memory and its arithmetic set.
func (p *planner) rooflines(families []*analysis.Family) {
	if p.Units != nil && !slices.Contains(p.Units, analysis.UnitFLOPS) {
		return
	}
	family := map[*analysis.Result]*analysis.Family{}
	var points []*analysis.Result
	for _, f := range families {
		for _, point := range lists.Where(f.Points, func(p *analysis.Result) bool { return intensity(p) > 0 }) {
			family[point], points = f, append(points, point)
		}
	}
	for _, dev := range analysis.Split(points, analysis.KeyFile, analysis.KeyDevice) {
		// A series is a sweep over sizes, or with too many of those, a whole benchmark.
		label := func(point *analysis.Result) string {
			f := family[point]
			return title(f.Title, point.Describe(analysis.Without(f.Keys, f.Size, analysis.KeyDevice, analysis.KeyFile)))
		}
		if len(lists.GroupBy(dev, label)) > maxSeries {
			label = func(point *analysis.Result) string {
				return title(family[point].Title, point.Describe(intersect(family[point].Keys, []string{analysis.KeyCache, "verified"})))
			}
		}
		where := dev[0].Describe(intersect(family[dev[0]].Keys, []string{analysis.KeyDevice, analysis.KeyFile}))
		for suffix, groups := range pages(lists.GroupBy(dev, label), maxLines) {
			shown := slices.Concat(groups...)
			figure := &chart.Lines{
				Heading: p.heading(title("Roofline", where)+suffix, shown, analysis.UnitFLOPS, hollowMarkers),
				X:       chart.AxisLayout{Label: "operations per byte moved", Log: true},
				Y:       chart.AxisLayout{Label: measure(shown[0].Metric(analysis.UnitFLOPS)), Unit: analysis.UnitFLOPS, Log: true},
			}
			for i, style := range p.assignStyles(lists.Distinct(shown, label)) {
				series := chart.Series{Label: label(groups[i][0]), Style: style, Scatter: true}
				for _, point := range groups[i] {
					series.Markers = append(series.Markers, sample(intensity(point), point, analysis.UnitFLOPS))
				}
				figure.Series = append(figure.Series, series)
			}
			p.drawRoof(figure, shown)
			p.add("Roofline", "roofline", headline, figure)
		}
	}
}

// intensity returns operations per byte, or 0 if unknown.
func intensity(p *analysis.Result) float64 {
	operations, bytes := p.Metric(analysis.UnitFLOPS), p.Metric(analysis.UnitBandwidth)
	if operations == nil || bytes == nil || bytes.Median <= 0 {
		return 0
	}
	return operations.Median / bytes.Median
}

func (p *planner) drawRoof(figure *chart.Lines, points []*analysis.Result) {
	first := points[0]
	bandwidth, origin := first.Config.Bytes("peak-bandwidth"), "peak bandwidth, "
	if copies := p.refs.copies(first); bandwidth == 0 && copies != nil {
		bandwidth, origin = copies[len(copies)-1][1], "largest copy, "
	}
	low, high, slowest := math.Inf(1), 0.0, math.Inf(1)
	for _, point := range points {
		low, high = min(low, intensity(point)), max(high, intensity(point))
		slowest = min(slowest, point.Metric(analysis.UnitFLOPS).Median)
	}
	peak := drawMathRoofs(figure, points)
	if bandwidth == 0 {
		figure.Notes = append(figure.Notes, "The device's bandwidth is unknown, so the roof has no slope; BenchmarkCopy would measure it.")
		return
	}
	if peak > 0 {
		high = peak / bandwidth // the ridge
	}
	slope := chart.Series{Label: origin + quantity.Format(bandwidth, analysis.UnitBandwidth), Style: chart.Reference}
	for _, x := range []float64{min(low/2, high/2, slowest/bandwidth), high} {
		slope.Markers = append(slope.Markers, chart.Marker{X: x, Estimate: exactly(x * bandwidth)})
	}
	figure.Series = append(figure.Series, slope)
}

// drawMathRoofs draws the peak of each kind of arithmetic that the points do, and returns the highest.
// A point without hardware counters is drawn under that of FP32.
func drawMathRoofs(figure *chart.Lines, points []*analysis.Result) (highest float64) {
	peaks, above := map[counter.Arithmetic]float64{}, false
	for _, point := range points {
		kind, peak := point.MathRoof()
		if peak == 0 {
			kind, peak = counter.FP32, point.Run.PeakFLOPS[point.Axes.Get(analysis.KeyDevice)]
			above = above || point.Metric(analysis.UnitFLOPS).Median > peak
		}
		peaks[kind], highest = max(peaks[kind], peak), max(highest, peak)
	}
	kinds := lists.Where(counter.Arithmetics, func(kind counter.Arithmetic) bool { return peaks[kind] > 0 })
	for _, alike := range lists.GroupBy(kinds, func(kind counter.Arithmetic) string { return quantity.Format(peaks[kind], analysis.UnitFLOPS) }) {
		names, peak := strings.Join(lists.Map(alike, counter.Arithmetic.String), " and "), peaks[alike[0]]
		figure.Rules = append(figure.Rules, chart.Rule{Label: "peak for " + names + ", " + quantity.Format(peak, analysis.UnitFLOPS), At: peak})
	}
	switch {
	case highest == 0:
		figure.Notes = append(figure.Notes, "The device's peak FLOP/s is unknown, so the roof has no flat part.")
	case above:
		figure.Notes = append(figure.Notes, "Points above the peak for FP32 use a narrower type or the tensor cores; -counters finds their roof.")
	}
	return highest
}
