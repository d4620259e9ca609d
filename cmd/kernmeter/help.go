package main

import (
	"flag"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/kernmeter/kernmeter/internal/cli"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/spec/command"
)

const example = `
For example, with the kernels scale and scale_plain in scale.cu:

  kernmeter init scale.cu scale > scale.toml    # then edit it, to say:

      source = "scale.cu"
      kernel = "scale"
      threads = ["n"]
      block = ["block"]

      [axes]                      # conditions
      n = "64Ki..16Mi"
      [tune]                      # choices, of which the best is named
      block = [128, 256, 512]

      [args]                      # the kernel's parameters
      x = { in = "random", count = "n" }                           # or in = "x.npy"
      y = { out = "reference", count = "n", tolerance = "auto" }   # or out = "y.npy"
      n = "n"

      [reference]                 # a trusted kernel
      kernel = "scale_plain"

  kernmeter run scale.toml -count 10 -out results/scale.txt
  benchplot results/

Or start from a program that launches the kernel, with no spec to write:

  kernmeter capture -- ./app --its --flags
  kernmeter run captured/scale.toml

Flags may stand before or after the specs. kernmeter run -h lists those of run.
`

// help returns the text for a subcommand, or with nil for the whole command.
func help(s *subcommand) string {
	var text strings.Builder
	if s == nil {
		text.WriteString("kernmeter verifies and times CUDA and OpenCL kernels.\n\n")
		for _, s := range subcommands {
			fmt.Fprintf(&text, "  kernmeter %-30s %s\n", s.name+" "+s.operands, s.summary)
		}
		return text.String() + example
	}
	fmt.Fprintf(&text, "kernmeter %s %s\n    %s\n\n", s.name, s.operands, s.summary)
	flags := s.flags()
	flags.SetOutput(&text)
	flags.PrintDefaults()
	return strings.TrimRight(text.String(), "\n") + "\n"
}

// deviceID matches the first word of a device's entry in kernmeter devices.
var deviceID = regexp.MustCompile(`(?m)^(host|[a-z-]+\d+):`)

// complete answers a shell's script.
func complete(typed []string, stdout io.Writer) error {
	operands, _ := cli.Parse(define(&command.Options{}), typed[:max(0, len(typed)-1)]) // the last flag may lack its value yet
	name := append(operands, "")[0]
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	if s := find(name); s != nil {
		flags = s.flags()
	}
	return cli.Completer{Flags: flags, Values: func(flag string) []string {
		switch {
		case name == "", name == "help":
			return lists.Map(subcommands, func(s subcommand) string { return s.name })
		case name == "completion":
			return cli.Shells()
		case flag == "device":
			var listed strings.Builder
			_, _ = run([]string{"devices"}, &listed) // whatever it lists is offered
			return lists.Map(deviceID.FindAllStringSubmatch(listed.String(), -1), func(match []string) string { return match[1] })
		}
		return map[string][]string{"timer": {"cupti", "events"}, "minimize": {"time", "energy"}}[flag]
	}}.Write(stdout, typed)
}
