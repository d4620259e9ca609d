// Package worker is the part of a run that loads drivers and calls users' code, and
// the means to start it and to watch it.
//
// A worker is the program that the user started, started again. Its supervisor hands
// it a [Job], and its front end passes each [Sweep] that it comes to to the [Server].
// The server answers with [Event]s on a pipe of their own, which nothing that a kernel
// prints can reach.
package worker

import (
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/space"
)

// Protocol numbers the form of jobs and events. The workers of -against may be of any
// release, so fields are only ever added, and keep the JSON names that they first had.
const Protocol = 1

// A Task is a kind of job.
type Task string

// The tasks.
const (
	Probe   Task = "probe"    // list the devices of one runtime
	Plan    Task = "plan"     // list the points, and run no kernel
	Digest  Task = "digest"   // hash the sources of some points
	Measure Task = "measure"  // run some points on one device
	Search  Task = "search"   // look for the best points on one device
	Metrics Task = "metrics"  // check the names in Counters against one device
	PlainGo Task = "ordinary" // run some plain Go benchmarks
	Tests   Task = "tests"    // run the package's tests
)

// A Job is all that a worker is to do.
type Job struct {
	Task    Task
	Flags   map[string]string // a front end's own, set over those of the command line
	Runtime backends.Runtime  // to probe
	Devices []backends.Ref    // one to measure on, or all to plan for
	Axes    space.Overrides
	Points  []PointSet `json:"Shares"` // what to measure or digest
	Without []string   `json:"-"`      // the benchmarks that a plan must not enter
	// Standby says that another job will measure on the same device, and that its worker
	// may be started now.
	Standby bool `json:"-"`

	// Search is the job of that task. In a plan it asks for the sets of conditions of
	// each sweep that has choices, in place of its points.
	Search *SearchJob `json:",omitempty"`

	Timer        string
	Duration     time.Duration
	Ops          int
	VerifyOnly   bool
	TraceOps     int
	Sustain      time.Duration           `json:",omitempty"` // a plan needs it too, for the names
	Counters     *measure.CounterOptions `json:",omitempty"`
	BuildTimeout time.Duration           `json:",omitempty"`
	FirstRound   bool                    `json:",omitempty"` // some of the points have no sample yet
}

// A SweepID names one sweep in every process of a run.
type SweepID struct {
	Benchmark string // or test
	Call      int    // how many came before it there
}

// A PointSet is some points of a sweep on one device.
type PointSet struct {
	Sweep   SweepID
	Device  int           // its place in Job.Devices, or NoDevice
	Indexes []space.Index // rising
	// Methods are those by which earlier rounds timed the points.
	Methods map[space.Index]measure.Method `json:",omitempty"`
}

// NoDevice is where plain Go benchmarks run.
const NoDevice = -1

// An EventKind says what has happened. Each comment names the fields that go with it.
type EventKind string

// The kinds of event that a worker sends.
const (
	Hello      EventKind = "hello"      // Identity; always first
	Probed     EventKind = "probed"     // Infos
	Missing    EventKind = "missing"    // Text: the runtime is not installed
	Refused    EventKind = "refused"    // Text: the job cannot be done at all
	Declared   EventKind = "declared"   // Points, Columns, Refusals: a sweep on a device; its points follow
	Planned    EventKind = "planned"    // Points, Names
	Conditions EventKind = "conditions" // Points: the first choice under each set of conditions
	Opening    EventKind = "opening"    // the device, for the first point
	Opened     EventKind = "opened"     // Infos: the one device
	Started    EventKind = "started"    // Points, Names: the one point that the next six are about
	Building   EventKind = "building"   // a driver is compiling or loading within the worker
	Built      EventKind = "built"      // it has returned
	Measured   EventKind = "measured"   // Result, Digest, Last
	Digested   EventKind = "digested"   // Digest
	Skipped    EventKind = "skipped"    // Text
	Failed     EventKind = "failed"     // Text, Outcome, Last, Corrupted
	Searching  EventKind = "searching"  // Points, Count, Exact: the set of conditions that the next points are tried under
	Searched   EventKind = "searched"   // the same, once its budget is spent; Text, if it could not start
	Closing    EventKind = "closing"    // no point follows
	Closed     EventKind = "closed"     // Text, if the device could not be released
)

// The kinds of event that a [Process] adds.
const (
	Logged  EventKind = "logged"  // Text: a line that the front end wrote after [Server.CaptureStdout]
	Printed EventKind = "printed" // Text: a line from a kernel, a driver or the Go runtime
)

// An Event is one report from a worker.
type Event struct {
	Kind      EventKind
	Text      string            `json:",omitempty"`
	Identity  Identity          `json:"Build,omitzero"`
	Infos     []device.Info     `json:",omitempty"`
	Points    PointSet          `json:"Share,omitzero"`
	Columns   []space.Column    `json:"Axes,omitempty"`
	Refusals  []space.Refusal   `json:",omitempty"`
	Names     []string          `json:",omitempty"`
	Result    measure.Sample    `json:",omitzero"`
	Digest    string            `json:",omitempty"`
	Outcome   record.TryOutcome `json:",omitempty"`        // the kind of failure
	Count     int64             `json:",omitempty"`        // of valid points
	Exact     bool              `json:",omitempty"`        // the count is no estimate
	Last      bool              `json:",omitempty"`        // this worker takes no more points
	Corrupted bool              `json:"Spoiled,omitempty"` // and its process cannot be trusted
}

// An Identity says which program a worker is.
type Identity struct {
	Protocol int
	Package  string
	Go       string
	Commit   string // empty unless it was stamped into the binary
}

// Identify returns this program's identity.
func Identify(commit string) Identity {
	id := Identity{Protocol: Protocol, Go: runtime.Version(), Commit: commit}
	if info, ok := debug.ReadBuildInfo(); ok {
		id.Package = strings.TrimSuffix(info.Path, ".test")
	}
	return id
}

// What a worker inherits from its supervisor.
const (
	envWorker   = "KERNMETER_WORKER"
	envStandby  = "KERNMETER_STANDBY" // the runtime to load while there is no job
	jobFD       = 3                   // carries the job, then stays open for as long as the supervisor lives
	reportFD    = 4
	heartbeatFD = 5
)

// eventMark sets an event off from the text on the same pipe, even mid-line.
const eventMark = "\x1ekernmeter"
