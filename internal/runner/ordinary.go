package runner

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/pattern"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// runOrdinary takes one sample of each benchmark that package testing times
// itself. They too get a fresh process each round, and fail alone.
func (l *lane) runOrdinary(ctx context.Context, due []*point) error {
	l.config = record.NewConfig(l.side.build.Package, device.Info{})
	l.stream.enter(l)
	waiting := make(map[string]*point, len(due))
	for _, p := range due {
		waiting[p.name] = p
	}
	for len(due) > 0 {
		text := transcript{printed: l.printed}
		text.timed = func(_ string, fields []string) {
			// A benchmark that skips itself late prints a line with no iterations.
			if p := waiting[fields[0]]; p != nil && fields[1] != "0" {
				delete(waiting, p.name)
				l.record(p, ordinaryLine(fields), 0)
			}
		}
		closed := false
		a := attendant{tick: l.run.showProgress, handle: func(event worker.Event) {
			closed = closed || event.Kind == worker.Closed
			text.read(event)
			l.run.current = text.current
		}}
		if err := a.attend(ctx, l.side.launcher, l.ordinaryJob(due)); err != nil {
			return err
		}
		before := len(due)
		due = slices.DeleteFunc(due, func(p *point) bool { return waiting[p.name] == nil })
		if closed = closed && !text.crashed; closed {
			text.survived()
		} else {
			// The crash is the fault of the benchmark that was running, if that explains
			// anything, and otherwise of all that were left.
			culprit := text.culprit()
			if len(due) == before && !slices.ContainsFunc(due, func(p *point) bool { return within(p.sweep.id.Benchmark, culprit) }) {
				l.giveUp(errors.New(a.cause(&text)))
				return nil
			}
			text.verdicts = append(text.verdicts, verdict{name: culprit, why: a.cause(&text)})
		}
		due = l.judgeOrdinary(due, &text, closed)
	}
	return nil
}

// judgeOrdinary settles the benchmarks that gave no result, and returns those
// that are still to run.
func (l *lane) judgeOrdinary(due []*point, text *transcript, ended bool) []*point {
	for _, v := range text.verdicts {
		if !v.skipped && !slices.ContainsFunc(due, func(p *point) bool { return within(p.sweep.id.Benchmark, v.name) }) {
			l.faulted(v.name, v.why)
		}
	}
	return slices.DeleteFunc(due, func(p *point) bool {
		switch v, judged := text.verdictOn(p.sweep.id.Benchmark); {
		case judged && v.skipped:
			l.skipped(p, v.why)
		case judged:
			l.failed(p, v.why)
		case ended:
			l.failed(p, "it gave no result, though it did when the run was planned")
		}
		return p.dropped
	})
}

func (l *lane) ordinaryJob(due []*point) worker.Job {
	// Names are grouped under their parents: package testing compiles every
	// alternative anew for every name.
	var parents []string
	leaves := map[string][]string{}
	for _, p := range due {
		name := p.sweep.id.Benchmark
		split := strings.LastIndexByte(name, '/') + 1
		parent := ""
		if split > 0 {
			parent = pattern.Exactly(name[:split-1]) + "/"
		}
		if leaves[parent] == nil {
			parents = append(parents, parent)
		}
		leaves[parent] = append(leaves[parent], regexp.QuoteMeta(name[split:]))
	}
	for i, parent := range parents {
		parents[i] = parent + "^(" + strings.Join(leaves[parent], "|") + ")$"
	}
	flags := maps.Clone(l.side.flags)
	maps.Copy(flags, l.side.nextProfileFlags())
	flags["test.bench"], flags["test.cpu"] = strings.Join(parents, "|"), testFlag("cpu")
	return worker.Job{Task: worker.Ordinary, Flags: flags}
}

// ordinaryLine sets a result line's fields as a sweep's are set.
func ordinaryLine(fields []string) string {
	columns := []string{fields[0], fields[1]}
	for metric := range slices.Chunk(fields[2:], 2) {
		columns = append(columns, strings.Join(metric, " "))
	}
	return strings.Join(columns, "\t") + "\n"
}
