package chart

import (
	"bytes"
	"fmt"
	"html"
	"image"
	"image/png"
	"math"
	"slices"

	xfont "golang.org/x/image/font"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A FileType is a kind of image file, by its extension.
type FileType string

// The formats. SVG and PNG are the same bytes for the same figure; PDF holds a date.
const (
	SVG FileType = "svg"
	PNG FileType = "png"
	PDF FileType = "pdf"
)

// Formats lists every format.
var Formats = []FileType{SVG, PNG, PDF}

// pixelsPerPoint is the resolution of a PNG.
const pixelsPerPoint = 1.5

// Height returns the sheet's height in points.
func (s *Sheet) Height() int { return int(math.Ceil(s.height)) }

// Encode returns the sheet as a file.
func (s *Sheet) Encode(format FileType) ([]byte, error) {
	switch format {
	case SVG:
		return s.svg()
	case PNG:
		return s.png()
	case PDF:
		return s.pdf()
	}
	return nil, fmt.Errorf("unknown format %q", format)
}

func (s *Sheet) extent() (width, height vg.Length) { return Width, vg.Length(s.Height()) }

// place converts to a canvas's coordinates, which run upwards.
func (s *Sheet) place(p position) vg.Point {
	return vg.Point{X: vg.Length(p.x), Y: vg.Length(math.Ceil(s.height) - p.y)}
}

func (s *Sheet) paint(canvas vg.Canvas, shapes ...shape) {
	for _, sh := range shapes {
		var path vg.Path
		path.Move(s.place(sh.points[0]))
		for _, p := range sh.points[1:] {
			path.Line(s.place(p))
		}
		canvas.SetColor(sh.color)
		if sh.width == 0 {
			path.Close()
			canvas.Fill(path)
			continue
		}
		dashes := make([]vg.Length, len(sh.dashes))
		for i, dash := range sh.dashes {
			dashes[i] = vg.Length(dash)
		}
		canvas.SetLineWidth(vg.Length(sh.width))
		canvas.SetLineDash(dashes, 0)
		canvas.Stroke(path)
	}
}

func (s *Sheet) svg() ([]byte, error) {
	canvas := vgsvg.New(s.extent())
	// Without a background, dark text vanishes on a dark page.
	s.paint(canvas, shape{box{0, 0, Width, math.Ceil(s.height)}.corners(), pen{color: paper}})
	s.paint(canvas, s.shapes...)
	for _, l := range s.labels {
		canvas.SetColor(l.color)
		canvas.FillString(l.font.face(), s.place(l.at), l.text)
	}
	var out bytes.Buffer
	if _, err := canvas.WriteTo(&out); err != nil {
		return nil, err
	}
	// Text has its quotes and brackets escaped, so these match only markup.
	const family = `style="font-family:Liberation Sans`
	parts := bytes.Split(out.Bytes(), []byte(family))
	data := slices.Clone(parts[0])
	for i, l := range s.labels {
		// Where the viewer has none of these fonts, a wider one would run off the sheet.
		data = fmt.Appendf(data, `textLength="%.1f" lengthAdjust="spacingAndGlyphs" %s,Arial,Helvetica,sans-serif%s`, l.font.width(l.text), family, parts[i+1])
	}
	return bytes.Replace(data, []byte("<g "), []byte("<title>"+html.EscapeString(s.title)+"</title>\n<g "), 1), nil
}

func (s *Sheet) png() ([]byte, error) {
	canvas := vgimg.NewWith(vgimg.UseWH(s.extent()), vgimg.UseDPI(72*pixelsPerPoint))
	s.paint(canvas, s.shapes...)
	// The canvas would resample every glyph, which is slow and blurs it.
	faces := map[typeface]xfont.Face{}
	for _, l := range s.labels {
		if faces[l.font] == nil {
			face := l.font.face()
			faces[l.font] = face.FontFace(72 * pixelsPerPoint)
		}
		dot := fixed.Point26_6{X: fixed.Int26_6(l.at.x * pixelsPerPoint * 64), Y: fixed.I(int(math.Round(l.at.y * pixelsPerPoint)))}
		drawer := xfont.Drawer{Dst: canvas.Image(), Src: image.NewUniform(l.color), Face: faces[l.font], Dot: dot}
		drawer.DrawString(l.text)
	}
	img := canvas.Image()
	if rgba, ok := img.(*image.RGBA); ok {
		img = paletted(rgba)
	}
	var out bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, img)
	return out.Bytes(), err
}

func (s *Sheet) pdf() ([]byte, error) {
	canvas := vgpdf.New(s.extent())
	s.paint(canvas, s.shapes...)
	for _, l := range s.labels {
		path, err := s.outline(l)
		if err != nil {
			return nil, fmt.Errorf("drawing %q: %w", l.text, err)
		}
		canvas.SetColor(l.color)
		canvas.Fill(path)
	}
	var out bytes.Buffer
	_, err := canvas.WriteTo(&out)
	return out.Bytes(), err
}

// outline returns a label's letters as curves: the PDF canvas's own text garbles
// whatever is not ASCII, µs included, and fails on bold.
func (s *Sheet) outline(l label) (vg.Path, error) {
	const detail = 64 // glyphs are loaded this much larger, since their coordinates are rounded
	var path vg.Path
	var buffer sfnt.Buffer
	var pen vg.Point
	face, origin := l.font.face().Face, l.at
	for _, r := range l.text {
		index, err := face.GlyphIndex(&buffer, r)
		if err != nil {
			return nil, err
		}
		segments, err := face.LoadGlyph(&buffer, index, fixed.I(int(l.font.size*detail)), nil)
		if err != nil {
			return nil, err
		}
		for _, segment := range segments {
			var p [2]vg.Point
			for i := range p {
				p[i] = s.place(position{origin.x + float64(segment.Args[i].X)/64/detail, origin.y + float64(segment.Args[i].Y)/64/detail})
			}
			switch segment.Op {
			case sfnt.SegmentOpMoveTo:
				path.Move(p[0])
			case sfnt.SegmentOpLineTo:
				path.Line(p[0])
			case sfnt.SegmentOpQuadTo, sfnt.SegmentOpCubeTo: // TrueType has only the first, and PDF only the second
				path.CubeTo(pen.Add(p[0].Sub(pen).Scale(2.0/3)), p[1].Add(p[0].Sub(p[1]).Scale(2.0/3)), p[1])
			}
			pen = path[len(path)-1].Pos
		}
		origin.x += l.font.advance(r)
	}
	return path, nil
}
