package analysis

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/lists"
)

// AxisValues are the values that some points take in one dimension.
type AxisValues struct {
	Key string
	// Values are in numeric order if all are numbers, and otherwise in input order.
	Values []string
	// Number has each value's number; it is nil unless all are different numbers.
	Number map[string]float64
}

// ValuesOf collects the values of points in the dimension key.
func ValuesOf(points []*Result, key string) AxisValues {
	axis := AxisValues{Key: key}
	seen := map[string]bool{}
	for _, p := range points {
		if value := p.Dim(key); !seen[value] {
			seen[value], axis.Values = true, append(axis.Values, value)
		}
	}
	if key == KeyDevice || strings.HasPrefix(key, ".") {
		return axis
	}
	// An axis is read one way throughout: "1m" is a size beside "4k", a minute beside "30s".
	for _, parse := range []func(string) (float64, bool){parseSize, parseDuration} {
		if axis.Number = numbers(axis.Values, parse); axis.Number != nil {
			slices.SortFunc(axis.Values, func(a, b string) int { return cmp.Compare(axis.Number[a], axis.Number[b]) })
			break
		}
	}
	return axis
}

// IsScale reports whether the axis has several values, all numbers.
func (a AxisValues) IsScale() bool { return a.Number != nil && len(a.Values) > 1 }

// Along groups points by their value in the dimension key, in the axis's order.
func Along(points []*Result, key string) [][]*Result {
	groups := Split(points, key)
	number := ValuesOf(lists.Map(groups, func(same []*Result) *Result { return same[0] }), key).Number
	byNumber := func(x, y []*Result) int { return cmp.Compare(number[x[0].Dim(key)], number[y[0].Dim(key)]) }
	if number != nil {
		slices.SortFunc(groups, byNumber) // they are all different
	}
	return groups
}

func numbers(values []string, parse func(string) (float64, bool)) map[string]float64 {
	number, taken := map[string]float64{}, map[float64]bool{}
	for _, value := range values {
		n, ok := parse(value)
		if !ok || taken[n] {
			return nil
		}
		number[value], taken[n] = n, true
	}
	return number
}

func parseDuration(text string) (float64, bool) {
	d, err := time.ParseDuration(text)
	return d.Seconds(), err == nil
}

// Abbreviate shortens a round value of the axis key exactly, 65536 to 64Ki and 2000000
// to 2M, and drops a fraction's rounding error, as in 0.30000000000000004. It leaves other
// text alone, and block sizes, which nobody writes that way.
func Abbreviate(key, value string) string {
	if fraction, err := strconv.ParseFloat(value, 64); err == nil && len(value) > 17 && strings.Contains(value, ".") {
		if rounded := strconv.FormatFloat(fraction, 'g', 15, 64); len(rounded) < 13 {
			return rounded
		}
	}
	n, err := strconv.ParseUint(value, 10, 64)
	if err != nil || n < 1024 || value[0] == '0' || key == KeyBlock {
		return value
	}
	shortest := value
	for _, system := range []struct {
		base   uint64
		suffix string
	}{{1024, "i"}, {1000, ""}} {
		for rest, i := n, 0; rest%system.base == 0; i++ {
			rest /= system.base
			text := strconv.FormatUint(rest, 10) + "KMGTPE"[i:i+1] + system.suffix
			if len(text) < len(shortest) {
				shortest = text
			}
		}
	}
	return shortest
}
