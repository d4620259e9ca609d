// Package runner runs sweeps so that no fault of a kernel can end them or corrupt
// their results. It takes [Options], emits records, and prints nothing.
//
// The process that the user starts is the supervisor, and loads no driver. It starts
// short-lived workers: one to probe each runtime, one to list the points, and then one
// for each round and device, which it asks about one point after another. That makes samples independent and interleaved, and lets
// a sweep go on with the next point after a crash or a hang.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/kernmeter/kernmeter/internal/profile"
	"github.com/kernmeter/kernmeter/internal/record"
)

// A Runner takes one command's measurements.
type Runner struct {
	options  *Options
	devices  Devices
	own      *buildRun
	old      version     // of -against, or nil
	builds   []*buildRun // those of the two that this run's workers measure
	started  time.Time
	prepared time.Time
	cancel   context.CancelCauseFunc

	budget    budget
	searching *searchRun // the one that is running
	estimate  estimate
	running   string // the point's name
	shown     time.Time
	failed    bool

	constraining bool // the progress of constraints is shown in place of the run's
}

// errFailFast ends a run at its first failure.
var errFailFast = errors.New("-failfast")

// Prepare lists the points of one build, or with -against of two, and does all else that
// can refuse a run. It writes nothing. Paths must not depend on the working folder.
func Prepare(ctx context.Context, options *Options, devices Devices, builds ...Build) (*Runner, error) {
	r := &Runner{options: options, devices: devices, started: time.Now(), estimate: estimate{rounds: options.Rounds}}
	if options.Searches() {
		r.startBudget()
	}
	defer func() { r.prepared = time.Now() }()
	err := r.prepareOwn(ctx, builds[0])
	if err == nil && len(builds) > 1 {
		err = r.prepareOld(ctx, builds[1])
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Runner) addBuild(build Build) *buildRun {
	b := &buildRun{Build: build, run: r, failures: map[string]bool{}, simulated: map[simulated]verdict{}}
	r.builds = append(r.builds, b)
	return b
}

func (r *Runner) prepareOwn(ctx context.Context, build Build) (err error) {
	r.own = r.addBuild(build)
	if err := r.own.prepare(ctx); err != nil {
		return err
	}
	if r.options.Profile != "" {
		if r.own.recorder, err = profile.NewRecorder(r.options.Profile, r.options.Dir); err != nil {
			return err
		}
	}
	if r.options.Best != "" {
		if err := record.PrepareWinners(r.options.Best, r.own.stored()); err != nil {
			return fmt.Errorf("-best: %w", err)
		}
	}
	return nil
}

func (r *Runner) prepareOld(ctx context.Context, build Build) (err error) {
	ours, errOurs := os.Stat(r.own.stored())
	theirs, errTheirs := os.Stat(build.Out)
	if errOurs == nil && errTheirs == nil && ours.Mode().IsRegular() && os.SameFile(ours, theirs) {
		return errors.New("-out and -against-out are the same file")
	}
	if build.Program != nil {
		program := &programRun{Build: build, run: r, shown: map[string]bool{}}
		r.old, err = program, program.prepare()
		if err == nil && !program.Program.DirGiven {
			err = r.checkSourceFolders(ctx)
		}
	} else {
		b := r.addBuild(build)
		r.old, err = b, b.prepare(ctx)
	}
	if err != nil {
		return fmt.Errorf("-against %s: %w", r.options.Against, err)
	}
	return nil
}

// Measure takes the rounds, and ends the records with a [record.End]. It reports whether
// every point was measured or skipped; an error says that the run could not go on.
func (r *Runner) Measure(ctx context.Context) (passed bool, err error) {
	ctx, r.cancel = context.WithCancelCause(ctx)
	defer r.cancel(nil)
	r.budget.extend(time.Since(r.prepared)) // in which a package's tests have run
	for _, b := range r.builds {
		b.begin()
	}
	if err = r.searchAll(ctx); err == nil {
		err = r.takeRounds(ctx)
	}
	if err == nil {
		err = r.decide(ctx)
	}
	if err == nil && r.options.confirms() {
		err = r.confirmWinners(ctx)
	}
	if err == nil && r.options.VerifyOnly {
		err = r.own.verifyAll(ctx)
	}
	if errors.Is(err, errFailFast) {
		err = nil
	}
	r.end(err != nil)
	if cause := context.Cause(ctx); err == nil && !errors.Is(cause, errFailFast) {
		err = cause // the last records could not be written
	}
	return !r.failed, err
}

func (r *Runner) end(cutShort bool) {
	own, end := r.own, record.End{CutShort: cutShort, Untimed: r.options.VerifyOnly}
	for _, b := range r.builds {
		for _, d := range b.devices {
			d.sumUp()
			for _, p := range d.points {
				end.Rounds = max(end.Rounds, p.samples)
			}
		}
	}
	r.diagnose()
	if own.recorder != nil {
		for _, line := range own.recorder.Table() {
			own.emit(record.KernelRow(line))
		}
		if err := own.recorder.Close(); r.abortOn(err) {
			end.Profile = r.options.Profile
		}
	}
	if stopped := cutShort || r.failed && r.options.FailFast; r.options.Best != "" && !stopped {
		if written, err := own.writeWinners(r.options.Best); r.abortOn(err) && written {
			end.Best = r.options.Best
		}
	}
	for _, b := range r.builds {
		b.sync()
	}
	end.Out, end.OutBroke = own.stored(), own.broken && !own.Keep
	if r.old != nil {
		end.AgainstOut = r.old.stored()
	}
	own.emit(end)
}

// Close releases the files.
func (r *Runner) Close() (err error) {
	for _, b := range r.builds {
		if b.file != nil {
			err = errors.Join(err, b.file.Close())
		}
	}
	return err
}

// abortOn ends the run if there is an error, and reports whether it goes on.
func (r *Runner) abortOn(err error) bool {
	if err != nil {
		r.cancel(err)
	}
	return err == nil
}

func (r *Runner) fail() {
	if r.failed = true; r.options.FailFast {
		r.cancel(errFailFast)
	}
}

func (r *Runner) showProgress() {
	const interval = 180 * time.Millisecond // drawing takes a core from a kernel on the CPU
	if r.cancel != nil && !r.constraining && time.Since(r.shown) >= interval {
		r.shown = time.Now()
		progress := record.Progress{Done: r.estimate.done, Total: r.estimate.total, Left: r.estimate.left(), Point: r.running, OpenEnded: r.estimate.openEnded}
		if r.searching != nil {
			progress = r.searchProgress(r.searching)
		}
		r.abortOn(r.own.Sink.Write(progress))
	}
}
