package measure

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/compile"
	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/profile"
	"github.com/kernmeter/kernmeter/internal/record"
)

// Options hold for all the points that a [Meter] measures.
type Options struct {
	// Duration or Ops is -benchtime. With neither, a sample ends once it is steady.
	Duration time.Duration
	Ops      int
	// VerifyOnly ends each point after its verification, as tests want.
	VerifyOnly bool
	// CompileOnly ends it sooner, once its kernels are built and its arguments checked.
	CompileOnly bool
	// Pool builds the kernels. Without one the device does, with no cache.
	Pool *compile.Pool
	// TraceOps is how many timed ops a point's profile holds; 0 makes no profile.
	TraceOps int
	// Sustain is how long to hold each point's load before its sample; 0 is not at all.
	Sustain time.Duration
	// Counters, if set, adds to each sample what a diagnosis needs.
	Counters *CounterOptions
	// Watch, if set, is called with true before each batch goes to the device
	// and with false after it. A batch is one op, or many that together last
	// some tens of milliseconds at most.
	Watch func(busy bool)
}

// fixesLength reports whether -benchtime says how long a sample is.
func (o Options) fixesLength() bool { return o.Ops > 0 || o.Duration > 0 }

// CounterOptions are the value of -counters.
type CounterOptions struct {
	Metrics []string // besides the default set
}

// A Sample is one measurement of a point. It travels between processes as JSON.
type Sample struct {
	Ops      int         // how many were timed; 0 under VerifyOnly
	Metrics  []Metric    // ns/op first; all finite and above 0
	Warnings []string    // texts that recur from point to point, to be summed up
	Clocks   string      // the card's clocks during the sample, where known
	Method   Method      `json:",omitempty"`
	Compiled Compilation `json:",omitzero"`
	Profile  *profile.Timeline

	CoreMHz int `json:",omitempty"` // the card's mean clock during the sample, where known
	// Throttled says that the card was, during the sample. HeldDown says that it had not recovered
	// before it either. Such a sample is comparable only with others like it.
	Throttled bool `json:",omitempty"`
	HeldDown  bool `json:",omitempty"`

	Took    time.Duration // on the host's clock, without compiling
	Dropped bool          // it ended early, by Meter.SlowerThan

	Notes    []string            `json:",omitempty"` // what holds for the whole device, to be said once
	Counters counter.Readings    `json:",omitempty"` // with Options.Counters or a profile
	Lines    *record.LineProfile `json:",omitempty"` // with Meter.WithLines; it has no Name
}

// add leaves out a figure that was not measured, or whose unit the user has taken.
func (s *Sample) add(value float64, unit string) {
	if value > 0 && !math.IsInf(value, 0) && !slices.ContainsFunc(s.Metrics, func(m Metric) bool { return m.Unit == unit }) {
		s.Metrics = append(s.Metrics, Metric{value, unit})
	}
}

func (s *Sample) warn(when bool, format string, args ...any) {
	if when {
		s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
	}
}

// A Method is one of the two ways in which CUPTI times a kernel. It is empty for other timers.
type Method string

// The methods. See device.Batch.Serial.
const (
	Concurrent Method = "concurrent"
	Serial     Method = "serial"
)

// Value returns the sample's figure in a unit, or 0.
func (s Sample) Value(unit string) float64 {
	if i := slices.IndexFunc(s.Metrics, func(m Metric) bool { return m.Unit == unit }); i >= 0 {
		return s.Metrics[i].Value
	}
	return 0
}

// A Metric is one value of a result line.
type Metric struct {
	Value float64
	Unit  string
}
