package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/compile"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/verify"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A picker chooses the points of a session, and hears what became of each.
type picker interface {
	// pick returns the next point with what to ask about it, or nil if there is none.
	pick(context.Context, *session) (*plannedPoint, worker.Request, error)
	take(*plannedPoint, outcome)
}

// An outcome is a worker's answer, or a failure or skip in its place if the worker gave none.
type outcome struct {
	worker.Event
	retry bool         // the point may not be to blame for its failure
	stage verify.Stage // at which it failed
}

func failure(kind record.TryOutcome, cause string) outcome {
	return outcome{Event: worker.Event{Kind: worker.Failed, Outcome: kind, Text: cause}}
}

// A listener hears all that a session finds out but the outcomes of points.
type listener interface {
	// opened may refuse the device.
	opened(device.Info) error
	started(name string)
	// failedOutside tells of a failure outside any point.
	failedOutside(name, cause string)
	// damaged tells of an earlier point that has crashed its worker, and reports whether it was failed for that.
	damaged(guilty worker.Request, cause string) bool
	printed(line string)
	noted(text string)
	constraining(record.ConstraintProgress)
	tick()
}

// quiet is the listener of a session that leaves no records.
type quiet struct{}

func (quiet) opened(device.Info) error               { return nil }
func (quiet) started(string)                         {}
func (quiet) failedOutside(string, string)           {}
func (quiet) damaged(worker.Request, string) bool    { return false }
func (quiet) printed(string)                         {}
func (quiet) noted(string)                           {}
func (quiet) constraining(record.ConstraintProgress) {}
func (quiet) tick()                                  {}

// A session puts requests to one device, in as many workers as that needs. Each request gets
// an outcome, whatever happens to its worker.
type session struct {
	starter  worker.Starter
	job      worker.Job
	options  *Options
	listener listener

	// What is known of the worker that is running.
	worker    *worker.Watchdog  // nil if there is none
	sweep     worker.SweepID    // of the last request
	started   bool              // it has started on that request's point
	stage     verify.Stage      // of that point
	before    []worker.Request  // the points that it ran before that
	lookAhead int               // see [worker.Event]
	told      map[searchKey]int // how many of each search's tries it knows
	launched  time.Time
	startUp   time.Duration // from then until its device was open

	deaths []string                   // of workers outside any point, since the last answer
	missed map[worker.SweepID]outcome // of every point of the sweeps that a worker never came to
}

type searchKey struct {
	sweep      worker.SweepID
	conditions space.Index
}

// A deviceError is why a device was given up, while the run goes on.
type deviceError struct{ error }

// maxDeaths is how many workers in a row may die outside any point.
const maxDeaths = 3

var errCorrupted = errors.New("that failure may have corrupted this process, and with -isolate=false there is no other")

// run is the one loop that rounds, searches and checks go through. It returns a [deviceError],
// or an error that ends the run.
func (s *session) run(ctx context.Context, points picker) error {
	for {
		p, request, err := points.pick(ctx, s)
		if p == nil {
			return cmp.Or(err, s.finish(ctx, false))
		}
		s.listener.started(p.name)
		result, err := s.ask(ctx, request)
		if full := fullDisk(p.name, result); full != nil { // which must not be recorded as the point's failure
			return cmp.Or(err, s.finish(ctx, true), full)
		}
		if result.Kind != "" {
			p.data = cmp.Or(result.Data, p.data)
			points.take(p, result)
		}
		if err == nil && result.Last {
			err = s.finish(ctx, result.Kind == worker.Failed)
		}
		if err == nil && result.Corrupted && !s.options.Isolate {
			err = errCorrupted
		}
		if err != nil {
			return err
		}
	}
}

// fullDisk returns an error if a point has failed to build or crashed while a compiler had no room to write.
func fullDisk(point string, result outcome) error {
	if result.Kind != worker.Failed || result.Outcome != record.TryBuildError && result.Outcome != record.TryCrashed {
		return nil
	}
	if err := compile.CheckDisks(); err != nil {
		return fmt.Errorf("%w; %s failed with: %s", err, point, headline(result.Text))
	}
	return nil
}

