package runner

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/profile"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A round gives some points one more sample each, in fresh workers.
type round struct {
	number int             // from 0; a point with more samples than this is passed over
	only   map[string]bool // the full names of the points to take; nil for all
}

func (r round) takes(p *plannedPoint) bool {
	return !p.dropped && p.samples <= r.number && (r.only == nil || r.only[p.name])
}

// A version is one side of -against: a [buildRun], or a [programRun].
type version interface {
	takeRound(context.Context, round) error
	// results returns what it has measured so far.
	results() []*analysis.Result
	// stored returns the path of its results, or "".
	stored() string
}

// takeRounds gives every point one sample before any gets another.
func (r *Runner) takeRounds(ctx context.Context) error {
	for number := 0; number < r.estimate.rounds && (r.old != nil || r.estimate.done < r.estimate.total); number++ {
		start := time.Now()
		if err := r.takeRound(ctx, round{number: number}); err != nil {
			return err
		}
		if !r.hasTimeFor(time.Since(start)) {
			r.estimate.rounds = number + 1
		}
	}
	return nil
}

// takeRound takes a round of both versions. They swap places every time, so that neither always
// follows the other. The old one starts, since only running it shows whether it can run at all.
func (r *Runner) takeRound(ctx context.Context, next round) error {
	versions := []version{r.own}
	if r.old != nil {
		versions = slices.Insert(versions, next.number%2, r.old)
	}
	for _, v := range versions {
		if err := v.takeRound(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

func (b *buildRun) takeRound(ctx context.Context, next round) error {
	for _, d := range b.devices {
		for _, p := range lists.Where(d.points, next.takes) {
			b.run.estimate.oneMore(p)
		}
	}
	for _, d := range b.devices {
		if err := d.takeRound(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

func (d *deviceRun) takeRound(ctx context.Context, next round) error {
	due := lists.Where(d.points, next.takes)
	if len(due) == 0 {
		return nil
	}
	defer d.sync()
	d.run.estimate.resume()
	if d.ref.Info.ID == "" {
		return d.giveUpOn(d.measurePlainGo(ctx, due))
	}
	// A point's place in a round can bias it. That matters on a throttled card, and in the rounds that decide close cases.
	if d.throttled || next.only != nil {
		rand.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
		slices.SortStableFunc(due, bySweep)
	}
	job, kind := d.job(due), worker.Measure
	if d.run.options.VerifyOnly {
		kind = worker.Check
	}
	// Loading a driver takes a core, which a CPU device would miss. Two versions must start alike. The last
	// round has a standby too: it keeps the driver from shutting down while this worker is waited for.
	job.Standby = d.ref.Info.GPU && d.run.old == nil
	for _, p := range due {
		if p.data != nil && d.ref.Info.GPU && d.run.options.Isolate { // or else the data is still there
			job.Data = append(job.Data, *p.data)
		}
	}
	// A point is profiled in the first round that this run takes of it.
	if d.recorder != nil && slices.ContainsFunc(due, func(p *plannedPoint) bool { return p.took == 0 }) {
		job.TraceOps = profile.OpsPerPoint(d.pointCount())
	}
	return d.giveUpOn(d.session(job, d).run(ctx, d.withChecks(&listPicker{kind: kind, points: due, taken: d.record})))
}

// A listPicker asks the same of each of some points. Those of one sweep may come in any
// order, but the sweeps must come in the plan's.
type listPicker struct {
	kind   worker.RequestKind
	points []*plannedPoint
	taken  func(*plannedPoint, outcome)
	// ifAllowed is for points that were not planned: see [worker.Request].
	ifAllowed bool
}

func (l *listPicker) pick(_ context.Context, s *session) (*plannedPoint, worker.Request, error) {
	if len(l.points) == 0 {
		return nil, worker.Request{}, nil
	}
	p := l.points[0]
	l.points = l.points[1:]
	var next []space.Index
	for _, later := range l.points[:min(len(l.points), s.lookAhead)] {
		if later.sweep == p.sweep && !l.ifAllowed {
			next = append(next, later.index)
		}
	}
	request := p.request(l.kind, next)
	request.LongChecks, request.IfAllowed = p.samples == 0, l.ifAllowed
	request.WithLines = !p.linesTaken
	return p, request, nil
}

func (l *listPicker) take(p *plannedPoint, result outcome) { l.taken(p, result) }
