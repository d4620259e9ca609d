package chart

import (
	"bytes"
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var (
	texts = rapid.OneOf(
		rapid.StringOfN(rapid.RuneFrom([]rune(`aW1 /<&"µ語`)), 0, 40, -1),
		rapid.Just(strings.Repeat("W", 300)))
	numbers = rapid.OneOf(
		rapid.Float64Range(-10, 1e6).Filter(func(v float64) bool { return math.Abs(v) > 1e-100 }),
		rapid.SampledFrom([]float64{0, 1, 1 + 1e-15, 0.25, 1e-100, 1e100, -1e100}))
	units = rapid.SampledFrom([]string{"sec/op", "B/s", "packets/s", "%", "other"})
)

func anyValue(t *rapid.T) Estimate {
	v := rapid.SliceOfN(numbers, 3, 3).Draw(t, "value")
	if slices.Sort(v); rapid.Bool().Draw(t, "exact") {
		return Estimate{v[2], v[2], v[2]}
	}
	return Estimate{v[1], v[0], v[2]}
}

func anyLines(t *rapid.T) Drawing {
	l := &Lines{
		Heading: Heading{texts.Draw(t, "title"), texts.Draw(t, "subtitle"), rapid.SliceOfN(texts, 0, 2).Draw(t, "notes")},
		X:       AxisLayout{Label: texts.Draw(t, "x"), Log: rapid.Bool().Draw(t, "log x")},
		Y:       AxisLayout{Label: texts.Draw(t, "y"), Unit: units.Draw(t, "unit"), Log: rapid.Bool().Draw(t, "log y"), Zero: rapid.Bool().Draw(t, "zero")},
		Short:   rapid.Bool().Draw(t, "short"),
	}
	xs := slices.Compact(slices.Sorted(slices.Values(rapid.SliceOfN(numbers, 0, 20).Draw(t, "xs"))))
	if rapid.Bool().Draw(t, "ticks") {
		for _, x := range xs {
			l.X.Ticks = append(l.X.Ticks, Tick{x, texts.Draw(t, "tick")})
		}
	}
	for i := range rapid.IntRange(0, 12).Draw(t, "series") {
		series := Series{Label: texts.Draw(t, "label"), Style: Style(i - 1), Scatter: i == 3}
		for _, x := range xs {
			series.Markers = append(series.Markers, Marker{x, anyValue(t), i%2 == 0})
		}
		l.Series = append(l.Series, series)
	}
	for i := range rapid.IntRange(0, 2).Draw(t, "rules") {
		l.Rules = append(l.Rules, Rule{texts.Draw(t, "rule"), numbers.Draw(t, "at"), i == 1})
	}
	return l
}

func anyBars(t *rapid.T) Drawing {
	b := &Bars{Axis: AxisLayout{Label: texts.Draw(t, "axis"), Unit: units.Draw(t, "unit")}, Legend: []Swatch{{texts.Draw(t, "swatch"), 0}}}
	for range rapid.IntRange(1, 6).Draw(t, "rows") {
		b.Rows = append(b.Rows, Row{texts.Draw(t, "row"), []Bar{{anyValue(t), 0, "1.83 µs"}, {anyValue(t), 1, "+12.00%, p=0.002"}}})
	}
	return b
}

func anyHeatMap(t *rapid.T) Drawing {
	h := &HeatMap{
		RowName: texts.Draw(t, "row name"), ColumnName: texts.Draw(t, "column name"),
		Rows: rapid.SliceOfN(texts, 1, 5).Draw(t, "rows"), Columns: rapid.SliceOfN(texts, 1, MaxColumns).Draw(t, "columns"),
	}
	for range h.Rows {
		cells := make([]*Cell, len(h.Columns))
		for j := range cells[1:] {
			cells[j] = &Cell{"12,345 µs", numbers.Draw(t, "share"), j == 0}
		}
		h.Cells = append(h.Cells, cells)
	}
	return &Stack{Panels: []Drawing{h}}
}

func (l label) bounds() box {
	return box{l.at.x, l.at.y - 0.75*l.font.size, l.at.x + l.font.width(l.text), l.at.y + 0.2*l.font.size}
}

func TestNothingIsClippedOrWrittenOver(t *testing.T) {
	for name, figure := range map[string]func(*rapid.T) Drawing{"lines": anyLines, "bars": anyBars, "heat map": anyHeatMap} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			s := Layout(figure(t))
			inside := func(what string, points []position) {
				for _, p := range points {
					if !(p.x >= 0 && p.x <= Width && p.y >= 0 && p.y <= s.height) {
						t.Fatalf("%s reaches %v, off a sheet %v high", what, p, s.height)
					}
				}
			}
			for _, sh := range s.shapes {
				inside("a shape", sh.points)
			}
			for i, l := range s.labels {
				inside(l.text, l.bounds().corners())
				for _, other := range s.labels[:i] {
					if a, b := l.bounds(), other.bounds(); a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom {
						t.Fatalf("%q at %v is written over %q at %v", l.text, a, other.text, b)
					}
				}
			}
		}))
	}
}

func TestWrappingLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "text")
		lines := bodyFont.wrap(text, rapid.Float64Range(1, 300).Draw(t, "limit"))
		if got, want := strings.ReplaceAll(strings.Join(lines, ""), " ", ""), strings.ReplaceAll(text, " ", ""); got != want {
			t.Fatalf("wrapped to %q", lines)
		}
	})
}

