package analysis_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
	"github.com/kernmeter/kernmeter/internal/lists"
)

func families(t *testing.T, texts ...string) []*analysis.Family {
	t.Helper()
	return analysis.Families(analysistest.Input(t, texts...).Current())
}

func header(day int, commit string) string {
	return fmt.Sprintf("# date: 2026-01-%02dT00:00:00Z\n# commit: %s\n# tune: K block\n", day, commit)
}

func point(n, block int, times ...float64) string {
	var text strings.Builder
	for _, ns := range times {
		text.WriteString(analysistest.Samples(fmt.Sprintf("K/n=%d/block=%d", n, block), 1, ns))
	}
	return text.String()
}

func TestTunings(t *testing.T) {
	for name, tc := range map[string]struct{ runs, want []string }{
		"the best at each size, in order of size": {
			[]string{header(1, "a") + point(8, 1, 300) + point(8, 2, 100) + point(4, 1, 10) + point(4, 2, 20)},
			[]string{"K/n=4/block=1 2.00 []", "K/n=8/block=2 3.00 []"},
		},
		"ties are too near, or too noisy to tell": {
			[]string{header(1, "a") + point(4, 1, 100, 100, 101, 101) + point(4, 2, 101.1, 101.2, 101.3, 101.4) +
				point(4, 3, 90, 95, 115, 120) + point(4, 4, 103, 103, 104, 104)},
			[]string{"K/n=4/block=1 1.04 [2 3]"},
		},
		"a point that failed cannot win": {
			[]string{header(1, "a") + point(4, 1, 1) + point(4, 2, 20) + point(4, 3, 40) + "--- FAIL: BenchmarkK/n=4/block=1: wrong\n"},
			[]string{"K/n=4/block=2 2.00 []"},
		},
		"an older commit's can, where the newest run lacks it": {
			[]string{header(1, "old") + point(4, 1, 10) + point(4, 2, 1), header(2, "new") + point(4, 2, 20) + point(4, 3, 40)},
			[]string{"K/n=4/block=1 4.00 []"},
		},
		"as can that of another run at one commit": {
			[]string{header(1, "a") + point(4, 1, 1), header(2, "a") + point(4, 2, 20)},
			[]string{"K/n=4/block=1 20.00 []"},
		},
		"the newest run leads": {
			[]string{header(1, "old") + point(4, 1, 1) + point(4, 2, 2), strings.ReplaceAll(header(2, "new")+point(4, 1, 3)+point(4, 2, 1), "K", "L")},
			[]string{"L/n=4/block=2 3.00 []", "K/n=4/block=1 2.00 []"},
		},
		"nothing to tune": {[]string{point(4, 1, 1) + point(4, 2, 2)}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, tuning := range analysis.Tunings(families(t, tc.runs...)) {
				for _, r := range tuning.Rankings {
					ties := lists.Distinct(r.Ties, func(p *analysis.Result) string { return p.Dim("block") })
					got = append(got, fmt.Sprintf("%s %.2f %v", r.Best.Name, r.Gain(), ties))
				}
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("rankings (-want +got):\n%s", diff)
			}
		})
	}
}

func TestSubBenchmarksHaveTheirOwnChoices(t *testing.T) {
	const sweep = "BenchmarkSub/%[1]s/dev=host/tile=1 1 2 ns/op\nBenchmarkSub/%[1]s/dev=host/tile=2 1 1 ns/op\n"
	text := "# tune: Sub/f32 tile\n# tune: Sub/f64 tile\n# tune: Sub/fixed depth\n" + fmt.Sprintf(sweep, "f32") + fmt.Sprintf(sweep, "f64") + fmt.Sprintf(sweep, "fixed")
	got := lists.Distinct(analysis.Tunings(families(t, text)), func(t analysis.Tuning) string { return t.Title + ": " + t.Rankings[0].Best.Dim("tile") })
	if diff := cmp.Diff([]string{"Sub/f32 – host: 2", "Sub/f64 – host: 2"}, got); diff != "" {
		t.Error(diff)
	}
}
