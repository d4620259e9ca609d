package selection_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
	"github.com/kernmeter/kernmeter/internal/analysis/compare"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
	"github.com/kernmeter/kernmeter/internal/plot/selection"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func input(source *analysis.Input) selection.Subject {
	families := analysis.Families(source.Current())
	return selection.Subject{Sources: []*analysis.Input{source}, Families: families, Races: analysis.Races(families)}
}

func plan(t *testing.T, opts selection.Preferences, runs ...string) []*selection.Chart {
	t.Helper()
	charts, _, err := selection.Plan(input(analysistest.Input(t, runs...)), opts)
	if err != nil {
		t.Fatal(err)
	}
	return charts
}

func titles(charts []*selection.Chart) []string {
	return lists.Distinct(charts, func(c *selection.Chart) string { return c.Caption().Title })
}

func find[F chart.Drawing](t *testing.T, charts []*selection.Chart, title string) F {
	t.Helper()
	i := slices.IndexFunc(charts, func(c *selection.Chart) bool { return strings.HasPrefix(c.Caption().Title, title) })
	if i < 0 {
		t.Fatalf("no chart %q among:\n%s", title, strings.Join(titles(charts), "\n"))
	}
	figure, ok := charts[i].Drawing.(F)
	if !ok {
		t.Fatalf("%q is a %T", title, charts[i].Drawing)
	}
	return figure
}

func legend(l *chart.Lines) []string {
	return slices.Concat(
		lists.Distinct(l.Series, func(s chart.Series) string { return s.Label }),
		lists.Distinct(l.Rules, func(r chart.Rule) string { return r.Label }))
}

