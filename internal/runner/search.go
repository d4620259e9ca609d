package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/quantity"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/worker"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// maxFinalists is how many of the best candidates get rounds. A try is a single sample
	// in a shared process, so the true best is often the second or third.
	maxFinalists = 5
	// A candidate that starts out this many times worse than the best is dropped.
	slowFactor = 1.5
	// A search gives up if this many candidates fail before any passes.
	maxFirstFailures = 256
)

// A searchRun is the search of one device and set of conditions.
type searchRun struct {
	sweep      *plannedSweep
	conditions space.Index // that of the first choice
	log        record.Search
	done       bool

	tried  []candidate
	costs  []worker.Cost   // the same, as a worker is told
	best   []candidate     // the finalists so far
	joined []*plannedPoint // those that have become points of the device
	spent  time.Duration   // on all the tries
	first  record.Try      // that did not pass, with the whole of its cause
}

// A candidate is a point that a search has tried.
type candidate struct {
	*plannedPoint
	cost   float64       // 0 if it did not pass
	wall   time.Duration // that the try took in all
	work   string        // see [worker.Work.Digest]
	sample time.Duration // without compiling: what another sample would take
}

func newSearchRun(sweep *plannedSweep, conditions space.Index) *searchRun {
	return &searchRun{sweep: sweep, conditions: conditions, log: record.Search{Name: sweep.conditions(conditions)}}
}

func (s *searchRun) add(p *plannedPoint, t record.Try, sample time.Duration, work string) {
	c := candidate{plannedPoint: p, cost: t.Cost.Value, wall: t.Took, sample: sample, work: work}
	s.tried, s.costs = append(s.tried, c), append(s.costs, worker.Cost{Index: p.index, Value: c.cost})
	s.best, s.spent = finalists(append(s.best, c)), s.spent+t.Took
	if !t.Passed() && (s.first.Outcome == "" || s.first.Outcome == record.TrySkipped) {
		s.first = t
	}
}

// finalists returns the best of the candidates that passed, best first. Those that run the same are one.
func finalists(tried []candidate) []candidate {
	best := lists.Where(tried, func(c candidate) bool { return c.cost > 0 })
	slices.SortStableFunc(best, func(a, b candidate) int { return cmp.Compare(a.cost, b.cost) })
	seen := map[string]bool{}
	best = slices.DeleteFunc(best, func(c candidate) bool {
		again := seen[c.work]
		seen[c.work] = c.work != ""
		return again
	})
	best = best[:min(len(best), maxFinalists)]
	// One rival is kept however slow, to show the winner's lead.
	for len(best) > 2 && best[len(best)-1].cost > slowFactor*best[0].cost {
		best = best[:len(best)-1]
	}
	return best
}

// longestTry is what the next may take, as one that waits for a batch of compilations does. A hang
// is too rare to plan for.
func (s *searchRun) longestTry() (longest time.Duration) {
	for _, c := range s.tried[max(len(s.tried)-64, 0):] {
		if c.cost > 0 {
			longest = max(longest, c.wall)
		}
	}
	return longest
}

func (b *buildRun) allSearches() []*searchRun {
	return lists.FlatMap(b.devices, func(d *deviceRun) []*searchRun { return d.searches })
}

// withCandidates returns the device's points, and all that its searches have tried.
func (d *deviceRun) withCandidates() []*plannedPoint {
	points := slices.Clone(d.points)
	for _, s := range d.searches {
		points = append(points, lists.Map(s.tried, func(c candidate) *plannedPoint { return c.plannedPoint })...)
	}
	return points
}

func isOpen(s *searchRun) bool { return !s.done }

// searchAll runs the searches of each device, whose finalists then join its points.
func (r *Runner) searchAll(ctx context.Context) error {
	for _, d := range r.own.devices {
		if err := d.search(ctx); err != nil {
			return err
		}
	}
	all := r.own.allSearches()
	if len(all) > 0 && !r.failed && r.own.pointCount() == 0 && !slices.ContainsFunc(all, func(s *searchRun) bool { return s.tried != nil }) {
		return fmt.Errorf("-bench %q with the constraints %w", r.options.Bench, ErrNoPoints)
	}
	return nil
}

