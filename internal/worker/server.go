package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/kernmeter/kernmeter/internal/compile"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/verify"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Server does one job, across the sweeps that its front end comes to.
type Server struct {
	Job Job

	requests <-chan Request
	pending  *Request // received, and not yet answered
	report   *os.File
	stdout   *os.File // the process's own, after CaptureStdout
	beat     func(busy bool)

	meter      *measure.Meter   // nil until a request needs the device
	pool       *compile.Pool    // likewise
	verifier   *verify.Verifier // likewise
	opened     device.Info
	ahead      lookAhead
	proposer   *proposer         // of the last search that was asked about
	checksums  map[uint64]uint32 // by [workload.Data.ID]
	isolated   bool              // its process ends with its job
	stopped    bool              // it takes no more requests
	corrupted  bool
	describing bool // the front end is making a case
	preparing  bool // it is in Prepare

	describedEarly bool // an early description may have changed the shared data
}

// A FrontEnd passes a program's sweeps to [Server.Sweep], in the same order in every
// process, and returns the exit status.
type FrontEnd func(*Server) int

// A Sweep is what a front end hands over.
type Sweep struct {
	Space space.Space
	Case  func(space.Point) (workload.Case, error)
	// Outline is set if Case calls [Server.Signature]. It gives only the launches' sources and shapes.
	Outline func(space.Point) (workload.Case, error)
	// OnHost says that Case does not use the device, and may be called while that is being opened.
	OnHost bool
	// Failed, if set, reports whether the user's code has logged a failure by other
	// means than an error, as with package testing's Error.
	Failed func() bool
	// AfterSample, if set, may add to the sample of the last case. With take it can measure other
	// cases beside that, such as its baselines.
	AfterSample func(sample *measure.Sample, take func(workload.Case, measure.Method) (measure.Sample, error)) error
}

// Called reports whether this process was started as a worker.
func Called() bool { return os.Getenv(envWorker) != "" }

// Serve does the job that this process was started for, and returns its exit status.
func Serve(frontEnd FrontEnd) int {
	// Processes that the user's code starts are no workers, and must not hold
	// the pipes open.
	_ = os.Unsetenv(envWorker) // the name is valid
	for _, fd := range []int{requestFD, reportFD, heartbeatFD} {
		syscall.CloseOnExec(fd)
	}
	requests := make(chan Request, maxUnanswered)
	s := &Server{requests: requests, report: os.NewFile(reportFD, "report"), isolated: true}

	supervisor := json.NewDecoder(os.NewFile(requestFD, "requests"))
	heartbeat, err := mapHeartbeat(os.NewFile(heartbeatFD, "heartbeat"))
	if err = errors.Join(err, supervisor.Decode(&s.Job)); err != nil {
		s.Refuse(fmt.Errorf("reading the job: %w", err))
		return 2
	}
	s.beat = heartbeat.beat
	go func() {
		for {
			var request Request
			if supervisor.Decode(&request) != nil {
				syscall.Exit(1) // the supervisor is gone
			}
			requests <- request
		}
	}()
	// Ctrl-C reaches the whole foreground group, and is the supervisor's to handle.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	return s.serve(frontEnd)
}

func (s *Server) serve(frontEnd FrontEnd) int {
	switch s.Job.Task {
	case Probe:
		s.emit(ProbeRuntime(s.Job.Runtime))
		return 0
	case Metrics:
		if err := backends.CheckMetrics(s.Job.Devices[0], s.Job.Counters.Metrics); err != nil {
			s.Refuse(err)
		}
		return 0
	default:
		defer s.close()
		return frontEnd(s)
	}
}

func (s *Server) emit(e Event) {
	line, err := json.Marshal(e)
	if err != nil { // JSON has no NaN
		line, _ = json.Marshal(Event{Kind: Failed, Text: "the result cannot be reported: " + err.Error(), Last: e.Last})
	}
	// If this fails the supervisor is gone, and the process is about to end.
	_, _ = fmt.Fprintf(s.report, "%s%s\n", eventMark, line)
}

// CaptureStdout sends what is written to os.Stdout down the pipe of the events, so
// that the two keep their order. The caller puts os.Stdout back.
func (s *Server) CaptureStdout() { s.stdout, os.Stdout = os.Stdout, s.report }

