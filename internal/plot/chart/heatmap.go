package chart

// A HeatMap is a grid of values, coloured by how near each is to the best of its row.
type HeatMap struct {
	Heading
	RowName, ColumnName string
	Rows, Columns       []string
	// Cells is indexed by row and column; nil is a point that was not measured.
	Cells [][]*Cell
}

// A Cell is one value of a HeatMap.
type Cell struct {
	Text string
	// Share is from 0 to 1, which is the row's best.
	Share float64
	Best  bool
}

// MaxColumns is the most that a heat map can show with legible values.
const MaxColumns = 12

const (
	cellHeight = 20.0
	keyWidth   = 76.0
	keySteps   = 20
)

func (h *HeatMap) draw(s *Sheet) {
	s.paragraph(h.RowName, bodyFont, muted)
	rows := &fittedAxis{}
	for _, row := range h.Rows {
		rows.ticks = append(rows.ticks, Tick{Label: row})
	}
	area := box{left: margin + 2*rows.overhang() + gap, top: s.height + gap/2, right: Width - margin - keyWidth}
	width := (area.right - area.left) / float64(len(h.Columns))
	area.bottom = area.top
	for i, row := range h.Rows {
		lines := tickLines(row)
		top := area.bottom
		area.bottom += max(cellHeight, float64(len(lines))*smallFont.leading())
		s.writeLines(lines, position{area.left - gap, (top + area.bottom) / 2}, alignRight, smallFont, ink)
		for j, cell := range h.Cells[i] {
			left := area.left + float64(j)*width
			cell.draw(s, box{left + 0.5, top + 0.5, left + width - 0.5, area.bottom - 0.5})
		}
	}
	labelled := area
	for j, column := range h.Columns {
		lines := smallFont.wrap(column, width-2)
		height := float64(len(lines)) * smallFont.leading()
		s.writeLines(lines, position{area.left + (float64(j)+0.5)*width, area.bottom + gap/2 + height/2}, alignCenter, smallFont, ink)
		labelled.bottom = max(labelled.bottom, area.bottom+gap/2+height)
	}
	s.height = max(nameBelow(s, h.ColumnName, labelled), drawShadeKey(s, position{area.right + 2*gap, area.top}))
}

func (c *Cell) draw(s *Sheet, b box) {
	center := position{(b.left + b.right) / 2, (b.top + b.bottom) / 2}
	if c == nil {
		s.write("–", center, alignCenter, smallFont, muted)
		return
	}
	s.fill(shade(c.Share), b.corners()...)
	f, color := smallFont, ink
	if c.Share < 0.5 {
		color = paper
	}
	if c.Best {
		f.weight = strongFont.weight
		frame := box{b.left + 1, b.top + 1, b.right - 1, b.bottom - 1}.corners()
		s.stroke(pen{color: ink, width: 1.5}, append(frame, frame[:2]...)...)
	}
	for f.size > 1 && f.width(c.Text) > b.right-b.left-gap/2 {
		f.size--
	}
	s.write(c.Text, center, alignCenter, f, color)
}

// drawShadeKey draws the colour bar from its top left corner, and returns where it ends.
func drawShadeKey(s *Sheet, at position) float64 {
	const step, width = 5.0, 10.0
	s.write("of row's best", position{at.x, at.y + gap/2}, alignLeft, smallFont, muted)
	top := at.y + 2*gap + gap/2
	for i := range keySteps {
		y := top + float64(i)*step
		s.fill(shade(1-float64(i)/(keySteps-1)), box{at.x, y, at.x + width, y + step + 0.5}.corners()...)
	}
	for i, text := range []string{"100%", "50%", "0%"} {
		s.write(text, position{at.x + width + gap/2, top + float64(i)*step*keySteps/2}, alignLeft, smallFont, ink)
	}
	return top + step*keySteps + gap
}
