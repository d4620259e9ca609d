package chart

const (
	swatchWidth   = 22.0
	maxLegendText = 130.0
)

// A legend is a column of entries at the sheet's right edge, beside the data.
type legend []legendEntry

type legendEntry struct {
	text   string
	swatch func(s *Sheet, center position)
}

func (l *legend) add(text string, swatch func(s *Sheet, center position)) {
	if text != "" {
		*l = append(*l, legendEntry{text, swatch})
	}
}

// left returns where the legend starts, which is the right margin if it is empty.
func (l legend) left() float64 {
	width := 0.0
	for _, entry := range l {
		width = max(width, swatchWidth+gap+smallFont.widest(smallFont.wrap(entry.text, maxLegendText)))
	}
	return Width - margin - width
}

// draw places the legend from top down, and returns where it ends.
func (l legend) draw(s *Sheet, top float64) float64 {
	left := l.left()
	for _, entry := range l {
		lines := smallFont.wrap(entry.text, maxLegendText)
		height := float64(len(lines))*smallFont.leading() + gap/2
		entry.swatch(s, position{left + swatchWidth/2, top + height/2})
		s.writeLines(lines, position{left + swatchWidth + gap, top + height/2}, alignLeft, smallFont, ink)
		top += height
	}
	return top
}

func strokeSwatch(s *Sheet, p pen, center position) {
	s.stroke(p, position{center.x - swatchWidth/2, center.y}, position{center.x + swatchWidth/2, center.y})
}
