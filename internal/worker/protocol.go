// Package worker is the part of a run that loads drivers and calls users' code, and
// the means to start it and to watch it.
//
// A worker is the program that the user started, started again. Its supervisor hands
// it a [Job], and then one [Request] at a time. The worker's front end passes each [Sweep]
// that it comes to to the [Server], which answers the requests about that sweep. Answers
// are [Event]s on a pipe of their own, which nothing that a kernel prints can reach.
//
// A worker decides nothing: which point comes next, and when to stop, is for package runner.
// Both ends are always of one build, so the protocol is free to change.
package worker

import (
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/verify"
)

// A Task is what a worker is started for.
type Task string

// The tasks. All but the first need no request, and the worker ends when they are done.
const (
	Answer  Task = "answer"   // answer requests about points on one device
	Probe   Task = "probe"    // list the devices of one runtime
	Plan    Task = "plan"     // list the points, and run no kernel
	Metrics Task = "metrics"  // check the names in Counters against one device
	PlainGo Task = "plain-go" // run some plain Go benchmarks
	Tests   Task = "tests"    // run the package's tests
)

// A Job is all that holds for a worker's whole life.
type Job struct {
	Task    Task
	Flags   map[string]string // a front end's own, set over those of the command line
	Runtime backends.Runtime  // to probe
	Devices []backends.Ref    // one to answer for, or all to plan for
	// Sweeps are all that requests will be about, or the plain Go benchmarks to run. They are
	// in the order in which the front end comes to them, and requests must keep to it.
	Sweeps []SweepID

	Axes        space.Overrides
	Bench, Skip string
	// Searches has a plan list, for each sweep with choices, the sets of conditions and not the points.
	Searches bool

	Timer        string
	Duration     time.Duration
	Ops          int
	VerifyOnly   bool // no request will be to measure
	TraceOps     int
	Sustain      time.Duration // a plan needs it too, for the names
	Counters     *measure.CounterOptions
	BuildTimeout time.Duration
	Data         []PointData // what its points have made in earlier rounds

	// The rest is for the worker's [Starter].

	Without []string `json:"-"` // the benchmarks that a plan must not enter
	// Standby says that a job to answer may follow on the same runtime, and that its worker
	// can be started now.
	Standby bool    `json:"-"`
	Wrapper Wrapper `json:"-"`
}

// A Wrapper is a tool to run a worker under, such as a sanitizer. The tool must pass its open
// files on to the worker. What it prints arrives as [Printed] events.
type Wrapper struct {
	Command []string // goes before the worker's own command line
	Env     []string // NAME=VALUE, added to the worker's environment
}

// A SweepID names one sweep in every process of a run.
type SweepID struct {
	Benchmark string // or test
	Call      int    // how many came before it there
}

// A RequestKind says what is asked for.
type RequestKind string

// The kinds of request. The answer to any may also be [Skipped] or [Failed].
const (
	Propose  RequestKind = "propose"  // pick points for a search; the answer is Proposed
	Digest   RequestKind = "digest"   // hash a point's sources; the answer is Digested
	Check    RequestKind = "check"    // verify a point, and time nothing; the answer is Checked
	Measure  RequestKind = "measure"  // verify a point, and take a sample; the answer is Measured
	Sanitize RequestKind = "sanitize" // launch its smallest conditions, for a tool to judge; the answer is Checked
	Observe  RequestKind = "observe"  // see how it uses its arrays; the answer is Checked
	finish   RequestKind = "finish"   // release the device, and exit
)

// A Request gets one answer, unless the worker ends first.
type Request struct {
	Kind  RequestKind
	Sweep SweepID
	// Index is the point's. To propose, it is that of the first choice under the search's conditions.
	Index space.Index
	// Name is the point's, as it was planned. The worker fails a point to which it gives another.
	Name string `json:",omitempty"`
	// Next are points of the sweep that are likely to follow, whose kernels can be compiled meanwhile.
	Next []space.Index `json:",omitempty"`

	IfAllowed  bool           `json:",omitempty"` // skip the point if a constraint or a filter rules it out
	LongChecks bool           `json:",omitempty"` // see [measure.Meter]
	WithLines  bool           `json:",omitempty"` // as there
	Trying     bool           `json:",omitempty"` // likewise
	Describe   bool           `json:",omitempty"` // the answer is to have Work
	Method     measure.Method `json:",omitempty"` // by which earlier rounds timed the point
	SlowerThan float64        `json:",omitempty"` // likewise
	Checks     *ChoiceChecks  `json:",omitempty"` // to make once the point has passed
	Options    []string       `json:",omitempty"` // for the compiler, under a sanitizer
	Search     SearchState    `json:",omitzero"`
}

