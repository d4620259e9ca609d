package ranking

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var tunable = []string{"kernel", "block"}

func choices(samples map[string][]float64) Table {
	t := Table{Tunable: tunable}
	for _, choice := range slices.Sorted(maps.Keys(samples)) {
		t.Points = append(t.Points, Point{"BenchmarkX/dev=host/n=8/" + choice, samples[choice]})
	}
	return t
}

func TestTies(t *testing.T) {
	for _, c := range []struct {
		samples map[string][]float64
		want    []string
	}{
		{
			map[string][]float64{"kernel=a/block=1": {1030}, "kernel=b/block=1": {1015}, "kernel=b/block=2": {1000}},
			[]string{"X host n=8: kernel=b/block=2, 1 µs; ties: block=1"},
		},
		{
			// The median decides, and noise makes a tie of what is 10% apart.
			map[string][]float64{
				"block=1": {80, 100, 100, 120, 9000},
				"block=2": {70, 90, 110, 130, 140},
				"block=3": {9100, 9200, 9300, 9400, 9500},
			},
			[]string{"X host n=8: block=1, 100 ns; ties: block=2"},
		},
		{map[string][]float64{"block=1": {1}}, nil}, // no choice, no winner
	} {
		if diff := cmp.Diff(c.want, Lines([]Table{choices(c.samples)})); diff != "" {
			t.Error(diff)
		}
	}
}

// sweep has 40 blocks that tie at each size, in both cache states.
func sweep(dev string) Table {
	t := Table{Tunable: tunable}
	for _, cache := range []string{"cold", "hot"} {
		for _, n := range []int{16, 1, 2, 4, 8} {
			for block := range 40 {
				name := fmt.Sprintf("BenchmarkX/dev=%s/cache=%s/n=%d/block=%d", dev, cache, n, block)
				t.Points = append(t.Points, Point{name, []float64{float64(n)}})
			}
		}
	}
	return t
}

func TestAFewSizes(t *testing.T) {
	var titles []string
	for _, line := range Lines([]Table{sweep("host")}) {
		title, _, _ := strings.Cut(line, ":")
		titles = append(titles, title)
		if !strings.HasSuffix(line, " more") || len(line) > maxWidth {
			t.Errorf("the ties of %q are not cut to fit", line)
		}
	}
	if diff := cmp.Diff([]string{"X host cache=cold n=1", "X host cache=cold n=4", "X host cache=cold n=16"}, titles); diff != "" {
		t.Error(diff)
	}
}

func TestOneScreen(t *testing.T) {
	for tables, last := range map[int]string{7: "n=16:", maxLines: "n=16:", 30: "and 13 more sweeps"} {
		lines := Lines(slices.Repeat([]Table{sweep("host")}, tables))
		if len(lines) > maxLines || !strings.Contains(lines[len(lines)-1], last) {
			t.Errorf("%d tables gave:\n%s", tables, strings.Join(lines, "\n"))
		}
	}
}

func TestAxesInStepAreOneSize(t *testing.T) {
	table := Table{Tunable: []string{"tile"}}
	for _, size := range []string{"width=640/height=480", "width=1920/height=1080"} {
		for i, tile := range []string{"8", "16"} {
			table.Points = append(table.Points, Point{Name: "BenchmarkBlur/dev=host/" + size + "/tile=" + tile, Samples: []float64{float64(i + 1)}})
		}
	}
	if lines := Lines([]Table{table}); len(lines) != 2 || !strings.Contains(lines[1], "width=1920 height=1080: tile=8") {
		t.Errorf("got %q", lines)
	}
}
