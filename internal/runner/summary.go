package runner

import (
	"fmt"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"

	"github.com/kernmeter/kernmeter/internal/ranking"
	"github.com/kernmeter/kernmeter/internal/record"
)

// sumUp ends a run with what it found, where it is stored and what to type next.
func (r *run) sumUp(cutShort bool) error {
	for _, s := range r.sides {
		for _, l := range s.lanes {
			l.sumUp()
		}
	}
	own := r.sides[0]
	say := func(key, text string) { own.stream.show(record.CommentText(key, text)) }
	var err error
	if own.recorder != nil {
		for _, line := range own.recorder.Table() {
			own.stream.write(record.CommentText("kernel", line))
		}
		if err = own.recorder.Close(); err == nil {
			say("profile", fmt.Sprintf("open %s in ui.perfetto.dev, or run: go tool pprof %s",
				r.quote(filepath.Join(r.from.Abs(r.profile), "trace.json")), r.quote(filepath.Join(r.from.Abs(r.profile), "device.pprof"))))
		}
	}
	if !cutShort {
		for _, line := range ranking.Lines(own.tables()) {
			say("best", line)
		}
	}
	for _, s := range r.sides {
		if s.stream.file != nil && !s.stream.broken {
			say("stored", r.quote(s.stream.file.Path()))
		}
	}
	for _, line := range r.advice(cutShort) {
		say("next", line)
	}
	return err
}

func (r *run) quote(path string) string { return shellescape.Quote(r.from.Rel(path)) }

func (r *run) advice(cutShort bool) []string {
	var advice []string
	own := r.sides[0].stream.file
	switch {
	case own == nil:
		advice = append(advice, "add -out FILE to keep the results for benchstat and benchplot")
	case cutShort:
		return []string{"to finish, run the same command with -resume -out " + r.quote(own.Path())}
	case len(r.sides) > 1:
		old := r.quote(r.sides[1].stream.file.Path())
		advice = append(advice,
			fmt.Sprintf("benchstat %s %s", old, r.quote(own.Path())),
			fmt.Sprintf("benchplot -base %s %s", old, r.quote(own.Path())))
	default:
		advice = append(advice, "benchplot "+r.quote(own.Path()))
	}
	if r.estimate.rounds == 1 && !cutShort {
		more := "-count=10"
		if r.sides[0].build.Package == suitePackage {
			more = "-short " + more
		}
		advice = append(advice, "one round is too few for benchstat to compare: use "+more)
	}
	return advice
}

// tables returns the measured points of the sweeps that have tunable axes, with
// a sweep's devices side by side.
func (s *side) tables() []ranking.Table {
	type key struct {
		sweep *sweep
		lane  *lane
	}
	points := map[key][]ranking.Point{}
	for _, l := range s.lanes[1:] {
		for _, p := range l.points {
			if len(p.samples) > 0 && !p.failed {
				k := key{p.sweep, l}
				points[k] = append(points[k], ranking.Point{Name: p.name, Samples: p.samples})
			}
		}
	}
	var tables []ranking.Table
	for _, sw := range s.plan.sweeps {
		for _, l := range s.lanes[1:] {
			if tunable := sw.tunable(); len(tunable) > 0 {
				tables = append(tables, ranking.Table{Tunable: tunable, Points: points[key{sw, l}]})
			}
		}
	}
	return tables
}
