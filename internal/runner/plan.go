package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A plan is every point that one build is asked for, in sweep order.
type plan struct {
	sweeps     []*plannedSweep   // on each device
	points     [][]*plannedPoint // of the plain Go benchmarks, and then of each device
	searches   [][]*searchRun    // as points
	byName     map[string]*plannedPoint
	earlyExits []worker.EarlyExit // on benchmarks that failed or skipped themselves
}

// A plannedSweep is one sweep on one device, or one plain Go benchmark.
type plannedSweep struct {
	id      worker.SweepID
	device  string // its id
	columns []space.Column
	refused []space.Refusal
	order   int // in the plan
	checks  sweepChecks
}

// isChoice reports whether a column is tunable, and in step with no condition.
func (s *plannedSweep) isChoice(c *space.Column) bool {
	conditions, _ := space.Split(s.columns)
	return c.Tunable && !conditions.Varies(c)
}

// A plannedPoint is one name in the results, with how far it has come.
type plannedPoint struct {
	name       string
	sweep      *plannedSweep
	index      space.Index
	variant    *variant // nil until its first round
	samples    int
	method     measure.Method    // of its first sample, and so of all
	digest     string            // of the sources of its first sample in this run
	wanted     int               // samples, where that is more than the run's rounds
	launches   []record.Launch   // for -best
	dropped    bool              // it failed or was skipped, and is not tried again
	data       *worker.PointData // nil unless it has made any
	took       time.Duration     // the wall time of its last sample
	linesTaken bool              // its source lines have been sampled, or could not be
}

// bySweep orders points as a worker comes to them.
func bySweep(a, b *plannedPoint) int { return cmp.Compare(a.sweep.order, b.sweep.order) }

// sweepsOf returns the sweeps of points that are in that order.
func sweepsOf(points []*plannedPoint) []worker.SweepID {
	return slices.Compact(lists.Map(points, func(p *plannedPoint) worker.SweepID { return p.sweep.id }))
}

func (s *plannedSweep) point(index space.Index) *plannedPoint {
	return &plannedPoint{name: space.Name(s.id.Benchmark, s.device, s.columns, index), sweep: s, index: index}
}

func (p *plannedPoint) request(kind worker.RequestKind, next []space.Index) worker.Request {
	return worker.Request{
		Kind: kind, Sweep: p.sweep.id, Index: p.index, Name: p.name, Next: next, Method: p.method,
		Describe: p.took == 0 && p.sweep.hasChoices(),
	}
}

func (p *plannedPoint) recordName() record.Name {
	name := record.Name{Full: p.name, Benchmark: p.sweep.id.Benchmark, Device: p.sweep.device}
	for _, c := range p.sweep.columns {
		name.Axes = append(name.Axes, record.Field{Key: c.Name, Value: c.Text(p.index)})
	}
	return name
}

// conditions returns a point's name without its choices.
func (s *plannedSweep) conditions(index space.Index) record.Name {
	name := record.Name{Full: space.Stem(s.id.Benchmark, s.device), Benchmark: s.id.Benchmark, Device: s.device}
	for _, c := range s.columns {
		if !s.isChoice(&c) {
			name.Full += "/" + c.Name + "=" + c.Text(index)
			name.Axes = append(name.Axes, record.Field{Key: c.Name, Value: c.Text(index)})
		}
	}
	return name
}

// makePlan has a worker list a build's points, and tells progress of constraints that take long.
func makePlan(ctx context.Context, starter worker.Starter, job worker.Job, progress func(record.ConstraintProgress)) (*plan, error) {
	var crashes []worker.EarlyExit
	for {
		p := &plan{points: make([][]*plannedPoint, 1+len(job.Devices)), searches: make([][]*searchRun, 1+len(job.Devices)), byName: map[string]*plannedPoint{}}
		watchdog := worker.Watchdog{Handle: func(event worker.Event) error {
			if event.Kind == worker.Constraining {
				progress(event.Progress)
			}
			return p.read(event, job.Devices)
		}}
		ending, err := watchdog.Run(ctx, starter, job)
		switch {
		case err != nil:
			return nil, err
		case ending.Finished:
			p.earlyExits = slices.Concat(crashes, ending.EarlyExits)
			return p, nil
		case ending.Culprit == "":
			return nil, fmt.Errorf("listing the points: %s\n%s", ending.Cause, ending.LastLine)
		}
		// A benchmark that crashes outside its sweep fails whole, and the rest go on.
		top, _, _ := strings.Cut(ending.Culprit, "/")
		crashes, job.Without = append(crashes, worker.EarlyExit{Benchmark: top, Why: ending.Cause}), append(job.Without, top)
	}
}