// ask gets the outcome of a request. With an error there is no worker left, and perhaps no outcome.
func (s *session) ask(ctx context.Context, request worker.Request) (outcome, error) {
	for {
		if result, ok := s.missed[request.Sweep]; ok {
			return result, nil
		}
		if s.worker == nil {
			if err := s.start(ctx, request.Sweep); err != nil {
				return outcome{}, err
			}
		}
		s.sweep, s.started, s.stage = request.Sweep, false, verify.Stage{}
		answer, ok := s.worker.Ask(ctx, s.withoutTold(request))
		if ok || s.started {
			s.forgiveDeaths()
		}
		if ok {
			return s.accept(request, answer), nil
		}
		ending, err := s.wait(ctx)
		switch {
		case err != nil && s.started && errors.Is(err, worker.ErrStuck):
			return failure(record.TryHung, ending.Cause), err
		case err != nil:
			return outcome{}, err
		case s.started:
			s.reportExits(ending, true)
			result := s.blame(ctx, request, ending)
			if ctx.Err() != nil {
				return outcome{}, context.Cause(ctx)
			}
			if result.Kind != "" {
				result.Text, result.stage = atStage(result.Text, s.stage, true), s.stage
				return result, nil
			}
		case ending.Finished:
			s.missed[request.Sweep] = missedOutcome(ending, request.Sweep.Benchmark)
			s.reportExits(ending, true)
		default:
			s.reportExits(ending, false)
			if err := s.countDeath(ending); err != nil {
				return outcome{}, err
			}
		}
	}
}

// start starts a worker for the job's sweeps from this one on.
func (s *session) start(ctx context.Context, from worker.SweepID) error {
	s.job.Sweeps = s.job.Sweeps[slices.Index(s.job.Sweeps, from):]
	s.before, s.lookAhead, s.told, s.launched = nil, 0, map[searchKey]int{}, time.Now()
	w := &worker.Watchdog{LaunchTimeout: s.options.LaunchTimeoutOn(s.device()), Tick: s.listener.tick}
	w.Handle = func(event worker.Event) error { return s.handle(w, event) }
	if err := w.Start(ctx, s.starter, s.job); err != nil {
		return err
	}
	s.worker = w
	return nil
}

func (s *session) device() device.Info { return s.job.Devices[0].Info }

// handle takes the events that are no answers.
func (s *session) handle(w *worker.Watchdog, event worker.Event) error {
	switch event.Kind {
	case worker.Refused:
		return deviceError{errors.New(event.Text)}
	case worker.Aborted:
		return errors.New(event.Text)
	case worker.Opened:
		s.startUp = time.Since(s.launched)
		w.LaunchTimeout = s.options.LaunchTimeoutOn(event.Infos[0]) // only now may a memory checker show
		if err := s.listener.opened(event.Infos[0]); err != nil {
			return deviceError{err}
		}
	case worker.Started:
		s.started = true
	case worker.Staged:
		s.stage = event.Stage
	case worker.Printed:
		s.listener.printed(event.Text)
	case worker.Constraining:
		s.listener.constraining(event.Progress)
	case worker.Closed:
		if event.Text != "" {
			s.listener.failedOutside(s.name(), "releasing the device: "+event.Text)
		}
	default:
	}
	return nil
}

// withoutTold leaves out of a request to propose what this worker has heard already, or a
// long search would spend its time repeating itself.
func (s *session) withoutTold(request worker.Request) worker.Request {
	if request.Kind != worker.Propose {
		return request
	}
	key := searchKey{request.Sweep, request.Index}
	told, known := s.told[key]
	s.told[key] = len(request.Search.Tried)
	if known {
		request.Search.Tried, request.Search.Earlier = request.Search.Tried[told:], nil
	}
	return request
}

