package analysis

import (
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/lists"
)

func TestAnOlderRunDoesNotStandInForAFailure(t *testing.T) {
	const (
		card  = "# tune: K k\ndevice: GPU\n"
		older = card + "BenchmarkK/dev=d/n=1/k=a 1 1 x\nBenchmarkK/dev=d/n=2/k=a 1 1 x\nBenchmarkK/dev=d/n=1/k=b 1 1 x\n"
		fail  = "--- FAIL: BenchmarkK/dev=d/n=1/k=a: "
		try   = "BenchmarkK/dev=e 1 1 x\n# search: BenchmarkK/dev=d/n=1 started points=2 budget=2x seed=1\n# try: BenchmarkK/dev=d/n=1/k=a 0.100s "
		all   = "n=1/k=a n=2/k=a n=1/k=b"
	)
	for name, tc := range map[string]struct {
		runs []string // oldest first
		want string
	}{
		"a guard band":                      {[]string{older, card + fail + "wrote past the end of out, at byte 0 of its guard band\n"}, "n=1/k=b"},
		"a damaged input":                   {[]string{older, card + fail + "wrote to an input: in[0] = 1, was 2; 1 of 8 changed\n"}, "n=1/k=b"},
		"a replayed answer":                 {[]string{older, card + fail + "the kernel replays an earlier answer\n"}, "n=1/k=b"},
		"a Check's own words":               {[]string{older, card + fail + "out: not sorted\n"}, "n=1/k=b"},
		"a search's candidate":              {[]string{older, card + try + "crashed illegal address\n"}, "K/dev=e n=1/k=b"},
		"not one that did not fit":          {[]string{older, card + try + "skipped too large\n"}, "K/dev=e " + all},
		"a block, which needs no tune line": {[]string{"BenchmarkK/dev=d/n=2/block=1 1 1 x\nBenchmarkK/dev=d/n=2/block=2 1 1 x\n", "--- FAIL: BenchmarkK/dev=d/n=1/block=1: hung\n"}, "n=2/block=2"},
		"only the point, without choices":   {[]string{"BenchmarkK/dev=d/n=1 1 1 x\nBenchmarkK/dev=d/n=2 1 1 x\n", "--- FAIL: BenchmarkK/dev=d/n=1: hung\n"}, "n=2"},
		"a wrong choice, at every size":     {[]string{older, card + fail + "out[0] = 1, want 2\n"}, "n=1/k=b"},
		"before any key":                    {[]string{older, fail + "crashed\n"}, "n=1/k=b"},
		"under another device's keys":       {[]string{older, "device: CPU\nBenchmarkK/dev=host 1 1 x\n" + fail + "crashed\n"}, "K/dev=host n=1/k=b"},
		"not on another card":               {[]string{older, "device: other\n" + fail + "out[0] = 1, want 2\n"}, all},
		"not if it was killed":              {[]string{older, card + fail + "killed\n# retry: BenchmarkK/dev=d/n=1/k=a\n"}, all},
		"not if it has since passed":        {[]string{card + fail + "out[0] = 1, want 2\n", older}, all},
	} {
		input := mustLoad(t, folder(t, "1", tc.runs[0], "2", tc.runs[1]))[0]
		check(t, name, strings.Join(lists.Map(input.Current(), func(p *Result) string { return strings.TrimPrefix(p.Name, "K/dev=d/") }), " "), tc.want)
	}
}

func TestAChoiceThatFailedAtAnotherSizeIsMarked(t *testing.T) {
	input := mustLoad(t, folder(t, "1", "# tune: K k\nBenchmarkK/dev=d/n=2/k=a 1 1 x\nBenchmarkK/dev=d/n=2/k=b 1 1 x\n--- FAIL: BenchmarkK/dev=d/n=1/k=a: out: not sorted\n"))[0]
	check(t, "marks", lists.Map(input.Current(), func(p *Result) bool { return p.FailedElsewhere != nil }), []bool{true, false})
}
