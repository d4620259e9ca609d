package selection_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
	"github.com/kernmeter/kernmeter/internal/plot/selection"
)

func blocks(n int, times map[int]float64) string {
	var text strings.Builder
	for block, ns := range times {
		text.WriteString(analysistest.Samples(fmt.Sprintf("A/dev=cuda0/n=%d/block=%d", n, block), 1, ns))
	}
	return text.String()
}

func notes(f chart.Drawing) string { return strings.Join(f.Caption().Notes, " ") }

func checkNote(t *testing.T, f chart.Drawing, text string, want bool) {
	t.Helper()
	if strings.Contains(notes(f), text) != want {
		t.Errorf("%s: has %q: want %v, in %q", f.Caption().Title, text, want, notes(f))
	}
}

func TestAShortRunOverAFullOne(t *testing.T) {
	all := map[int]float64{32: 30, 64: 10, 128: 20}
	full := "# date: 2026-01-01T00:00:00Z\n# commit: old\n" + blocks(1, all) + blocks(2, all) + analysistest.Samples("Launch/dev=cuda0/kernel=empty", 1, 2) +
		analysistest.Samples("Launch/dev=cuda0/kernel=hello", 1, 3)
	short := "# date: 2026-01-02T00:00:00Z\n# commit: new\n" + blocks(2, map[int]float64{32: 40}) + blocks(4, map[int]float64{32: 50})
	charts := plan(t, selection.Preferences{}, full, short)

	line := find[*chart.Lines](t, charts, "A: time against n")
	samples := line.Series[0].Markers
	check(t, "the best of all blocks", []float64{samples[0].Y, samples[1].Y, samples[2].Y}, []float64{10e-9, 10e-9, 50e-9})
	check(t, "hollow", []bool{samples[0].Hollow, samples[1].Hollow, samples[2].Hollow}, []bool{true, true, false})
	check(t, "floor", line.Rules[0].Label, "empty launch, 2.00 ns (older run)")
	checkNote(t, line, "Hollow markers are from an older run: 1.txt (old).", true)
	checkNote(t, line, "Fewer choices were measured at n=4,", true)

	heat := find[*chart.HeatMap](t, charts, "A: time by n and block")
	check(t, "a mixed row", heat.Cells[1], []*chart.Cell{
		{Text: "40.0 ns", Share: 0.25}, {Text: "10.0 ns*", Share: 1, Best: true}, {Text: "20.0 ns*", Share: 0.5},
	})
	checkNote(t, heat, "Values with * are from an older run", true)
	check(t, "a bar", find[*chart.Bars](t, charts, "Launch: time").Rows[0].Bars[0].Text, "2.00 ns*")

	for _, newer := range []string{strings.Replace(short, "new", "old", 1), "device: another\n" + short} {
		for _, c := range plan(t, selection.Preferences{}, full, newer) {
			checkNote(t, c, "older run", false)
		}
	}
}