func (s *session) accept(request worker.Request, answer worker.Event) outcome {
	s.lookAhead = answer.LookAhead
	if s.started {
		request.Next = nil // which is not worth its memory
		s.before = append(s.before, request)
	}
	if answer.Kind == worker.Failed {
		answer.Text = cmp.Or(answer.Text, "it called Fatal, Error or Skip of package testing; Point.Skipf skips a point")
		answer.Outcome = cmp.Or(answer.Outcome, record.TryCrashed)
		answer.Text = atStage(answer.Text, s.stage, false)
	}
	return outcome{Event: answer, stage: s.stage}
}

func (s *session) wait(ctx context.Context) (worker.Ending, error) {
	ending, err := s.worker.Wait(ctx)
	s.worker = nil
	if errors.Is(err, worker.ErrStuck) {
		err = deviceError{err}
	}
	return ending, err
}

// finish ends the worker, if there is one. It may have just failed a point, and then how it ends is no news.
func (s *session) finish(ctx context.Context, failed bool) error {
	if s.worker == nil {
		return nil
	}
	ending, err := s.wait(ctx)
	if err != nil {
		return err
	}
	s.reportExits(ending, failed)
	switch {
	case failed, ending.Finished:
	case ending.FromOutside:
		s.listener.noted("after its last point, " + ending.Cause)
	default:
		s.blameExit(ctx, ending)
	}
	return nil
}

// name stands for the worker in a failure that is no one point's.
func (s *session) name() string { return space.Stem(s.sweep.Benchmark, s.device().ID) }

// reportExits passes on the failures of benchmarks' own bodies. It leaves out the benchmarks that
// the next worker will come to, and the present one if its point has had that failure.
func (s *session) reportExits(ending worker.Ending, pointHasIt bool) {
	skipped := s.job.Sweeps[slices.Index(s.job.Sweeps, s.sweep):]
	if !pointHasIt {
		skipped = skipped[1:]
	}
	for _, exit := range ending.EarlyExits {
		if !exit.Skipped && !slices.ContainsFunc(skipped, func(id worker.SweepID) bool { return exit.Covers(id.Benchmark) }) {
			s.listener.failedOutside(exit.Benchmark, exit.Why)
		}
	}
}

// missedOutcome is that of a point which its worker never came to.
func missedOutcome(ending worker.Ending, benchmark string) outcome {
	i := slices.IndexFunc(ending.EarlyExits, func(exit worker.EarlyExit) bool { return exit.Covers(benchmark) })
	switch {
	case i < 0:
		return failure(record.TryBuildError, "its worker never came to it: "+worker.MustNotVary)
	case ending.EarlyExits[i].Skipped:
		return outcome{Event: worker.Event{Kind: worker.Skipped, Text: ending.EarlyExits[i].Why}}
	}
	return failure(record.TryBuildError, ending.EarlyExits[i].Why)
}

// countDeath gives the device up if too many workers in a row have died outside any point.
func (s *session) countDeath(ending worker.Ending) error {
	death := ending.Cause
	if ending.Culprit != "" {
		death = "in " + ending.Culprit + ", " + death
	}
	s.deaths = append(s.deaths, death)
	if len(s.deaths) == maxDeaths {
		return deviceError{fmt.Errorf("%d workers in a row died outside any point: %s", maxDeaths, death)}
	}
	return nil
}

func (s *session) forgiveDeaths() {
	for _, death := range s.deaths {
		s.listener.noted("a worker was replaced: " + death)
	}
	s.deaths = nil
}

// deathOutcome is that of the point that was running when its worker died.
func deathOutcome(ending worker.Ending) outcome {
	result := failure(record.TryCrashed, ending.Cause)
	switch {
	case ending.TimedOut:
		result.Outcome = record.TryHung
	case ending.FromOutside:
		result.Outcome, result.retry = record.TryKilled, true
	}
	return result
}

func newSession(starter worker.Starter, job worker.Job, options *Options, l listener) *session {
	return &session{starter: starter, job: job, options: options, listener: l, missed: map[worker.SweepID]outcome{}}
}
