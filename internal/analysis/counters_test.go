package analysis

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/analysis/diagnosis"
)

// recorded returns the results in a file of testdata, which is as a run of one of
// bench/examples wrote it. Its own "# diagnosis:" lines are of that day's rules, and are not read.
func recorded(t *testing.T, file string) []*Result {
	t.Helper()
	inputs, err := Load([]string{filepath.Join("testdata", file)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return inputs[0].Current()
}

func TestPlantedLimitsAreFound(t *testing.T) {
	wants := map[string]struct {
		limit diagnosis.Limit
		says  string
	}{
		"memory":      {diagnosis.Memory, "134 MB read"},
		"uncoalesced": {diagnosis.Uncoalesced, "loads are uncoalesced: 32 sectors per request where 4 would do, and 8 times the needed bytes come from memory"},
		"conflicts":   {diagnosis.BankConflicts, "pad each row"},
		"divergence":  {diagnosis.Divergence, "4.1 of a warp's 32 threads"},
		"blocks":      {diagnosis.FewBlocks, "94% of them idle"},
		"shared":      {diagnosis.Occupancy, "shared memory holds occupancy down: 48.0 kB"},
		"registers":   {diagnosis.Occupancy, "registers hold occupancy down: 255"},
		"spills":      {diagnosis.Spills, "344 B beside 64 registers"},
		"atomics":     {diagnosis.Atomics, "atomics are contended"},
		"fp32":        {diagnosis.FP32, "FP32 math is the limit"},
		"tensor":      {diagnosis.Tensor, "tensor math is the limit"},
	}
	// Some fixes leave waste that costs no time: scattered loads, spills in a branch that is
	// never taken, low occupancy beside a full pipe.
	innocent := []diagnosis.Limit{diagnosis.Memory, diagnosis.SharedMemory, diagnosis.Integer, diagnosis.Latency, diagnosis.Imbalance}
	seen := map[string]int{}
	for _, p := range recorded(t, "limits-h200.txt") {
		d, _ := p.Diagnosis()
		want, fixed := wants[p.Axes.Get("kernel")], p.Axes.Get("fixed")
		seen[fixed]++
		switch {
		case fixed == "0" && (d.Limit != want.limit || !strings.Contains(d.String(), want.says)):
			t.Errorf("%s: %s: %v\nwant %s, and %q", p.Name, d.Limit, d, want.limit, want.says)
		case fixed == "1" && !slices.Contains(innocent, d.Limit):
			t.Errorf("%s is accused: %v", p.Name, d)
		}
	}
	if seen["0"] != len(wants) || seen["1"] != 8 {
		t.Errorf("the file has %d planted and %d fixed kernels", seen["0"], seen["1"])
	}
}

func TestContrastStartsWithTheFault(t *testing.T) {
	wants := map[string]string{
		"uncoalesced": "sectors per load 32 → 4", "conflicts": "bank conflicts 293M → ", "divergence": "active threads per instruction 4.1 → 32",
		"blocks": "blocks per compute unit 0.061 → 31", "shared": "shared memory per block 48.0 kB → 256 B", "registers": "registers per thread 255 → 40",
		"spills": "sectors of local memory 2.03G → 0", "atomics": "use of the busiest atomic unit 80% → 10%",
	}
	for _, tuning := range Tunings(Families(recorded(t, "limits-h200.txt"))) {
		for _, r := range tuning.Rankings {
			kernel := r.Best.Axes.Get("kernel")
			if text := r.Contrast(); !strings.Contains(text, "× faster than the slowest choice, fixed=0; ") || !strings.Contains(text, "; "+wants[kernel]) {
				t.Errorf("%s: %s\nwant the counters to start with %q", kernel, text, wants[kernel])
			}
			delete(wants, kernel)
		}
	}
	if len(wants) > 0 {
		t.Errorf("no contrast for %v", wants)
	}
}

// Tensor maps bring nearly all its data, and with two stages it waits for them.
func TestAsynchronousCopiesAreTrafficToo(t *testing.T) {
	results := recorded(t, "tensorcore-h200.txt")
	ranking, _ := Rank(results)
	shallow, _ := ranking.Worst.Diagnosis()
	deep, _ := ranking.Best.Diagnosis()
	if shallow.Limit != diagnosis.Latency || !strings.Contains(shallow.Advice, "more stages") || deep.Limit != diagnosis.Tensor {
		t.Errorf("with two stages: %v\nwith four: %v", shallow, deep)
	}
	if text := ranking.Contrast(); !strings.HasPrefix(text, "1.35× less energy than the worst choice, stages=2") {
		t.Errorf("the run minimised energy, and its contrast is: %s", text)
	}
}

func readPoint(t *testing.T, format string, lines ...string) *Result {
	t.Helper()
	const start = "\nBenchmarkK/dev=cuda0 1 100 ns/op "
	text := "# kernmeter-format: " + format + start + strings.Join(lines, start) + "\n"
	run, err := Read("in.txt", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return run.Points[0]
}

func TestOnlyCountersThatMatterHaveMoved(t *testing.T) {
	const base = "1000000 inst/op "
	for _, c := range []struct {
		old, now []string
		want     string
	}{
		{[]string{base + "0 bank-conflicts/op"}, []string{base + "500000 bank-conflicts/op"}, "bank conflicts 0 → 500k"},
		{[]string{base + "3 bank-conflicts/op 0.1 %fp64"}, []string{base + "300 bank-conflicts/op 1 %fp64"}, ""},
		{[]string{"10 a__b.sum", "10 a__b.sum", "90 a__b.sum"}, []string{"50 a__b.sum", "60 a__b.sum"}, ""},
		{[]string{"10 a__b.sum 32 scan:regs/thread"}, []string{"15 a__b.sum 96 scan:regs/thread"}, "registers per thread in scan 32 → 96, a__b.sum 10 → 15"},
		{[]string{"10 %launch 32 regs/thread"}, []string{"90 %launch"}, ""},
	} {
		if got := Moved(readPoint(t, "2", c.old...), readPoint(t, "2", c.now...)).String(); got != c.want {
			t.Errorf("from %q to %q: %q, want %q", c.old, c.now, got, c.want)
		}
	}
}

func TestAUsersUnitIsNoCounter(t *testing.T) {
	if d, ok := readPoint(t, "1", "50 %occupancy").Diagnosis(); ok {
		t.Errorf("a run without -counters has the diagnosis %v", d)
	}
}
