package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/console"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/profile"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A run is one command with -bench.
type run struct {
	*program
	contents contents
	from     origin.Origin
	started  time.Time
	console  *console.Console
	cancel   context.CancelCauseFunc

	sides    []*side // this build, and then that of -against
	estimate estimate
	current  string // the point that is running
	drawn    time.Time
	failed   bool
	failFast bool
}

// errFailFast ends a run at its first failure.
var errFailFast = errors.New("-failfast")

// benchmark is a run from start to end.
func (p *program) benchmark() (int, error) {
	inside, err := listContents(p.m)
	if err != nil {
		return 0, err
	}
	if len(inside.benchmarks) == 0 {
		return p.m.Run(), nil // one of many packages under ./...
	}
	stdout, err := worker.DupStdout()
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	r := &run{program: p, contents: inside, from: origin.Find(), started: time.Now(), cancel: cancel}
	r.estimate.rounds, r.failFast = p.rounds(), testFlag("failfast") == "true"
	r.console = console.New(stdout, r.from, !p.json())
	watchForInterrupts(ctx, r.from, cancel)

	err = r.execute(ctx)
	r.console.Close()
	for _, s := range r.sides {
		if s.stream.file != nil {
			err = errors.Join(err, s.stream.file.Close())
		}
	}
	if err != nil {
		return 0, err
	}
	if r.failed {
		return exitFailed, r.console.Print(r.sides[0].stream.closingLine("FAIL"))
	}
	cancel(nil)
	return conclude(p.m)
}

func (r *run) execute(ctx context.Context) error {
	refs, broken, err := r.selectDevices(ctx)
	if err != nil {
		return err
	}
	if err := r.prepare(ctx, refs); err != nil {
		return err
	}
	own := r.sides[0]
	if r.profile != "" {
		if own.recorder, err = profile.NewRecorder(r.from.Abs(r.profile)); err != nil {
			return err
		}
		own.traceOps = profile.OpsPerPoint(own.pointCount())
	}
	if passed, err := r.runTests(ctx, refs); !passed {
		r.failed = true
		return err
	}
	if own.profiles, err = startProfiles(r.from, r.isolate); err != nil {
		return err
	}
	for _, s := range r.sides {
		s.begin(broken)
	}
	err = r.takeRounds(ctx)
	if errors.Is(err, errFailFast) {
		err = nil
	}
	r.console.Close()
	err = errors.Join(err, own.profiles.finish(), r.sumUp(err != nil))
	if cause := context.Cause(ctx); err == nil && !errors.Is(cause, errFailFast) {
		return cause // the last lines could not be written
	}
	return err
}

func (r *run) prepare(ctx context.Context, refs []backends.Ref) error {
	own := r.newSide(r.self, r.self.Path(), r.out)
	if !r.isolate {
		own.launcher = worker.InProcess{M: r.m, Build: thisBuild()}
		own.flags["test.gocoverdir"] = "" // this process's counters are written once, at its end
	}
	r.sides = []*side{own}
	if err := own.prepare(ctx, refs); err != nil || r.against == "" {
		return err
	}
	binary, err := worker.NewBinary(r.from.Abs(r.against), os.Args[1:])
	if err != nil {
		return fmt.Errorf("-against: %w", err)
	}
	other := r.newSide(binary, binary.Path(), r.againstOut)
	other.stream.aside, other.flags["test.gocoverdir"] = true, ""
	if own.sameFile(other) {
		return errors.New("-out and -against-out are the same file")
	}
	r.sides = append(r.sides, other)
	if err := other.prepare(ctx, refs); err != nil {
		return fmt.Errorf("-against %s: %w", r.against, err)
	}
	if other.build.Package != own.build.Package {
		return fmt.Errorf("-against %s: it is a build of %s, not of %s", r.against, other.build.Package, own.build.Package)
	}
	return nil
}

// takeRounds gives every point one sample before any gets another. Two builds
// take turns on each device, and swap places every round, so that neither always
// follows the other.
func (r *run) takeRounds(ctx context.Context) error {
	sides := slices.Clone(r.sides)
	for round := 0; round < r.estimate.rounds && r.estimate.done < r.estimate.total; round++ {
		for i := range sides[0].lanes {
			for _, s := range sides {
				if err := s.lanes[i].measure(ctx, round); err != nil {
					return err
				}
			}
		}
		slices.Reverse(sides)
	}
	return nil
}

func (r *run) fail() {
	r.failed = true
	if r.failFast {
		r.cancel(errFailFast)
	}
}

func (r *run) showProgress() {
	const interval = 180 * time.Millisecond // drawing takes a core from a kernel on the CPU
	if time.Since(r.drawn) >= interval {
		r.drawn = time.Now()
		r.console.Show(console.Status{Done: r.estimate.done, Total: r.estimate.total, Left: r.estimate.left(), Point: r.current})
	}
}
