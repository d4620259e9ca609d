package runner

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/compare"
	"github.com/kernmeter/kernmeter/internal/compile"
	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// Options are what the user asks of a run, in either front end.
type Options struct {
	// These have flags of the same meaning, which [Options.Define] makes.
	ListDevices    bool
	Devices        []string
	Axes           space.Overrides
	Out            string
	Resume         bool
	Shard          Shard
	Against        string
	AgainstOut     string
	Gate           *compare.Gate // of -decide-over; nil for off
	LaunchTimeout  time.Duration
	BuildTimeout   time.Duration
	Sanitize       time.Duration
	CompileFor     []string
	Isolate        bool
	Timer          string
	Profile        string
	Dir            string // in which the command was typed
	Budget         Amount
	Seed           uint64
	Best           string
	Counters       *measure.CounterOptions // nil without the flag
	Sustain        time.Duration
	MinimizeEnergy bool

	// These are go test's flags, which the other front end defines for itself.
	Bench, Skip string
	Rounds      int
	Benchtime   Amount
	Verbose     bool
	FailFast    bool

	// Languages, if set, are all that the sweeps have sources in. Without -device, a runtime
	// that builds none of them is then not even loaded.
	Languages []device.Language
	// Confirm has the finalists confirmed by default, and not only for -best or after a search.
	Confirm bool
	// VerifyOnly checks each point once and times nothing.
	VerifyOnly bool
	// CommandLine is the flags for the record, from [CommandLine].
	CommandLine string
	// Given holds the names of the flags that were typed.
	Given map[string]bool
}

// Define adds the flags that both front ends share.
func (o *Options) Define(flags *flag.FlagSet) {
	o.Axes, o.Given = space.Overrides{}, map[string]bool{}
	flags.BoolVar(&o.ListDevices, "list-devices", false, "list the devices, and the back ends that are missing")
	flags.Func("device", "use the devices whose id contains one of these `words`, such as pocl,cuda0", func(list string) error {
		o.Devices = append(o.Devices, strings.Fields(strings.ReplaceAll(list, ",", " "))...)
		return nil
	})
	flags.Var(o.Axes, "axis", "replace an axis's values, as in `n=1000,64Ki,2^20` or n=1Ki..1Mi; repeatable")
	flags.StringVar(&o.Out, "out", "", "store the results in `file` too")
	flags.BoolVar(&o.Resume, "resume", false, "measure only what the -out file lacks")
	flags.Var(&o.Shard, "shard", "measure one of several equal parts, such as `2/8`")
	flags.StringVar(&o.Against, "against", "", "alternate rounds with this other `binary` of the same benchmarks")
	flags.StringVar(&o.AgainstOut, "against-out", "", "store the results of -against in `file`")
	o.defineGate(flags)
	flags.DurationVar(&o.LaunchTimeout, "launch-timeout", 10*time.Second, "fail a point whose launch takes longer; 0 is no limit")
	flags.DurationVar(&o.BuildTimeout, "build-timeout", 5*time.Minute, "fail a point whose compilation takes longer; 0 is no limit")
	flags.DurationVar(&o.Sanitize, "sanitize", time.Minute, "give each sanitizer this `long` for each benchmark, in a check or for the winners of -best; 0 runs none")
	flags.Func("compile-for", "only compile each point's CUDA source, for these `architectures`, such as sm_90a,sm_80; needs no card", o.addArchitectures)
	// compute-sanitizer does not follow a process that Go starts, so it would check no worker.
	flags.BoolVar(&o.Isolate, "isolate", !device.UnderSanitizer(), "run kernels in worker processes; -isolate=false is for debuggers and vendors' profilers")
	flags.StringVar(&o.Timer, "timer", "", "force CUDA's `timer`: cupti or events")
	flags.StringVar(&o.Profile, "profile", "", "write trace.json and device.pprof to `folder`, and print a table of the kernels")
	o.defineSearch(flags)
	flags.BoolFunc("counters", "after timing, read hardware counters and say what limits each point; -counters=NAME,NAME reads these of CUPTI's metrics too", o.setCounters)
	flags.DurationVar(&o.Sustain, "sustain", 0, "hold each point's load for this `long` first, and then time it, with its energy")
	flags.Func("minimize", "choose winners by this `quantity`: time, or with -sustain, energy", o.setMinimize)
}

