// Kernmeter verifies and times a CUDA or OpenCL kernel from a short spec file, with no Go.
// docs/command.md is its manual.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/kernmeter/kernmeter/internal/cli"
	"github.com/kernmeter/kernmeter/internal/console"
	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/spec/command"
	"github.com/kernmeter/kernmeter/internal/worker"
)

func main() {
	if worker.Called() {
		os.Exit(command.Serve())
	}
	if len(os.Args) > 1 && os.Args[1] == captureName {
		os.Exit(runCapture(os.Args[2:], os.Stdout, os.Stderr))
	}
	passed, err := run(os.Args[1:], os.Stdout)
	os.Exit(console.ExitStatus(os.Stderr, passed, err))
}

// define returns the flags of all subcommands together, since they may stand before its name.
func define(o *command.Options) *flag.FlagSet {
	flags := flag.NewFlagSet("kernmeter", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	o.Define(flags)
	flags.StringVar(&o.Bench, "bench", ".", "take only the points that match this `pattern`: a regular expression for each level of a name")
	flags.StringVar(&o.Skip, "skip", "", "leave out the points that match this `pattern`")
	flags.IntVar(&o.Rounds, "count", 1, "take `n` samples of each point, each in its own process; without it, the best choices get more until they are decided")
	flags.Var(&o.Benchtime, "benchtime", "the `length` of one sample, such as 50ms or 100x; without it, a sample ends once it is steady")
	flags.BoolVar(&o.Verbose, "v", false, "also name each point that is skipped or has a warning")
	flags.BoolVar(&o.FailFast, "failfast", false, "stop at the first failure")
	flags.BoolVar(&o.JSON, "json", false, "write one JSON object a line, for each sample, failure and skip")
	flags.BoolVar(&o.Short, "short", false, "make the name short true in expressions")
	flags.String("run", "", "ignored")
	flags.Bool("version", false, "print the version")
	flags.Lookup("against").Usage = "alternate rounds with an old version: the `path` of a spec, of a kernel's source, or of a folder of specs"
	return flags
}

func run(args []string, stdout io.Writer) (passed bool, err error) {
	if len(args) > 0 && args[0] == cli.CompleteWord {
		return true, complete(args[1:], stdout)
	}
	var o command.Options
	flags := define(&o)
	words, err := cli.Parse(flags, args)
	flags.Visit(func(f *flag.Flag) { o.Given[f.Name] = true })
	name, operands := append(words, "")[0], words[min(1, len(words)):]
	s := find(name)
	switch {
	case name == "help":
		_, err = io.WriteString(stdout, help(find(append(operands, "")[0])))
	case errors.Is(err, flag.ErrHelp):
		_, err = io.WriteString(stdout, help(s))
	case err != nil && s != nil:
		err = fmt.Errorf("%w; kernmeter %s -h lists the flags", err, name)
	case err != nil:
		err = fmt.Errorf("%w; kernmeter run -h lists the flags", err)
	case o.Given["version"], name == "version":
		_, err = fmt.Fprintln(stdout, cli.Version("kernmeter", origin.Stamp))
	case o.ListDevices && o.JSON:
		err = errors.New("-list-devices does not take -json")
	case o.ListDevices:
		return listDevices(&o, nil, stdout)
	case s != nil:
		if err = s.refuse(flags, operands); err == nil {
			return s.run(&o, operands, stdout)
		}
	default:
		if len(args) == 0 {
			fmt.Fprint(os.Stderr, help(nil))
		}
		err = errors.New("want init FILE [KERNEL], check SPEC..., run SPEC..., capture COMMAND... or devices; kernmeter -h has an example")
	}
	return err == nil, err
}
