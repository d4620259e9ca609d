package runner

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
)

// A tally sums up skips or warnings by benchmark and text, in the order they came.
type tally struct {
	order  []tallyKey
	counts map[tallyKey]int
}

type tallyKey struct{ benchmark, text string }

func (t *tally) add(benchmark, text string) {
	key := tallyKey{benchmark, text}
	if t.counts == nil {
		t.counts = map[tallyKey]int{}
	}
	if t.counts[key]++; t.counts[key] == 1 {
		t.order = append(t.order, key)
	}
}

func (t *tally) lines(dev string) []string {
	lines := make([]string, len(t.order))
	for i, key := range t.order {
		lines[i] = fmt.Sprintf("%s: %s of %s: %s", dev, count(t.counts[key], "point"), key.benchmark, key.text)
	}
	return lines
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }
