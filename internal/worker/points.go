package worker

import (
	"errors"
	"fmt"
	"os"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/verify"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// MustNotVary is why a point fails that its worker does not find as it was planned.
const MustNotVary = "a sweep's axes must be the same in every process"

// runPoint answers a request about one point, once, however the user's code ends. A failure
// with no text is one that the front end has already logged.
func (s *Server) runPoint(sweep Sweep, layout *space.Layout, request Request) {
	if request.Index >= layout.Len() {
		s.answer(Event{Kind: Failed, Text: "its worker has no such point: " + MustNotVary})
		return
	}
	if name := layout.Name(request.Index); name != request.Name {
		s.answer(Event{Kind: Failed, Text: fmt.Sprintf("its worker found %s in its place: %s", name, MustNotVary)})
		return
	}
	s.prefetch(sweep, layout, request)
	s.emit(Event{Kind: Started})
	outcome := Event{Kind: Failed, Last: true} // what is left after runtime.Goexit
	defer func() {
		if cause := recover(); cause != nil {
			outcome.Text = fmt.Sprintf("panic: %v\n%s", cause, userStack())
			outcome.Corrupted = !s.describing // the device was left in mid-step
		}
		s.noteCompilations()
		s.answer(outcome)
	}()
	if s.ahead.arrive(request.Index) {
		return
	}
	failedBefore := sweep.hasFailed()
	event := s.attempt(sweep, layout, request)
	if event.Kind == Failed || sweep.hasFailed() == failedBefore {
		outcome = event
	}
}

// userStack returns, during a panic, the calls that led to it from the engine.
// Their arguments and the engine's own calls would fill two screens.
func userStack() string {
	self := reflect.TypeFor[Server]().PkgPath()
	module := path.Dir(path.Dir(self))
	hidden := regexp.MustCompile(`^(runtime|` + regexp.QuoteMeta(module) + `/(harness|internal/[a-z/]+))\.`)
	calls := make([]uintptr, 64)
	frames := runtime.CallersFrames(calls[:runtime.Callers(0, calls)])
	var stack []string
	for more, panicking := true, false; more; {
		var frame runtime.Frame
		switch frame, more = frames.Next(); {
		case frame.Function == "runtime.gopanic":
			panicking = true
		case panicking && strings.HasPrefix(frame.Function, self+"."):
			more = false
		case !hidden.MatchString(frame.Function):
			stack = append(stack, fmt.Sprintf("%s\n\t%s:%d", frame.Function, frame.File, frame.Line))
		}
	}
	return strings.Join(stack, "\n")
}

// maxUnloaded is after how many kernels a worker makes way for a new one. Drivers keep
// some kilobytes of each that they unload.
const maxUnloaded = 1000

// maxSampled does the same for kernels whose lines were sampled, which cannot be unloaded at all.
const maxSampled = 100

func (s *Server) attempt(sweep Sweep, layout *space.Layout, request Request) Event {
	answer, err := s.fulfil(sweep, layout, request)
	if err == nil {
		answer.Last = s.meter != nil && (s.meter.Unloaded() >= maxUnloaded || s.meter.Sampled() >= maxSampled)
		return answer
	}
	if skip, ok := errors.AsType[*device.SkipError](err); ok {
		return Event{Kind: Skipped, Text: skip.Reason}
	}
	corrupted := s.meter != nil && s.meter.Corrupted
	return Event{Kind: Failed, Text: err.Error(), Outcome: kindOf(err), Last: corrupted, Corrupted: corrupted}
}

func (s *Server) fulfil(sweep Sweep, layout *space.Layout, request Request) (answer Event, err error) {
	checker := pointChecker{Server: s, sweep: sweep, layout: layout, index: request.Index}
	if s.verifier != nil {
		s.verifier.At("")
	}
	if request.IfAllowed {
		filter, err := space.ParseFilter(s.Job.Bench, s.Job.Skip)
		if err != nil {
			return answer, err
		}
		if !layout.Keeps(filter)(request.Index) {
			return Event{Kind: Skipped, Text: "it is ruled out"}, nil
		}
	}
	if request.Kind == Sanitize {
		return Event{Kind: Checked}, checker.sanitize(request.Options)
	}
	if request.Kind == Digest { // for which no device is open
		sweep.Case = sweep.outline
	}
	workload.Made() // by other points
	began := time.Now()
	checker.c, err = s.describe(sweep, layout.At(request.Index))
	took := time.Since(began)
	data := dataOf(sweep, request, checker.c, took)
	if sweep.Outline == nil { // which is all that looking ahead would need
		s.ahead.describe = took
	}
	if err != nil {
		return answer, err
	}
	answer = Event{Kind: Checked, Digest: checker.c.Digest(), Folders: checker.c.SourceFolders(), Data: data}
	switch request.Kind {
	case Digest:
		answer.Kind = Digested
		return answer, nil
	case Observe:
		defer s.useDevice()()
		answer.Uses, err = s.verifier.Observe(checker.c)
		return answer, err
	case Measure:
		answer.Kind = Measured
	default:
	}
	answer.Result, answer.Verified, err = s.measure(checker.c, request)
	if err == nil && request.Describe {
		answer.Work = s.workOf(checker.c, answer.Result.Compiled.Code)
	}
	if err == nil && request.Kind == Measure && sweep.AfterSample != nil {
		err = sweep.AfterSample(&answer.Result, func(other workload.Case, method measure.Method) (measure.Sample, error) {
			sample, _, err := s.measure(other, Request{Kind: Measure, Method: method})
			return sample, err
		})
	}
	if err == nil && request.Checks != nil {
		err = checker.checkChoice(request.Checks, &answer.Verified)
	}
	return answer, err
}

// A describeError is the front end's, and came before anything was built.
type describeError struct{ error }

func (e describeError) Unwrap() error { return e.error }

// describe has the front end make a point's case.
func (s *Server) describe(sweep Sweep, point space.Point) (workload.Case, error) {
	s.describing = true // and stays so if it panics
	c, err := sweep.Case(point)
	if s.describedEarly && errors.Is(err, workload.ErrChanged) { // another point may be to blame, so try on fresh data
		s.describedEarly = false
		c, err = sweep.Case(point)
	}
	s.describing = false
	if err != nil {
		return c, describeError{err}
	}
	return c, nil
}

// kindOf takes a failure for a wrong result unless it is known to be another kind, since
// a search reports only those one by one.
func kindOf(err error) record.TryOutcome {
	if _, ok := errors.AsType[*workload.BehaviourError](err); ok {
		return record.TryWrong
	}
	if _, ok := errors.AsType[measure.BuildError](err); ok {
		return record.TryBuildError
	}
	if _, ok := errors.AsType[describeError](err); ok {
		return record.TryBuildError
	}
	if _, ok := errors.AsType[measure.DriverError](err); ok {
		return record.TryCrashed
	}
	return record.TryWrong
}

// useDevice gives Go kernels the same standard output as any other kernel, until done is called.
func (s *Server) useDevice() (done func()) {
	captured := os.Stdout
	if s.stdout != nil {
		os.Stdout = s.stdout
	}
	return func() { os.Stdout = captured }
}

// measure verifies a case on its own inputs, and times it unless the request is to check it.
func (s *Server) measure(c workload.Case, request Request) (result measure.Sample, report verify.Report, err error) {
	defer s.useDevice()()
	s.meter.SlowerThan, s.meter.Trying, s.meter.LongChecks = request.SlowerThan, request.Trying, request.LongChecks
	s.meter.WithLines = request.WithLines
	launch := func(c workload.Case) (err error) {
		if request.Kind == Check {
			result, err = s.meter.Verify(c)
		} else {
			result, err = s.meter.Measure(c, request.Method)
		}
		return err
	}
	if s.Job.Devices[0].CompileFor != "" { // the reference is only built, with the case
		err = launch(c)
	} else {
		report, err = s.verifier.Run(c, launch)
	}
	return result, report, err
}
