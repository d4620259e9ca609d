package runner

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/pattern"
	"github.com/kernmeter/kernmeter/internal/space"
)

// settings are the flags that the harness adds, and those of package testing
// that it acts on.
type settings struct {
	listDevices   bool
	devices       []string
	axes          space.Overrides
	out           string
	resume        bool
	shard         shard
	against       string
	againstOut    string
	launchTimeout time.Duration
	isolate       bool
	timer         string
	profile       string

	given map[string]bool // the flags on the command line, less any "test."
}

// The flags exist before Main is called, since a TestMain may parse its own first.
var commandLine = func() *settings {
	s := &settings{axes: space.Overrides{}, given: map[string]bool{}}
	if testing.Testing() {
		s.register(flag.CommandLine)
	}
	return s
}()

func (s *settings) register(flags *flag.FlagSet) {
	flags.BoolVar(&s.listDevices, "list-devices", false, "list the devices, and the back ends that are missing")
	flags.Func("device", "use the devices whose id contains one of these `words`, such as pocl,cuda0", s.addDevices)
	flags.Var(s.axes, "axis", "replace an axis's values, as in `n=1000,64Ki,2^20` or n=1Ki..1Mi; repeatable")
	flags.StringVar(&s.out, "out", "", "store the results in `file` too")
	flags.BoolVar(&s.resume, "resume", false, "measure only what the -out file lacks")
	flags.Var(&s.shard, "shard", "measure one of several equal parts, such as `2/8`")
	flags.StringVar(&s.against, "against", "", "alternate rounds with this other `binary` of the same benchmarks")
	flags.StringVar(&s.againstOut, "against-out", "", "store the results of -against in `file`")
	flags.DurationVar(&s.launchTimeout, "launch-timeout", 10*time.Second, "fail a point whose launch takes longer; 0 is no limit")
	// compute-sanitizer does not follow a process that Go starts, so it would check no worker.
	flags.BoolVar(&s.isolate, "isolate", !device.UnderSanitizer(), "run kernels in worker processes; -isolate=false is for debuggers and vendors' profilers")
	flags.StringVar(&s.timer, "timer", "", "force CUDA's `timer`: cupti or events")
	flags.StringVar(&s.profile, "profile", "", "write trace.json and device.pprof to `folder`, and print a table of the kernels")
}

func (s *settings) addDevices(list string) error {
	for word := range strings.SplitSeq(list, ",") {
		if word = strings.TrimSpace(word); word != "" {
			s.devices = append(s.devices, word)
		}
	}
	return nil
}

const testPrefix = "test."

func parseFlags() (*settings, error) {
	// A test binary takes -bench and -count as go test does, without the prefix.
	flag.VisitAll(func(f *flag.Flag) {
		if short, ok := strings.CutPrefix(f.Name, testPrefix); ok && flag.Lookup(short) == nil {
			flag.Var(f.Value, short, f.Usage)
		}
	})
	flag.Usage = usage
	if !flag.Parsed() {
		flag.Parse()
	}
	if flag.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q, after which no flag is read: packages come before "+
			"the harness's flags, and a switch is turned off as in -isolate=false", flag.Arg(0))
	}
	flag.Visit(func(f *flag.Flag) { commandLine.given[strings.TrimPrefix(f.Name, testPrefix)] = true })
	return commandLine, nil
}

// usage keeps a mistyped flag's message on the screen, where eighty flags
// would push it off.
func usage() {
	if !slices.ContainsFunc(os.Args[1:], func(arg string) bool { return slices.Contains([]string{"h", "help"}, strings.TrimLeft(arg, "-")) }) {
		fmt.Fprintln(os.Stderr, "Run with -help (under go test, -args -help) for the flags.")
		return
	}
	short := flag.NewFlagSet("", flag.ContinueOnError)
	flag.VisitAll(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, testPrefix) {
			short.Var(f.Value, f.Name, f.Usage)
			short.Lookup(f.Name).DefValue = f.DefValue
		}
	})
	short.PrintDefaults()
}

// testFlag returns the value of one of package testing's flags.
func testFlag(name string) string { return flag.Lookup(testPrefix + name).Value.String() }

func (*settings) verbose() bool { return testFlag("v") != "false" }

// json reports whether go test is turning the output into events.
func (*settings) json() bool { return testFlag("v") == "test2json" }

