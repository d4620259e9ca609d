package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/pattern"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A plan is every point that one build is asked for, in sweep order.
type plan struct {
	sweeps   []*sweep
	points   [][]*point // by device
	ordinary []*point
	byName   map[string]*point
	verdicts []verdict // on benchmarks that failed or skipped themselves
	err      error     // the first reason why it cannot be run
}

// A sweep is one call of Sweep, or one ordinary benchmark.
type sweep struct {
	id   worker.SweepID
	axes []space.Outline // on the first device
}

func (s *sweep) shortName() string { return strings.TrimPrefix(s.id.Benchmark, "Benchmark") }

func (s *sweep) tunable() []string {
	var names []string
	for _, axis := range s.axes {
		if axis.Tunable {
			names = append(names, axis.Name)
		}
	}
	return names
}

// A point is one name in the results.
type point struct {
	name    string
	sweep   *sweep
	index   int       // in its grid
	samples []float64 // ns/op
	dropped bool      // it failed or was skipped, and is not tried again
	failed  bool
	took    time.Duration // the wall time of its last sample
}

func newPlan(deviceCount int) *plan {
	return &plan{points: make([][]*point, deviceCount), byName: map[string]*point{}}
}

// read takes the events of a listing, and ignores others.
func (p *plan) read(event worker.Event) {
	switch event.Kind {
	case worker.Refused:
		p.refuse(errors.New(event.Text))
	case worker.Declared:
		if event.Share.Device == 0 {
			p.sweeps = append(p.sweeps, &sweep{id: event.Share.Sweep, axes: event.Axes})
		}
	case worker.Planned:
		for i, name := range event.Names {
			p.add(&p.points[event.Share.Device], &point{name: name, sweep: p.sweeps[len(p.sweeps)-1], index: event.Share.Indexes[i]})
		}
	default:
	}
}

func (p *plan) add(list *[]*point, pt *point) {
	switch {
	case p.byName[pt.name] != nil:
		p.refuse(fmt.Errorf("two points are named %s: tell the sweeps apart by an axis, or put each in a Run of its own", pt.name))
	case len(p.byName) == space.MaxPoints:
		p.refuse(fmt.Errorf("the benchmarks have %w", space.ErrTooMany))
	default:
		p.byName[pt.name] = pt
		*list = append(*list, pt)
	}
}

func (p *plan) refuse(err error) {
	if p.err == nil {
		p.err = err
	}
}

// addOrdinary takes a result line of package testing's own.
func (p *plan) addOrdinary(benchmark string, fields []string) {
	if p.byName[fields[0]] == nil { // -cpu=1,1 repeats a name
		p.add(&p.ordinary, &point{name: fields[0], sweep: &sweep{id: worker.SweepID{Benchmark: benchmark}}})
	}
}

// A planner lists a build's points. Only running a benchmark shows whether it is
// a sweep, so each ordinary one runs for one iteration.
type planner struct {
	launcher worker.Launcher
	flags    map[string]string
	refs     []backends.Ref
	axes     space.Overrides
}

func (pl planner) plan(ctx context.Context) (*plan, worker.Build, error) {
	job := worker.Job{Task: worker.Plan, Flags: maps.Clone(pl.flags), Devices: pl.refs, Axes: pl.axes}
	job.Flags["test.bench"], job.Flags["test.skip"] = testFlag("bench"), testFlag("skip")
	job.Flags["test.cpu"], job.Flags["test.benchtime"] = testFlag("cpu"), "1x"
	var crashes []verdict
	for {
		p, closed := newPlan(len(pl.refs)), false
		text := transcript{timed: p.addOrdinary}
		var a attendant
		a.handle = func(event worker.Event) {
			closed = closed || event.Kind == worker.Closed
			text.read(event)
			if p.read(event); p.err != nil {
				a.kill("its plan was refused")
			}
		}
		if err := a.attend(ctx, pl.launcher, job); err != nil || p.err != nil {
			return nil, a.build, errors.Join(err, p.err)
		}
		if closed && !text.crashed {
			p.verdicts = slices.Concat(crashes, text.verdicts)
			return p, a.build, nil
		}
		if a.build.Protocol == 0 {
			return nil, a.build, fmt.Errorf("it is not a test binary that calls harness.Main, or it ended before the call: %s\n%s",
				a.cause(&text), text.lastLine)
		}
		if text.current == "" {
			return nil, a.build, fmt.Errorf("listing the points: %s\n%s", a.cause(&text), text.lastLine)
		}
		// A benchmark that crashes outside its sweep fails whole, and the rest go on.
		top, _, _ := strings.Cut(text.culprit(), "/")
		crashes = append(crashes, verdict{name: top, why: a.cause(&text)})
		job.Flags["test.skip"] = strings.TrimSuffix(pattern.Exactly(top)+"|"+job.Flags["test.skip"], "|")
	}
}

// check refuses flags that match nothing, and says what there is.
func (p *plan) check(axes space.Overrides, benchmarks []string) error {
	if len(p.byName) == 0 && len(p.verdicts) == 0 {
		asked := fmt.Sprintf("-bench %q", testFlag("bench"))
		if skip := testFlag("skip"); skip != "" {
			asked += fmt.Sprintf(" with -skip %q", skip)
		}
		if len(p.sweeps) == 0 {
			return fmt.Errorf("%s matches no benchmark; there is: %s", asked, strings.Join(benchmarks, ", "))
		}
		return fmt.Errorf("%s leaves no point; its levels match these in order, and Where may rule some out:\n%s",
			asked, p.outline())
	}
	for _, name := range slices.Sorted(maps.Keys(axes)) {
		has := func(s *sweep) bool {
			return slices.ContainsFunc(s.axes, func(axis space.Outline) bool { return axis.Name == name })
		}
		if !slices.ContainsFunc(p.sweeps, has) {
			return fmt.Errorf("-axis %s: no benchmark that -bench matches has that axis\n%s", name, p.outline())
		}
	}
	return nil
}

func (p *plan) outline() string {
	var text strings.Builder
	for _, s := range p.sweeps {
		text.WriteString(s.id.Benchmark + "/dev=ID")
		for _, axis := range s.axes {
			fmt.Fprintf(&text, "/%s=%s", axis.Name, axis.Values)
		}
		text.WriteString("\n")
	}
	return text.String()
}

// tuning returns the text of each "# tune" line.
func (p *plan) tuning() []string {
	var names []string
	axes := map[string][]string{}
	for _, s := range p.sweeps {
		for _, axis := range s.tunable() {
			name := s.shortName()
			if axes[name] == nil {
				names = append(names, name)
			}
			if !slices.Contains(axes[name], axis) {
				axes[name] = append(axes[name], axis)
			}
		}
	}
	for i, name := range names {
		names[i] = name + " " + strings.Join(axes[name], ",")
	}
	return names
}
