package chart

import "image/color"

// Width is that of every chart, in points.
const Width = 660

// Lengths are in points, from the sheet's top left corner.
const (
	margin = 14.0
	gap    = 8.0
)

var (
	ink   = color.NRGBA{0x1b, 0x1f, 0x24, 0xff}
	muted = color.NRGBA{0x57, 0x60, 0x6a, 0xff}
	grid  = color.NRGBA{0xe3, 0xe6, 0xea, 0xff}
	paper = color.NRGBA{0xff, 0xff, 0xff, 0xff}
)

type position struct{ x, y float64 }

type box struct{ left, top, right, bottom float64 }

func (b box) corners() []position {
	return []position{{b.left, b.top}, {b.right, b.top}, {b.right, b.bottom}, {b.left, b.bottom}}
}

// A pen says how a line is stroked.
type pen struct {
	color  color.NRGBA
	width  float64
	dashes []float64
}

// A shape is a stroked line, or with a pen of no width, a filled polygon.
type shape struct {
	points []position
	pen
}

// A label is one line of text, placed by the left end of its baseline.
type label struct {
	text  string
	at    position
	font  typeface
	color color.NRGBA
}

// An alignment is the share of a text's width that lies left of its anchor.
type alignment float64

const (
	alignLeft   alignment = 0
	alignCenter alignment = 0.5
	alignRight  alignment = 1
)

// A Sheet is a figure, laid out. Labels are drawn over all shapes.
type Sheet struct {
	title  string
	height float64
	shapes []shape
	labels []label
}

func (s *Sheet) stroke(p pen, points ...position) {
	if len(points) > 1 {
		s.shapes = append(s.shapes, shape{points, p})
	}
}

func (s *Sheet) fill(c color.NRGBA, points ...position) {
	s.shapes = append(s.shapes, shape{points, pen{color: c}})
}

// write places text with its middle at the height of at.
func (s *Sheet) write(text string, at position, align alignment, f typeface, c color.NRGBA) {
	if text != "" {
		at = position{at.x - float64(align)*f.width(text), at.y + 0.35*f.size}
		s.labels = append(s.labels, label{text, at, f, c})
	}
}

// writeLines places lines of text, centred on the height of at.
func (s *Sheet) writeLines(lines []string, at position, align alignment, f typeface, c color.NRGBA) {
	for i, line := range lines {
		offset := (float64(i) - float64(len(lines)-1)/2) * f.leading()
		s.write(line, position{at.x, at.y + offset}, align, f, c)
	}
}

// paragraph appends text across the sheet.
func (s *Sheet) paragraph(text string, f typeface, c color.NRGBA) {
	for _, line := range f.wrap(text, Width-2*margin) {
		s.write(line, position{margin, s.height + f.leading()/2}, alignLeft, f, c)
		s.height += f.leading()
	}
}
