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
		all   = "n=1/k=a n=2/k=a n=1/k=b"
	)
	for name, tc := range map[string]struct {
		runs []string // oldest first
		want string
	}{
		"the point that failed":         {[]string{older, card + fail + "out of memory\n"}, "n=2/k=a n=1/k=b"},
		"a wrong choice, at every size": {[]string{older, card + fail + "out[0] = 1, want 2\n"}, "n=1/k=b"},
		"before any key":                {[]string{older, fail + "crashed\n"}, "n=2/k=a n=1/k=b"},
		"under another device's keys":   {[]string{older, "device: CPU\nBenchmarkK/dev=host 1 1 x\n" + fail + "crashed\n"}, "K/dev=host n=2/k=a n=1/k=b"},
		"not on another card":           {[]string{older, "device: other\n" + fail + "out[0] = 1, want 2\n"}, all},
		"not if it was killed":          {[]string{older, card + fail + "killed\n# retry: BenchmarkK/dev=d/n=1/k=a\n"}, all},
		"not if it has since passed":    {[]string{card + fail + "out[0] = 1, want 2\n", older}, all},
	} {
		input := mustLoad(t, folder(t, "1", tc.runs[0], "2", tc.runs[1]))[0]
		check(t, name, strings.Join(lists.Map(input.Current(), func(p *Result) string { return strings.TrimPrefix(p.Name, "K/dev=d/") }), " "), tc.want)
	}
}

func TestAChoiceThatIsWrongAtAnotherSizeIsMarked(t *testing.T) {
	input := mustLoad(t, folder(t, "1", "# tune: K k\nBenchmarkK/dev=d/n=2/k=a 1 1 x\nBenchmarkK/dev=d/n=2/k=b 1 1 x\n--- FAIL: BenchmarkK/dev=d/n=1/k=a: out[0] = 1, want 2\n"))[0]
	check(t, "marks", lists.Map(input.Current(), func(p *Result) bool { return p.WrongElsewhere != nil }), []bool{true, false})
}