func (*settings) rounds() int {
	count, _ := strconv.Atoi(testFlag("count")) // at worst the largest int
	return count
}

func (*settings) benchmarking() bool {
	bench := testFlag("bench")
	return bench != "" && bench != pattern.Nothing && testFlag("list") == "" && testFlag("fuzzworker") == "false"
}

// benchtime returns -benchtime, which package testing has checked, or zeros.
func (s *settings) benchtime() (duration time.Duration, ops int) {
	if !s.given["benchtime"] {
		return 0, 0
	}
	text := testFlag("benchtime")
	if count, ok := strings.CutSuffix(text, "x"); ok {
		ops, _ = strconv.Atoi(count)
		return 0, ops
	}
	duration, _ = time.ParseDuration(text)
	return duration, 0
}

// watchdog returns how long a launch may take on a device; 0 is no limit.
func (s *settings) watchdog(dev device.Info) time.Duration {
	const checkerSlowdown = 30
	if dev.Checked && !s.given["launch-timeout"] {
		return checkerSlowdown * s.launchTimeout
	}
	return s.launchTimeout
}

func (s *settings) check() error {
	switch {
	case s.timer != "" && s.timer != device.TimerCUPTI && s.timer != device.TimerEvents:
		return fmt.Errorf("-timer %q: want %s or %s", s.timer, device.TimerCUPTI, device.TimerEvents)
	case s.launchTimeout < 0:
		return fmt.Errorf("-launch-timeout %v is negative; 0 is no limit", s.launchTimeout)
	case s.benchmarking():
		return s.checkBenchmarking()
	case s.listDevices, testFlag("list") != "", testFlag("fuzzworker") == "true":
		return nil
	}
	for _, name := range []string{"axis", "out", "resume", "shard", "against", "against-out", "profile"} {
		if f := flag.Lookup(name); f.Value.String() != f.DefValue {
			return fmt.Errorf("-%s is for benchmarks: add `-bench .` to run them all", name)
		}
	}
	return nil
}

func (s *settings) checkBenchmarking() error {
	switch {
	case s.rounds() < 1:
		return errors.New("-count=0 asks for no rounds")
	case s.resume && s.out == "":
		return errors.New("-resume needs -out, the file to complete")
	case (s.against == "") != (s.againstOut == ""):
		return errors.New("-against and -against-out go together: the other build, and the file for its results")
	case s.against != "" && !s.isolate:
		return errors.New("-against starts another binary, so it cannot go with -isolate=false")
	case testFlag("trace") != "" && s.isolate:
		return errors.New("-trace follows one process: add -isolate=false, or use -profile for a trace of the device")
	}
	for _, name := range []string{"bench", "skip", "run"} {
		if _, err := pattern.Parse(testFlag(name)); err != nil {
			return fmt.Errorf("-%s %q: %w", name, testFlag(name), err)
		}
	}
	return nil
}

// typedFlags returns the command line as the user would type it again, less
// what go test adds of its own.
func typedFlags() string {
	added := []string{"paniconexit0", "timeout", "testlogfile", "gocoverdir", "outputdir", "fuzzcachedir"}
	var words []string
	for _, arg := range os.Args[1:] {
		if flagged, ok := strings.CutPrefix(arg, "-"+testPrefix); ok {
			name, _, assigned := strings.Cut(flagged, "=")
			if name == "paniconexit0" || assigned && slices.Contains(added, name) {
				continue
			}
			arg = "-" + strings.TrimSuffix(flagged, "=true")
		}
		words = append(words, arg)
	}
	return shellescape.QuoteCommand(words)
}

// workerFlags returns the flags that undo, for a worker, all that is the
// supervisor's to do. Package testing is verbose there so that it writes whole
// lines and says what it starts.
func workerFlags() map[string]string {
	flags := map[string]string{
		"test.run": pattern.Nothing, "test.bench": "", "test.skip": "", "test.fuzz": "", "test.list": "",
		"test.count": "1", "test.cpu": "", "test.v": "true", "test.shuffle": "off", "test.failfast": "false",
		"test.timeout": "0", "test.testlogfile": "", "test.trace": "", "test.coverprofile": "",
		"test.gocoverdir": testFlag("gocoverdir"),
	}
	for _, name := range profileFlags {
		flags[testPrefix+name] = ""
	}
	return flags
}
