package main

import (
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/kernmeter/kernmeter/internal/capture"
	"github.com/kernmeter/kernmeter/internal/cli"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/spec/command"
)

// A subcommand is one of the things that kernmeter does. Help, refusals and completion all come from here.
type subcommand struct {
	name, operands, summary string
	// least and most count its operands; a negative most is no limit.
	least, most int
	// takes reports whether a flag has an effect. Those that it ignores are let through and not listed.
	takes   func(flag string) bool
	ignores []string
	run     func(o *command.Options, operands []string, stdout io.Writer) (passed bool, err error)
}

// timingFlags are for run alone.
var timingFlags = []string{
	"out", "resume", "against", "against-out", "decide-over", "profile", "benchtime", "budget", "seed", "best", "counters", "sustain", "minimize", "count", "timer",
}

// scriptFlags let a script that was written for a test binary start this command too.
var scriptFlags = []string{"run", "list-devices"}

var subcommands = []subcommand{
	{
		name: "init", operands: "FILE [KERNEL]", summary: "print a spec for the kernel, from its signature", least: 1, most: 2,
		takes: only(), ignores: []string{"device"}, run: printDraft,
	},
	{
		name: "check", operands: "[flags] SPEC...", summary: "compile and verify every point; time nothing", least: 1, most: -1,
		takes: allBut(slices.Concat(timingFlags, scriptFlags)...), ignores: append([]string{"count", "timer"}, scriptFlags...), run: check,
	},
	{
		name: "run", operands: "[flags] SPEC...", summary: "verify and time every point", least: 1, most: -1,
		takes: allBut(scriptFlags...), ignores: scriptFlags, run: measure,
	},
	{
		name: captureName, operands: "[flags] -- COMMAND...", summary: "profile a program, and write a spec for each of its main kernels", most: -1,
		takes: only(), run: refuseLateCapture,
	},
	{
		name: "devices", operands: "[flags]", summary: "list the devices, and the back ends that are missing",
		takes: only("device", "isolate"), ignores: append([]string{"v"}, scriptFlags...), run: listDevices,
	},
	{
		name: "schema", summary: "print the JSON Schema of specs, for an editor",
		takes: only(), ignores: []string{"device"}, run: printSchema,
	},
	{
		name: "completion", operands: "SHELL", summary: "print the script that completes words in bash, zsh or fish", least: 1, most: 1,
		takes: only(), ignores: []string{"device"}, run: printCompletion,
	},
}

func only(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}

func allBut(names ...string) func(string) bool {
	return func(name string) bool { return name != "version" && !slices.Contains(names, name) }
}

// find returns nil if there is no such subcommand.
func find(name string) *subcommand {
	if i := slices.IndexFunc(subcommands, func(s subcommand) bool { return s.name == name }); i >= 0 {
		return &subcommands[i]
	}
	return nil
}

// flags returns those that s takes, with their defaults.
func (s *subcommand) flags() *flag.FlagSet {
	if s.name == captureName {
		return captureFlags(&capture.Options{})
	}
	own := flag.NewFlagSet(s.name, flag.ContinueOnError)
	define(&command.Options{}).VisitAll(func(f *flag.Flag) {
		if s.takes(f.Name) {
			own.Var(f.Value, f.Name, f.Usage)
		}
	})
	return own
}

// refuse returns an error for a flag that s does not take, or the wrong number of operands.
func (s *subcommand) refuse(given *flag.FlagSet, operands []string) (err error) {
	if len(operands) < s.least || s.most >= 0 && len(operands) > s.most {
		return fmt.Errorf("want kernmeter %s %s; kernmeter -h has an example", s.name, s.operands)
	}
	given.Visit(func(f *flag.Flag) {
		switch {
		case err != nil, s.takes(f.Name), slices.Contains(s.ignores, f.Name):
		case s.name == "check":
			err = fmt.Errorf("check times nothing, so -%s is only for run", f.Name)
		default:
			err = fmt.Errorf("%s does not take -%s; kernmeter %[1]s -h lists what it takes", s.name, f.Name)
		}
	})
	return err
}

func printDraft(o *command.Options, operands []string, stdout io.Writer) (passed bool, err error) {
	file, kernel := operands[0], append(operands, "")[1]
	text, err := command.Draft(o, file, kernel)
	if err == nil {
		_, err = io.WriteString(stdout, text)
	}
	return true, err
}

func check(o *command.Options, specs []string, stdout io.Writer) (passed bool, err error) {
	o.VerifyOnly, o.Rounds = true, min(o.Rounds, 1)
	return measure(o, specs, stdout)
}

// switchValue matches what was meant for the switch before it, and is no spec.
var switchValue = regexp.MustCompile(`^(true|false|\w+__\w+\.(sum|avg|min|max|pct|ratio)\b[\w.,]*)$`)

func measure(o *command.Options, specs []string, _ io.Writer) (passed bool, err error) {
	if i := slices.IndexFunc(specs, switchValue.MatchString); i >= 0 {
		return false, fmt.Errorf("unexpected argument %q: a switch takes its value after =, as in -isolate=false or -counters=NAME", specs[i])
	}
	return command.Run(o, specs)
}

func listDevices(o *command.Options, _ []string, stdout io.Writer) (passed bool, err error) {
	return true, command.Devices(o, stdout)
}

func printSchema(_ *command.Options, _ []string, stdout io.Writer) (passed bool, err error) {
	_, err = io.WriteString(stdout, spec.Schema)
	return true, err
}

func printCompletion(_ *command.Options, operands []string, stdout io.Writer) (passed bool, err error) {
	return true, cli.WriteScript(stdout, "kernmeter", operands[0])
}
