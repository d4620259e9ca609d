package chart

import "slices"

// Lines is a chart of series against a numeric axis, with their intervals as bands.
type Lines struct {
	Heading
	X, Y   AxisLayout
	Series []Series
	Rules  []Rule
	// Short halves the height, for a panel of a Stack.
	Short bool
}

// A Series is one line, in ascending X.
type Series struct {
	Label   string
	Style   Style
	Markers []Marker
	// Scatter leaves the markers unjoined, and Bare draws only the line.
	Scatter, Bare bool
}

// A Marker is a value at a position.
type Marker struct {
	X float64
	Estimate
	// Hollow draws the marker as an outline.
	Hollow bool
}

// A Rule is a labelled straight line across the chart.
type Rule struct {
	Label    string
	At       float64
	Vertical bool
}

const (
	plotHeight = 250.0
	// maxMarkers is the length of series beyond which markers would hide the line.
	maxMarkers = 64
)

func (l *Lines) draw(s *Sheet) {
	x, y := l.scales()
	key := l.legend()
	name := l.Y.Label
	if y.log {
		name += ", on a log scale"
	}
	s.paragraph(name, bodyFont, muted)
	area := box{left: margin + smallFont.widest(y.labels()) + gap, top: s.height + gap, right: key.left() - gap}
	area.bottom = area.top + plotHeight
	if l.Short {
		area.bottom = area.top + plotHeight/2
	}
	inset := max(x.overhang(), gap)
	x.from, x.to, y.from, y.to = area.left+inset, area.right-inset, area.bottom, area.top

	bottom := x.drawBelow(s, area, l.X.Label)
	for _, tick := range y.legible(func(string) float64 { return smallFont.leading() }) {
		s.stroke(pen{color: grid, width: 0.75}, position{area.left, y.at(tick.At)}, position{area.right, y.at(tick.At)})
		s.write(tick.Label, position{area.left - gap/2, y.at(tick.At)}, alignRight, smallFont, ink)
	}
	s.stroke(pen{color: muted, width: 0.75}, position{area.left, area.top}, position{area.left, area.bottom}, position{area.right, area.bottom})

	for i, rule := range l.Rules {
		if rule.Vertical {
			s.stroke(rule.pen(i), position{x.at(rule.At), area.top}, position{x.at(rule.At), area.bottom})
		} else {
			s.stroke(rule.pen(i), position{area.left, y.at(rule.At)}, position{area.right, y.at(rule.At)})
		}
	}
	// References lie under the bands, and the bands under every line.
	for _, series := range l.Series {
		if series.Style == Reference {
			series.drawLine(s, x, y)
		}
	}
	for _, series := range l.Series {
		series.drawBand(s, x, y)
	}
	for _, series := range l.Series {
		if series.Style != Reference {
			series.drawLine(s, x, y)
		}
	}
	s.height = max(bottom, key.draw(s, area.top))
}

// pen returns the pen of a chart's ith rule. A vertical one is always dotted.
func (r Rule) pen(i int) pen {
	if r.Vertical {
		return pen{muted, 1, []float64{1.5, 2.5}}
	}
	return pen{muted, 1, referenceDashes[i%len(referenceDashes)]}
}

func (l *Lines) scales() (x, y *fittedAxis) {
	var xs, ys []float64
	for _, series := range l.Series {
		for _, sample := range series.Markers {
			xs, ys = append(xs, sample.X), append(ys, sample.Y, sample.Low, sample.High)
		}
	}
	for _, rule := range l.Rules {
		if rule.Vertical {
			xs = append(xs, rule.At)
		} else {
			ys = append(ys, rule.At)
		}
	}
	return l.X.fit(xs), l.Y.fit(ys)
}

func (l *Lines) legend() legend {
	var key legend
	for _, series := range l.Series {
		key.add(series.Label, func(s *Sheet, center position) {
			if !series.Scatter {
				strokeSwatch(s, series.Style.pen(), center)
			}
			series.Style.mark(s, center)
		})
	}
	for i, rule := range l.Rules {
		key.add(rule.Label, func(s *Sheet, center position) { strokeSwatch(s, rule.pen(i), center) })
	}
	return key
}

func (se Series) drawLine(s *Sheet, x, y *fittedAxis) {
	points := make([]position, len(se.Markers))
	for i, sample := range se.Markers {
		points[i] = position{x.at(sample.X), y.at(sample.Y)}
	}
	if !se.Scatter {
		s.stroke(se.Style.pen(), points...)
	}
	for i, p := range points {
		if se.Markers[i].Hollow {
			se.Style.markHollow(s, p)
		} else if se.Scatter || !se.Bare && len(points) <= maxMarkers {
			se.Style.mark(s, p)
		}
	}
}

// drawBand shades each stretch of samples that have intervals; a lone one gets a whisker.
func (se Series) drawBand(s *Sheet, x, y *fittedAxis) {
	tint := se.Style.color()
	tint.A = 0x38
	var upper, lower []position
	for i, sample := range se.Markers {
		if !sample.hasInterval() {
			continue
		}
		upper = append(upper, position{x.at(sample.X), y.at(sample.High)})
		lower = append(lower, position{x.at(sample.X), y.at(sample.Low)})
		if !se.Scatter && i+1 < len(se.Markers) && se.Markers[i+1].hasInterval() {
			continue
		}
		if len(upper) == 1 {
			s.stroke(pen{color: se.Style.color(), width: 1}, upper[0], lower[0])
		} else {
			slices.Reverse(lower)
			s.fill(tint, slices.Concat(upper, lower)...)
		}
		upper, lower = nil, nil
	}
}
