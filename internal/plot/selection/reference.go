package selection

import (
	"cmp"
	"math"
	"slices"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// The benchmarks of the built-in suite that others are held against.
const (
	copyBenchmark   = "Copy"
	launchBenchmark = "Launch"
)

// headroom is how far above the data a ceiling may lie before drawing it would flatten them.
const headroom = 4

// references holds each device's Copy and empty Launch points, whatever the filter.
type references map[referenceKey][]*analysis.Result

type referenceKey struct {
	source                          *analysis.Input
	machine, device, benchmark, how string
}

func keyFor(p *analysis.Result, benchmark, how string) referenceKey {
	return referenceKey{p.Run.Input, p.Config.Machine, p.Axes.Get(analysis.KeyDevice), benchmark, how}
}

func newReferences(sources []*analysis.Input) references {
	refs := references{}
	seen, tellingAxis := map[referenceKey]bool{}, map[string]string{copyBenchmark: analysis.KeyCache, launchBenchmark: "kernel"}
	for _, source := range sources {
		for _, run := range source.Runs {
			for _, p := range run.Unfiltered {
				how, ok := tellingAxis[p.Benchmark]
				if !ok || p.Failed || p.FailedLater || p.Axes.Get(analysis.KeyDevice) == "" || seen[keyFor(p, p.Name, "")] {
					continue
				}
				seen[keyFor(p, p.Name, "")] = true
				key := keyFor(p, p.Base, p.Axes.Get(how))
				refs[key] = append(refs[key], p)
			}
		}
	}
	return refs
}

func (refs references) copyPoints(p *analysis.Result) []*analysis.Result {
	return refs[keyFor(p, copyBenchmark, cmp.Or(p.Axes.Get(analysis.KeyCache), "cold"))]
}

// floor returns the time of an empty launch on p's device, and its label, which is "" if unknown.
func (refs references) floor(p *analysis.Result) (seconds float64, label string) {
	empty := having(refs[keyFor(p, launchBenchmark, "empty")], analysis.UnitTime)
	if empty == nil {
		return 0, ""
	}
	seconds = empty[0].Metric(analysis.UnitTime).Median
	if label = "empty launch, " + quantity.Format(seconds, analysis.UnitTime); empty[0].Older {
		label += " (older run)"
	}
	return seconds, label
}

// EmptyLaunch returns a function that says what an empty launch takes on a point's device, or gives "".
func EmptyLaunch(inputs []*analysis.Input) func(*analysis.Result) string {
	refs := newReferences(inputs)
	return func(p *analysis.Result) string {
		_, label := refs.floor(p)
		return label
	}
}

// copies returns the copy's throughput against bytes moved, on p's device and with its cache.
func (refs references) copies(p *analysis.Result) curve {
	var c curve
	for _, ref := range refs.copyPoints(p) {
		if bytes := ref.BytesMoved(); bytes > 0 {
			c = append(c, [2]float64{bytes, ref.Metric(analysis.UnitBandwidth).Median})
		}
	}
	return c.sorted()
}

// draw adds to a chart of points the lines that bound them.
func (refs references) draw(figure *chart.Lines, points []*analysis.Result, x analysis.AxisValues, unit string) {
	first := points[0]
	// A transfer is bound by the bus, not by the device's memory or its launches.
	if first.Base == "Transfer" || first.Base == analysis.RoundTrip {
		return
	}
	oneDevice := len(lists.GroupBy(points, func(p *analysis.Result) referenceKey {
		return referenceKey{machine: p.Config.Machine, device: p.Axes.Get(analysis.KeyDevice)}
	})) == 1
	// A pipe counts its payload once, which is not the traffic that memory sees.
	traffic := first.Base != "Pipe"
	switch {
	case unit == analysis.UnitBandwidth && traffic:
		drawPeaks(figure, points)
		if oneDevice && first.Benchmark != copyBenchmark && len(analysis.Split(points, analysis.KeyCache)) == 1 {
			refs.drawCopy(figure, points, x)
		}
	case unit == analysis.UnitTime && oneDevice && first.Benchmark != launchBenchmark:
		if floor, label := refs.floor(first); label != "" {
			figure.Rules = append(figure.Rules, chart.Rule{Label: label, At: floor})
		}
	}
	if size := first.Config.Bytes("cache-size"); traffic && oneDevice && size > 0 {
		var sizes curve
		for _, v := range footprints(points, x) {
			sizes = append(sizes, [2]float64{v[1], v[0]})
		}
		if at, ok := sizes.sorted().at(size); ok {
			label := "data fills the " + first.Config.Get("cache-size") + " cache"
			figure.Rules = append(figure.Rules, chart.Rule{Label: label, At: at, Vertical: true})
		}
	}
}

func drawPeaks(figure *chart.Lines, points []*analysis.Result) {
	peaks := lists.GroupBy(points, func(p *analysis.Result) float64 { return p.Config.Bytes("peak-bandwidth") })
	for _, group := range peaks {
		peak := group[0].Config.Bytes("peak-bandwidth")
		label := "peak bandwidth, " + quantity.Format(peak, analysis.UnitBandwidth)
		if len(peaks) > 1 {
			label += " (" + models(group) + ")"
		}
		switch {
		case peak == 0:
		case figure.Y.Log || peak <= headroom*highest(figure.Series):
			figure.Rules = append(figure.Rules, chart.Rule{Label: label, At: peak})
		default:
			figure.Notes = append(figure.Notes, "Off the scale: "+label+".")
		}
	}
}

func (refs references) drawCopy(figure *chart.Lines, points []*analysis.Result, x analysis.AxisValues) {
	// With several files, the last is the one being judged.
	last := points[len(points)-1]
	copies := refs.copies(last)
	ceiling := chart.Series{Label: "copy of as many bytes", Style: chart.Reference}
	if last.Run.Input != points[0].Run.Input {
		ceiling.Label += ", " + last.Run.Input.Label
	}
	if analysis.OlderRuns(refs.copyPoints(last)) != nil {
		ceiling.Label += " (uses an older run)"
	}
	for _, v := range footprints(points, x) {
		if rate, ok := copies.at(v[1]); ok {
			ceiling.Markers = append(ceiling.Markers, chart.Marker{X: v[0], Estimate: exactly(rate)})
		}
	}
	switch top := highest([]chart.Series{ceiling}); {
	case len(ceiling.Markers) < 2:
	case figure.Y.Log || top <= headroom*highest(figure.Series):
		figure.Series = append(figure.Series, ceiling)
	default:
		figure.Notes = append(figure.Notes, "Off the scale: a copy, at up to "+quantity.Format(top, analysis.UnitBandwidth)+".")
	}
}

func highest(all []chart.Series) float64 {
	top := 0.0
	for _, series := range all {
		for _, sample := range series.Markers {
			top = max(top, sample.Y)
		}
	}
	return top
}

// slack is how far a product of two medians may stray from the true bytes moved.
const slack = 1.05

// footprints returns the bytes moved against x, or nil if the series disagree on them.
func footprints(points []*analysis.Result, x analysis.AxisValues) curve {
	var c curve
	for _, same := range analysis.Along(points, x.Key) {
		bytes := same[0].BytesMoved()
		if bytes <= 0 || slices.ContainsFunc(same, func(p *analysis.Result) bool { return !near(p.BytesMoved(), bytes) }) {
			return nil
		}
		c = append(c, [2]float64{x.Number[same[0].Dim(x.Key)], bytes})
	}
	return c
}

func near(a, b float64) bool { return a <= b*slack && b <= a*slack }

// A curve is pairs of x and y.
type curve [][2]float64

func (c curve) sorted() curve {
	slices.SortFunc(c, func(a, b [2]float64) int { return slices.Compare(a[:], b[:]) })
	return c
}

// at interpolates a sorted curve on logarithmic scales. It never extrapolates.
func (c curve) at(x float64) (float64, bool) {
	i, _ := slices.BinarySearchFunc(c, x/slack, func(p [2]float64, x float64) int { return slices.Compare(p[:1], []float64{x}) })
	switch {
	case i == len(c):
		return 0, false
	case near(c[i][0], x):
		return c[i][1], true
	case i == 0 || c[i-1][1] <= 0 || c[i][1] <= 0:
		return 0, false
	}
	a, b := c[i-1], c[i]
	return a[1] * math.Pow(b[1]/a[1], math.Log(x/a[0])/math.Log(b[0]/a[0])), true
}
