package runner

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/kernmeter/kernmeter/internal/analysis/diagnosis"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A deviceRun is one build's points on one device, through all the rounds. It
// turns what happens to them into records.
type deviceRun struct {
	*buildRun
	ref      backends.Ref // the zero Ref for plain Go benchmarks
	points   []*plannedPoint
	searches []*searchRun // whose finalists join its points
	timer    string

	config    record.Keys     // from this run, or from the file that it resumes; zero until known
	earlier   []record.Record // in that file
	said      map[record.Record]bool
	skips     tally
	warnings  tally
	output    outputFilter
	clocks    string          // the last that were emitted
	throttled bool            // some sample was, so a point may depend on the one before it
	compiler  record.Compiler // the last that was emitted, by its benchmark
	compiled  []compiledPoint
	firstWith map[workKey]string // the name of the first point that runs each

	checkedElsewhere map[string]bool // the points of other shards that a winner was verified at
}

// plainLabel stands for the device of plain Go benchmarks in comments.
const plainLabel = "go"

func (d *deviceRun) label() string { return cmp.Or(d.ref.Info.ID, plainLabel) }

// firstTime reports whether key is new. It is usually the record itself.
func (d *deviceRun) firstTime(key record.Record) bool {
	first := !d.said[key]
	d.said[key] = true
	return first
}

func (d *deviceRun) emitOnce(r record.Record) {
	if d.firstTime(r) {
		d.emit(r)
	}
}

// giveUpOn gives the device up if that is the error, and returns any other.
func (d *deviceRun) giveUpOn(err error) error {
	if why, ok := errors.AsType[deviceError](err); ok {
		for _, p := range d.points {
			d.drop(p)
		}
		d.emit(record.DeviceFailure{Device: d.label(), Cause: why.Error()})
		d.run.fail()
		return nil
	}
	return err
}

// job returns that of a worker which is to be asked about these points.
func (d *deviceRun) job(points []*plannedPoint) worker.Job {
	o := d.run.options
	return worker.Job{
		Task: worker.Answer, Devices: []backends.Ref{d.ref}, Sweeps: sweepsOf(points), Axes: o.Axes, Bench: o.Bench, Skip: o.Skip,
		Timer: d.timer, BuildTimeout: o.BuildTimeout, Duration: o.Benchtime.Duration, Ops: o.Benchtime.Count,
		VerifyOnly: o.VerifyOnly, Sustain: o.Sustain, Counters: o.Counters,
	}
}

func (d *deviceRun) session(job worker.Job, l listener) *session {
	return newSession(d.Starter, job, d.run.options, l)
}

func (d *deviceRun) drop(p *plannedPoint) {
	d.run.estimate.drop(p)
	p.dropped = true
}

func (d *deviceRun) configOf(info device.Info) record.Keys {
	c := record.Keys{
		GOOS: runtime.GOOS, GOARCH: runtime.GOARCH, Package: origin.Package(),
		Device: strings.TrimSpace(record.Clean(info.Name)), Timer: info.Timer,
	}
	if info.CacheBytes > 0 {
		c.CacheSize = humanize.IBytes(uint64(info.CacheBytes))
	}
	if info.PeakBandwidth > 0 {
		c.PeakBandwidth = fmt.Sprintf("%.0f GB/s", info.PeakBandwidth/1e9)
	}
	return c
}

// setConfig puts the device's keys in force.
func (d *deviceRun) setConfig(info device.Info) {
	if d.config = d.configOf(info); d.current != d {
		d.current = d
		d.emit(d.config)
	}
}

func (d *deviceRun) opened(info device.Info) error {
	if err := d.configOf(info).Mismatch(d.config); err != nil && d.config != (record.Keys{}) {
		return err
	}
	d.setConfig(info)
	d.emitOnce(record.Driver{Device: info.ID, Description: info.Vendor + ", " + info.Name + ", " + info.Driver})
	if info.PeakFP32 > 0 {
		d.emitOnce(record.PeakFP32{Device: info.ID, FLOPS: info.PeakFP32})
	}
	for _, note := range info.Notes {
		d.noted(note)
	}
	return nil
}

func (d *deviceRun) started(name string) {
	d.run.running, d.run.constraining = name, false
	d.run.showProgress() // a point may end before the first tick
}

func (d *deviceRun) tick() { d.run.showProgress() }

// record takes what became of a point in a round.
func (d *deviceRun) record(p *plannedPoint, result outcome) {
	switch result.Kind {
	case worker.Skipped:
		d.skipped(p, result.Text)
	case worker.Failed:
		d.failed(p, result)
	default:
		d.measured(p, result.Event)
	}
}

