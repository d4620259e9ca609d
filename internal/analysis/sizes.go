package analysis

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
)

// parseSize reads 1024, 0.5, 1e5, 4KB, 64Ki, 2^20, and 64x64 as its product.
func parseSize(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case err == nil:
	case text == "" || text[0] < '0' || text[0] > '9' && text[0] != '.':
		return 0, false
	case power.MatchString(text):
		base, exponent, _ := strings.Cut(text, "^")
		b, _ := parseSize(base)
		e, _ := parseSize(exponent)
		n = math.Pow(b, e)
	case product.MatchString(text):
		n = 1
		for side := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == 'x' || r == 'X' || r == '×' }) {
			length, _ := parseSize(side)
			n *= length
		}
	default:
		bytes, err := humanize.ParseBytes(strings.TrimSuffix(strings.ToLower(text), "ytes"))
		return float64(bytes), err == nil
	}
	size := math.Abs(n)
	return n, size == 0 || size >= 1/record.MaxMagnitude && size <= record.MaxMagnitude
}

var (
	power     = regexp.MustCompile(`^\d+\^\d+$`)
	product   = regexp.MustCompile(`^[1-9]\d*[kKM]?([xX×][1-9]\d*[kKM]?)+$`)
	firstWord = regexp.MustCompile(`^(?:\p{Lu}\p{Ll}+|[^_]+)`)
	// sizeEnding splits a word before the longest ending that may be a size.
	sizeEnding = regexp.MustCompile(`^(.*?)-?(\d+(?:\.\d+)?(?:e\d+|\^\d+|(?:x\d+)+|[kKMGT]i?[bB]?|B|[Bb]ytes)?)$`)
)

// A sizedName is a level of a name, taken apart as "Sum_Table" and "1KB".
type sizedName struct {
	point      *Result
	level      int // the index of the axis, or -1 for the first level
	rest, size string
	// apart says that the size is a word of its own, as in Sum_1024.
	apart bool
}

// findSizes makes an axis of sizes that are part of a word, as in Sum_Table_1KB and
// Decode1e5. One name cannot tell, since SHA256 has no size: it takes names that differ in
// nothing else, and a unit, a word of its own or a thousandfold range.
func findSizes(points []*Result) {
	var found []sizedName
	for _, p := range points {
		if s, ok := sizeIn(p); ok {
			found = append(found, s)
		}
	}
	sweeps := lists.Where(lists.GroupBy(found, func(s sizedName) [2]string { return [2]string{s.benchmark(), s.rest} }), areSizes)
	// Sum_Table and Sum_Plain are variants of one benchmark, to be drawn together.
	variants := map[string]int{}
	for _, sweep := range sweeps {
		if sweep[0].level < 0 {
			variants[firstWord.FindString(sweep[0].rest)]++
		}
	}
	for _, s := range slices.Concat(sweeps...) {
		switch p, word := s.point, firstWord.FindString(s.rest); {
		case s.level >= 0:
			p.Axes[s.level].Value = s.rest
		case variants[word] > 1 && word != "":
			p.Base, p.Axes = word, record.AppendAxis(p.Axes, "variant", cmp.Or(strings.TrimLeft(s.rest[len(word):], "_"), word))
		default:
			p.Base = s.rest
		}
		s.point.Axes = record.AppendAxis(s.point.Axes, "size", s.size)
	}
}

func areSizes(group []sizedName) bool {
	sizes := lists.Map(group, func(s sizedName) float64 { n, _ := parseSize(s.size); return n })
	low, high := slices.Min(sizes), slices.Max(sizes)
	marked := slices.ContainsFunc(group, func(s sizedName) bool { return s.apart || strings.Trim(s.size, "0123456789.") != "" })
	return low < high && (marked || low > 0 && high >= 1000*low)
}

func (s sizedName) benchmark() string {
	if s.level < 0 {
		return ""
	}
	return s.point.Base + "/" + s.point.Axes[s.level].Key
}

// sizeIn finds the last word that ends in a size, in the levels that have no key.
func sizeIn(p *Result) (sizedName, bool) {
	if p.Axes.Get(KeyDevice) != "" {
		return sizedName{}, false // the harness's names say what their axes are
	}
	for level := len(p.Axes) - 1; level >= -1; level-- {
		text := p.Base
		if level >= 0 {
			if text = p.Axes[level].Value; !IsPositional(p.Axes[level].Key) {
				continue
			}
		}
		if _, whole := parseSize(text); whole || !strings.ContainsAny(text, "0123456789") {
			continue
		}
		words := strings.Split(text, "_")
		for i, word := range slices.Backward(words) {
			if m := sizeEnding.FindStringSubmatch(word); m != nil {
				words[i] = m[1]
				rest := strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), "_")
				return sizedName{p, level, rest, m[2], m[1] == ""}, rest != ""
			}
		}
	}
	return sizedName{}, false
}
