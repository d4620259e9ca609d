package gallery_test

import (
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/chart"
	"github.com/kernmeter/kernmeter/internal/compare"
	"github.com/kernmeter/kernmeter/internal/gallery"
	"github.com/kernmeter/kernmeter/internal/simulate"
)

func TestDifferentTimersGetAFootnote(t *testing.T) {
	sweep := func(timer, dev string) string {
		return "timer: " + timer + "\n" + results("A/dev="+dev+"/n=1 A/dev="+dev+"/n=2")
	}
	cuda := sweep("cupti", "cuda0") + simulate.Samples("Launch/dev=cuda0/kernel=empty", 1, 870)
	byDevice := func(text string) chart.Figure {
		return find[*chart.Lines](t, plan(t, gallery.Options{}, text), "A: time against n, by device")
	}
	checkNote(t, byDevice(cuda+sweep("opencl", "opencl0")), "cuda0: timer cupti, empty launch, 870 ns; opencl0: timer opencl.", true)
	checkNote(t, byDevice(cuda+sweep("cupti", "cuda1")), "timer", false)

	for timer, want := range map[string]bool{"events": true, "cupti": false} {
		c := compare.Compare(simulate.Source(t, cuda).Runs[0], simulate.Source(t, strings.Replace(cuda, "cupti", timer, 1)).Runs[0], nil)
		charts, err := gallery.Plan(gallery.Input{Comparison: c}, gallery.Options{})
		if err != nil {
			t.Fatal(err)
		}
		checkNote(t, charts[0], "The timers differ", want)
	}
}