// A SearchState is what a worker must know to propose points. It proposes them, and not its
// supervisor, because a space's constraints are the user's code, and a strategy asks about
// them thousands of times for each point that it picks.
type SearchState struct {
	Want  int  // how many to propose
	Count bool // count the valid points too, which may take seconds
	// Tried holds the outcomes that this worker has not been told yet.
	Tried []Cost

	// These are read only from a worker's first request about the search.
	Seed    uint64
	Budget  int    // of points; 0 if it is a time
	Earlier []Cost // from a search of the sweep under other conditions
}

// A Cost is the figure that a search minimises, at one point.
type Cost struct {
	Index space.Index
	Value float64 // 0 if the point did not pass
}

// An EventKind says what has happened. Each comment names the fields that go with it.
type EventKind string

// The answers to requests. Each has LookAhead and Last too.
const (
	Proposed EventKind = "proposed" // Indexes, fewer than wanted only if no more are left; Count, Exact
	Digested EventKind = "digested" // Digest
	Checked  EventKind = "checked"  // Result, Verified, Digest; or Uses
	Measured EventKind = "measured" // Result, Verified, Digest; for a plain Go benchmark, Result and Name
	Skipped  EventKind = "skipped"  // Text
	Failed   EventKind = "failed"   // Text, Outcome, Corrupted
)

// The other kinds of event that a worker sends.
const (
	Probed   EventKind = "probed"   // Infos
	Missing  EventKind = "missing"  // Text: the runtime is not installed
	Refused  EventKind = "refused"  // Text: the job cannot be done at all
	Aborted  EventKind = "aborted"  // Text: the whole run must end, through no fault of the device
	Planned  EventKind = "planned"  // Sweep, and Layout or for a plain Go benchmark Name
	Opening  EventKind = "opening"  // the device, for the first request that needs it
	Opened   EventKind = "opened"   // Infos: the one device
	Started  EventKind = "started"  // from here to the answer, the point is to blame if the worker dies
	Staged   EventKind = "staged"   // Stage: what runs from now on
	Building EventKind = "building" // Text, unless it is a driver: something is compiling or loading within the worker
	Built    EventKind = "built"    // it has returned
	Closing  EventKind = "closing"  // no answer follows
	Closed   EventKind = "closed"   // Text, if the device could not be released

	Constraining EventKind = "constraining" // Progress: a sweep's constraints are taking long
)

// The kinds of event that a [Process] adds.
const (
	Logged  EventKind = "logged"  // Text: a line that the front end wrote after [Server.CaptureStdout]
	Printed EventKind = "printed" // Text: a line from a kernel, a driver or the Go runtime
)

// An Event is one report from a worker.
type Event struct {
	Kind   EventKind
	Text   string        `json:",omitempty"`
	Infos  []device.Info `json:",omitempty"`
	Sweep  SweepID       `json:",omitzero"`
	Layout *Layout       `json:",omitempty"`
	Name   string        `json:",omitempty"`

	Indexes []space.Index `json:",omitempty"`
	Count   int64         `json:",omitempty"` // of valid points
	Exact   bool          `json:",omitempty"` // the count is no estimate

	Progress record.ConstraintProgress `json:",omitzero"`

	Result    measure.Sample    `json:",omitzero"`
	Work      Work              `json:",omitzero"` // if it was asked for
	Verified  verify.Report     `json:",omitzero"`
	Stage     verify.Stage      `json:",omitzero"`
	Uses      []verify.Use      `json:",omitempty"`
	Digest    string            `json:",omitempty"`
	Folders   []string          `json:",omitempty"` // with a Digest, those on disk that the kernels come from
	Outcome   record.TryOutcome `json:",omitempty"` // the kind of failure
	Data      *PointData        `json:",omitempty"` // with a Result
	LookAhead int               `json:",omitempty"` // how many points in Request.Next would be of use now
	Last      bool              `json:",omitempty"` // this worker takes no more requests
	Corrupted bool              `json:",omitempty"` // and its process cannot be trusted
}

func (e Event) isAnswer() bool {
	switch e.Kind {
	case Proposed, Digested, Checked, Measured, Skipped, Failed:
		return true
	default:
		return false
	}
}

// A Layout is one sweep on one device. With its columns the supervisor can name any index.
type Layout struct {
	Device   int // its place in Job.Devices
	Columns  []space.Column
	Refusals []space.Refusal
	Points   []space.Index
	// Conditions, under Job.Searches, has the first choice under each set of conditions.
	Conditions []space.Index
}

// What a worker inherits from its supervisor.
const (
	envWorker   = "KERNMETER_SERVE"
	envStandby  = "KERNMETER_STANDBY" // the runtime to load while there is no job
	requestFD   = 3                   // carries the job and the requests, and is open for as long as the supervisor lives
	reportFD    = 4
	heartbeatFD = 5
)

// eventMark sets an event off from the text on the same pipe, even mid-line.
const eventMark = "\x1ekernmeter"
