package chart

import (
	"image/color"
	"math"
	"slices"
)

// A Style is how a series looks. Styles from 0 up differ in colour and in marker, so
// that colour is never the only cue; no two of the first 96 are alike.
type Style int

// Reference is the grey of a line that is there for comparison.
const Reference Style = -1

// palette is Okabe and Ito's, with its yellow, too pale for a line, replaced by Tol's wine.
var palette = []color.NRGBA{
	{0x00, 0x72, 0xb2, 0xff}, {0xe6, 0x9f, 0x00, 0xff}, {0x00, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff},
	{0x56, 0xb4, 0xe9, 0xff}, {0xd5, 0x5e, 0x00, 0xff}, {0x22, 0x22, 0x22, 0xff}, {0x88, 0x22, 0x55, 0xff},
}

// Styles of the palette that stand for a verdict.
const (
	Good Style = 0
	Bad  Style = 5
)

// markers are regular polygons: corners, the first one's angle in turns, and radius.
var markers = []struct{ corners, turn, radius float64 }{
	{12, 0, 2.8}, {4, 0.125, 3.5}, {3, 0.75, 3.9}, {4, 0, 3.6}, {3, 0.25, 3.9}, {3, 0, 3.9},
}

var (
	seriesDashes    = [][]float64{nil, {6, 2}, {2, 2}, {8, 2, 2, 2}}
	referenceDashes = [][]float64{{7, 3}, {7, 2.5, 1.5, 2.5}, {3, 3}}
)

func (st Style) color() color.NRGBA {
	if st == Reference {
		return color.NRGBA{0x9a, 0xa1, 0xa9, 0xff}
	}
	return palette[int(st)%len(palette)]
}

func (st Style) pen() pen {
	if st == Reference {
		return pen{color: st.color(), width: 2.5}
	}
	return pen{st.color(), 1.5, seriesDashes[int(st)/len(palette)%len(seriesDashes)]}
}

func (st Style) mark(s *Sheet, at position) {
	if st != Reference {
		s.fill(st.color(), st.marker(at)...)
	}
}

func (st Style) markHollow(s *Sheet, at position) {
	corners := st.marker(at)
	s.fill(paper, corners...)
	s.stroke(pen{color: st.color(), width: 1}, slices.Concat(corners, corners[:2])...)
}

func (st Style) marker(at position) []position {
	m := markers[max(0, int(st))%len(markers)]
	corners := make([]position, int(m.corners))
	for i := range corners {
		sin, cos := math.Sincos(2 * math.Pi * (m.turn + float64(i)/m.corners))
		corners[i] = position{at.x + m.radius*cos, at.y + m.radius*sin}
	}
	return corners
}

// viridis runs from dark to light evenly, for any kind of colour vision.
var viridis = []color.NRGBA{
	{0x44, 0x01, 0x54, 0xff}, {0x47, 0x2d, 0x7b, 0xff}, {0x3b, 0x52, 0x8b, 0xff},
	{0x2c, 0x72, 0x8e, 0xff}, {0x21, 0x91, 0x8c, 0xff}, {0x28, 0xae, 0x80, 0xff},
	{0x5e, 0xc9, 0x62, 0xff}, {0xad, 0xdc, 0x30, 0xff}, {0xfd, 0xe7, 0x25, 0xff},
}

// shade returns the colour of a share from 0 to 1.
func shade(share float64) color.NRGBA {
	position := min(max(share, 0), 1) * float64(len(viridis)-1)
	i := min(int(position), len(viridis)-2)
	mix := func(a, b uint8) uint8 {
		return uint8(math.Round(float64(a) + (float64(b)-float64(a))*(position-float64(i))))
	}
	a, b := viridis[i], viridis[i+1]
	return color.NRGBA{mix(a.R, b.R), mix(a.G, b.G), mix(a.B, b.B), 0xff}
}