// Check refuses options that are wrong by themselves or together, and sets those that
// follow from others.
func (o *Options) Check() error {
	switch {
	case o.Timer != "" && o.Timer != device.TimerCUPTI && o.Timer != device.TimerEvents:
		return fmt.Errorf("-timer %q: want %s or %s", o.Timer, device.TimerCUPTI, device.TimerEvents)
	case o.LaunchTimeout < 0:
		return fmt.Errorf("-launch-timeout %v is negative; 0 is no limit", o.LaunchTimeout)
	case o.Sanitize < 0:
		return fmt.Errorf("-sanitize %v is negative; 0 runs no sanitizer", o.Sanitize)
	case o.Sustain < 0:
		return fmt.Errorf("-sustain %v is negative", o.Sustain)
	case o.MinimizeEnergy && o.Sustain == 0:
		return errors.New("-minimize energy needs -sustain, such as -sustain 1s: only a long sample shows its energy")
	case o.BuildTimeout < 0:
		return fmt.Errorf("-build-timeout %v is negative; 0 is no limit", o.BuildTimeout)
	case o.CompileFor != nil && (o.Out != "" || o.Against != "" || o.Profile != "" || o.Devices != nil || o.Sustain > 0):
		return errors.New("-compile-for measures nothing and uses no device, so it cannot go with -out, -against, -profile, -sustain or -device")
	case o.Rounds < 1:
		return errors.New("-count=0 asks for no rounds")
	case o.Resume && o.Out == "":
		return errors.New("-resume needs -out, the file to complete")
	case (o.Against == "") != (o.AgainstOut == ""):
		return errors.New("-against and -against-out go together: the other build, and the file for its results")
	case o.Against == "" && (o.Given["decide-over"] || o.Given["against-dir"]):
		return errors.New("-decide-over and -against-dir need -against, the other version")
	case o.Against != "" && !o.Isolate:
		return errors.New("-against starts another binary, so it cannot go with -isolate=false")
	}
	if o.CompileFor != nil {
		o.VerifyOnly, o.Rounds = true, 1
	}
	_, err := o.Filter()
	return cmp.Or(err, o.checkSearch(), compile.CheckEnvironment())
}

func (o *Options) addArchitectures(list string) error {
	archs := strings.Fields(strings.ReplaceAll(list, ",", " "))
	if len(archs) == 0 {
		return errors.New("want an architecture, such as sm_90a")
	}
	for _, arch := range archs {
		if _, err := backends.Absent(arch); err != nil {
			return err
		}
		if !slices.Contains(o.CompileFor, arch) {
			o.CompileFor = append(o.CompileFor, arch)
		}
	}
	return nil
}

// CommandLine returns the arguments as they could be typed again in dir. Results are passed
// on, so it gives paths from there, and not from the machine's root.
func CommandLine(args []string, dir string) string {
	words := slices.Clone(args)
	for i, arg := range args {
		flagName, value := "", arg
		if strings.HasPrefix(arg, "-") {
			flagName, value, _ = strings.Cut(arg, "=")
		} else if i > 0 && strings.HasPrefix(args[i-1], "-") {
			flagName = args[i-1]
		}
		// A pattern may start with a slash too.
		isPattern := slices.Contains([]string{"bench", "skip", "run", "fuzz"}, strings.TrimLeft(flagName, "-"))
		if relative, err := filepath.Rel(dir, value); err == nil && filepath.IsAbs(value) && !isPattern {
			words[i] = strings.TrimSuffix(arg, value) + relative
		}
	}
	return shellescape.QuoteCommand(words)
}

// Filter returns -bench and -skip.
func (o *Options) Filter() (space.Filter, error) { return space.ParseFilter(o.Bench, o.Skip) }

// Selector returns a function that reports whether -bench and -skip leave a point, by its full name.
func (o *Options) Selector() func(name string) bool {
	filter, _ := o.Filter() // Check has refused a bad one
	return func(name string) bool {
		levels := strings.Split(name, "/")
		matches := func(alternative []*regexp.Regexp) bool {
			return slices.EqualFunc(alternative, levels[:min(len(alternative), len(levels))], (*regexp.Regexp).MatchString)
		}
		return (filter.Match == nil || slices.ContainsFunc(filter.Match, matches)) && !slices.ContainsFunc(filter.Skip, matches)
	}
}

// LaunchTimeoutOn returns how long a launch may take on a device; 0 is no limit.
func (o *Options) LaunchTimeoutOn(on device.Info) time.Duration {
	const checkerSlowdown = 30 // which makes the default five minutes
	if on.Checked && !o.Given["launch-timeout"] {
		return checkerSlowdown * o.LaunchTimeout
	}
	return o.LaunchTimeout
}

