package selection_test

import (
	"testing"

	"github.com/kernmeter/kernmeter/internal/plot/selection"
)

func TestOnlyTimesThatAddUpAreParts(t *testing.T) {
	const parts, beside = "A: the op's time and its parts – cuda0", "A: the op's time beside "
	for values, want := range map[string][]string{
		"60 write-ns/op 40 read-ns/op":              {parts},
		"900 host-ns/op":                            {beside + "the host's time to queue it – cuda0"},
		"100 spun-ns/op":                            {beside + "the kernel's own clock – cuda0"},
		"60 write-ns/op 90 read-ns/op":              {beside + "write-sec/op and read-sec/op – cuda0"},
		"60 write-ns/op 40 read-ns/op 9 host-ns/op": {parts, beside + "the host's time to queue it – cuda0"},
	} {
		charts := plan(t, selection.Preferences{}, "BenchmarkA/dev=cuda0 1 100 ns/op "+values+"\n")
		check(t, values, titles(charts), want)
		for _, c := range charts {
			checkNote(t, c, "do not add up", c.Caption().Title != parts)
		}
	}
}
