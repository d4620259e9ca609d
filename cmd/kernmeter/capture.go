package main

import (
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/kernmeter/kernmeter/internal/capture"
	"github.com/kernmeter/kernmeter/internal/console"
	"github.com/kernmeter/kernmeter/internal/spec/command"
)

// Capture is read apart from the other subcommands: all words from the program's name on are the
// program's, and so is the exit status.
const captureName = "capture"

func captureFlags(o *capture.Options) *flag.FlagSet {
	flags := flag.NewFlagSet(captureName, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	o.Define(flags)
	return flags
}

func runCapture(args []string, stdout, stderr io.Writer) (status int) {
	var o capture.Options
	flags := captureFlags(&o)
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, err = io.WriteString(stdout, help(find(captureName)))
	case err != nil:
		err = fmt.Errorf("%w; kernmeter capture -h lists the flags, and the program's own go after its name", err)
	case flags.NArg() == 0:
		err = errors.New("want kernmeter capture [flags] -- COMMAND...; kernmeter -h has an example")
	default:
		var engine command.Options
		define(&engine) // for the defaults
		status, err = capture.Run(&o, &engine, flags.Args(), stderr)
	}
	if own := console.ExitStatus(stderr, true, err); status == 0 {
		return own
	}
	return status
}

func refuseLateCapture(*command.Options, []string, io.Writer) (passed bool, err error) {
	return false, errors.New("capture must be the first word, with its flags after it")
}