func check[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	near := cmp.Comparer(func(a, b float64) bool { return math.Abs(a-b) <= 0.015*math.Abs(b) })
	if diff := cmp.Diff(want, got, near); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func suite(day int, devices []model, slowdown float64) string {
	return simulation{Devices: devices, Rounds: 6, Date: fmt.Sprintf("2026-01-%02dT00:00:00Z", day), Commit: fmt.Sprint(day), Slowdown: slowdown}.Text()
}

func TestTheSuitesCharts(t *testing.T) {
	charts := plan(t, selection.Preferences{}, suite(2, gpuMachine, 0), suite(1, cpuMachine, 0))
	check(t, "main charts", len(lists.Where(charts, func(c *selection.Chart) bool { return c.Main })), 12)

	rate := find[*chart.Lines](t, charts, "Halve: throughput against n – cuda0 (Model GPU), cache=cold")
	check(t, "legend", legend(rate), []string{
		"kernel=shared", "kernel=direct", "kernel=tuned", "copy of as many bytes", "peak bandwidth, 3,352 GB/s", "data fills the 50 MiB cache",
	})
	check(t, "ticks", rate.X.Ticks[3], chart.Tick{At: 65536, Label: "64Ki"})
	check(t, "shared at its best block, and the copy", []float64{rate.Series[0].Markers[9].Y, rate.Series[3].Markers[9].Y}, []float64{3000e9 / 1.3, 3000e9})
	check(t, "peak and cache", []float64{rate.Rules[0].At, rate.Rules[1].At}, []float64{3352e9, 50 << 20 / 8})
	check(t, "there is a band", rate.Series[0].Markers[9].Low < rate.Series[0].Markers[9].High, true)
	check(t, "the hot copy", find[*chart.Lines](t, charts, "Halve: throughput against n – cuda0 (Model GPU), cache=hot").Series[3].Markers[6].Y, 3593e9)
	check(t, "launch floor", find[*chart.Lines](t, charts, "Halve: time against n – opencl-nvidia0 (Model GPU)").Rules[0].At, 4000e-9)
	check(t, "blocks", len(find[*chart.Lines](t, charts, "Halve: time against block – cuda0 (Model GPU), cache=cold, n=256Mi").X.Ticks), 6)

	heat := find[*chart.HeatMap](t, charts, "Halve: throughput by n and block – cuda0 (Model GPU), kernel=shared, cache=cold")
	check(t, "the best block", heat.Columns[slices.IndexFunc(heat.Cells[9], func(c *chart.Cell) bool { return c.Best })], "256")
	check(t, "block 32's share", heat.Cells[9][0].Share, 1.3/7.3)

	check(t, "devices", legend(find[*chart.Lines](t, charts, "Halve: throughput against n, by device – cache=cold"))[:6], []string{
		"host (Big CPU, 16 cores)", "cuda0 (Model GPU)", "opencl-nvidia0 (Model GPU)", "host (Small CPU, 2 cores)", "opencl-pocl0 (Small CPU by PoCL)", "opencl-intel0 (Small CPU by Intel)",
	})
	check(t, "pipes", legend(find[*chart.Lines](t, charts, "Pipe: packets/s against packet – cuda0 (Model GPU), impl=ring")), []string{"mode=item", "mode=group"})
	check(t, "a pipe's sides", len(find[*chart.Bars](t, charts, "Pipe: the op's time and its parts – cuda0 (Model GPU)").Rows[0].Bars), 3)
	race := find[*chart.Lines](t, charts, "RoundTrip: is the device worth the trip? – Big CPU")
	check(t, "racers", legend(race)[:3], []string{"host", "cuda0 (Model GPU), mem=pageable", "cuda0 (Model GPU), mem=pinned"})
	check(t, "verdict", strings.HasPrefix(race.Notes[1], "cuda0 (Model GPU), mem=pinned beats the host from n=256Ki on"), true)

	roof := find[*chart.Lines](t, charts, "Roofline – cuda0 (Model GPU)")
	ridge := roof.Series[len(roof.Series)-1].Markers[1]
	check(t, "intensity, ridge and peak", []float64{roof.Series[0].Markers[0].X, ridge.X, ridge.Y, roof.Rules[0].At}, []float64{256.0 / 6, 66908.0 / 3352, 66908e9, 66908e9})

	styles := map[string]chart.Style{}
	for _, c := range charts {
		if lines, ok := c.Drawing.(*chart.Lines); ok {
			for _, s := range lines.Series {
				if style, seen := styles[s.Label]; seen && style != s.Style {
					t.Errorf("%s changes its style in %s", s.Label, c.Name)
				}
				styles[s.Label] = s.Style
			}
		}
	}
}

func TestAMonthOfRunsAddsOnlyTheHistory(t *testing.T) {
	small := []model{{ID: "cuda0", Model: "GPU", Bandwidth: 100, Launch: 900, Sizes: 2}}
	runs := []string{suite(30, small, 0)}
	one := plan(t, selection.Preferences{}, runs...)
	for day := 1; day < 30; day++ {
		runs = append(runs, suite(day, small, 0.25))
	}
	month := plan(t, selection.Preferences{}, runs...)
	check(t, "charts", titles(month[:len(month)-1]), titles(one))
	panel, ok := find[*chart.Stack](t, month, "History").Panels[0].(*chart.Lines)
	if !ok {
		t.Fatal("the history's panel has no lines")
	}
	samples := panel.Series[0].Markers
	check(t, "runs, oldest and newest", []float64{float64(len(samples)), samples[0].Y, samples[29].Y}, []float64{30, 25, 0})
}

func results(names string) string {
	return "Benchmark" + strings.ReplaceAll(names, " ", " 1 5 ns/op 0 B/op\nBenchmark") + " 1 5 ns/op 0 B/op\n"
}

func TestAxesComeFromNames(t *testing.T) {
	const grid = "A/impl=x/n=1 A/impl=x/n=2 A/impl=y/n=1 A/impl=y/n=2"
	for _, tc := range []struct {
		names string
		opts  selection.Preferences
		want  []string
	}{
		{"A B", selection.Preferences{}, []string{"Benchmarks: time"}},
		{"A/4KB A/1e5", selection.Preferences{}, []string{"A: time against arg1"}},
		{grid, selection.Preferences{}, []string{"A: time against n"}},
		{grid, selection.Preferences{Units: []string{"B/op"}}, []string{"A: B/op against n"}},
		{grid, selection.Preferences{X: "/impl"}, []string{"A: time"}},
		{"A/n=1/w=1 A/n=1/w=2 A/n=2/w=1 A/n=2/w=2", selection.Preferences{Series: []string{"n"}}, []string{"A: time against w"}},
		{"A/n=1/verified=no A/n=2/verified=no A/n=1 A/n=2", selection.Preferences{}, []string{"A: time against n – verified=no", "A: time against n"}},
	} {
		check(t, tc.names, titles(plan(t, tc.opts, results(tc.names))), tc.want)
	}
}

func TestAWideHeatMapGoesOnInAnotherChart(t *testing.T) {
	var text strings.Builder
	for i := range 2 * 20 {
		text.WriteString(analysistest.Samples(fmt.Sprintf("A/dev=host/n=%d/block=%d", 1+i/20, i%20), 1, float64(100-i)))
	}
	second := find[*chart.HeatMap](t, plan(t, selection.Preferences{}, text.String()), "A: time by n and block – host (2 of 2)")
	check(t, "the last column", second.Columns[9], "19")
	check(t, "its cell", *second.Cells[1][9], chart.Cell{Text: "61.0 ns", Share: 1, Best: true})
}

func TestTooManyChartsAreLeftToThePage(t *testing.T) {
	var text strings.Builder
	for i := range selection.MaxCharts + 1 {
		text.WriteString(results(fmt.Sprintf("A%dx/x A%[1]dx/y", i)))
	}
	charts, partial, err := selection.Plan(input(analysistest.Input(t, text.String())), selection.Preferences{})
	if err != nil || !partial || len(charts) != selection.MaxCharts {
		t.Errorf("%d charts, partial %v, %v", len(charts), partial, err)
	}
}

func TestNoChartOfOneValue(t *testing.T) {
	for names, want := range map[string][]string{
		"A/n=1/d=x A/n=2/d=x B/x": {"A: time against n – d=x"},
		"A/cache=a/k=x/n=1 A/cache=a/k=x/n=2 A/cache=b/k=x/n=1 A/cache=a/k=y/n=1": {"A: time against n – cache=a"},
		"A/cache=a/k=x/n=1 A/cache=a/k=x/n=2 A/cache=b/k=x/n=1 A/cache=b/k=y/n=1": {"A: time against n – cache=a", "A: time – cache=b, n=1"},
		"A": {"Benchmarks: time"}, // unless there is no other
	} {
		check(t, names, titles(plan(t, selection.Preferences{}, results(names))), want)
	}
}

func TestBarsOverDecades(t *testing.T) {
	var text strings.Builder
	for group := range 6 {
		for i := range 11 {
			text.WriteString(analysistest.Samples(fmt.Sprintf("G%c_%c", 'a'+group, 'a'+i), 1, math.Pow10(group/4*i/2)))
		}
	}
	charts := plan(t, selection.Preferences{}, text.String())
	first, second := find[*chart.Bars](t, charts, "Benchmarks: time (1 of 2)"), find[*chart.Bars](t, charts, "Benchmarks: time (2 of 2)")
	check(t, "the second page starts with a group", second.Rows[0].Label, "Ge_a")
	check(t, "log scales", []bool{first.Axis.Log, second.Axis.Log}, []bool{false, true})
	svg, err := chart.Layout(second).Encode(chart.SVG)
	check(t, "the scale is named", err == nil && strings.Contains(string(svg), "log scale"), true)
}

func TestEveryPointsChangeIsDrawn(t *testing.T) {
	var base, next strings.Builder
	for i := range 100 {
		base.WriteString(analysistest.Samples(fmt.Sprint("A/n=", i), 6, 100))
		next.WriteString(analysistest.Samples(fmt.Sprint("A/n=", i), 6, 100+float64(i)))
	}
	c := compare.Compare(analysistest.Input(t, base.String()).Runs[0], analysistest.Input(t, next.String()).Runs[0], nil)
	charts, _, err := selection.Plan(selection.Subject{Comparison: c}, selection.Preferences{})
	if err != nil {
		t.Fatal(err)
	}
	largest := find[*chart.Bars](t, charts, "Change in time: the largest").Rows[0]
	check(t, "the largest", []any{largest.Label, largest.Bars[0].Y, largest.Bars[0].Style}, []any{"A/n=99", 99.0, chart.Bad})
	rows := 0
	for page := range 3 {
		rows += len(find[*chart.Bars](t, charts, fmt.Sprintf("Change in time (%d of 3)", page+1)).Rows)
	}
	check(t, "rows", rows, 100)
}

var safeName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,140}$`)

func TestAnyResultsGiveChartsWithSafeDistinctNames(t *testing.T) {
	pick := func(values ...string) *rapid.Generator[string] { return rapid.SampledFrom(values) }
	rapid.Check(t, func(rt *rapid.T) {
		shapes := rapid.SliceOfN(pick(
			"A/dev=%s/n=%s/block=%s", "a/dev=%s/n=%s/block=%s", "../../%s/%s/%s", "語%.0s%.0s%.0s", "Copy/dev=%s/cache=cold/n=%s%.0s",
			"RoundTrip/dev=%s/n=%s/mem=%s", "Launch/dev=%s/kernel=empty%.0s%.0s"), 1, 3).Draw(rt, "shapes")
		level, value := pick("0", "1", "2", "4096", "-1", "1e99", "x", ""), pick("0", "1", "0.25", "7e9", "1e-90", "1e90", "-3")
		runs := make([]string, rapid.IntRange(1, 2).Draw(rt, "runs"))
		for i := range runs {
			runs[i] = "# peak-fp32: cuda0 1e12\npeak-bandwidth: 1 GB/s\ncache-size: 1 kB\nBenchmarkZ 1 1 x\n"
			for range rapid.IntRange(1, 25).Draw(rt, "lines") {
				runs[i] += "Benchmark" + fmt.Sprintf(pick(shapes...).Draw(rt, "shape"), pick("host", "cuda0").Draw(rt, "device"), level.Draw(rt, "n"), level.Draw(rt, "block")) + " 1"
				for _, unit := range rapid.SliceOfN(pick("ns/op", "ns/op", "MB/s", "FLOP/s", "read-ns/op", "x"), 1, 4).Draw(rt, "units") {
					runs[i] += " " + value.Draw(rt, "value") + " " + unit
				}
				runs[i] += "\n"
			}
		}
		names := map[string]bool{}
		for _, c := range plan(t, selection.Preferences{}, runs...) {
			svg, err := chart.Layout(c.Drawing).Encode(chart.SVG)
			if err != nil || strings.Contains(string(svg), "NaN") || strings.Contains(string(svg), "Inf") {
				rt.Fatalf("%s: %v\n%s", c.Name, err, svg)
			}
			if names[c.Name] || !safeName.MatchString(c.Name) {
				rt.Fatalf("the name %q is unsafe or taken", c.Name)
			}
			names[c.Name] = true
		}
	})
}

func TestARooflineHasTheRoofOfThePipeInUse(t *testing.T) {
	const (
		head  = "# kernmeter-format: 2\ndevice: GPU\npeak-bandwidth: 4000 GB/s\n# peak-fp32: cuda0 60000000000000\n"
		point = "BenchmarkK/dev=cuda0/n=1 1 100 ns/op 400000 MB/s 600000000000000 FLOP/s"
	)
	roof := find[*chart.Lines](t, plan(t, selection.Preferences{}, head+point+" 1000 tensor-bf16-peak-TFLOPS\n"), "Roofline")
	check(t, "roofs", roof.Rules, []chart.Rule{{Label: "peak for BF16 on tensor cores, 1,000 TFLOP/s", At: 1e15}})
	roof = find[*chart.Lines](t, plan(t, selection.Preferences{}, head+point+"\n"), "Roofline")
	check(t, "note without counters", strings.Contains(strings.Join(roof.Notes, " "), "-counters finds their roof"), true)
}