// Sampling names the options that change what a sample is.
func (o *Options) Sampling() string {
	text := fmt.Sprintf("-benchtime=%v -isolate=%t", &o.Benchtime, o.Isolate)
	if o.Sustain > 0 {
		text += fmt.Sprint(" -sustain=", o.Sustain)
	}
	if o.MinimizeEnergy {
		text += " -minimize=energy"
	}
	return text
}

// An Amount is a time or a count, as -benchtime and -budget take. The zero value is neither.
type Amount struct {
	Duration time.Duration
	Count    int
}

func (b *Amount) String() string {
	switch {
	case b.Count > 0:
		return fmt.Sprint(b.Count, "x")
	case b.Duration > 0:
		return b.Duration.String()
	}
	return "auto"
}

// Set reads an amount as go test reads -benchtime.
func (b *Amount) Set(text string) (err error) {
	*b = Amount{}
	if count, ok := strings.CutSuffix(text, "x"); ok {
		b.Count, err = strconv.Atoi(count)
	} else {
		b.Duration, err = time.ParseDuration(text)
	}
	if err != nil || b.Count <= 0 && b.Duration <= 0 {
		return errors.New("want a time such as 50ms, or a count such as 100x")
	}
	return nil
}

// Searches reports whether the run has a budget.
func (o *Options) Searches() bool { return o.Budget != Amount{} }

// confirms reports whether the finalists get more rounds than the rest. With -count, with -against
// and in one process, a run is as long as the user said, unless it must write winners.
func (o *Options) confirms() bool {
	return o.Best != "" || (o.Confirm || o.Searches()) && !o.VerifyOnly && !o.Given["count"] && o.Against == "" && o.Isolate
}

// defineSearch adds the flags of a search.
func (o *Options) defineSearch(flags *flag.FlagSet) {
	flags.Var(&o.Budget, "budget", "search the tunable axes, for this `long` in all (5m), or this many points for each device and set of conditions (200x)")
	flags.Uint64Var(&o.Seed, "seed", 0, "the search's `seed`; without one it is random, and recorded")
	flags.StringVar(&o.Best, "best", "", "confirm the winners, and add them to `file`, as .json or as a C header (.h)")
}

func (o *Options) checkSearch() error {
	switch extension := filepath.Ext(o.Best); {
	case o.Best != "" && extension != ".json" && extension != ".h":
		return fmt.Errorf("-best %s: want a name that ends in .json or .h", o.Best)
	case o.VerifyOnly && (o.Searches() || o.Best != ""):
		return errors.New("-budget and -best need timings, and this run only verifies")
	case o.Searches() && o.Against != "":
		return errors.New("-budget cannot go with -against: search first, then compare the winner with -axis")
	case o.Given["seed"] && !o.Searches():
		return errors.New("-seed is the seed of a search: add -budget")
	}
	return nil
}

// SearchUnit is that of the figure by which choices are ranked.
func (o *Options) SearchUnit() string {
	if o.MinimizeEnergy {
		return analysis.UnitEnergy
	}
	return workload.TimeUnit
}

func (o *Options) setMinimize(quantity string) error {
	if o.MinimizeEnergy = quantity == "energy"; !o.MinimizeEnergy && quantity != "time" {
		return errors.New("want time or energy")
	}
	return nil
}

// setCounters takes -counters, which is a switch or a list of metrics.
func (o *Options) setCounters(value string) error {
	const maxMetrics = 24 // which keeps a result line under the 64 KiB that its readers take
	on, err := strconv.ParseBool(value)
	if err == nil && !on {
		o.Counters = nil
		return nil
	}
	if o.Counters == nil {
		o.Counters = &measure.CounterOptions{}
	}
	if err == nil {
		return nil
	}
	for metric := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
		if !counter.Metric.MatchString(metric) {
			return fmt.Errorf("%q is not the name of a metric, such as %s", metric, exampleMetric)
		}
		if !slices.Contains(o.Counters.Metrics, metric) {
			o.Counters.Metrics = append(o.Counters.Metrics, metric)
		}
	}
	if len(o.Counters.Metrics) > maxMetrics {
		return fmt.Errorf("more than the limit of %d metrics", maxMetrics)
	}
	return nil
}

// exampleMetric shows in messages how a metric is named.
const exampleMetric = "lts__t_sectors_op_read.sum"
