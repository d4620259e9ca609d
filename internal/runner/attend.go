package runner

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/kernmeter/kernmeter/internal/worker"
)

// How long a worker may take over the steps that run none of the user's code.
const (
	probePatience = time.Minute
	openPatience  = 2 * time.Minute
	closePatience = time.Minute
	killPatience  = 30 * time.Second
)

// An attendant sees one worker through to its end, and is its watchdog.
//
// It counts ticks and never reads the clock: while the run is suspended there
// are no ticks, so Ctrl-Z makes no launch look late.
type attendant struct {
	launchTimeout time.Duration // 0 is no limit
	handle        func(worker.Event)
	tick          func() // may be nil

	process  *worker.Process
	build    worker.Build
	step     string        // what patience is for
	patience time.Duration // left for it; 0 is no limit
	batch    uint64        // the last one seen on the device
	busyFor  time.Duration
	killed   string // why
}

// errStuck reports a worker that SIGKILL does not end.
var errStuck = errors.New("its worker is stuck in the driver and cannot be killed")

// attend returns nil however the worker ends, unless the run was cancelled or the
// worker cannot be started, understood or killed.
func (a *attendant) attend(ctx context.Context, launcher worker.Launcher, job worker.Job) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var err error
	if a.process, err = launcher.Start(job); err != nil {
		return err
	}
	if job.Task == worker.Probe {
		a.allow("listing devices", probePatience)
	}
	if err := a.listen(ctx); err != nil {
		return err
	}
	a.awaitInterrupt(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if a.build.Protocol != 0 && a.build.Protocol != worker.Protocol {
		return fmt.Errorf("it was built with a kernmeter whose workers speak protocol %d, not %d", a.build.Protocol, worker.Protocol)
	}
	return nil
}

func (a *attendant) listen(ctx context.Context) error {
	interval := 100 * time.Millisecond
	if a.launchTimeout > 0 {
		interval = min(interval, max(a.launchTimeout/10, time.Millisecond))
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for cancelled := ctx.Done(); ; {
		select {
		case event, open := <-a.process.Events:
			if !open {
				return nil
			}
			// Once the run is cancelled a failure may be the signal's doing.
			if ctx.Err() == nil {
				a.receive(event)
			}
		case <-ticker.C:
			if err := a.watch(interval); err != nil {
				return err
			}
		case <-cancelled:
			if !a.process.Isolated {
				return context.Cause(ctx)
			}
			a.kill("the run was cancelled")
			cancelled = nil
		}
	}
}

func (a *attendant) receive(event worker.Event) {
	switch event.Kind {
	case worker.Hello:
		if a.build = event.Build; a.build.Protocol != worker.Protocol {
			a.kill("it speaks another protocol")
		}
	case worker.Opening:
		a.allow("opening the device", openPatience)
	case worker.Opened:
		a.allow("", 0)
	case worker.Closing:
		a.allow("closing the device", closePatience)
	default:
	}
	// What a killed worker printed still counts, but not what it reports: its
	// point has been judged.
	if a.killed == "" || event.Kind == worker.Printed || event.Kind == worker.Logged {
		a.handle(event)
	}
}

func (a *attendant) allow(step string, patience time.Duration) {
	if a.killed == "" {
		a.step, a.patience = step, patience
	}
}

func (a *attendant) watch(elapsed time.Duration) error {
	if a.tick != nil {
		a.tick()
	}
	if !a.process.Isolated {
		return nil // it may be stopped in a debugger
	}
	if a.patience > 0 {
		if a.patience -= elapsed; a.patience <= 0 {
			if a.killed != "" {
				return errStuck
			}
			a.kill("the worker hung while " + a.step)
		}
	}
	batch, busy := a.process.Batch()
	if !busy || batch != a.batch {
		a.batch, a.busyFor = batch, 0
	} else if a.busyFor += elapsed; a.launchTimeout > 0 && a.busyFor >= a.launchTimeout {
		a.kill(fmt.Sprintf("a launch did not end within %v (-launch-timeout)", a.launchTimeout))
	}
	return nil
}

func (a *attendant) kill(why string) {
	if a.killed == "" {
		a.killed, a.patience = why, killPatience
		a.process.Kill()
	}
}

// awaitInterrupt gives a signal that has killed a worker time to reach the
// supervisor. A scheduler signals every process of a job, in no set order, and
// the point that happened to be running is not to blame.
func (a *attendant) awaitInterrupt(ctx context.Context) {
	const grace = 500 * time.Millisecond
	if a.killed == "" && fromOutside(a.process.Exit().Signal) {
		select {
		case <-ctx.Done():
		case <-time.After(grace):
		}
	}
}

func fromOutside(s syscall.Signal) bool {
	return s == syscall.SIGKILL || s == syscall.SIGTERM || s == syscall.SIGINT || s == syscall.SIGHUP
}

// cause says why the worker ended, for when it should not have.
func (a *attendant) cause(t *transcript) string {
	if a.killed != "" {
		return a.killed
	}
	return t.cause(a.process.Exit())
}
