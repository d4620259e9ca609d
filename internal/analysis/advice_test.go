package analysis

import (
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/analysis/diagnosis"
	"github.com/kernmeter/kernmeter/internal/counter"
)

// advised returns the recorded points of testdata/advice by kernel and version, as "tree0".
func advised(t *testing.T) map[string]*Result {
	t.Helper()
	points := map[string]*Result{}
	for _, p := range recorded(t, "advice-h200.txt") {
		points[p.Axes.Get("kernel")+p.Axes.Get("version")] = p
	}
	return points
}

// Version 1 of each kernel has followed the advice that is wanted here.
func TestFollowingTheAdviceHelps(t *testing.T) {
	points := advised(t)
	for kernel, want := range map[string]string{
		"bytes": "fewer blocks", "loop": "more threads", "stages": "more stages", "fields": "neighbouring addresses",
		"softmax": "8 or more elements", "tree": "8 or more elements", "tail": "smaller blocks", "indexing": "divide by constants",
		"functions": "fast intrinsics", "transpose": "through a tile", "filter": "more results per thread", "rows": "more blocks",
	} {
		before, after := points[kernel+"0"], points[kernel+"1"]
		evidence, _ := before.counters()
		if alone := diagnosis.Of(evidence); !strings.Contains(alone.Advice, want) || alone.Headroom == "" {
			t.Errorf("%s: %v\nwant %q, and the most that could be gained", kernel, alone, want)
		}
		if d, _ := before.Diagnosis(); !strings.HasPrefix(d.Shown, "version=1 has ") || !strings.HasSuffix(d.Shown, " as fast") {
			t.Errorf("%s: the sweep shows %q, want the gain of version 1", kernel, d.Shown)
		}
		gain := before.Metric(UnitTime).Median / after.Metric(UnitTime).Median
		if most := 100 / before.Metric(counter.Roofline).Median; gain < 1.3 || gain > most {
			t.Errorf("%s gains %.2f times, want from 1.3 to the %.2f that its roofline allows", kernel, gain, most)
		}
	}
}

// Each kernel is judged as if the roofline had told nothing, so that the FP32 pipe gives the bound.
func TestNoRecordedGainPassesTheFP32PipesBound(t *testing.T) {
	points := advised(t)
	for _, p := range recorded(t, "limits-h200.txt") {
		points["limits "+p.Axes.Get("kernel")+p.Axes.Get("fixed")] = p
	}
	bound, checked := regexp.MustCompile(`same arithmetic could be at most ([\d.]+)×`), 0
	for name, before := range points {
		kernel, first := strings.CutSuffix(name, "0")
		if !first || points[kernel+"1"] == nil {
			continue
		}
		evidence, _ := before.counters()
		evidence.Counters[counter.Roofline] = 1e-3
		delete(evidence.Counters, counter.MathPeak)
		delete(evidence.Counters, counter.LaunchShare)
		if match := bound.FindStringSubmatch(diagnosis.Of(evidence).Headroom); match != nil {
			checked++
			gain := before.Metric(UnitTime).Median / points[kernel+"1"].Metric(UnitTime).Median
			if most, _ := strconv.ParseFloat(match[1], 64); gain > most {
				t.Errorf("%s gains %.2f times, past its bound of %g", kernel, gain, most)
			}
		}
	}
	if checked < 20 {
		t.Errorf("only %d kernels have the bound", checked)
	}
}

func TestEachPipeHasItsOwnRoof(t *testing.T) {
	points := advised(t)
	// The peaks are those of NVIDIA's data sheet, at the 1,980 MHz that the card can reach.
	for name, want := range map[string]struct {
		kind   counter.Arithmetic
		tflops float64
		advice string
	}{
		"precision0": {counter.FP64, 33.5, "single precision"},
		"precision1": {counter.FP32, 66.9, "half precision"},
		"precision2": {counter.FP16, 134, "tensor cores"},
		"bf160":      {counter.Tensor("bf16"), 1070, "wgmma"},
		"tf320":      {counter.Tensor("tf32"), 535, "wgmma"},
		"int80":      {counter.Tensor("int8"), 2141, "wgmma"},
		"fp640":      {counter.Tensor("fp64"), 66.9, "largest shapes"}, // wgmma has no FP64
	} {
		kind, peak := points[name].MathRoof()
		d, _ := points[name].Diagnosis()
		if kind != want.kind || math.Abs(peak/1e12/want.tflops-1) > 0.01 || !strings.Contains(d.Advice, want.advice) {
			t.Errorf("%s: %s at %g FLOP/s: %v\nwant %v", name, kind, peak, d, want)
		}
	}
}

func TestNeighboursDifferInOneChoiceAndNoCondition(t *testing.T) {
	var text strings.Builder
	text.WriteString("# kernmeter-format: 2\n# tune: K a b\n")
	for _, line := range []string{"n=1/a=0/b=0 1 100", "n=1/a=1/b=0 1 80", "n=1/a=0/b=1 1 95", "n=1/a=2/b=2 1 50", "n=1/a=1/b=1 1 70", "n=1/a=2/b=0 1 101", "n=2/a=0/b=0 1 10"} {
		text.WriteString("BenchmarkK/dev=cuda0/" + line + " ns/op 5 %launch\n")
	}
	run, err := Read("in.txt", strings.NewReader(text.String()))
	if err != nil {
		t.Fatal(err)
	}
	(&Input{Runs: []*Run{run}}).label()
	got := map[string]diagnosis.Outcome{}
	for _, n := range run.Points[0].measuredNeighbours() {
		got[n.Choice] = n.Outcome
	}
	want := map[string]diagnosis.Outcome{"a=1": diagnosis.Gain, "a=2": diagnosis.NoGain, "b=1": diagnosis.Unclear, "a=2/b=2": diagnosis.Gain}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v: the last is the quickest of all", got, want)
	}
}

// The recording is of bench/examples/lines.
func TestTheDiagnosisNamesThePlantedLine(t *testing.T) {
	got := map[string]string{}
	for _, p := range recorded(t, "lines-h200.txt") {
		d, _ := p.Diagnosis()
		got[p.Axes.Get("FAULT")] = d.String()
	}
	for fault, want := range map[string]string{
		"none": "; lines.cu:8, called from lines.cu:24, takes", "scattered": "; lines.cu:17 takes", "conflicts": "; lines.cu:20 takes", "contended": "; lines.cu:23 takes",
	} {
		if !strings.Contains(got[fault], want) {
			t.Errorf("%s: %s\nwant %q", fault, got[fault], want)
		}
	}
}
