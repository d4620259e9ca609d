// Package record holds what a run finds out, as typed records, and the text format
// that stores them. docs/format.md is that format's contract.
//
// The runner emits records to a [Sink]: a [File], the console, or a test. The package
// imports no device code, so that benchplot builds for any system.
package record

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
)

// A Record is one fact about a run: any of the types below, or a [Keys].
type Record any

// A Sink takes a run's records in order. An error ends the run.
type Sink interface {
	Write(Record) error
}

// A SinkFunc is a function as a [Sink].
type SinkFunc func(Record) error

func (f SinkFunc) Write(r Record) error { return f(r) }

// A Field is a key and its value.
type Field struct{ Key, Value string }

// A Name identifies a point. A plain Go benchmark has no Device and no Axes, and a
// failure outside any point has only Full.
type Name struct {
	Full      string // as in a result line
	Benchmark string // all that comes before the device
	Device    string // its id
	Axes      []Field
}

// ShortName returns a benchmark's name without "Benchmark".
func ShortName(benchmark string) string { return strings.TrimPrefix(benchmark, "Benchmark") }

// A Header starts a run.
type Header struct {
	Date                   time.Time
	Commit, CPU, Go, Flags string
	Sampling               string // the settings that samples must share to be pooled
	Shard                  string // such as 2/8; empty for a whole run
	Counters               bool   // its samples may have counters
}

// A Tune names the axes of a benchmark that are choices, not conditions.
type Tune struct {
	Benchmark string
	Axes      []string
}

// A Sample is one timing of a point, under the last [Keys].
type Sample struct {
	Name     Name
	Ops      int
	Figures  []Figure // on a device, ns/op first
	CoreMHz  int      // the card's mean clock, in the run that takes it; a file has that in [Clocks]
	HeldDown bool     // the card had not recovered from throttling
	Earlier  bool     // it is in the file that this run resumes
}

// Check refuses a sample of a device with a figure that cannot have been measured.
func (s Sample) Check() error {
	if s.Ops < 1 || len(s.Figures) == 0 && s.Name.Device != "" {
		return fmt.Errorf("the sample has %d ops and %d figures", s.Ops, len(s.Figures))
	}
	for _, f := range s.Figures {
		if (!(f.Value > 0) || math.IsInf(f.Value, 0)) && s.Name.Device != "" {
			return fmt.Errorf("the sample reads %v %s", f.Value, f.Unit)
		}
	}
	return nil
}

// A Figure is one value of a sample.
type Figure struct {
	Value float64
	Unit  string
}

// A Failure ends a point, or a benchmark outside any point.
type Failure struct {
	Name  Name
	Cause string // a headline, and perhaps more lines
	// Outcome is the kind of failure, where that is known.
	Outcome TryOutcome
	// Retry says that the point may not be to blame, so that -resume tries it again.
	// A later sample of the point then cancels the failure.
	Retry   bool
	Earlier bool // as in a Sample
}

// Disqualifies reports whether the point's choice must win under no conditions. Where the kind
// of failure is not known, any that is not to be tried again counts.
func (f Failure) Disqualifies() bool {
	return f.Outcome.Disqualifies() || f.Outcome == "" && !f.Retry
}

// The other records that a results file holds. Device is a device's id.
type (
	// A Driver gives a device's vendor, name and driver.
	Driver struct{ Device, Description string }
	// PeakFP32 is a device's peak in single-precision operations per second.
	PeakFP32 struct {
		Device string
		FLOPS  float64
	}
	// Clocks are a card's during its samples from the next one on.
	Clocks struct{ Device, Text string }
	// A SourceDigest identifies the kernel sources of the point with this full name.
	SourceDigest struct{ Name, Digest string }
	// A TimerMethod says which of CUPTI's methods times the point with this full name.
	TimerMethod struct{ Name, Method string }
	// A Compiler built the point with this full name, and those that follow it in its
	// benchmark and on its device, up to the next such record.
	Compiler struct{ Name, Version string }
	// SameAs says that two points, by their full names, run the same machine code in the same
	// launches on the same data. First is the earliest of all that do.
	SameAs struct{ Name, First string }
	// A Note may bear on the figures of a device or a benchmark.
	Note struct{ Subject, Text string }
	// A Warning may bear on the figures of one point.
	Warning struct {
		Name Name
		Text string
	}
	// A SkipCount sums up the skips that have one reason.
	SkipCount Count
	// A DeviceFailure says why a whole device was given up.
	DeviceFailure struct{ Device, Cause string }
	// Minimize names the unit that ranks the run's choices, where that is not their time.
	Minimize struct{ Unit string }
	// A Diagnosis says in a word, and in a sentence, what limits a point.
	Diagnosis struct {
		Name        Name
		Limit, Text string
	}
	// A Contrast says which counters differ: between the best and the slowest choice, or
	// at one point between two builds.
	Contrast struct{ Subject, Text string }
	// A KernelRow is a row of the profile's table of kernels.
	KernelRow string
	// An Output is a line that a kernel or a worker printed.
	Output struct{ Device, Line string }
)

// The records that are only for the person, or the test, that started the run.
type (
	// A Verified is a point that passed in a run that times nothing.
	Verified struct{ Name Name }
	// Checks say what was checked of a benchmark on a device, beyond each point's own result, and
	// what could not be.
	Checks struct {
		Device, Benchmark string
		Made, Missed      []string
	}
	// A Skip is a point that its device cannot run.
	Skip struct {
		Name   Name
		Reason string
	}
	// A WarningCount sums up the warnings that have one text.
	WarningCount Count
	// Progress is how far the run has come, in samples.
	Progress struct {
		Done, Total int
		Left        time.Duration // 0 until it can be told
		Point       string        // the name of the one that is running
		// OpenEnded says that rounds go on until close cases are decided, so the total is not known.
		OpenEnded bool
		// During a search Done and Total are shares of the budget, and these tell more.
		Tried int
		Best  Figure
	}
	// ConstraintProgress is how far a sweep's constraints have come, once they have taken long.
	ConstraintProgress struct {
		Name          string
		Tested, Total int64         // combinations; a search has no total
		Left          time.Duration // 0 without a total
	}
	// An End closes a run.
	End struct {
		Rounds   int // the most samples that a point has
		CutShort bool
		OutBroke bool // there was a file for the results, and it took no more
		Untimed  bool // the run only compiled or verified
		// Where the results of this build and of -against, the profile and the winners
		// are stored. Each is empty if there is no such file or folder.
		Out, AgainstOut, Profile, Best string
	}
)

// Lines returns a line for the checks that were made, and one for each that was not.
func (c Checks) Lines() (lines []string) {
	subject := ShortName(c.Benchmark) + " on " + c.Device
	if c.Made != nil {
		lines = append(lines, subject+": checked: "+strings.Join(c.Made, "; "))
	}
	for _, missed := range c.Missed {
		lines = append(lines, subject+": not checked: "+missed)
	}
	return lines
}

// A Count is how many points of a benchmark on a device something holds for.
type Count struct {
	Device, Benchmark string
	Points            int
	Text              string
}

func (c Count) String() string {
	return fmt.Sprintf("%s: %s of %s: %s", c.Device, english.Plural(c.Points, "point", ""), ShortName(c.Benchmark), c.Text)
}
