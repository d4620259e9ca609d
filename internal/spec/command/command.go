// Package command is the front end for spec files and Python files: all that the kernmeter command does once
// its flags are read. It measures nothing itself.
package command

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/kernmeter/kernmeter/internal/compile"
	"github.com/kernmeter/kernmeter/internal/console"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/runner"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// Options are the command's flags.
type Options struct {
	runner.Options
	JSON, Short bool
}

// Devices prints the devices, and the back ends that are missing.
func Devices(o *Options, stdout io.Writer) error {
	self, err := ownBinary()
	if err != nil {
		return err
	}
	text, err := o.DescribeDevices(context.Background(), self)
	if err == nil {
		_, err = io.WriteString(stdout, text)
	}
	return err
}

func ownBinary() (*worker.Executable, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return worker.NewExecutable(path, nil)
}

// An input is the files of a run, all of one kind.
type input interface {
	// languages are those that a device must build.
	languages() []device.Language
	// builds returns the files' build and then that of -against, without their sinks and results
	// files. It refuses files with mistakes, and may drop devices that they have no use for.
	builds(ctx context.Context, o *Options, self worker.Starter, devices *runner.Devices) ([]runner.Build, error)
	io.Closer
}

// Run measures the specs or the Python sweeps in these files, or with VerifyOnly checks them. It reports whether
// every point passed or was skipped.
func Run(o *Options, files []string) (passed bool, err error) {
	if err := o.Check(); err != nil {
		return false, err
	}
	read := readSpecs
	if slices.ContainsFunc(files, isPython) {
		read = readPython
	}
	in, err := read(o, files)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	stdout, err := worker.DupStdout()
	if err != nil {
		return false, err
	}
	from := origin.Find(false)
	o.CommandLine = runner.CommandLine(os.Args[1:], from.Dir)
	screen, sink := o.output(stdout, from)
	ctx, stop := from.Interruptible()
	defer stop()
	defer screen.Close()

	self, err := ownBinary()
	if err != nil {
		return false, err
	}
	o.Languages = in.languages()
	devices, err := o.FindDevices(ctx, self)
	if err != nil {
		return false, err
	}
	builds, err := in.builds(ctx, o, self, &devices)
	if err != nil {
		return false, err
	}
	verified := false
	counting := record.SinkFunc(func(r record.Record) error {
		_, passed := r.(record.Verified)
		verified = verified || passed
		return sink.Write(r)
	})
	builds[0].Sink, builds[0].Out = counting, from.Abs(o.Out)
	builds[0].Keep, o.Confirm = !o.Given["out"] && o.Out == "", true
	if o.Against != "" {
		builds[1].Sink, builds[1].Out = screen.Against(), from.Abs(o.AgainstOut)
	}
	o.Dir, o.Profile, o.Best = from.Dir, from.Abs(o.Profile), from.Abs(o.Best)
	run, err := runner.Prepare(ctx, &o.Options, devices, builds...)
	if err != nil {
		return false, err
	}
	passed, err = run.Measure(ctx)
	if o.VerifyOnly && o.CompileFor == nil && passed && err == nil && !verified {
		passed, err = false, screen.Print(record.CommentText("error", "nothing was verified, since every point was skipped"))
	}
	return passed, errors.Join(err, run.Close())
}

// output chooses among result text, tables and JSON. With JSON, what is for people goes to
// standard error.
func (o *Options) output(stdout io.Writer, from origin.Origin) (*console.Console, record.Sink) {
	style := console.Options{Verbose: o.Verbose, MoreRounds: "-count=10"}
	if o.JSON {
		if from.Stdout == origin.Terminal { // where a bar would cut into the lines
			from.Stderr = origin.Elsewhere
		}
		from.Stdout = from.Stderr
		screen, lines := console.New(os.Stderr, from, style), record.NewJSON(stdout)
		brief := screen.Brief(false)
		return screen, record.SinkFunc(func(r record.Record) error { return errors.Join(lines.Write(r), brief.Write(r)) })
	}
	screen := console.New(stdout, from, style)
	if from.Stdout == origin.Terminal || o.VerifyOnly {
		return screen, screen.Brief(true)
	}
	return screen, screen
}

// check refuses specs with mistakes, and a run with no device.
func (o *Options) check(ctx context.Context, versions []*specSet, devices runner.Devices) error {
	signatures, stop := compile.Signatures(ctx, devices.Refs, compile.Options{Timeout: o.BuildTimeout})
	defer stop()
	filter, err := o.Filter()
	for i := 0; i < len(versions) && err == nil; i++ {
		err = versions[i].check(devices, o.Axes, filter, signatures)
	}
	if err == nil && len(devices.Refs) == 0 {
		return errors.New("no device here can run these sources, and kernmeter devices says what is missing: " +
			"a CUDA source needs a card, or -compile-for sm_90 to only compile it; an OpenCL source needs a runtime")
	}
	return err
}
