package gallery

import (
	"math"
	"slices"

	"github.com/kernmeter/kernmeter/internal/chart"
	"github.com/kernmeter/kernmeter/internal/dataset"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// rooflines draws, for each device, the points that state their operations, under
// the limits that its memory and its arithmetic set.
func (p *planner) rooflines(families []*dataset.Family) {
	if p.Units != nil && !slices.Contains(p.Units, dataset.UnitFLOPS) {
		return
	}
	family := map[*dataset.Point]*dataset.Family{}
	var points []*dataset.Point
	for _, f := range families {
		for _, point := range dataset.Where(f.Points, func(p *dataset.Point) bool { return intensity(p) > 0 }) {
			family[point], points = f, append(points, point)
		}
	}
	for _, dev := range dataset.Split(points, dataset.KeyFile, dataset.KeyDevice) {
		// A series is a sweep over sizes, or with too many of those, a whole benchmark.
		label := func(point *dataset.Point) string {
			f := family[point]
			return title(f.Title, point.Describe(dataset.Without(f.Keys, f.Size, dataset.KeyDevice, dataset.KeyFile)))
		}
		if len(dataset.GroupBy(dev, label)) > maxSeries {
			label = func(point *dataset.Point) string {
				return title(family[point].Title, point.Describe(intersect(family[point].Keys, []string{dataset.KeyCache, "verified"})))
			}
		}
		where := dev[0].Describe(intersect(family[dev[0]].Keys, []string{dataset.KeyDevice, dataset.KeyFile}))
		for suffix, groups := range pages(dataset.GroupBy(dev, label), maxLines) {
			shown := slices.Concat(groups...)
			figure := &chart.Lines{
				Heading: p.heading(title("Roofline", where)+suffix, shown, dataset.UnitFLOPS, hollowMarkers),
				X:       chart.Axis{Label: "operations per byte moved", Log: true},
				Y:       chart.Axis{Label: measure(shown[0].Metric(dataset.UnitFLOPS)), Unit: dataset.UnitFLOPS, Log: true},
			}
			for i, style := range p.assignStyles(dataset.Distinct(shown, label)) {
				series := chart.Series{Label: label(groups[i][0]), Style: style, Scatter: true}
				for _, point := range groups[i] {
					series.Samples = append(series.Samples, sample(intensity(point), point, dataset.UnitFLOPS))
				}
				figure.Series = append(figure.Series, series)
			}
			p.drawRoof(figure, shown)
			p.add("Roofline", "roofline", headline, figure)
		}
	}
}

// intensity returns operations per byte, or 0 if unknown.
func intensity(p *dataset.Point) float64 {
	operations, bytes := p.Metric(dataset.UnitFLOPS), p.Metric(dataset.UnitBandwidth)
	if operations == nil || bytes == nil || bytes.Median <= 0 {
		return 0
	}
	return operations.Median / bytes.Median
}

func (p *planner) drawRoof(figure *chart.Lines, points []*dataset.Point) {
	first := points[0]
	bandwidth, origin := configured(first, "peak-bandwidth"), "peak bandwidth, "
	if copies := p.refs.copies(first); bandwidth == 0 && copies != nil {
		bandwidth, origin = copies[len(copies)-1][1], "largest copy, "
	}
	low, high, slowest := math.Inf(1), 0.0, math.Inf(1)
	for _, point := range points {
		low, high = min(low, intensity(point)), max(high, intensity(point))
		slowest = min(slowest, point.Metric(dataset.UnitFLOPS).Median)
	}
	peak := first.Run.PeakFLOPS[first.Axes.Get(dataset.KeyDevice)]
	if peak > 0 {
		figure.Rules = []chart.Rule{{Label: "FP32 peak, " + quantity.Format(peak, dataset.UnitFLOPS), At: peak}}
	} else {
		figure.Notes = append(figure.Notes, "The device's peak FLOP/s is unknown, so the roof has no flat part.")
	}
	if bandwidth == 0 {
		figure.Notes = append(figure.Notes, "The device's bandwidth is unknown, so the roof has no slope; BenchmarkCopy would measure it.")
		return
	}
	if peak > 0 {
		high = peak / bandwidth // the ridge
	}
	slope := chart.Series{Label: origin + quantity.Format(bandwidth, dataset.UnitBandwidth), Style: chart.Reference}
	for _, x := range []float64{min(low/2, high/2, slowest/bandwidth), high} {
		slope.Samples = append(slope.Samples, chart.Sample{X: x, Value: exactly(x * bandwidth)})
	}
	figure.Series = append(figure.Series, slope)
}
