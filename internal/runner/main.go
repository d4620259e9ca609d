// Package runner runs sweeps so that no fault of a kernel can end them or
// corrupt their results.
//
// The test binary that the user starts is the supervisor, and loads no driver.
// It starts itself again as short-lived workers: one to probe each runtime, one
// to list the points, and then one for each round and device. That makes samples
// independent and interleaved, and lets a sweep go on with the next point after a
// crash or a hang. Only the supervisor writes results.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// commit is set with -ldflags -X in binaries that will run away from their checkout.
var commit string

// Exit statuses. An interrupted run ends as a shell would, with 128 plus the signal.
const (
	exitOK      = 0
	exitFailed  = 1 // a point, a device or a test failed
	exitRefused = 2 // what was asked could not be done
)

// A program is this process, once Main has read its flags.
type program struct {
	*settings
	m    *testing.M
	self *worker.Binary
	test testState
}

// running is nil in a package that does not call Main.
var running atomic.Pointer[program]

// Main is all of TestMain but the exit.
func Main(m *testing.M, stamp string) int {
	commit = stamp
	status, err := start(m)
	if err != nil {
		// go test merges the two streams, where "error: ..." would be read as a key.
		fmt.Fprint(os.Stderr, record.CommentText("error", err.Error()))
		if stop, ok := errors.AsType[interruptError](err); ok {
			return 128 + int(stop.signal)
		}
		return exitRefused
	}
	return status
}

func start(m *testing.M) (int, error) {
	s, err := parseFlags()
	if err != nil {
		return 0, err
	}
	path, err := os.Executable()
	if err != nil {
		return 0, fmt.Errorf("finding this binary, to start workers: %w", err)
	}
	p := &program{settings: s, m: m}
	if p.self, err = worker.NewBinary(path, os.Args[1:]); err != nil {
		return 0, fmt.Errorf("finding this binary, to start workers: %w", err)
	}
	running.Store(p)
	if worker.Called() {
		return worker.Serve(m, thisBuild()), nil
	}
	if err := s.check(); err != nil {
		return 0, err
	}
	removeCounters, err := shareCoverage()
	if err != nil {
		return 0, err
	}
	defer removeCounters()
	if s.listDevices {
		return exitOK, p.printDevices()
	}
	if !s.benchmarking() {
		return m.Run(), nil
	}
	return p.benchmark()
}

// Sweep runs a sweep as this process's part in the run requires.
func Sweep(tb testing.TB, sweep worker.Sweep) {
	tb.Helper()
	p := running.Load()
	job, working := worker.Current()
	_, isBenchmark := tb.(*testing.B)
	switch {
	case p == nil:
		tb.Fatal("a sweep needs harness.Main: add\n\tfunc TestMain(m *testing.M) { harness.Main(m) }")
	case working && job.Task != worker.Tests:
		worker.Run(tb, sweep)
	case isBenchmark:
		tb.Fatal("a sweep is timed only by go test -bench, not by testing.Benchmark")
	default:
		p.verify(tb, sweep)
	}
}

func thisBuild() worker.Build {
	build := worker.Build{Protocol: worker.Protocol, Go: runtime.Version(), Commit: commit}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.Package = strings.TrimSuffix(info.Path, ".test")
	}
	return build
}

// An interruptError is why a run stopped early at the user's wish.
type interruptError struct {
	signal syscall.Signal
	why    string
}

func (e interruptError) Error() string { return e.why }

// watchForInterrupts cancels a run on a signal, or when go test is gone.
func watchForInterrupts(ctx context.Context, from origin.Origin, cancel context.CancelCauseFunc) {
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		defer signal.Stop(signals) // a second signal is not waited on
		select {
		case s := <-signals:
			number, _ := s.(syscall.Signal)
			cancel(interruptError{number, "interrupted by " + signalName(number)})
		case <-ctx.Done():
		}
	}()
	from.WatchParent(ctx, func() { cancel(interruptError{syscall.SIGHUP, "interrupted: go test is gone"}) })
}
