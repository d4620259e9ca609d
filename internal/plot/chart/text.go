package chart

import (
	"math"
	"strings"
	"sync"

	xfont "golang.org/x/image/font"
	"golang.org/x/image/font/sfnt"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/font/liberation"
)

// A typeface is Liberation Sans, which has Arial's widths, at a size and weight.
type typeface struct {
	size   float64
	weight xfont.Weight
}

var (
	titleFont  = typeface{14, xfont.WeightBold}
	strongFont = typeface{10, xfont.WeightBold}
	bodyFont   = typeface{10, xfont.WeightNormal}
	smallFont  = typeface{9, xfont.WeightNormal}
)

var fonts = sync.OnceValue(func() *font.Cache { return font.NewCache(liberation.Collection()) })

func (f typeface) face() font.Face {
	return fonts().Lookup(font.Font{Typeface: "Liberation", Variant: "Sans", Weight: f.weight}, font.Length(f.size))
}

func (f typeface) leading() float64 { return 1.3 * f.size }

type glyphKey struct {
	typeface
	r rune
}

var advances sync.Map // glyphKey to float64

// advance returns a character's width. One that the font lacks gets room for an
// ideograph, since a browser will find it in another font.
func (f typeface) advance(r rune) float64 {
	cached, _ := advances.Load(glyphKey{f, r})
	width, ok := cached.(float64)
	if !ok {
		face := f.face()
		width = 1.2 * f.size
		if index, err := face.Face.GlyphIndex(new(sfnt.Buffer), r); err == nil && index != 0 {
			width = face.Width(string(r)).Points()
		}
		advances.Store(glyphKey{f, r}, width)
	}
	return width
}

func (f typeface) width(text string) float64 {
	width := 0.0
	for _, r := range text {
		width += f.advance(r)
	}
	return width
}

func (f typeface) widest(texts []string) float64 {
	widest := 0.0
	for _, text := range texts {
		widest = math.Max(widest, f.width(text))
	}
	return widest
}

// wrap breaks text into lines no wider than limit: at a space or slash if it can,
// and anywhere if it must. Nothing is cut off, so different names never look alike.
func (f typeface) wrap(text string, limit float64) []string {
	var lines []string
	text = strings.ReplaceAll(text, "\t", " ")
	for text != "" {
		end, width := len(text), 0.0
		for i, r := range text {
			if width += f.advance(r); width > limit+1e-6 && i > 0 {
				end = i
				if word := strings.LastIndexAny(text[:i], " /"); word > 0 && r != ' ' {
					end = word + 1
				}
				break
			}
		}
		lines = append(lines, strings.TrimRight(text[:end], " "))
		text = strings.TrimLeft(text[end:], " ")
	}
	return lines
}