// Refuse says that the job cannot be done.
func (s *Server) Refuse(err error) {
	s.stopped = true
	s.emit(Event{Kind: Refused, Text: err.Error()})
}

// Abort ends the whole run with an error, from within a [Sweep]'s Case.
func (s *Server) Abort(err error) {
	s.stopped = true
	s.emit(Event{Kind: Aborted, Text: err.Error()})
}

// Sweep plans one sweep, or answers requests for as long as they are about it.
func (s *Server) Sweep(id SweepID, sweep Sweep) {
	sweep.Space.Sustained = s.Job.Sustain > 0
	var err error
	switch {
	case s.stopped:
	case s.Job.Task == Plan:
		if err = s.plan(id, sweep.Space); err != nil {
			err = fmt.Errorf("%s: %w", id.Benchmark, err)
		}
	case s.Job.Task == Answer:
		err = s.answerAll(id, sweep)
	}
	if err != nil {
		s.Refuse(err)
	}
}

func (s *Server) answerAll(id SweepID, sweep Sweep) error {
	var layout *space.Layout
	for !s.stopped {
		if s.pending == nil {
			request := <-s.requests
			s.pending = &request
		}
		request := *s.pending
		if request.Kind == finish || request.Sweep != id {
			break
		}
		s.pending = nil
		if request.Kind != Digest {
			if err := s.open(id, sweep); err != nil {
				return fmt.Errorf("cannot open it: %w", err)
			}
		}
		if layout == nil {
			var err error
			layout, err = sweep.Space.Layout(id.Benchmark, s.device(), s.Job.Axes)
			if err != nil {
				return fmt.Errorf("%s: %w", id.Benchmark, err)
			}
		}
		if request.Kind == Propose {
			s.answer(s.propose(layout, request))
		} else {
			s.runPoint(sweep, layout, request)
		}
	}
	return nil
}

func (s *Server) answer(e Event) {
	s.stopped, s.corrupted = s.stopped || e.Last, e.Corrupted
	e.LookAhead = s.lookAhead()
	s.emit(e)
}

// device describes the job's device, which tells more once it is open.
func (s *Server) device() device.Info {
	if s.meter == nil {
		return s.Job.Devices[0].Info
	}
	return s.opened
}

func (s *Server) open(id SweepID, sweep Sweep) error {
	if s.meter != nil {
		return nil
	}
	s.emit(Event{Kind: Opening})
	defer s.makeDataEarly(id, sweep)()
	dev, monitor, err := backends.Open(s.Job.Devices[0], s.Job.Timer)
	if err != nil {
		return err
	}
	s.opened = dev.Info()
	s.pool = compile.NewPool(dev, s.Job.Devices[0], compile.Options{Timeout: s.Job.BuildTimeout, Watch: func(busy bool) {
		if !s.preparing { // whose own timeout must go on
			s.emit(Event{Kind: map[bool]EventKind{true: Building, false: Built}[busy]})
		}
	}})
	s.meter = measure.New(dev, monitor, measure.Options{
		Pool: s.pool, CompileOnly: s.Job.Devices[0].CompileFor != "",
		Duration: s.Job.Duration, Ops: s.Job.Ops, VerifyOnly: s.Job.VerifyOnly, TraceOps: s.Job.TraceOps, Watch: s.beat,
		Sustain: s.Job.Sustain, Counters: s.Job.Counters,
	})
	s.verifier = verify.New(s.meter)
	s.verifier.Watch = func(stage verify.Stage) { s.emit(Event{Kind: Staged, Stage: stage}) }
	s.emit(Event{Kind: Opened, Infos: []device.Info{s.opened}})
	return nil
}

// close releases the device, unless calling its driver again is unsafe.
func (s *Server) close() {
	s.emit(Event{Kind: Closing})
	closed := Event{Kind: Closed}
	if s.pool != nil {
		s.pool.Close()
	}
	// The system takes a context down sooner than the driver does. Only a vendor's tool would miss
	// that call, and there is none while the timer has CUPTI.
	leftToSystem := s.isolated && s.opened.Timer == device.TimerCUPTI
	if s.meter != nil && !s.corrupted && !leftToSystem {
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
