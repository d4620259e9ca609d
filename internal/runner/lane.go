package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A lane is one build's points on one device, through all the rounds. It is the
// observer that turns what happens to them into text.
type lane struct {
	run    *run
	side   *side
	stream *stream
	ref    backends.Ref // the zero Ref for ordinary benchmarks
	points []*point
	timer  string

	config      record.Config
	configKnown bool // from this run, or from the file that it resumes
	introduced  bool
	clocksTold  bool

	said     map[remark]bool
	skips    tally
	warnings tally
	echo     echo
}

// A remark is something that is said once of a point, a benchmark or the device.
type remark struct{ about, text string }

// label names the lane in comments.
func (l *lane) label() string {
	if l.ordinary() {
		return "go"
	}
	return l.ref.Info.ID
}

func (l *lane) ordinary() bool { return l.ref.Info.ID == "" }

func (l *lane) firstTime(about, text string) bool {
	first := !l.said[remark{about, text}]
	l.said[remark{about, text}] = true
	return first
}

// due returns the points that lack the sample of a round, counted from 0.
func (l *lane) due(round int) []*point {
	var due []*point
	for _, p := range l.points {
		if !p.dropped && len(p.samples) <= round {
			due = append(due, p)
		}
	}
	return due
}

// measure takes one round's samples.
func (l *lane) measure(ctx context.Context, round int) error {
	due := l.due(round)
	if len(due) == 0 {
		return nil
	}
	defer l.stream.sync()
	l.run.estimate.resume()
	if l.ordinary() {
		return l.runOrdinary(ctx, due)
	}
	c := l.crew(worker.Measure, l)
	c.job.Duration, c.job.Ops = l.run.benchtime()
	c.nextFlags = l.side.nextProfileFlags
	// A point is profiled in the first round that this run takes of it.
	if l.side.recorder != nil && slices.ContainsFunc(due, func(p *point) bool { return p.took == 0 }) {
		c.job.TraceOps = l.side.traceOps
	}
	err := c.run(ctx, due)
	if why, ok := errors.AsType[deviceError](err); ok {
		l.giveUp(why)
		return nil
	}
	return err
}

func (l *lane) crew(task worker.Task, o observer) *crew {
	return &crew{
		launcher: l.side.launcher,
		job: worker.Job{
			Task: task, Flags: l.side.flags, Devices: []backends.Ref{l.ref},
			Axes: l.run.axes, Timer: l.timer,
		},
		patternFlag: "test.bench",
		watchdog:    l.run.watchdog,
		observer:    o,
		tick:        l.run.showProgress,
	}
}

func (l *lane) giveUp(why error) {
	text := l.label() + ": " + why.Error()
	l.stream.write(record.CommentText("failed", text))
	if l.stream.aside {
		l.stream.print(record.CommentText("against", "gave up "+text))
	}
	for _, p := range l.points {
		l.drop(p)
	}
	l.run.fail()
}

func (l *lane) drop(p *point) {
	l.run.estimate.drop(p)
	p.dropped = true
}

func (l *lane) opened(info device.Info) error {
	config := record.NewConfig(l.side.build.Package, info)
	if l.configKnown {
		if err := config.Mismatch(l.config); err != nil {
			return err
		}
	}
	l.config, l.configKnown = config, true
	l.stream.enter(l)
	if !l.introduced {
		l.introduced = true
		l.stream.write(record.CommentText("driver", fmt.Sprintf("%s: %s, %s, %s", info.ID, info.Vendor, info.Name, info.Driver)))
		if info.PeakFP32 > 0 {
			l.stream.write(record.CommentText("peak-fp32", fmt.Sprintf("%s %.0f", info.ID, info.PeakFP32)))
		}
	}
	for _, note := range info.Notes {
		l.noted(note)
	}
	return nil
}

func (l *lane) started(p *point) {
	l.run.current = p.name
	l.run.showProgress() // a worker may end before its first tick
}

func (l *lane) measured(p *point, event worker.Event) {
	result := event.Result
	line, err := record.SampleText(p.name, result)
	if err != nil {
		l.failed(p, err.Error())
		return
	}
	if result.Clocks != "" && !l.clocksTold {
		l.clocksTold = true
		l.stream.write(record.CommentText("clocks", l.label()+": "+result.Clocks))
	}
	// Once a benchmark and device, so that resuming any part of the run can check it.
	if event.Digest != "" && l.firstTime(p.sweep.id.Benchmark, event.Digest) {
		l.stream.write(record.CommentText(record.SourceKey, p.name+" "+event.Digest))
	}
	for _, warning := range result.Warnings {
		if l.firstTime(p.name, warning) {
			l.warnings.add(p.sweep.shortName(), warning)
			l.stream.detail(record.CommentText("note", p.name+": "+warning))
		}
	}
	if l.side.recorder != nil && p.took == 0 {
		if err := l.side.recorder.Add(p.name, l.label(), result.Profile); err != nil {
			l.run.cancel(err)
		}
	}
	l.record(p, line, result.Metrics[0].Value)
}

func (l *lane) record(p *point, line string, nanoseconds float64) {
	l.stream.sample(p.name, line)
	l.run.estimate.sampled(p)
	p.samples = append(p.samples, nanoseconds)
}

func (l *lane) skipped(p *point, reason string) {
	l.drop(p)
	l.skips.add(p.sweep.shortName(), reason)
	l.stream.skip(p.name, reason)
}

func (l *lane) failed(p *point, cause string) {
	l.drop(p)
	p.failed = true
	l.faulted(p.name, cause)
}

func (l *lane) faulted(name, cause string) {
	l.stream.fail(name, cause)
	l.run.fail()
}

func (l *lane) printed(line string) {
	if l.echo.fresh(line) {
		l.stream.write(record.OutputText(l.label(), line))
	}
}

func (l *lane) noted(text string) {
	if headline, _, _ := strings.Cut(text, "\n"); l.firstTime("", headline) {
		l.stream.write(record.CommentText("note", l.label()+": "+text))
	}
}

// sumUp writes what was only counted during the run.
func (l *lane) sumUp() {
	if summary := l.echo.summary(); summary != "" {
		l.noted(summary)
	}
	for _, line := range l.warnings.lines(l.label()) {
		l.stream.show(record.CommentText("note", line))
	}
	for _, line := range l.skips.lines(l.label()) {
		l.stream.write(record.CommentText("skipped", line))
	}
}
