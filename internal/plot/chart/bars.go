package chart

// Bars is a chart of horizontal bars from zero, each with its value written out.
// On a log scale, where a length would mean nothing, each is a dot.
type Bars struct {
	Heading
	Axis AxisLayout
	Rows []Row
	// Legend names the bars' styles.
	Legend []Swatch
}

// A Row is one label and its bars.
type Row struct {
	Label string
	Bars  []Bar
}

// A Bar is one value, and Text says it.
type Bar struct {
	Estimate
	Style Style
	Text  string
}

// A Swatch says what a style stands for.
type Swatch struct {
	Label string
	Style Style
}

const (
	barPitch    = 13.0
	maxRowLabel = 220.0
)

func (b *Bars) draw(s *Sheet) {
	var key legend
	for _, swatch := range b.Legend {
		key.add(swatch.Label, func(s *Sheet, center position) {
			strokeSwatch(s, pen{color: swatch.Style.color(), width: barPitch - 4}, center)
		})
	}
	var values []float64
	var labels, texts []string
	for _, row := range b.Rows {
		labels = append(labels, smallFont.wrap(row.Label, maxRowLabel)...)
		for _, bar := range row.Bars {
			values, texts = append(values, bar.Y, bar.Low, bar.High), append(texts, bar.Text)
		}
	}
	axis := b.Axis
	axis.Zero = true
	x := axis.fit(values)
	if x.log {
		axis.Label += ", on a log scale"
	}
	area := box{left: margin + smallFont.widest(labels) + gap, top: s.height, right: key.left() - gap}
	x.from = max(area.left, margin+x.overhang())
	x.to = area.right - max(smallFont.widest(texts)+0.75*gap, x.overhang())
	area.bottom = area.top
	for _, row := range b.Rows {
		area.bottom += row.height()
	}
	bottom := x.drawBelow(s, area, axis.Label)

	top := area.top
	for _, row := range b.Rows {
		middle := top + row.height()/2
		s.writeLines(smallFont.wrap(row.Label, maxRowLabel), position{area.left - gap, middle}, alignRight, smallFont, ink)
		for i, bar := range row.Bars {
			bar.draw(s, x, middle+(float64(i)-float64(len(row.Bars)-1)/2)*barPitch)
		}
		top += row.height()
	}
	s.stroke(pen{color: muted, width: 0.75}, position{x.origin(), area.top}, position{x.origin(), area.bottom})
	s.height = max(bottom, key.draw(s, area.top))
}

func (r Row) height() float64 {
	lines := len(smallFont.wrap(r.Label, maxRowLabel))
	return max(float64(len(r.Bars))*barPitch, float64(lines)*smallFont.leading()) + gap/2
}

func (b Bar) draw(s *Sheet, x *fittedAxis, middle float64) {
	const half = barPitch/2 - 1
	if x.log {
		s.stroke(pen{color: b.Style.color(), width: 0.5}, position{x.origin(), middle}, position{x.at(b.Y), middle})
		s.fill(b.Style.color(), b.Style.marker(position{x.at(b.Y), middle})...)
	} else {
		s.fill(b.Style.color(), box{x.at(0), middle - half, x.at(b.Y), middle + half}.corners()...)
	}
	if b.hasInterval() {
		whisker := pen{color: ink, width: 0.75}
		s.stroke(whisker, position{x.at(b.Low), middle}, position{x.at(b.High), middle})
		for _, end := range []float64{x.at(b.Low), x.at(b.High)} {
			s.stroke(whisker, position{end, middle - half/2}, position{end, middle + half/2})
		}
	}
	s.write(b.Text, position{x.at(max(0, b.Y, b.High)) + 0.75*gap, middle}, alignLeft, smallFont, ink)
}
