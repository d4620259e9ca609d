package worker

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A session is the state of one job across the sweeps that it comes to.
type session struct {
	job   Job
	emit  func(Event)
	watch func(busy bool)
	// stdout is the process's own, where os.Stdout has been made the report pipe.
	stdout *os.File

	meter     *measure.Meter // nil until a point needs the device
	opened    device.Info
	retired   bool // it takes no more points
	spoiled   bool
	measuring bool
}

// runShares does the job's share of one sweep.
func (s *session) runShares(tb testing.TB, id SweepID, sweep Sweep) {
	for _, share := range s.job.Shares {
		if share.Sweep != id || s.retired {
			continue
		}
		if err := s.runShare(tb, sweep, share); err != nil {
			s.refuse(err)
		}
	}
}

func (s *session) refuse(err error) {
	s.retired = true
	s.emit(Event{Kind: Refused, Text: err.Error()})
}

func (s *session) runShare(tb testing.TB, sweep Sweep, share Share) error {
	dev := s.job.Devices[share.Device].Info
	if s.job.Task == Measure {
		if err := s.open(); err != nil {
			return fmt.Errorf("cannot open it: %w", err)
		}
		dev = s.opened
	}
	g, err := sweep.Expand(share.Sweep.Benchmark, dev, s.job.Axes)
	if err != nil {
		return fmt.Errorf("%s: %w", share.Sweep.Benchmark, err)
	}
	for _, index := range share.Indexes {
		if s.retired || index >= g.Len() {
			break
		}
		s.emit(Event{
			Kind:  Started,
			Share: Share{Sweep: share.Sweep, Device: share.Device, Indexes: []int{index}},
			Names: []string{space.Name(g.Levels(index))},
		})
		s.runPoint(tb, sweep, g.At(index))
	}
	return nil
}

func (s *session) open() error {
	if s.meter != nil {
		return nil
	}
	s.emit(Event{Kind: Opening})
	ref := s.job.Devices[0]
	dev, monitor, err := backends.Open(ref, s.job.Timer)
	if err != nil {
		return err
	}
	s.opened = dev.Info()
	s.opened.ID = ref.Info.ID
	s.meter = measure.New(dev, monitor, measure.Options{
		Duration:   s.job.Duration,
		Ops:        s.job.Ops,
		VerifyOnly: s.job.VerifyOnly,
		TraceOps:   s.job.TraceOps,
		Watch:      s.watch,
	})
	s.emit(Event{Kind: Opened, Infos: []device.Info{s.opened}})
	return nil
}

// runPoint reports exactly one outcome, however the user's code ends. A failure
// with no text is one that package testing has already logged.
func (s *session) runPoint(tb testing.TB, sweep Sweep, point space.Point) {
	outcome := Event{Kind: Failed, Last: true} // what is left after tb.Fatal or tb.Skip
	defer func() {
		if cause := recover(); cause != nil {
			outcome.Text = fmt.Sprintf("panic: %v\n%s", cause, userStack())
			outcome.Spoiled = s.measuring // the device was left in mid-step
		}
		s.retired, s.spoiled = outcome.Last, outcome.Spoiled
		s.emit(outcome)
	}()
	failedBefore := tb.Failed()
	event := s.attempt(sweep, point)
	if event.Kind == Failed || tb.Failed() == failedBefore {
		outcome = event
	}
}

// userStack returns, during a panic, the calls that led to it from the harness.
// Their arguments and the harness's own calls would fill two screens.
func userStack() string {
	calls := make([]uintptr, 64)
	frames := runtime.CallersFrames(calls[:runtime.Callers(0, calls)])
	var stack []string
	for more := true; more; {
		var frame runtime.Frame
		switch frame, more = frames.Next(); {
		case frame.Function == "runtime.gopanic": // the last is the first, which others passed on
			stack = nil
		case strings.HasSuffix(frame.Function, "/harness.Point.build"), strings.HasSuffix(frame.Function, "(*session).attempt"):
			more = false
		case !strings.HasPrefix(frame.Function, "runtime."):
			stack = append(stack, fmt.Sprintf("%s\n\t%s:%d", frame.Function, frame.File, frame.Line))
		}
	}
	return strings.Join(stack, "\n")
}

func (s *session) attempt(sweep Sweep, point space.Point) Event {
	c, err := sweep.Build(point)
	if err == nil && s.job.Task == Digest {
		return Event{Kind: Digested, Digest: c.Digest()}
	}
	var result measure.Sample
	if err == nil {
		result, err = s.measure(c)
	}
	if err == nil {
		return Event{Kind: Measured, Result: result, Digest: c.Digest()}
	}
	if skip, ok := errors.AsType[*device.SkipError](err); ok {
		return Event{Kind: Skipped, Text: skip.Reason}
	}
	spoiled := s.meter != nil && s.meter.Corrupted()
	return Event{Kind: Failed, Text: err.Error(), Last: spoiled, Spoiled: spoiled}
}

// measure gives Go kernels the same standard output as any other kernel.
func (s *session) measure(c workload.Case) (measure.Sample, error) {
	if report := os.Stdout; s.stdout != nil {
		os.Stdout = s.stdout
		defer func() { os.Stdout = report }()
	}
	s.measuring = true
	result, err := s.meter.Measure(c)
	s.measuring = false
	return result, err
}

// close releases the device, unless calling its driver again is unsafe.
func (s *session) close() {
	s.emit(Event{Kind: Closing})
	closed := Event{Kind: Closed}
	if s.meter != nil && !s.spoiled {
		if err := s.meter.Close(); err != nil {
			closed.Text = err.Error()
		}
	}
	s.emit(closed)
}

// ProbeRuntime loads a runtime into this process and says what it has.
func ProbeRuntime(r backends.Runtime) Event {
	infos, err := backends.Probe(r)
	if missing, ok := errors.AsType[*device.MissingError](err); ok {
		return Event{Kind: Missing, Text: missing.Error()}
	}
	if err != nil {
		return Event{Kind: Refused, Text: err.Error()}
	}
	return Event{Kind: Probed, Infos: infos}
}

// Inline does a job's share of one sweep in the caller's goroutine, which is
// how a test verifies its points under -isolate=false.
func Inline(tb testing.TB, job Job, id SweepID, sweep Sweep, emit func(Event)) {
	s := &session{job: job, emit: emit}
	defer s.close()
	s.runShares(tb, id, sweep)
}
