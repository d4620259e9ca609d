package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// Devices are those that a run uses.
type Devices struct {
	Refs   []backends.Ref
	Broken []record.Note // on the runtimes that are installed and do not work
}

func (d Devices) String() string {
	ids := make([]string, len(d.Refs))
	for i, ref := range d.Refs {
		ids[i] = ref.Info.ID
	}
	return strings.Join(ids, ", ")
}

// FindDevices applies -device, or -compile-for.
func (o *Options) FindDevices(ctx context.Context, starter worker.Starter) (Devices, error) {
	if o.CompileFor != nil {
		var absent Devices
		for _, arch := range o.CompileFor {
			ref, _ := backends.Absent(arch) // the flag has checked it
			absent.Refs = append(absent.Refs, ref)
		}
		return absent, nil
	}
	// Two versions must start alike.
	found, _, err := o.probeAll(ctx, starter, o.Devices, o.Isolate && o.Against == "")
	if err != nil {
		return Devices{}, err
	}
	if found.Refs, err = backends.Select(found.Refs, o.Devices); err != nil {
		// The message should list all that there is.
		var absent []string
		if found, absent, err = o.probeAll(ctx, starter, nil, false); err != nil {
			return Devices{}, err
		}
		if found.Refs, err = backends.Select(found.Refs, o.Devices); err != nil {
			return Devices{}, fmt.Errorf("%w\n%s", err, strings.Join(absent, "\n"))
		}
	}
	var runtimes []backends.Runtime
	for _, ref := range found.Refs {
		runtimes = append(runtimes, ref.Runtime)
	}
	if !o.Isolate && clash(slices.Compact(runtimes)) {
		return Devices{}, fmt.Errorf("-isolate=false can load only one OpenCL runtime: choose with -device among %v", found)
	}
	return found, nil
}

// AllDevices returns every device for the languages, also those that repeat another.
func (o *Options) AllDevices(ctx context.Context, starter worker.Starter) ([]backends.Ref, error) {
	all, _, err := o.probeAll(ctx, starter, nil, false)
	return all.Refs, err
}

// DescribeDevices returns the text of -list-devices.
func (o *Options) DescribeDevices(ctx context.Context, starter worker.Starter) (string, error) {
	all, absent, err := o.probeAll(ctx, starter, nil, false)
	if err != nil {
		return "", err
	}
	used, err := backends.Select(all.Refs, o.Devices)
	var lines []string
	for _, ref := range all.Refs {
		switch id := ref.Info.ID; {
		case slices.ContainsFunc(used, func(u backends.Ref) bool { return u.Info.ID == id }):
			lines = append(lines, backends.Describe(ref.Info))
		case len(o.Devices) == 0:
			lines = append(lines, backends.Describe(ref.Info), "    note    it repeats a device above, so it runs only with -device "+id)
		}
	}
	return strings.Join(append(lines, absent...), "\n") + "\n", err
}

// probeAll probes the runtimes that could match words. Absent says, for each that gave
// no devices, why. With standby, a runtime that has only cards gets its first worker ready meanwhile.
func (o *Options) probeAll(ctx context.Context, starter worker.Starter, words []string, standby bool) (all Devices, absent []string, err error) {
	runtimes := slices.DeleteFunc(backends.Runtimes(), func(r backends.Runtime) bool {
		return !r.MayHave(words) || o.Languages != nil && o.Devices == nil && !r.Traits().Builds(o.Languages...)
	})
	answers := make([]worker.Event, len(runtimes))
	var group errgroup.Group
	for i, r := range runtimes {
		if !r.Traits().HasDriver || !o.Isolate && !clash(runtimes) {
			answers[i] = worker.ProbeRuntime(r)
			continue
		}
		group.Go(func() (err error) {
			answers[i], err = probeInWorker(ctx, starter, worker.Job{Task: worker.Probe, Runtime: r, Timer: o.Timer, Standby: standby && r.Traits().Monitored})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Devices{}, nil, err
	}
	var found []backends.Found
	for i, answer := range answers {
		if answer.Kind == worker.Probed {
			found = append(found, backends.Found{Runtime: runtimes[i], Infos: answer.Infos})
			continue
		}
		if answer.Kind == worker.Refused {
			answer.Text = "cannot be used: " + answer.Text
			all.Broken = append(all.Broken, record.Note{Subject: runtimes[i].String(), Text: answer.Text})
		}
		absent = append(absent, fmt.Sprintf("%v: %s", runtimes[i], answer.Text))
	}
	all.Refs = backends.Number(found)
	return all, absent, nil
}

// clash reports whether different runtimes cannot share a process.
func clash(runtimes []backends.Runtime) bool {
	exclusive := func(r backends.Runtime) bool { return r.Traits().Exclusive }
	first := slices.IndexFunc(runtimes, exclusive)
	return first >= 0 && slices.ContainsFunc(runtimes[first+1:], exclusive)
}

func probeInWorker(ctx context.Context, starter worker.Starter, job worker.Job) (answer worker.Event, err error) {
	watchdog := worker.Watchdog{Handle: func(event worker.Event) error {
		if event.Kind == worker.Probed || event.Kind == worker.Missing || event.Kind == worker.Refused {
			answer = event
		}
		return nil
	}}
	ending, err := watchdog.Run(ctx, starter, job)
	switch {
	case errors.Is(err, worker.ErrStuck):
		return worker.Event{Kind: worker.Refused, Text: err.Error()}, nil
	case answer.Kind == "":
		answer.Kind = worker.Refused
		if answer.Text, _, _ = strings.Cut(ending.Cause, "\n"); ending.LastLine != "" {
			answer.Text += ", after printing: " + ending.LastLine
		}
	}
	return answer, err
}
