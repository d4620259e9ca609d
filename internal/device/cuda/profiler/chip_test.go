package profiler

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
)

// openChip needs CUPTI, but no card.
func openChip(t *testing.T, name string) *Chip {
	t.Helper()
	library, err := Load(0, 0)
	if err != nil {
		devicetest.Absent(t, "cupti", "run the tests under scripts/with.sh cupti: "+err.Error())
	}
	chip, err := library.chip(name, nil)
	if err != nil {
		t.Fatal(err)
	}
	return chip
}

func TestEveryChipHasTheDefaultMetrics(t *testing.T) {
	recipes := slices.Concat(defaults, sectorUse)
	for _, r := range recipes {
		if r.unit != nanos && !counter.Is(r.unit) {
			t.Errorf("%s is not in package counter's table", r.unit)
		}
	}
	lacks := map[string][]string{
		"TU102": nil, "GA100": nil, "GA102": nil, "AD102": nil, "GH100": nil, "GB100": nil, "GB202": nil,
		"GA10B": {counter.DRAMRead, counter.DRAMWritten, counter.DRAMBusy}, // it shares the host's memory
	}
	for name, want := range lacks {
		p, err := openChip(t, name).plan(recipes, nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		const mostPasses = 12 // each runs the kernel again
		if p.passes < 1 || p.passes > mostPasses {
			t.Errorf("%s takes %d passes, want 1 to %d", name, p.passes, mostPasses)
		}
		var missing []string
		for _, r := range recipes {
			if !slices.ContainsFunc(p.recipes, func(made recipe) bool { return made.unit == r.unit }) {
				missing = append(missing, r.unit)
			}
		}
		if !slices.Equal(missing, want) {
			t.Errorf("%s lacks %q, want %q", name, missing, want)
		}
	}
}

func TestUnknownMetricsGetNearMatches(t *testing.T) {
	for _, c := range []struct{ chip, metric, want string }{
		{"GH100", "dram__bytes_raed.sum", "dram__bytes_read.sum"},
		{"GH100", "dram_bytes", "dram__bytes.sum"},
		{"GH100", "DRAM__BYTES.SUM", "dram__bytes.sum"},
		{"GH100", "dram__bytes_read", "dram__bytes_read.sum"},
		{"GH100", "dram__bytes_read.total", "dram__bytes_read.sum"},
		{"GH100", "lts__t_sector_hit_rate", "lts__t_sector_hit_rate.pct"},
		{"GH100", "sm__throughput", "sm__throughput.avg.pct_of_peak_sustained_elapsed"},
		{"GH100", "bank_conflicts", "l1tex__data_bank_conflicts_pipe_lsu.sum"},
		{"GB202", "dram__bytes_read.sum", "dram__bytes_op_read.sum"},
	} {
		chip := openChip(t, c.chip)
		err := chip.Check([]string{"sm__cycles_active.avg", c.metric})
		if err == nil {
			t.Errorf("%s passes", c.metric)
			continue
		}
		_, list, _ := strings.Cut(err.Error(), "the nearest are ")
		suggested := strings.Split(list, ", ")
		if !slices.Contains(suggested, c.want) {
			t.Errorf("%v\nwant %s among them", err, c.want)
		}
		if _, err := chip.plan(defaults, suggested); err != nil {
			t.Errorf("what is suggested for %s cannot be read: %v", c.metric, err)
		}
	}
}

func TestWhatWasNotCountedIsLeftOut(t *testing.T) {
	p := &schedule{
		recipes: []recipe{sum(nanos, "time"), sum("both", "a", "b"), sum("spoilt", "a", "nan"), sum("none", "zero", ""), ratio("of none", "zero")},
	}
	got := p.evaluate(map[string]float64{"a": 1, "b": 2, "nan": math.NaN(), "time": 70, "zero": 0})
	if want := map[string]float64{"both": 3, "none": 0}; got.Nanos != 70 || !maps.Equal(got.Values, want) {
		t.Errorf("got %v, want 70 ns and %v", got, want)
	}
}

// CUPTI says so only in a metric's description.
func TestNoDefaultMetricIsDeprecated(t *testing.T) {
	for _, name := range []string{"AD102", "GH100", "GB202"} {
		chip := openChip(t, name)
		for _, r := range chip.resolve(slices.Concat(defaults, sectorUse)) {
			for _, metric := range slices.DeleteFunc(r.metrics, func(name string) bool { return name == "" }) {
				properties := struct {
					paramsHeader
					host                               uintptr
					name, description, unit, dimension *byte
					kind                               int32
				}{host: chip.host, name: *cStrings(metric)}
				if err := chip.call("cuptiProfilerHostGetMetricProperties", &properties); err != nil {
					t.Fatal(err)
				}
				if text := unix.BytePtrToString(properties.description); strings.Contains(strings.ToLower(text), "deprecated") {
					t.Errorf("%s: %s: %s", name, metric, text)
				}
			}
		}
	}
}

func TestOnlyAKernelsMetricsPass(t *testing.T) {
	// With CUPTI 12.9, GB20B has hardly any metrics of L2.
	for _, name := range []string{"GH100", "GB20B"} {
		if err := openChip(t, name).Check([]string{"sm__cycles_active.avg"}); err != nil {
			t.Error(err)
		}
	}
	if err := openChip(t, "GH100").Check([]string{"pcie__read_bytes.sum"}); err == nil {
		t.Error("a metric of the whole card passes")
	}
}
