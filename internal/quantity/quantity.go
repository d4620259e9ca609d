// Package quantity writes measurements for people: 1.83 µs, 3,023 GB/s, +4.2%.
package quantity

import (
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Percent is the unit of a number that is already a percentage.
const Percent = "%"

// A Prefix is a unit with its prefix, shared by numbers that are read together.
type Prefix struct {
	Factor float64 // the value of 1 in this scale
	Suffix string  // with its leading space, if it takes one
}

var (
	seconds   = []Prefix{{1e-9, " ns"}, {1e-6, " µs"}, {1e-3, " ms"}, {1, " s"}}
	byteSizes = []Prefix{{1, " B"}, {1e3, " kB"}, {1e6, " MB"}, {1e9, " GB"}}
	// Bandwidth is quoted in GB/s, even past a thousand.
	joules     = []Prefix{{1e-6, " µJ"}, {1e-3, " mJ"}, {1, " J"}}
	bandwidths = []Prefix{{1, " B/s"}, {1e3, " kB/s"}, {1e6, " MB/s"}, {1e9, " GB/s"}}
)

// Prefixes returns those that a unit can take, smallest first. The unit is as benchstat tidies it.
func Prefixes(unit string) []Prefix {
	switch numerator, _, _ := strings.Cut(unit, "/"); {
	case strings.HasPrefix(unit, Percent):
		return []Prefix{{1, Percent}}
	case unit == "B/s":
		return bandwidths
	case numerator == "sec" || strings.HasSuffix(numerator, "-sec"):
		return seconds
	case unit == "J/op":
		return joules
	case unit == "B/op" || unit == "B" || strings.HasSuffix(numerator, "-B") && !strings.HasSuffix(unit, "/s"):
		return byteSizes
	}
	return decimalScales(unit)
}

// PrefixFor returns the prefix with which value reads best.
func PrefixFor(value float64, unit string) Prefix {
	scales := Prefixes(unit)
	best := scales[0]
	for _, scale := range scales[1:] {
		// What would round to 1,000 belongs to the next prefix.
		if math.Abs(value) >= scale.Factor*0.9995 {
			best = scale
		}
	}
	return best
}

// decimalScales spell out rates; any other unit is left to the axis or column that names it.
func decimalScales(unit string) []Prefix {
	scales := []Prefix{{1, ""}, {1e3, "k"}, {1e6, "M"}, {1e9, "G"}, {1e12, "T"}}
	for i := range scales {
		switch prefix := scales[i].Suffix; {
		case unit == "FLOP/s":
			scales[i].Suffix = " " + prefix + unit
		case strings.HasSuffix(unit, "/s"):
			scales[i].Suffix = strings.TrimRight(" "+prefix, " ") + " " + unit
		}
	}
	return scales
}

// Number writes value in the scale to three or more significant digits, without the suffix.
func (s Prefix) Number(value float64) string { return s.Digits(value, 3) }

// Digits is Number with the given significant digits.
func (s Prefix) Digits(value float64, digits int) string {
	v := value / s.Factor
	switch size := math.Abs(v); {
	case size == 0:
		return "0"
	case size >= 1e9 || size < 1e-4:
		return strconv.FormatFloat(v, 'g', digits, 64)
	}
	// The exponent is that of the rounded number: 9.996 is 10.0.
	decimals := digits - 1 - int(math.Floor(math.Log10(math.Abs(v)/(1-0.5*math.Pow10(-digits)))))
	if decimals <= 0 {
		return humanize.Comma(int64(math.Round(v)))
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// Round writes a round number, such as a tick, with only the digits that it needs.
func (s Prefix) Round(value float64) string {
	text := strconv.FormatFloat(value/s.Factor, 'g', 9, 64)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		text = humanize.Comma(n)
	}
	return text + s.Suffix
}

// Format writes value with the prefix that suits it.
func Format(value float64, unit string) string {
	scale := PrefixFor(value, unit)
	return scale.Number(value) + scale.Suffix
}

// Change writes a relative change, 0.042 as "+4.20%".
func Change(fraction float64) string {
	if math.IsInf(fraction, 0) {
		return "from 0"
	}
	text := strconv.FormatFloat(100*fraction, 'f', 2, 64) + Percent
	if fraction > 0 {
		return "+" + text
	}
	return text
}

// Times writes a ratio, as "2.31×". A small gain gets another digit, as in "1.004×".
func Times(ratio float64) string {
	if ratio != 1 && math.Abs(ratio-1) < 0.05 {
		return strconv.FormatFloat(ratio, 'f', 3, 64) + "×"
	}
	return Prefix{Factor: 1}.Number(ratio) + "×"
}

// Count writes a number of things, as "1 point" or "1,200 points".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Name says in a word what a unit measures.
func Name(unit string) string {
	switch unit {
	case "sec/op":
		return "time"
	case "J/op":
		return "energy"
	case "B/s":
		return "throughput"
	case "%peak":
		return "share of peak bandwidth"
	}
	return unit
}