func (d *deviceRun) search(ctx context.Context) error {
	if d.searches == nil {
		return nil
	}
	defer d.sync()
	open := lists.Where(d.searches, isOpen)
	job := d.job(nil)
	job.Sweeps = slices.Compact(lists.Map(open, func(s *searchRun) worker.SweepID { return s.sweep.id }))
	job.Counters = nil // only the finalists are read
	job.Standby = d.ref.Info.GPU
	err := d.session(job, d).run(ctx, &searchPicker{deviceRun: d, open: open, since: time.Now()})
	d.run.searching = nil
	if err != nil {
		for _, s := range open {
			s.done = true // so that other devices get their time
		}
		return d.giveUpOn(err)
	}
	d.results() // which finds the choices that are disqualified
	for _, s := range d.searches {
		d.addFinalists(s)
		d.reportIfNonePassed(s)
	}
	return nil
}

// addFinalists makes points of the device of the search's best candidates that can still win, and
// returns those that were none yet.
func (d *deviceRun) addFinalists(s *searchRun) (added []*plannedPoint) {
	best := finalists(lists.Where(s.tried, func(c candidate) bool { return c.cost > 0 && !c.dropped && !d.isDisqualified(c.plannedPoint) }))
	for _, c := range best {
		if !slices.Contains(s.joined, c.plannedPoint) {
			added = append(added, c.plannedPoint)
			d.run.estimate.add(c.plannedPoint)
		}
	}
	if added != nil {
		slices.SortFunc(added, func(a, b *plannedPoint) int { return cmp.Compare(a.index, b.index) })
		s.joined, d.points = append(s.joined, added...), append(d.points, added...)
		slices.SortStableFunc(d.points, bySweep)
	}
	return added
}

func (d *deviceRun) reportIfNonePassed(s *searchRun) {
	switch {
	case len(s.tried) == 0, len(s.best) > 0:
	case s.first.Outcome == record.TrySkipped:
		d.skips.add(s.log.Name, s.first.Cause)
	default:
		d.fail(record.Failure{Name: s.log.Name, Retry: true, Cause: fmt.Sprintf("none of %s passed; %s: %s",
			quantity.Count(len(s.tried), "candidate"), s.first.Name.Full, s.first.Cause)})
	}
}

// A searchPicker picks the candidates of a device's searches, one search after another.
type searchPicker struct {
	*deviceRun
	open      []*searchRun // the first is running
	since     time.Time    // the last try ended
	hasStarts bool         // time is set aside for the workers of the device's rounds

	// Of the search that is running.
	started bool
	earlier []worker.Cost // what it starts from
	queue   []space.Index // proposed, and not yet tried
	hurry   int           // how many more to have in hand, since tries have waited for the compiler
	share   time.Duration // of a budget of time
	until   time.Time     // when that is used up
}

func (s *searchPicker) pick(ctx context.Context, session *session) (*plannedPoint, worker.Request, error) {
	for len(s.open) > 0 {
		search := s.open[0]
		s.run.searching = search
		if s.isSpent(search) {
			s.queue = nil
		} else if err := s.fillQueue(ctx, session, search); err != nil {
			return nil, worker.Request{}, err
		}
		if len(s.queue) == 0 {
			s.end(search)
			continue
		}
		p := search.sweep.point(s.queue[0])
		s.queue = s.queue[1:]
		request := p.request(worker.Measure, slices.Clone(s.queue))
		request.Trying = true
		if len(search.best) > 0 && s.run.options.SearchUnit() == workload.TimeUnit {
			request.SlowerThan = slowFactor * search.best[0].cost
		}
		return p, request, nil
	}
	return nil, worker.Request{}, nil
}

// isSpent reports whether a search that has started must end. Each tries one point at least.
func (s *searchPicker) isSpent(search *searchRun) bool {
	budget := s.run.options.Budget
	switch tried := len(search.tried); {
	case !s.started || tried == 0:
		return false
	case len(search.best) == 0 && tried >= maxFirstFailures:
		return true
	case budget.Count > 0:
		return tried >= budget.Count
	}
	return time.Until(s.until) <= min(search.longestTry(), s.share/8)+confirmingTime(search.best, s.run.finalRounds(), s.share)
}

