package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/machine"
	"github.com/kernmeter/kernmeter/internal/profile"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A Build is one version of the code under test. With -against a run has two.
type Build struct {
	// Starter starts its workers, unless it is the old version and a Program.
	Starter worker.Starter
	Program *Program
	// Sink gets all its records, after its file has.
	Sink record.Sink
	// Out is its file, if any. Without one, a new file is made in OutFolder, if that is set.
	Out, OutFolder string
	// Keep, without either, has the results kept in the cache folder, as far as that can be done.
	Keep bool
	// Commit names its code. It may be nil if nothing is stored.
	Commit func() (string, error)
	// Benchmarks are the names that a -bench which matches nothing is told of.
	Benchmarks []string
	// Notes are the front end's own, to be stored with the results.
	Notes []record.Note
}

// A buildRun is one build's part of a run.
type buildRun struct {
	Build
	run     *Runner
	plan    *plan
	commit  string
	devices []*deviceRun // the plain Go benchmarks, and then each device
	current *deviceRun   // whose keys are in force

	file      *record.File
	broken    bool // the file took no more
	simulated map[simulated]verdict
	failures  map[string]bool     // by name
	recorder  *profile.Recorder   // nil without -profile, and for the build of -against
	collector *analysis.Collector // nil if the run decides nothing by its results
}

// constraining shows how far slow constraints have come, until the next point starts.
func (b *buildRun) constraining(progress record.ConstraintProgress) {
	b.run.constraining = true
	_ = b.Sink.Write(progress) // a bar is not worth a run
}

// prepare does all that can refuse the build, and writes nothing.
func (b *buildRun) prepare(ctx context.Context) (err error) {
	o, refs := b.run.options, b.run.devices.Refs
	job := worker.Job{Task: worker.Plan, Devices: refs, Axes: o.Axes, Bench: o.Bench, Skip: o.Skip, Searches: o.Searches(), Sustain: o.Sustain}
	if b.plan, err = makePlan(ctx, b.Starter, job, b.constraining); err != nil {
		return err
	}
	if err := b.plan.check(o, b.Benchmarks); err != nil {
		return err
	}
	if err := b.prepareCounters(ctx); err != nil {
		return err
	}
	if o.confirms() || o.Searches() || o.Counters != nil || o.Against != "" {
		b.collector = analysis.NewCollector("")
	}
	before := 0
	for i, ref := range slices.Concat([]backends.Ref{{}}, refs) {
		if i == 0 && o.CompileFor != nil {
			b.plan.points[i] = nil // plain Go benchmarks
		}
		b.devices = append(b.devices, &deviceRun{
			buildRun: b, ref: ref, points: o.pointsInShard(b.plan.points[i], &before), searches: inShard(o.Shard, b.plan.searches[i], &before), timer: o.Timer,
			said: map[record.Record]bool{}, firstWith: map[workKey]string{}, output: outputFilter{unlimited: o.Verbose},
			checkedElsewhere: map[string]bool{},
		})
	}
	if b.Commit != nil {
		if b.commit, err = b.Commit(); err != nil {
			return err
		}
	}
	return b.openFile(ctx)
}

func (b *buildRun) openFile(ctx context.Context) (err error) {
	switch {
	case b.Out != "":
		var history *record.History
		if b.file, history, err = record.Open(b.Out, b.run.options.Resume); err != nil {
			return err
		}
		if err := b.resume(ctx, history); err != nil {
			return fmt.Errorf("%s: cannot resume: %w", b.Out, err)
		}
	case b.run.options.VerifyOnly:
	case b.OutFolder != "":
		if b.file, err = record.Create(filepath.Join(b.OutFolder, b.fileName())); err != nil {
			return fmt.Errorf("%w; -out names another file, and -out= stores nothing", err)
		}
	case b.Keep:
		if b.file, err = createKept(b.fileName()); err != nil {
			b.Notes = append(b.Notes, notKept(err))
		}
	}
	return nil
}

// keptName matches what fileName returns.
var keptName = regexp.MustCompile(`^\d{8}-\d{6}-.*\.txt$`)

func (b *buildRun) fileName() string {
	return b.run.started.UTC().Format("20060102-150405-") + strings.ReplaceAll(b.commit, "/", "_") + ".txt"
}

// stored returns the path of the build's results, or "".
func (b *buildRun) stored() string {
	if b.file == nil || b.broken {
		return ""
	}
	return b.file.Path()
}

func (b *buildRun) results() []*analysis.Result { return b.collector.Results() }

// begin emits all that is known before anything is measured.
func (b *buildRun) begin() {
	r := b.run
	b.emit(record.Header{
		Date: r.started, Commit: b.commit, CPU: machine.CPUName(), Go: runtime.Version(),
		Flags: r.options.CommandLine, Sampling: r.options.Sampling(), Shard: r.options.Shard.String(),
		Counters: r.options.Counters != nil,
	})
	if r.options.MinimizeEnergy {
		b.emit(record.Minimize{Unit: r.options.SearchUnit()})
	}
	for _, planned := range b.plan.records() {
		b.emit(planned)
	}
	for _, note := range slices.Concat(r.devices.Broken, b.Notes) {
		b.emit(note)
	}
	if r.options.Shard != (Shard{}) && b.pointCount() == 0 && len(b.allSearches()) == 0 {
		b.emit(record.Note{Subject: "-shard", Text: "this one is empty: the run has too few points for so many shards"})
	}
	for _, v := range b.plan.earlyExits {
		if v.Skipped {
			b.emit(record.Note{Subject: v.Benchmark, Text: "skipped: " + v.Why})
		} else {
			b.failedOutside(v.Benchmark, v.Why)
		}
	}
	for _, d := range b.devices {
		for _, p := range d.points {
			r.estimate.add(p)
		}
		d.showEarlier()
	}
}

// emit stores a record before it shows it: the reader of a pipe may be gone.
func (b *buildRun) emit(r record.Record) {
	if b.stored() != "" {
		b.checkFile(b.file.Write(r))
	}
	b.show(r)
}

func (b *buildRun) show(r record.Record) {
	if b.collector != nil {
		b.run.abortOn(b.collector.Write(r))
	}
	b.run.abortOn(b.Sink.Write(r))
}

func (b *buildRun) sync() {
	if path := b.stored(); path != "" {
		restored, err := b.file.Sync()
		if b.checkFile(err); restored {
			b.emit(record.Note{Subject: filepath.Base(path), Text: "it was removed or replaced during the run, so the results were written again"})
		}
	}
}

func (b *buildRun) checkFile(err error) {
	b.broken = err != nil
	if b.broken && b.Keep { // nobody asked for that file, and the samples are still shown
		b.show(notKept(err))
		return
	}
	b.run.abortOn(err)
}

// fail emits a name's first failure.
func (b *buildRun) fail(failure record.Failure) {
	if !b.failures[failure.Name.Full] {
		b.failures[failure.Name.Full] = true
		b.emit(failure)
	}
	b.run.fail()
}

func (b *buildRun) failedOutside(name, cause string) {
	b.fail(record.Failure{Name: record.Name{Full: name}, Cause: cause})
}

func (b *buildRun) pointCount() (n int) {
	for _, d := range b.devices {
		n += len(d.points)
	}
	return n
}