func (d *deviceRun) measured(p *plannedPoint, event worker.Event) {
	if p.digest = cmp.Or(p.digest, event.Digest); p.digest != event.Digest {
		d.run.abortOn(fmt.Errorf("a kernel source or a header of %s was changed during the run, so later samples would be of other code", p.name))
		return
	}
	result, name := event.Result, p.recordName()
	sample := record.Sample{Name: name, Ops: result.Ops, CoreMHz: result.CoreMHz, HeldDown: result.HeldDown}
	for _, m := range result.Metrics {
		sample.Figures = append(sample.Figures, record.Figure(m))
	}
	if err := sample.Check(); err != nil && !d.run.options.VerifyOnly {
		d.failed(p, failure(record.TryWrong, err.Error()))
		return
	}
	d.addCounters(&sample, result)
	d.throttled = d.throttled || result.Throttled
	if result.Clocks != "" && result.Clocks != d.clocks {
		d.clocks = result.Clocks
		d.emit(record.Clocks{Device: d.label(), Text: result.Clocks})
	}
	d.noteSource(p, event)
	if !d.run.options.VerifyOnly {
		d.noteWork(p, event.Work)
	}
	if result.Method != p.method {
		p.method = result.Method
		d.emit(record.TimerMethod{Name: p.name, Method: string(p.method)})
	}
	for _, warning := range result.Warnings {
		if d.firstTime(record.Note{Subject: p.name, Text: warning}) {
			d.warnings.add(name, warning)
			d.emit(record.Warning{Name: name, Text: warning})
		}
	}
	if d.recorder != nil && p.took == 0 && result.Profile != nil {
		d.run.abortOn(d.recorder.Add(p.name, d.label(), result.Profile, diagnosis.Evidence{Nanos: sample.Figures[0].Value, Counters: result.Counters}))
	}
	if !d.run.options.VerifyOnly {
		d.emit(sample)
	}
	p.linesTaken = true
	if result.Lines != nil {
		result.Lines.Name = name
		d.emit(*result.Lines)
	}
	d.run.estimate.sampled(p)
	p.samples++
}

// noteSource emits a digest once for each benchmark and device, so that resuming any part
// of the run can check it, and the compiler whenever that changes.
func (d *deviceRun) noteSource(p *plannedPoint, event worker.Event) {
	d.run.abortOn(d.run.sharedSources(p, event))
	benchmark, compiled := p.sweep.id.Benchmark, event.Result.Compiled
	if event.Digest != "" && d.firstTime(record.SourceDigest{Name: benchmark, Digest: event.Digest}) {
		d.emit(record.SourceDigest{Name: p.name, Digest: event.Digest})
	}
	if p.samples > 0 || compiled.Code == "" {
		return
	}
	d.compiled = append(d.compiled, compiledPoint{p, compiled})
	if compiler := (record.Compiler{Name: benchmark, Version: compiled.Compiler}); compiled.Compiler != "" && compiler != d.compiler {
		d.compiler = compiler
		d.emit(record.Compiler{Name: p.name, Version: compiled.Compiler})
	}
}

func (d *deviceRun) skipped(p *plannedPoint, reason string) {
	d.drop(p)
	d.skips.add(p.recordName(), reason)
	d.emit(record.Skip{Name: p.recordName(), Reason: reason})
}

func (d *deviceRun) failed(p *plannedPoint, result outcome) {
	d.drop(p)
	d.fail(record.Failure{Name: p.recordName(), Cause: result.Text, Outcome: result.Outcome, Retry: result.retry})
}

func (d *deviceRun) printed(line string) {
	if d.output.fresh(line) {
		d.emit(record.Output{Device: d.label(), Line: line})
	}
}

func (d *deviceRun) noted(text string) {
	if headline, _, _ := strings.Cut(text, "\n"); d.firstTime(record.Note{Text: headline}) {
		d.emit(record.Note{Subject: d.label(), Text: text})
	}
}

// sumUp emits what was only counted during the run.
func (d *deviceRun) sumUp() {
	if summary := d.output.summary(); summary != "" {
		d.noted(summary)
	}
	if compiled := slices.DeleteFunc(slices.Clone(d.points), func(p *plannedPoint) bool { return p.samples == 0 }); d.ref.CompileFor != "" {
		d.noted(fmt.Sprintf("compiled %s of %s", humanize.Comma(int64(len(compiled))), english.Plural(len(d.points), "point", "")))
	}
	d.sumUpChecks()
	for _, note := range d.sameCodeNotes() {
		d.emit(note)
	}
	for _, count := range d.warnings.counts {
		d.emit(record.WarningCount(count))
	}
	for _, count := range d.skips.counts {
		d.emit(record.SkipCount(count))
	}
}