func (p *plan) read(event worker.Event, refs []backends.Ref) error {
	switch {
	case event.Kind == worker.Refused:
		return errors.New(event.Text)
	case event.Kind != worker.Planned:
		return nil
	case event.Layout == nil:
		return p.add(0, &plannedPoint{name: event.Name, sweep: &plannedSweep{id: event.Sweep}})
	}
	layout := event.Layout
	sweep := &plannedSweep{id: event.Sweep, device: refs[layout.Device].Info.ID, columns: layout.Columns, refused: layout.Refusals, order: len(p.sweeps)}
	p.sweeps = append(p.sweeps, sweep)
	at := layout.Device + 1
	for _, conditions := range layout.Conditions {
		p.searches[at] = append(p.searches[at], newSearchRun(sweep, conditions))
	}
	for _, index := range layout.Points {
		if err := p.add(at, sweep.point(index)); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) add(at int, point *plannedPoint) error {
	switch {
	case p.byName[point.name] != nil:
		return fmt.Errorf("two points are named %s: tell the sweeps apart by an axis, or put each in a Run of its own", point.name)
	case len(p.byName) == space.MaxPoints:
		return fmt.Errorf("the benchmarks have %w", space.ErrTooMany)
	}
	p.byName[point.name], p.points[at] = point, append(p.points[at], point)
	return nil
}

// ErrNoPoints refuses a run whose flags or constraints leave nothing to measure.
var ErrNoPoints = errors.New("leaves no point")

// check refuses flags that match nothing, and says what there is.
func (p *plan) check(o *Options, benchmarks []string) error {
	asked := fmt.Sprintf("-bench %q", o.Bench)
	if o.Skip != "" {
		asked += fmt.Sprintf(" with -skip %q", o.Skip)
	}
	empty := len(p.byName)+len(slices.Concat(p.searches...)) == 0 && len(p.earlyExits) == 0
	if empty && len(p.sweeps) == 0 {
		return fmt.Errorf("%s matches no benchmark; there is: %s", asked, strings.Join(benchmarks, ", "))
	}
	for _, axis := range slices.Sorted(maps.Keys(o.Axes)) {
		for _, item := range o.Axes[axis] {
			if err := p.checkTaken(axis, item); err != nil {
				return err
			}
		}
	}
	if empty {
		return fmt.Errorf("%s %w; its levels match these in order, and Where may rule some out:\n%s", asked, ErrNoPoints, p.outline())
	}
	return nil
}

// checkTaken refuses an item of -axis that no sweep takes.
func (p *plan) checkTaken(axis, item string) error {
	var reasons []string
	for _, s := range p.sweeps {
		if !slices.ContainsFunc(s.columns, func(c space.Column) bool { return c.Name == axis }) {
			continue
		}
		i := slices.IndexFunc(s.refused, func(r space.Refusal) bool { return r.Axis == axis && r.Item == item })
		if i < 0 {
			return nil
		}
		reasons = append(reasons, s.id.Benchmark+": "+s.refused[i].Why)
	}
	if reasons == nil {
		return fmt.Errorf("-axis %s: no benchmark that -bench matches has that axis\n%s", axis, p.outline())
	}
	return errors.New(strings.Join(slices.Compact(reasons), "\n"))
}

// onFirstDevice yields each sweep once.
func (p *plan) onFirstDevice(yield func(*plannedSweep) bool) {
	for _, s := range p.sweeps {
		if s.device == p.sweeps[0].device && !yield(s) {
			return
		}
	}
}

func (p *plan) outline() string {
	var text strings.Builder
	for s := range p.onFirstDevice {
		text.WriteString(space.Stem(s.id.Benchmark, "ID"))
		for _, c := range s.columns {
			fmt.Fprintf(&text, "/%s=%s", c.Name, c.Summary)
		}
		text.WriteString("\n")
	}
	return text.String()
}

// records returns what the plan has to say before anything is measured.
func (p *plan) records() (records []record.Record) {
	var tunes []record.Tune
	for s := range p.onFirstDevice {
		if !slices.ContainsFunc(tunes, func(t record.Tune) bool { return t.Benchmark == s.id.Benchmark }) {
			tunes = append(tunes, record.Tune{Benchmark: s.id.Benchmark})
		}
		tune := &tunes[slices.IndexFunc(tunes, func(t record.Tune) bool { return t.Benchmark == s.id.Benchmark })]
		what := "runs without a value: "
		for _, c := range s.columns {
			if c.Tunable && !slices.Contains(tune.Axes, c.Name) {
				tune.Axes = append(tune.Axes, c.Name)
			}
			if len(c.Texts) == 0 {
				what = "left out: "
			}
		}
		for _, refusal := range slices.CompactFunc(slices.Clone(s.refused), func(a, b space.Refusal) bool { return a.Why == b.Why }) {
			records = append(records, record.Note{Subject: s.id.Benchmark, Text: what + refusal.Why})
		}
	}
	for _, tune := range tunes {
		if tune.Axes != nil {
			records = append(records, tune)
		}
	}
	return records
}
