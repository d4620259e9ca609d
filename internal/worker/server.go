package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/kernmeter/kernmeter/internal/compile"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Server does one job, across the sweeps that its front end comes to.
type Server struct {
	Job Job
	// Filter is the front end's -bench and -skip, for a plan.
	Filter space.Filter

	report *os.File
	stdout *os.File // the process's own, after CaptureStdout
	beat   func(busy bool)

	meter     *measure.Meter // nil until a point needs the device
	pool      *compile.Pool  // likewise
	ahead     lookAhead
	opened    device.Info
	stopped   bool // it takes no more points
	corrupted bool
	measuring bool
	method    measure.Method // for the point in hand

	began    time.Time
	startUp  time.Duration // until the device was open
	reserved time.Duration // for the finalists of the searches that are done
}

// A FrontEnd passes a program's sweeps to [Server.Sweep], in the same order in every
// process, and returns the exit status.
type FrontEnd func(*Server) int

// A Sweep is what either front end hands over.
type Sweep struct {
	Space space.Space
	Case  func(space.Point) (workload.Case, error)
	// Failed, if set, reports whether the user's code has logged a failure by other
	// means than an error, as with package testing's Error.
	Failed func() bool
}

// Called reports whether this process was started as a worker.
func Called() bool { return os.Getenv(envWorker) != "" }

// Serve does the job that this process was started for, and returns its exit status.
func Serve(identity Identity, frontEnd FrontEnd) int {
	// Processes that the user's code starts are no workers, and must not hold
	// the pipes open.
	_ = os.Unsetenv(envWorker) // the name is valid
	for _, fd := range []int{jobFD, reportFD, heartbeatFD} {
		syscall.CloseOnExec(fd)
	}
	s := &Server{report: os.NewFile(reportFD, "report")}
	s.emit(Event{Kind: Hello, Identity: identity})

	parent := os.NewFile(jobFD, "job")
	heartbeat, err := mapHeartbeat(os.NewFile(heartbeatFD, "heartbeat"))
	if err = errors.Join(err, json.NewDecoder(parent).Decode(&s.Job)); err != nil {
		s.Refuse(fmt.Errorf("reading the job: %w", err))
		return 2
	}
	s.beat = heartbeat.beat
	go func() {
		_, _ = io.Copy(io.Discard, parent) // however it ends, the supervisor is gone
		syscall.Exit(1)
	}()
	// Ctrl-C reaches the whole foreground group, and is the supervisor's to handle.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	return s.serve(frontEnd)
}

func (s *Server) serve(frontEnd FrontEnd) int {
	if s.Job.Task == Probe {
		s.emit(ProbeRuntime(s.Job.Runtime))
		return 0
	}
	s.began = time.Now()
	if s.Job.Task == Metrics {
		if err := backends.CheckMetrics(s.Job.Devices[0], s.Job.Counters.Metrics); err != nil {
			s.Refuse(err)
		}
		return 0
	}
	defer s.close()
	return frontEnd(s)
}

func (s *Server) emit(e Event) {
	line, err := json.Marshal(e)
	if err != nil { // JSON has no NaN
		line, _ = json.Marshal(Event{Kind: Failed, Text: "the result cannot be reported: " + err.Error()})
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

// Sweep does the job's part of one sweep.
func (s *Server) Sweep(id SweepID, sweep Sweep) {
	sweep.Space.Sustained = s.Job.Sustain > 0
	if s.Job.Task == Plan && !s.stopped {
		if err := s.plan(id, sweep.Space); err != nil {
			s.Refuse(fmt.Errorf("%s: %w", id.Benchmark, err))
		}
	}
	if s.Job.Task == Search {
		if err := s.searchSweep(id, sweep); err != nil {
			s.Refuse(err)
		}
		return
	}
	for _, points := range s.Job.Points {
		if points.Sweep == id && points.Device != NoDevice && !s.stopped {
			if err := s.runPoints(sweep, points); err != nil {
				s.Refuse(err)
			}
		}
	}
}

// plan declares a space and names its points on each of the job's devices.
func (s *Server) plan(id SweepID, declared space.Space) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in Where or Valid: %v", cause)
		}
	}()
	// All are counted before any is named, so that too many are refused quickly.
	layouts, listed := make([]*space.Layout, len(s.Job.Devices)), make([][]space.Index, len(s.Job.Devices))
	room := space.MaxPoints
	for i, ref := range s.Job.Devices {
		if layouts[i], err = declared.Layout(id.Benchmark, ref.Info, s.Job.Axes); err != nil {
			return err
		}
		list := layouts[i].List
		if s.searches(layouts[i]) {
			list = layouts[i].ListConditions
		}
		if listed[i], err = list(s.Filter, room); err != nil {
			return err
		}
		room -= len(listed[i])
	}
	const namesPerEvent = 1024
	for i, layout := range layouts {
		s.emit(Event{Kind: Declared, Points: PointSet{Sweep: id, Device: i}, Columns: layout.Columns, Refusals: layout.Refused})
		if s.searches(layout) {
			s.emit(Event{Kind: Conditions, Points: PointSet{Sweep: id, Device: i, Indexes: listed[i]}})
			continue
		}
		for indexes := range slices.Chunk(listed[i], namesPerEvent) {
			event := Event{Kind: Planned, Points: PointSet{Sweep: id, Device: i, Indexes: indexes}}
			for _, index := range indexes {
				event.Names = append(event.Names, layout.Name(index))
			}
			s.emit(event)
		}
	}
	return nil
}

// searches reports whether the run has a budget, and a layout something to search.
func (s *Server) searches(layout *space.Layout) bool {
	_, choices := space.Split(layout.Columns)
	return s.Job.Search != nil && choices != nil
}

// close releases the device, unless calling its driver again is unsafe.
func (s *Server) close() {
	s.emit(Event{Kind: Closing})
	closed := Event{Kind: Closed}
	if s.pool != nil {
		s.pool.Close()
	}
	if s.meter != nil && !s.corrupted {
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
