// Package chart draws line charts, bar charts and heat maps as SVG, PNG and PDF.
//
// It knows nothing of benchmarks. A [Drawing] is laid out once, on a [Sheet] that
// grows to hold its text, and the sheet is then encoded in each format. The layout is
// done here, on gonum/plot's canvases and fonts, because that library's own axes
// panic on ordinary data, clip long titles and put the legend over the lines.
package chart

// A Drawing is a chart of any kind.
type Drawing interface {
	// Caption returns the figure's words.
	Caption() Heading
	// draw lays the figure's body out below what the sheet already holds.
	draw(s *Sheet)
}

// A Heading is the words above and below a figure. Long text is wrapped.
type Heading struct {
	Title, Subtitle string
	Notes           []string
}

// Caption returns h, so that a figure need only embed it.
func (h Heading) Caption() Heading { return h }

// An Estimate is a measurement with its interval. Low and High equal Y where there is none.
type Estimate struct{ Y, Low, High float64 }

func (v Estimate) hasInterval() bool { return v.Low < v.High }

// A Stack is several figures, one above the other, under one heading.
type Stack struct {
	Heading
	Panels []Drawing
}

func (st *Stack) draw(s *Sheet) {
	for _, panel := range st.Panels {
		s.height += gap
		s.paragraph(panel.Caption().Title, strongFont, ink)
		panel.draw(s)
	}
}

// Layout places every line, shape and word of a figure.
func Layout(f Drawing) *Sheet {
	heading := f.Caption()
	s := &Sheet{title: heading.Title, height: margin}
	s.paragraph(heading.Title, titleFont, ink)
	s.paragraph(heading.Subtitle, bodyFont, muted)
	s.height += gap
	f.draw(s)
	s.height += gap / 2
	for _, note := range heading.Notes {
		s.paragraph(note, smallFont, muted)
	}
	s.height += margin
	return s
}
