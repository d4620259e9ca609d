package report

import (
	"fmt"
	"strings"

	"github.com/kernmeter/kernmeter/internal/dataset"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// A noteView is one note, or the same note on several points, whose Names are a click away.
type noteView struct {
	Text  string
	Names []string
}

// A note is a "# note:" line. The name is empty unless it is about a point.
type note struct{ line, name, benchmark, device, text string }

func parseNote(line string) note {
	subject, text, found := strings.Cut(line, ": ")
	name, isPoint := strings.CutPrefix(subject, "Benchmark")
	if !found || !isPoint || name == "" || strings.Contains(name, " ") {
		return note{line: line, text: line}
	}
	levels := strings.Split(name, "/")
	n := note{line: line, name: name, benchmark: levels[0], text: text}
	for _, level := range levels[1:] {
		if dev, ok := strings.CutPrefix(level, dataset.KeyDevice+"="); ok {
			n.device = dev
		}
	}
	return n
}

// sumUp groups notes by text, device and benchmark: a coarse timer earns hundreds alike.
func sumUp(lines []string) []noteView {
	notes := make([]note, len(lines))
	for i, line := range lines {
		notes[i] = parseNote(line)
	}
	var views []noteView
	for _, alike := range dataset.GroupBy(notes, func(n note) [3]string { return [3]string{n.text, n.device, n.benchmark} }) {
		first := alike[0]
		view := noteView{Text: first.line}
		if len(alike) > 1 {
			view.Names = dataset.Distinct(alike, func(n note) string { return n.name })
			view.Text = strings.TrimPrefix(fmt.Sprintf("%s: %s of %s: %s", first.device, quantity.Count(len(alike), "point"), first.benchmark, first.text), ": ")
		}
		views = append(views, view)
	}
	return views
}
