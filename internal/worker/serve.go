package worker

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/kernmeter/kernmeter/internal/pattern"
)

// A server is a session that runs under package testing.
type server struct {
	session
	report *os.File
}

// current is the job that this process is doing.
var current atomic.Pointer[server]

// Called reports whether this process was started as a worker.
func Called() bool { return os.Getenv(envWorker) != "" }

// Serve does the job that this process was started for, and returns its exit status.
func Serve(m *testing.M, build Build) int {
	// Processes that the user's code starts are no workers, and must not hold
	// the pipes open.
	_ = os.Unsetenv(envWorker) // the name is valid
	for _, fd := range []int{jobFD, reportFD, pulseFD} {
		syscall.CloseOnExec(fd)
	}
	s := newServer(os.NewFile(reportFD, "report"))
	s.emit(Event{Kind: Hello, Build: build})

	lifeline := os.NewFile(jobFD, "job")
	if err := json.NewDecoder(lifeline).Decode(&s.job); err != nil {
		s.refuse(fmt.Errorf("reading the job: %w", err))
		return 2
	}
	go func() {
		_, _ = io.Copy(io.Discard, lifeline) // however it ends, the supervisor is gone
		syscall.Exit(1)
	}()
	// Ctrl-C reaches the whole foreground group, and is the supervisor's to handle.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)

	pulse, err := mapPulse(os.NewFile(pulseFD, "pulse"))
	if err != nil {
		s.refuse(err)
		return 2
	}
	s.watch = pulse.beat
	return s.serve(m)
}

func newServer(report *os.File) *server {
	s := &server{report: report}
	s.stdout = os.Stdout
	s.emit = s.send
	return s
}

func (s *server) send(e Event) {
	line, err := json.Marshal(e)
	if err != nil { // JSON has no NaN
		line, _ = json.Marshal(Event{Kind: Failed, Text: "the result cannot be reported: " + err.Error()})
	}
	// If this fails the supervisor is gone, and the lifeline ends the process.
	_, _ = fmt.Fprintf(s.report, "%s%s\n", eventMark, line)
}

func (s *server) serve(m *testing.M) int {
	if s.job.Task == Probe {
		s.emit(ProbeRuntime(s.job.Runtime))
		return 0
	}
	restore, err := SetFlags(s.job.Flags)
	defer restore()
	if err != nil {
		s.refuse(err)
		return 2
	}
	stderr := os.Stderr // under -json, package testing replaces it
	defer func() { os.Stdout, os.Stderr = s.stdout, stderr }()
	if s.job.Task != Tests {
		os.Stdout = s.report
	}
	current.Store(s)
	defer current.Store(nil)
	defer s.close()
	return m.Run()
}

// SetFlags sets command-line flags until restore is called.
func SetFlags(flags map[string]string) (restore func(), err error) {
	before := map[flag.Value]string{}
	restore = func() {
		for value, text := range before {
			_ = value.Set(text) // it held this text before
		}
	}
	for name, text := range flags {
		f := flag.Lookup(name)
		if f == nil {
			return restore, fmt.Errorf("package testing has no flag -%s", name)
		}
		before[f.Value] = f.Value.String()
		if err := f.Value.Set(text); err != nil {
			return restore, fmt.Errorf("-%s=%s: %w", name, text, err)
		}
	}
	return restore, nil
}

// Current returns the job that this process is doing, if it is doing one.
func Current() (Job, bool) {
	if s := current.Load(); s != nil {
		return s.job, true
	}
	return Job{}, false
}

// Placeholder names the sub-benchmark that keeps package testing from timing a
// sweep as if it were a loop over b.N.
const Placeholder = "kernmeter-sweep"

// Run does the current job's share of a sweep.
func Run(tb testing.TB, sweep Sweep) {
	s, id := current.Load(), Identify(tb)
	b, isBenchmark := tb.(*testing.B)
	if isBenchmark && id.Call == 0 {
		b.Run(Placeholder, (*testing.B).SkipNow)
	}
	switch s.job.Task {
	case Plan:
		s.plan(id, sweep)
	case Measure, Digest:
		s.runShares(tb, id, sweep)
		if !isBenchmark && id == s.job.Shares[0].Sweep {
			tb.SkipNow() // the rest of the test is for the test's own process
		}
	case Probe, Ordinary, Tests:
	}
}

func (s *server) plan(id SweepID, sweep Sweep) {
	if s.retired {
		return
	}
	// The supervisor has checked both patterns.
	match, _ := pattern.Parse(flag.Lookup("test.bench").Value.String())
	skip, _ := pattern.Parse(flag.Lookup("test.skip").Value.String())
	if err := sweep.List(id, s.job, &Filter{match, skip}, s.emit); err != nil {
		s.refuse(fmt.Errorf("%s: %w", id.Benchmark, err))
	}
}
