package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// testState is shared by all the sweeps in a process's tests.
type testState struct {
	once     sync.Once
	refs     []backends.Ref
	broken   []string
	err      error
	outcomes sync.Map // of each running test
	// inline is held while a test uses a device under -isolate=false.
	inline sync.Mutex
}

func (p *program) devicesForTests(tb testing.TB) []backends.Ref {
	tb.Helper()
	d := &p.test
	d.once.Do(func() {
		if job, working := worker.Current(); working {
			d.refs = job.Devices
		} else {
			d.refs, d.broken, d.err = p.selectDevices(context.Background())
		}
	})
	if d.err != nil {
		tb.Fatal(d.err)
	}
	for _, why := range d.broken {
		tb.Log(why)
	}
	return d.refs
}

// verify checks every point of a test's sweep, untimed. The -axis flag does not
// reach it: a test's values are chosen for what they prove.
func (p *program) verify(tb testing.TB, sweep worker.Sweep) {
	tb.Helper()
	refs, id := p.devicesForTests(tb), worker.Identify(tb)
	planned := newPlan(len(refs))
	err := sweep.List(id, worker.Job{Devices: refs}, nil, planned.read)
	if err = errors.Join(err, planned.err); err != nil {
		tb.Fatal(err)
	}
	outcome := p.test.outcomeOf(tb)
	if len(planned.byName) == 0 {
		outcome.skips = append(outcome.skips, "Where leaves no point on "+deviceIDs(refs))
	}
	for i, ref := range refs {
		c := &checker{device: ref.Info.ID, echo: echo{unlimited: p.verbose()}}
		err := p.verifyOn(tb, sweep, ref, planned.points[i], c)
		c.report(tb)
		if err != nil {
			tb.Errorf("%s: %v", ref.Info.ID, err)
		}
		outcome.skips = append(outcome.skips, c.skips.lines(ref.Info.ID)...)
		outcome.verified = outcome.verified || c.passed > 0
	}
}

// An outcome is what all the sweeps of one test have come to.
type outcome struct {
	verified bool // any point
	skips    []string
}

// outcomeOf arranges for a test that verified nothing to be skipped when it ends.
// Skipping it sooner would silently drop its later sweeps.
func (d *testState) outcomeOf(tb testing.TB) *outcome {
	tb.Helper()
	stored, known := d.outcomes.LoadOrStore(tb, &outcome{})
	o, _ := stored.(*outcome)
	if !known {
		tb.Cleanup(func() {
			tb.Helper()
			d.outcomes.Delete(tb)
			if !o.verified && !tb.Failed() {
				tb.Skip("every point was skipped:\n" + strings.Join(o.skips, "\n"))
			}
			for _, line := range o.skips {
				tb.Log("skipped: " + line)
			}
		})
	}
	return o
}

func (p *program) verifyOn(tb testing.TB, sweep worker.Sweep, ref backends.Ref, points []*point, o observer) error {
	tb.Helper()
	c := &crew{
		launcher: p.self,
		job: worker.Job{
			Task: worker.Measure, Flags: workerFlags(), Devices: []backends.Ref{ref},
			Timer: p.timer, VerifyOnly: true,
		},
		patternFlag: "test.run",
		watchdog:    p.watchdog,
		observer:    o,
	}
	if p.isolate {
		return c.run(tb.Context(), points)
	}
	p.test.inline.Lock()
	defer p.test.inline.Unlock()
	for len(points) > 0 {
		s := &shift{crew: c, observer: o, queue: points}
		worker.Inline(tb, c.jobFor(points), points[0].sweep.id, sweep, s.handle)
		if s.spoiled {
			return errSpoiled
		}
		if points = s.queue; !s.retired || s.refusal != nil {
			return s.refusal
		}
	}
	return nil
}

// A checker gathers what becomes of a test's points on one device. They are
// reported afterwards, so that each message carries the line of the test.
type checker struct {
	device         string
	passed         int
	failures, logs []string
	skips          tally
	echo           echo
}

func (c *checker) opened(device.Info) error      { return nil }
func (c *checker) started(*point)                {}
func (c *checker) measured(*point, worker.Event) { c.passed++ }
func (c *checker) skipped(p *point, why string)  { c.skips.add(p.sweep.shortName(), why) }
func (c *checker) failed(p *point, cause string) { c.faulted(p.name, cause) }
func (c *checker) faulted(name, cause string)    { c.failures = append(c.failures, name+": "+cause) }
func (c *checker) noted(text string)             { c.logs = append(c.logs, c.device+": "+text) }

func (c *checker) printed(line string) {
	if c.echo.fresh(line) {
		c.noted(line)
	}
}

func (c *checker) report(tb testing.TB) {
	tb.Helper()
	if summary := c.echo.summary(); summary != "" {
		c.noted(summary)
	}
	if c.passed > 0 {
		c.noted(fmt.Sprint("verified ", count(c.passed, "point")))
	}
	for _, line := range c.logs {
		tb.Log(line)
	}
	for _, failure := range c.failures {
		tb.Error(failure)
	}
}
