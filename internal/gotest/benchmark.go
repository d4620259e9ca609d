package gotest

import (
	"context"
	"errors"
	"fmt"

	"github.com/kernmeter/kernmeter/internal/console"
	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/runner"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// suitePackage is the built-in suite, which stores its runs unless told not to.
const suitePackage = "github.com/kernmeter/kernmeter/bench"

// benchmark is a run with -bench, from start to end.
func (p *testBinary) benchmark(inside contents) (passed bool, err error) {
	stdout, err := worker.DupStdout()
	if err != nil {
		return false, err
	}
	from, style, lastWord := findOrigin(), console.Options{Verbose: options.Verbose, MoreRounds: "-count=10"}, "FAIL\n"
	if origin.Package() == suitePackage {
		style.MoreRounds = "-short -count=10"
	}
	if testFlag("v") == "test2json" {
		style.Frame, lastWord = frame, frameMark+lastWord
	}
	screen := console.New(stdout, from, style)
	ctx, stop := from.Interruptible()
	passed, err = p.measure(ctx, from, screen, inside)
	stop()
	screen.Close()
	switch {
	case err != nil:
		return false, err
	case !passed:
		return false, screen.Print(lastWord)
	}
	return conclude(p.m)
}

func (p *testBinary) measure(ctx context.Context, from origin.Origin, screen *console.Console, inside contents) (passed bool, err error) {
	own := p.newStarter(p.self)
	devices, err := options.FindDevices(ctx, own)
	if err != nil {
		return false, err
	}
	if !options.Isolate {
		own.Starter = worker.InProcess{FrontEnd: p.serve, Redirect: true}
		own.flags["test.gocoverdir"] = "" // this process's counters are written once, at its end
	}
	builds := []runner.Build{{
		Starter: own, Sink: screen, Out: from.Abs(options.Out), Benchmarks: inside.benchmarks,
		Commit: func() (string, error) { return origin.Describe(ctx, p.path, origin.Stamp, from.GoTest) },
	}}
	if origin.Package() == suitePackage && !options.Given["out"] {
		builds[0].OutFolder = from.Abs("results")
	}
	if path := from.Abs(options.Against); path != "" {
		old, err := oldProgram(path, from)
		if err != nil {
			return false, fmt.Errorf("-against: %w", err)
		}
		builds = append(builds, runner.Build{Program: old, Sink: screen.Against(), Out: from.Abs(options.AgainstOut)})
	}
	options.CommandLine = runner.CommandLine(typedFlags(), from.Dir)
	options.Dir, options.Profile, options.Best = from.Dir, from.Abs(options.Profile), from.Abs(options.Best)
	run, err := runner.Prepare(ctx, &options, devices, builds...)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	if passed, err := runTests(ctx, own, devices, screen, inside.tests); !passed {
		return false, err
	}
	if own.profiles, err = startProfiles(from, options.Isolate); err != nil {
		return false, err
	}
	passed, err = run.Measure(ctx)
	return passed, errors.Join(err, own.profiles.finish())
}

// frameMark starts the lines that go test -json turns into events.
const frameMark = "\x16"

// frame makes text the output of a test of this name, with the verdict if there is one.
func frame(name, text, verdict string) string {
	text = frameMark + "=== RUN   " + name + "\n" + text
	if verdict != "" {
		text += frameMark + "--- " + verdict + ": " + name + "\n"
	}
	return text + frameMark + "=== NAME  \n"
}
