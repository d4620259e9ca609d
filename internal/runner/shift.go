package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A shift is one worker's part of a crew's work.
type shift struct {
	crew       *crew
	observer   observer
	attendant  attendant
	transcript transcript

	queue     []*point // not yet started
	running   *point
	renamed   string   // the worker's name for running, if it has another
	before    []*point // the points that ran before running
	missed    []*point // those that the worker passed over
	benchmark string   // of the last point started
	refusal   error
	retired   bool // the worker has said that it takes no more points
	spoiled   bool
	closed    bool
	death     string // why the worker died outside any point, with points left
}

func (s *shift) work(ctx context.Context) error {
	s.transcript = transcript{printed: s.observer.printed}
	s.attendant = attendant{launchTimeout: s.crew.watchdog(s.crew.job.Devices[0].Info), handle: s.handle, tick: s.crew.tick}
	err := s.attendant.attend(ctx, s.crew.launcher, s.crew.jobFor(s.queue))
	switch {
	case errors.Is(err, errStuck):
		if s.running != nil {
			s.observer.failed(s.running, s.attendant.killed)
		}
		return deviceError{err}
	case err != nil:
		return err
	case s.refusal != nil:
		return deviceError{s.refusal}
	case s.spoiled && !s.attendant.process.Isolated:
		return errSpoiled
	}
	return s.settle(ctx)
}

func (s *shift) handle(event worker.Event) {
	if s.refusal != nil {
		return
	}
	switch event.Kind {
	case worker.Refused:
		s.refusal = errors.New(event.Text)
	case worker.Opened:
		s.attendant.launchTimeout = s.crew.watchdog(event.Infos[0]) // only now may a memory checker show
		if s.refusal = s.observer.opened(event.Infos[0]); s.refusal != nil {
			s.attendant.kill("the device was refused")
		}
	case worker.Started:
		s.start(event)
	case worker.Measured, worker.Digested, worker.Skipped, worker.Failed:
		s.finish(event)
	case worker.Closed:
		s.closed = true
		if event.Text != "" {
			s.observer.faulted(s.name(), "releasing the device: "+event.Text)
		}
	default:
		s.transcript.read(event)
	}
}

// name stands for the worker in a failure that is no one point's.
func (s *shift) name() string { return space.Stem(s.benchmark, s.crew.job.Devices[0].Info.ID) }

func (s *shift) start(event worker.Event) {
	at := slices.IndexFunc(s.queue, func(p *point) bool {
		return p.sweep.id == event.Share.Sweep && p.index == event.Share.Indexes[0]
	})
	if at < 0 {
		return // out of order, so already among the missed
	}
	s.missed = append(s.missed, s.queue[:at]...)
	s.running, s.queue = s.queue[at], s.queue[at+1:]
	if s.renamed = event.Names[0]; s.renamed == s.running.name {
		s.renamed = ""
	}
	s.benchmark, s.transcript.lastLog = s.running.sweep.id.Benchmark, ""
	s.observer.started(s.running)
}

const mustNotVary = "a sweep's axes must be the same in every process"

func (s *shift) finish(event worker.Event) {
	s.retired, s.spoiled = event.Last, event.Spoiled
	p := s.running
	if p == nil {
		return
	}
	s.running, s.before = nil, append(s.before, p)
	switch {
	case s.renamed != "":
		s.observer.failed(p, fmt.Sprintf("its worker found %s in its place: %s", s.renamed, mustNotVary))
	case event.Kind == worker.Failed:
		s.observer.failed(p, cmp.Or(event.Text, s.transcript.lastLog, "it called Fatal, Error or Skip of package testing; Point.Skipf skips a point"))
	case event.Kind == worker.Skipped:
		s.observer.skipped(p, event.Text)
	default:
		s.observer.measured(p, event)
	}
}

// settle accounts for what the worker left open when it ended.
func (s *shift) settle(ctx context.Context) error {
	if s.closed && !s.retired && !s.transcript.crashed {
		s.missed, s.queue = append(s.missed, s.queue...), nil
	}
	s.settleMissed()
	cause := s.attendant.cause(&s.transcript)
	switch {
	case s.running != nil:
		cause, err := s.diagnose(ctx, cause)
		if err != nil {
			return err
		}
		s.observer.failed(s.running, cause)
	case s.retired, s.closed && !s.transcript.crashed:
		s.transcript.survived()
	case len(s.queue) > 0:
		s.death = cause
		if culprit := s.transcript.culprit(); culprit != "" {
			s.death = "in " + culprit + ", " + cause
		}
	case fromOutside(s.attendant.process.Exit().Signal) && s.attendant.killed == "":
		s.observer.noted("after its last point, " + cause)
	default:
		// Freeing memory is where a wild write shows if nowhere else.
		s.observer.faulted(s.name(), "after its last point, "+cause)
	}
	return nil
}

// settleMissed judges the points that the worker never came to, and passes on
// the failures of benchmarks' own bodies.
func (s *shift) settleMissed() {
	for _, p := range s.missed {
		switch v, ok := s.transcript.verdictOn(p.sweep.id.Benchmark); {
		case !ok:
			s.observer.failed(p, "its worker never came to it: "+mustNotVary)
		case v.skipped:
			s.observer.skipped(p, v.why)
		default:
			s.observer.failed(p, v.why)
		}
	}
	for _, v := range s.transcript.verdicts {
		explained := slices.ContainsFunc(s.missed, func(p *point) bool { return within(p.sweep.id.Benchmark, v.name) })
		if s.retired && len(s.before) > 0 {
			explained = explained || within(s.before[len(s.before)-1].sweep.id.Benchmark, v.name)
		}
		if !v.skipped && !explained {
			s.observer.faulted(v.name, v.why)
		}
	}
}

// diagnose runs a point that crashed again, alone, if kernels share the worker's
// memory: there a wild write may bring down a later point than the guilty one.
// The point fails either way, since it may also crash only now and then.
func (s *shift) diagnose(ctx context.Context, cause string) (string, error) {
	headline, trace, _ := strings.Cut(cause, "\n")
	if len(s.before) == 0 || s.crew.job.Devices[0].Info.GPU || !memoryFault.MatchString(headline) {
		return cause, nil
	}
	var alone trial
	retry := &shift{crew: s.crew, observer: &alone, queue: []*point{s.running}}
	if err := retry.work(ctx); ctx.Err() != nil {
		return "", err
	}
	if !alone.passed {
		return cause, nil
	}
	return fmt.Sprintf("%s; it passes in a worker of its own, so the fault may be a wild write by %s before it\nfrom %s\nto   %s\n%s",
		headline, english.PluralWord(len(s.before), "the point", fmt.Sprintf("one of the %d points", len(s.before))),
		s.before[0].name, s.before[len(s.before)-1].name, trace), nil
}

// A trial observes only whether a point passes.
type trial struct{ passed bool }

func (t *trial) measured(*point, worker.Event) { t.passed = true }
func (t *trial) faulted(string, string)        { t.passed = false }
func (*trial) opened(device.Info) error        { return nil }
func (*trial) started(*point)                  {}
func (*trial) skipped(*point, string)          {}
func (*trial) failed(*point, string)           {}
func (*trial) printed(string)                  {}
func (*trial) noted(string)                    {}