func TestTicks(t *testing.T) {
	for _, tc := range []struct {
		axis   AxisLayout
		values []float64
		want   string
	}{
		{AxisLayout{Unit: "B/s", Zero: true}, []float64{2e9, 2.9e12}, "0 GB/s|500 GB/s|1,000 GB/s|1,500 GB/s|2,000 GB/s|2,500 GB/s|3,000 GB/s"},
		{AxisLayout{Unit: "sec/op", Log: true}, []float64{9e-7, 7e-4}, "100 ns|1 µs|10 µs|100 µs|1 ms"},
		{AxisLayout{Unit: "sec/op", Log: true}, []float64{2.1e-6, 4e-6}, "2 µs|5 µs"},
		{AxisLayout{Log: true}, []float64{0, 4}, "0|1|2|3|4"},
		{AxisLayout{}, []float64{500, 500}, "494|496|498|500|502|504|506"},
		{AxisLayout{Unit: "%", Zero: true}, []float64{-9, -3}, "-10%|-8%|-6%|-4%|-2%|0%"},
	} {
		if got := strings.Join(tc.axis.fit(tc.values).labels(), "|"); got != tc.want {
			t.Errorf("%v: got %s, want %s", tc.values, got, tc.want)
		}
	}
}

func TestValuesLieOnTheirTicks(t *testing.T) {
	for _, log := range []bool{false, true} {
		s := Layout(&Lines{
			X:      AxisLayout{Log: log, Ticks: []Tick{{1, "one"}, {4, "four"}, {16, "sixteen"}}},
			Y:      AxisLayout{Log: log},
			Series: []Series{{Style: Reference, Markers: []Marker{{1, Estimate{10, 10, 10}, false}, {4, Estimate{20, 20, 20}, false}, {16, Estimate{50, 50, 50}, false}}}},
		})
		middle := func(text string) position {
			l := s.labels[slices.IndexFunc(s.labels, func(l label) bool { return l.text == text })]
			return position{l.at.x + l.font.width(text)/2, l.at.y - 0.35*l.font.size}
		}
		line := s.shapes[len(s.shapes)-1].points
		if math.Hypot(line[1].x-middle("four").x, line[1].y-middle("20").y) > 0.01 {
			t.Errorf("log=%v: (4, 20) is drawn at %v, and its ticks at %v and %v", log, line[1], middle("four"), middle("20"))
		}
		want := map[bool]float64{false: 0.2, true: 0.5}[log]
		if share := (line[1].x - line[0].x) / (line[2].x - line[0].x); math.Abs(share-want) > 1e-9 {
			t.Errorf("log=%v: 4 is %v of the way from 1 to 16, want %v", log, share, want)
		}
	}
}

func TestStylesDiffer(t *testing.T) {
	seen := map[string]Style{}
	for style := range Style(96) {
		var s Sheet
		style.mark(&s, position{})
		look := fmt.Sprint(style.pen(), s.shapes)
		if other, ok := seen[look]; ok {
			t.Errorf("styles %d and %d look alike", other, style)
		}
		seen[look] = style
	}
}

func TestEncode(t *testing.T) {
	const title = `<script>&"µs"</script>`
	files := map[FileType][]byte{}
	for range 2 {
		sheet := Layout(&Bars{Heading: Heading{Title: title}, Rows: []Row{{"row", []Bar{{Estimate{1, 1, 1}, Bad, "1"}}}}})
		for _, format := range Formats {
			data, err := sheet.Encode(format)
			if err != nil {
				t.Fatal(err)
			}
			if first := files[format]; first != nil && format != PDF && !bytes.Equal(first, data) {
				t.Errorf("%s differs from call to call", format)
			}
			files[format] = data
		}
	}

	titles := 0
	for decoder := xml.NewDecoder(bytes.NewReader(files[SVG])); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		if text, ok := token.(xml.CharData); ok && string(text) == title {
			titles++
		}
	}
	if titles != 2 || !bytes.Contains(files[SVG], []byte("sans-serif")) {
		t.Errorf("the SVG lacks its title, as text and as <title>, or a fallback font:\n%s", files[SVG])
	}
	img, err := png.Decode(bytes.NewReader(files[PNG]))
	if err != nil {
		t.Fatal(err)
	}
	if got := color.NRGBAModel.Convert(img.At(img.Bounds().Dx()/3, 73)); got != Bad.color() {
		t.Errorf("the bar's pixel is %v, want %v", got, Bad.color())
	}
	if !bytes.HasPrefix(files[PDF], []byte("%PDF-")) {
		t.Errorf("the PDF starts with %.10q", files[PDF])
	}
}

func TestPalettedKeepsFlatColoursAndNearsTheRest(t *testing.T) {
	src := image.NewRGBA(image.Rect(0, 0, 100, 100))
	for i := range 100 * 100 {
		c := color.RGBA{0x11, 0x72, 0xb3, 0xff}
		if i < 3000 {
			c = color.RGBA{uint8(i % 100 * 2), uint8(i / 100 * 4), 0xb0, 0xff}
		}
		src.SetRGBA(i%100, i/100, c)
	}
	dst := paletted(src)
	for i := range 100 * 100 {
		want := src.RGBAAt(i%100, i/100)
		r, g, _, _ := dst.At(i%100, i/100).RGBA()
		if off := math.Hypot(float64(r>>8)-float64(want.R), float64(g>>8)-float64(want.G)); off > 48 || i >= 3000 && off > 0 {
			t.Fatalf("pixel %d is %v, want %v", i, dst.At(i%100, i/100), want)
		}
	}
}
