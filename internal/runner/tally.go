package runner

import (
	"cmp"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/kernmeter/kernmeter/internal/record"
)

// A tally sums up skips or warnings by benchmark and text, in the order they came.
type tally struct {
	counts []record.Count
	places map[record.Count]int // in counts, of each count without its number
}

func (t *tally) add(name record.Name, text string) {
	key := record.Count{Device: cmp.Or(name.Device, plainLabel), Benchmark: name.Benchmark, Text: text}
	if _, known := t.places[key]; !known {
		if t.places == nil {
			t.places = map[record.Count]int{}
		}
		t.places[key], t.counts = len(t.counts), append(t.counts, key)
	}
	t.counts[t.places[key]].Points++
}

// An outputFilter keeps a device's output readable: a kernel that prints does so at
// every one of thousands of launches.
type outputFilter struct {
	unlimited bool
	seen      map[string]bool
	repeated  int
	leftOut   int
}

// fresh reports whether a line should be shown.
func (e *outputFilter) fresh(line string) bool {
	const remembered = 1000
	switch {
	case e.seen[line]:
		e.repeated++
		return false
	case len(e.seen) < remembered:
		if e.seen == nil {
			e.seen = map[string]bool{}
		}
		e.seen[line] = true
	case !e.unlimited:
		e.leftOut++
		return false
	}
	return true
}

// summary says what was not shown, if anything.
func (e *outputFilter) summary() string {
	var parts []string
	if e.repeated > 0 {
		parts = append(parts, "left out "+english.Plural(e.repeated, "repeated line", "")+" of output")
	}
	if e.leftOut > 0 {
		parts = append(parts, "left out the last "+english.Plural(e.leftOut, "line", "")+" of output, which -v shows")
	}
	return strings.Join(parts, "; ")
}
