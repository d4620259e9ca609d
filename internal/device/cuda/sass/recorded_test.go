package sass

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
)

// The files in testdata/h200 are what KERNMETER_SAMPLES=FOLDER kept of runs with -counters: of
// bench/examples/lines, of two kernels of bench/examples/limits, and of a Triton softmax. Line
// numbers are those of the sources at that time.
func recorded(t *testing.T, name string) (r Recording) {
	t.Helper()
	if err := json.Unmarshal(unzip(t, "h200/"+name+".json"), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

// costliest returns the stack with the most samples, blamed or raw.
func costliest(t *testing.T, r Recording) (blamed, raw string) {
	t.Helper()
	lines, err := Attribute(r.Cubin, r.Evidence)
	if err != nil {
		t.Fatal(err)
	}
	most := func(samples func(device.LineSamples) float64) string {
		sums := map[string]float64{}
		for _, line := range lines {
			sums[stackText(line.Stack)] += samples(line)
		}
		return slices.MaxFunc(slices.Collect(maps.Keys(sums)), func(a, b string) int { return int(sums[a] - sums[b]) })
	}
	return most(func(l device.LineSamples) (sum float64) {
		for _, samples := range l.Blamed {
			sum += samples
		}
		return sum
	}), most(func(l device.LineSamples) float64 { return l.Raw })
}

func TestAPlantedLineRanksFirstUntilItIsFixed(t *testing.T) {
	for _, plant := range []struct {
		faulty, fixed, line string
		rawMisses           bool // the samples themselves point elsewhere
	}{
		{"scattered", "none", "lines.cu:17", false},
		{"conflicts", "none", "lines.cu:20", true},
		{"power", "none", "lines.cu:22", false},
		{"contended", "none", "lines.cu:23", true},
		{"limits-conflicts", "limits-conflicts-fixed", "limits.cu:27", true},
		{"limits-atomics", "limits-atomics-fixed", "limits.cu:91", false},
	} {
		if blamed, raw := costliest(t, recorded(t, plant.faulty)); blamed != plant.line || (raw != blamed) != plant.rawMisses {
			t.Errorf("%s: %s ranks first, and %s by raw samples; want %s", plant.faulty, blamed, raw, plant.line)
		}
		if blamed, _ := costliest(t, recorded(t, plant.fixed)); blamed == plant.line {
			t.Errorf("%s: %s still ranks first", plant.fixed, blamed)
		}
	}
}

func TestTritonsLibraryLeadsBackToItsCaller(t *testing.T) {
	const load, reduction = "tri.py:9", "standard.py:170"
	r := recorded(t, "triton")
	if blamed, raw := costliest(t, r); blamed != load || raw != reduction+" standard.py:191 tri.py:10" {
		t.Errorf("%s ranks first, and %s by raw samples", blamed, raw)
	}
	r.TritonPTX = ""
	if blamed, raw := costliest(t, r); blamed != load || raw != reduction {
		t.Errorf("without its PTX, %s ranks first, and %s by raw samples", blamed, raw)
	}
}

func TestARunThatDisagreesIsLeftOut(t *testing.T) {
	run := func(first, second int) Counts {
		return Counts{1: {{"k", 0, "wait", first}, {"k", 4096, "wait", second}}}
	}
	runs := []Counts{run(20, 80), run(220, 780), run(60, 40)}
	for range runs {
		total := 0
		for _, count := range Agreeing(runs)[1] {
			total += count.Samples
		}
		if total != 1100 {
			t.Errorf("%v gave %v", runs, Agreeing(runs))
		}
		runs = append(runs[1:], runs[0])
	}
	if only := Agreeing(runs[:1]); len(only[1]) != 2 {
		t.Errorf("one run gave %v", only)
	}
}
