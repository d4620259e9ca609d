// Package worker is the part of a run that loads drivers and calls users' code,
// and the means to start it and hear from it.
//
// A worker is the test binary, started again. Its supervisor hands it a [Job],
// it runs package testing with the job's flags, and each [Sweep] that it comes
// to does the job's share. It answers with [Event]s on a pipe of their own,
// which nothing that a kernel prints can reach. What package testing prints
// goes the same way, so that the two keep their order.
package worker

import (
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/space"
)

// Protocol changes whenever jobs or events do, since -against starts workers of
// another build.
const Protocol = 1

// A Task is a kind of job.
type Task string

// The tasks.
const (
	Probe    Task = "probe"    // list the devices of one runtime
	Plan     Task = "plan"     // list the points, and run no kernel
	Digest   Task = "digest"   // hash the sources of some points
	Measure  Task = "measure"  // run some points on one device
	Ordinary Task = "ordinary" // run the benchmarks that are no sweeps
	Tests    Task = "tests"    // run the package's tests
)

// A Job is all that a worker is to do.
type Job struct {
	Task    Task
	Flags   map[string]string // set over those of the command line
	Runtime backends.Runtime  // to probe
	Devices []backends.Ref    // one to measure on, or all to plan for
	Axes    space.Overrides
	Shares  []Share // what to measure or digest

	Timer      string
	Duration   time.Duration
	Ops        int
	VerifyOnly bool
	TraceOps   int
}

// A SweepID names one call of Sweep in every process of a run.
type SweepID struct {
	Benchmark string // or test
	Call      int    // how many came before it there
}

// A Share is some points of a sweep on one device.
type Share struct {
	Sweep   SweepID
	Device  int   // its place in Job.Devices
	Indexes []int // in the grid, rising
}

// A Kind is a kind of event. Each comment names the fields that go with it.
type Kind string

// The kinds of event that a worker sends.
const (
	Hello    Kind = "hello"    // Build; always first
	Probed   Kind = "probed"   // Infos
	Missing  Kind = "missing"  // Text: the runtime is not installed
	Refused  Kind = "refused"  // Text: the job cannot be done at all
	Declared Kind = "declared" // Share, Axes: a sweep on a device; its points follow
	Planned  Kind = "planned"  // Share, Names
	Opening  Kind = "opening"  // the device, for the first point
	Opened   Kind = "opened"   // Infos: the one device
	Started  Kind = "started"  // Share, Names: the one point that the next four are about
	Measured Kind = "measured" // Result, Digest
	Digested Kind = "digested" // Digest
	Skipped  Kind = "skipped"  // Text
	Failed   Kind = "failed"   // Text, Last, Spoiled
	Closing  Kind = "closing"  // no point follows
	Closed   Kind = "closed"   // Text, if the device could not be released
)

// The kinds of event that a [Process] adds.
const (
	Logged  Kind = "logged"  // Text: a line from package testing, or from a benchmark's own body
	Printed Kind = "printed" // Text: a line from a kernel, a driver or the Go runtime
)

// An Event is one report from a worker.
type Event struct {
	Kind    Kind
	Text    string          `json:",omitempty"`
	Build   Build           `json:",omitzero"`
	Infos   []device.Info   `json:",omitempty"`
	Share   Share           `json:",omitzero"`
	Axes    []space.Outline `json:",omitempty"`
	Names   []string        `json:",omitempty"`
	Result  measure.Sample  `json:",omitzero"`
	Digest  string          `json:",omitempty"`
	Last    bool            `json:",omitempty"` // this worker takes no more points
	Spoiled bool            `json:",omitempty"` // and its process cannot be trusted
}

// A Build identifies a test binary.
type Build struct {
	Protocol int
	Package  string
	Go       string
	Commit   string // empty unless it was stamped into the binary
}

// What a worker inherits from its supervisor.
const (
	envWorker = "KERNMETER_WORKER"
	jobFD     = 3 // carries the job, then stays open for as long as the supervisor lives
	reportFD  = 4
	pulseFD   = 5
)

// eventMark sets an event off from the text on the same pipe, even mid-line.
const eventMark = "\x1ekernmeter"
