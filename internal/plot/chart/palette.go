package chart

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"slices"
)

// A bucket gathers the pixels whose colours agree in their top five bits a channel.
type bucket struct {
	pixels int
	// color is the majority's, by Boyer and Moore's vote, so that flat areas stay exact.
	color color.RGBA
	votes int
	index uint8
}

// paletted reduces an opaque chart to its 256 commonest colours. Only the blends at
// edges move, and the PNG encoder, which is most of benchplot's time, has a third of
// the bytes to compress and no filters to try.
func paletted(src *image.RGBA) *image.Paletted {
	buckets := make([]*bucket, 1<<15)
	var used []*bucket
	coarse := func(c color.RGBA) int { return int(c.R>>3)<<10 | int(c.G>>3)<<5 | int(c.B>>3) }
	eachRun(src, func(c color.RGBA, start, end int) {
		b := buckets[coarse(c)]
		if b == nil {
			b = new(bucket)
			buckets[coarse(c)], used = b, append(used, b)
		}
		b.pixels += end - start
		if c == b.color {
			b.votes += end - start
		} else if b.votes -= end - start; b.votes < 0 {
			b.color, b.votes = c, -b.votes
		}
	})
	slices.SortStableFunc(used, func(a, b *bucket) int { return cmp.Compare(b.pixels, a.pixels) })
	dst := image.NewPaletted(src.Rect, nil)
	for i, b := range used {
		if i < 256 {
			dst.Palette, b.index = append(dst.Palette, b.color), uint8(i)
		} else {
			b.index = uint8(dst.Palette.Index(b.color))
		}
	}
	eachRun(src, func(c color.RGBA, start, end int) {
		// The commonest colour, the paper's, is index 0, which the image holds already.
		if index := buckets[coarse(c)].index; index != 0 {
			for i := start; i < end; i++ {
				dst.Pix[i] = index
			}
		}
	})
	return dst
}

// eachRun visits each stretch of equal pixels, by their positions in the whole image.
func eachRun(img *image.RGBA, visit func(c color.RGBA, start, end int)) {
	const stride = 32
	count := len(img.Pix) / 4
	for start := 0; start < count; {
		pixel, end := [4]byte(img.Pix[4*start:]), start+1
		// Most of a chart is blank, so try long strides first.
		for end+stride <= count && bytes.Equal(img.Pix[4*end:4*(end+stride)], img.Pix[4*(end-1):4*(end+stride-1)]) {
			end += stride
		}
		for end < count && [4]byte(img.Pix[4*end:]) == pixel {
			end++
		}
		visit(color.RGBA{pixel[0], pixel[1], pixel[2], pixel[3]}, start, end)
		start = end
	}
}
