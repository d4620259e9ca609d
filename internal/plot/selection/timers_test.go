package selection_test

import (
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
	"github.com/kernmeter/kernmeter/internal/analysis/compare"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
	"github.com/kernmeter/kernmeter/internal/plot/selection"
)

func TestDifferentTimersGetAFootnote(t *testing.T) {
	sweep := func(timer, dev string) string {
		return "timer: " + timer + "\n" + results("A/dev="+dev+"/n=1 A/dev="+dev+"/n=2")
	}
	cuda := sweep("cupti", "cuda0") + analysistest.Samples("Launch/dev=cuda0/kernel=empty", 1, 870)
	byDevice := func(text string) chart.Drawing {
		return find[*chart.Lines](t, plan(t, selection.Preferences{}, text), "A: time against n, by device")
	}
	checkNote(t, byDevice(cuda+sweep("opencl", "opencl0")), "cuda0: timer cupti, empty launch, 870 ns; opencl0: timer opencl.", true)
	checkNote(t, byDevice(cuda+sweep("cupti", "cuda1")), "timer", false)

	for timer, want := range map[string]bool{"events": true, "cupti": false} {
		c := compare.Compare(analysistest.Input(t, cuda).Runs[0], analysistest.Input(t, strings.Replace(cuda, "cupti", timer, 1)).Runs[0], nil)
		charts, _, err := selection.Plan(selection.Subject{Comparison: c}, selection.Preferences{})
		if err != nil {
			t.Fatal(err)
		}
		checkNote(t, charts[0], "The timers differ", want)
	}
}
