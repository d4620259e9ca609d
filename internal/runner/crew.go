package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/pattern"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// An observer hears what becomes of a device's points. Each point that is tried
// gets exactly one of measured, skipped and failed.
type observer interface {
	// opened may refuse the device.
	opened(device.Info) error
	started(*point)
	measured(*point, worker.Event)
	skipped(p *point, reason string)
	failed(p *point, cause string)
	// faulted tells of a failure outside any point.
	faulted(name, cause string)
	printed(line string)
	noted(text string)
}

// A crew takes points through one device, in as many workers as that needs.
type crew struct {
	launcher    worker.Launcher
	job         worker.Job                      // less the shares and the pattern that leads to them
	patternFlag string                          // test.bench or test.run
	watchdog    func(device.Info) time.Duration // how long a launch may take there
	observer    observer
	tick        func()
	// nextFlags, if set, adds flags for one worker.
	nextFlags func() map[string]string
}

// A deviceError is why a device was given up, while the run goes on.
type deviceError struct{ error }

var errSpoiled = errors.New("that failure may have corrupted this process, and with -isolate=false there is no other")

// maxStrikes is how many workers in a row may die outside any point.
const maxStrikes = 3

// run returns a [deviceError], or an error that ends the run.
func (c *crew) run(ctx context.Context, points []*point) error {
	var deaths []string // since the last point was started
	for len(points) > 0 {
		s := &shift{crew: c, observer: c.observer, queue: points}
		if err := s.work(ctx); err != nil {
			return err
		}
		if len(s.queue) < len(points) {
			for _, death := range deaths {
				c.observer.noted("a worker was replaced: " + death)
			}
			deaths = nil
		}
		if s.death != "" {
			deaths = append(deaths, s.death)
		}
		if len(deaths) == maxStrikes {
			return deviceError{fmt.Errorf("%d workers in a row died outside any point: %s", maxStrikes, s.death)}
		}
		points = s.queue
	}
	return nil
}

func (c *crew) jobFor(points []*point) worker.Job {
	job := c.job
	job.Flags = maps.Clone(job.Flags)
	if c.nextFlags != nil {
		maps.Copy(job.Flags, c.nextFlags())
	}
	job.Shares = nil
	var patterns []string
	for i, p := range points {
		if i == 0 || p.sweep != points[i-1].sweep {
			job.Shares = append(job.Shares, worker.Share{Sweep: p.sweep.id})
			patterns = append(patterns, pattern.Only(p.sweep.id.Benchmark))
		}
		share := &job.Shares[len(job.Shares)-1]
		share.Indexes = append(share.Indexes, p.index)
	}
	job.Flags[c.patternFlag] = strings.Join(slices.Compact(patterns), "|")
	return job
}