// fillQueue has the worker propose as many points as are worth having in hand. Those that are picked
// ahead cannot profit from the results before them, which matters most while there are few. But a
// budget of time gains nothing by waiting for the compiler.
func (s *searchPicker) fillQueue(ctx context.Context, session *session, search *searchRun) error {
	want := min(1+session.lookAhead, 4+len(search.tried)/4+s.hurry) - len(s.queue)
	if want <= 0 {
		return nil
	}
	if !s.started {
		s.earlier = s.costsBefore(search)
	}
	answer, err := session.ask(ctx, worker.Request{Kind: worker.Propose, Sweep: search.sweep.id, Index: search.conditions, Search: worker.SearchState{
		Want: want, Count: !s.started, Tried: search.costs, Seed: s.run.budget.seed, Budget: s.run.options.Budget.Count, Earlier: s.earlier,
	}})
	if err != nil {
		return err
	}
	if !s.started {
		s.begin(search, answer.Event, session.startUp)
	}
	// A worker that took over after a crash does not know what the last one proposed.
	s.queue = append(s.queue, lists.Where(answer.Indexes, func(i space.Index) bool { return !slices.Contains(s.queue, i) })...)
	switch {
	case answer.Kind == worker.Failed:
		s.fail(record.Failure{Name: search.log.Name, Cause: answer.Text, Retry: true})
	case len(s.queue)+len(search.tried) == 0:
		s.emit(record.Note{Subject: search.log.Name.Full, Text: cmp.Or(answer.Text, "the constraints leave no point to try")})
	case s.isSpent(search): // before the run was resumed
		s.queue = nil
	}
	return nil
}

// costsBefore returns the tries of the sweep's last search before this one in which any passed.
func (s *searchPicker) costsBefore(search *searchRun) []worker.Cost {
	for _, other := range slices.Backward(s.searches[:slices.Index(s.searches, search)]) {
		if other.sweep == search.sweep && len(other.best) > 0 {
			return other.costs
		}
	}
	return nil
}

// begin logs the start of a search, and gives it its share of the time.
func (s *searchPicker) begin(search *searchRun, proposed worker.Event, startUp time.Duration) {
	budget := &s.run.budget
	search.log = record.Search{
		Name: search.log.Name, Points: proposed.Count, Estimated: !proposed.Exact,
		Budget: s.run.options.Budget.String(), Seed: budget.seed,
	}
	s.emit(search.log)
	s.started = true
	if budget.deadline.IsZero() {
		return
	}
	if !s.hasStarts {
		s.hasStarts = true
		if s.ref.Info.GPU { // whose worker takes as long again to make its data and to end
			startUp *= 2
		}
		budget.reserveStarts(s.run.finalRounds(), startUp)
	}
	s.share = budget.share(lists.Where(s.allSearches(), isOpen))
	s.until = time.Now().Add(s.share - search.spent)
}

func (s *searchPicker) end(search *searchRun) {
	search.done, search.log.Ended = true, true
	s.emit(search.log)
	s.run.budget.reserved += confirmingTime(search.best, s.run.finalRounds(), s.share)
	s.open, s.started, s.hurry = s.open[1:], false, 0
}

// take logs a candidate. Only a wrong result fails the run: most spaces hold points that
// cannot be built or launched.
func (s *searchPicker) take(p *plannedPoint, result outcome) {
	try := tryOf(result, s.run.options.SearchUnit())
	try.Name, try.Took = p.recordName(), time.Since(s.since)
	s.since = time.Now()
	if result.Kind == worker.Measured {
		s.noteSource(p, result.Event)
		if waited := try.Took > 4*result.Result.Took; waited && s.run.options.Budget.Duration > 0 {
			s.hurry += 8
		}
	}
	s.open[0].add(p, try, result.Result.Took, result.Work.Digest)
	cause := try.Cause
	try.Cause, _, _ = strings.Cut(cause, "\n")
	s.emit(try)
	switch {
	case try.Outcome == record.TryWrong:
		s.fail(record.Failure{Name: try.Name, Cause: cause})
	case !try.Passed() && try.Outcome != record.TrySkipped && s.firstTime(record.Note{Subject: p.sweep.id.Benchmark, Text: string(try.Outcome)}):
		// At once and whole, since the mistake may be in every candidate.
		s.emit(record.Note{Subject: p.name, Text: "the search goes on without it: " + cause})
	}
}

func tryOf(result outcome, unit string) record.Try {
	cost := record.Figure{Value: result.Result.Value(unit), Unit: unit}
	switch {
	case result.Kind == worker.Failed:
		return record.Try{Outcome: result.Outcome, Cause: result.Text}
	case result.Kind == worker.Skipped:
		return record.Try{Outcome: record.TrySkipped, Cause: result.Text}
	case cost.Value == 0:
		return record.Try{Outcome: record.TrySkipped, Cause: "this device gives no " + unit}
	case result.Result.Dropped:
		return record.Try{Outcome: record.TrySlow, Cost: cost}
	}
	return record.Try{Outcome: record.TryTimed, Cost: cost}
}
