// Package gotest is the front end for go test. It holds all that knows package testing:
// its flags, its output, plain Go benchmarks, profiles and coverage.
package gotest

import (
	"context"
	"os"
	"sync/atomic"
	"testing"

	"github.com/kernmeter/kernmeter/internal/console"
	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A testBinary is this process, once Main has read its flags.
type testBinary struct {
	m     *testing.M
	path  string
	self  *worker.Executable
	tests testState
}

// running is nil in a package that does not call Main.
var running atomic.Pointer[testBinary]

// Main is all of TestMain but the exit.
func Main(m *testing.M) int {
	p := &testBinary{m: m}
	err := parseFlags()
	if err == nil {
		p.path, err = os.Executable()
	}
	if err == nil {
		p.self, err = worker.NewExecutable(p.path, os.Args[1:])
	}
	running.Store(p)
	if err == nil && worker.Called() {
		return worker.Serve(p.serve)
	}
	passed := false
	if err == nil {
		passed, err = p.supervise()
	}
	return console.ExitStatus(os.Stderr, passed, err)
}

func (p *testBinary) supervise() (passed bool, err error) {
	if err := checkFlags(); err != nil {
		return false, err
	}
	removeCounters, err := shareCoverage()
	if err != nil {
		return false, err
	}
	defer removeCounters()
	if options.ListDevices {
		return true, p.listDevices()
	}
	var inside contents
	if benchmarking() {
		if inside, err = listContents(p.m); err != nil {
			return false, err
		}
	}
	if len(inside.benchmarks) == 0 { // with -bench, one of many packages under ./...
		return p.m.Run() == 0, nil
	}
	return p.benchmark(inside)
}

func (p *testBinary) listDevices() error {
	text, err := options.DescribeDevices(context.Background(), p.newStarter(p.self))
	if err != nil {
		return err
	}
	// Without -v, go test shows nothing of a package that passes.
	out := os.Stdout
	if from := findOrigin(); from.GoTest && from.Stdout == origin.Terminal && !options.Verbose {
		if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			defer tty.Close()
			out = tty
		}
	}
	_, err = out.WriteString(text)
	return err
}

// findOrigin tells go test by a flag that it always sets, and people never do.
func findOrigin() origin.Origin { return origin.Find(testFlag("paniconexit0") == "true") }

// Sweep runs a sweep as this process's part in the run requires.
func Sweep(tb testing.TB, sweep worker.Sweep) {
	tb.Helper()
	p, server := running.Load(), serving.Load()
	sweep.Failed, sweep.OnHost = tb.Failed, true
	_, isBenchmark := tb.(*testing.B)
	switch {
	case p == nil:
		tb.Fatal("a sweep needs harness.Main: add\n\tfunc TestMain(m *testing.M) { harness.Main(m) }")
	case server != nil && server.Job.Task != worker.Tests:
		serveSweep(tb, server, sweep)
	case isBenchmark:
		tb.Fatal("a sweep is timed only by go test -bench, not by testing.Benchmark")
	default:
		p.verify(tb, sweep)
	}
}
