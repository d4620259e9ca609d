package analysis_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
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
					ties := analysis.Distinct(r.Ties, func(p *analysis.Result) string { return p.Dim("block") })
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
	got := analysis.Distinct(analysis.Tunings(families(t, text)), func(t analysis.Tuning) string { return t.Title + ": " + t.Rankings[0].Best.Dim("tile") })
	if diff := cmp.Diff([]string{"Sub/f32 – host: 2", "Sub/f64 – host: 2"}, got); diff != "" {
		t.Error(diff)
	}
}

func trips(dev, model string, times ...float64) string {
	text := []string{"device: " + model + "\n"}
	for i, ns := range times {
		text = append(text, analysistest.Samples(fmt.Sprintf("RoundTrip/dev=%s/mem=pageable/n=%d", dev, 1024<<i), 6, ns))
	}
	return strings.Join(text, "")
}

func TestRaces(t *testing.T) {
	host := header(1, "a") + trips("host", "CPU", 10, 20, 40)
	for want, runs := range map[string][]string{
		"beats the host from n=2Ki on; at n=4Ki, the largest size that both ran, it has 2.00× the host's speed.": {host + trips("cuda0", "GPU", 15, 15, 20, 1)},
		"beats the host from n=1Ki on;":                     {host + trips("cuda0", "GPU", 1, 1, 1)},
		"beats the host from n=4Ki on, and at n=1Ki;":       {host + trips("cuda0", "GPU", 1, 30, 1)},
		"beats the host only at n=2Ki;":                     {host + trips("cuda0", "GPU", 15, 15, 50)},
		"does not beat the host up to n=4Ki,":               {host + trips("cuda0", "GPU", 15, 25, 39.9)}, // a tie is no win
		"does not beat the host up to n=1Ki,":               {host + trips("cuda0", "GPU", 15)},
		"it has 0.500× the host's speed.":                   {host + trips("cuda0", "GPU", 80, 80, 80), header(2, "b") + trips("host", "slow CPU", 900, 900, 900)},
		"From an older run at 2 of 3 sizes: 1.txt (a).":     {host + trips("cuda0", "GPU", 5, 5, 5), header(2, "b") + trips("host", "CPU", 9) + trips("cuda0", "GPU", 5)},
		"speed. It ran up to n=16Ki, but the host did not.": {host + trips("cuda0", "GPU", 50, 50, 50, 50, 50)},
		"From an older run at 3 of 3 sizes":                 {host + trips("cuda0", "GPU", 5, 5, 5), header(2, "b") + trips("cuda0", "GPU", 5)},
		"it has 4.00× the host's speed.":                    {host, header(2, "a") + trips("cuda0", "GPU", 10, 10, 10)}, // shards
	} {
		races := analysis.Races(families(t, runs...))
		if len(races) != 1 {
			t.Fatalf("%d races, want one that %s", len(races), want)
		}
		if got := races[0].Verdict(); !strings.HasPrefix(got, "cuda0, mem=pageable ") || !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if races := analysis.Races(families(t, host, header(2, "b")+trips("cuda0", "GPU", 1, 1, 1))); races != nil {
		t.Errorf("a device raced another run's host: %s", races[0].Verdict())
	}
}
