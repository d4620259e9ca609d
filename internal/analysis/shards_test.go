package analysis

import (
	"fmt"
	"testing"

	"github.com/kernmeter/kernmeter/internal/lists"
)

func TestShardsInAFolderAreOneRun(t *testing.T) {
	shard := func(commit, part, name string) string {
		return fmt.Sprintf("# commit: %s\n# shard: %s\nBenchmark%s 1 1 x\n", commit, part, name)
	}
	for name, tc := range map[string]struct{ files, want []string }{
		"in sweep order": {
			[]string{"b", shard("x", "2/2", "B"), "a", shard("x", "1/2", "A")},
			[]string{"a + 1 shard [A B] "},
		},
		"the newest of each index": {
			[]string{"a", shard("x", "1/2", "Old"), "b", shard("x", "2/2", "B"), "c", shard("x", "1/2", "A")},
			[]string{"c + 1 shard [A B] ", "a [Old] shard 2/2"},
		},
		"not across commits or counts": {
			[]string{"a", shard("x", "1/2", "A"), "b", shard("y", "2/2", "B"), "c", shard("x", "2/999999999", "C")},
			[]string{"c [C] shard 1/999999999 and 999999997 more", "b [B] shard 1/2", "a [A] shard 2/2"},
		},
		"some concatenated": {
			[]string{"a", shard("x", "1/3", "A") + shard("x", "2/3", "B"), "b", shard("x", "3/3", "C")},
			[]string{"a + 1 shard [A B C] "},
		},
		"no shard at all": {
			[]string{"a", shard("x", "0/2", "A"), "b", shard("x", "two", "B")},
			[]string{"b [B] ", "a [A] "},
		},
	} {
		check(t, name, lists.Distinct(mustLoad(t, folder(t, tc.files...))[0].Runs, func(r *Run) string {
			return fmt.Sprintf("%s %v %s", r.Label, lists.Distinct(r.Points, func(p *Result) string { return p.Name }), r.MissingShards)
		}), tc.want)
	}
}

func TestOverlappingShardsAreNotPooled(t *testing.T) {
	run := mustLoad(t, folder(t, "a", "# shard: 1/2\nBenchmarkA 1 1 x\n", "b", "# shard: 2/2\nBenchmarkA 1 2 x\n"))[0].Runs[0]
	check(t, "points", len(run.Points), 1)
	check(t, "samples", run.Points[0].Metrics[0].Values, []float64{2})
}
