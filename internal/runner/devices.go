package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// A survey is what probing some runtimes found.
type survey struct {
	refs            []backends.Ref
	missing, broken []string // each "runtime: why"
}

// A probe is one runtime's answer.
type probe struct {
	found           backends.Found
	missing, broken string
}

// survey probes the runtimes that could match words.
func (p *program) survey(ctx context.Context, words []string) (survey, error) {
	runtimes := slices.DeleteFunc(backends.Runtimes(), func(r backends.Runtime) bool { return !r.MayHave(words) })
	probes := make([]probe, len(runtimes))
	var group errgroup.Group
	for i, r := range runtimes {
		if !p.isolate && !clash(runtimes) {
			probes[i] = probeHere(r)
			continue
		}
		group.Go(func() (err error) {
			probes[i], err = probeApart(ctx, p.self, r)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return survey{}, err
	}
	var s survey
	var found []backends.Found
	for i, answer := range probes {
		switch {
		case answer.missing != "":
			s.missing = append(s.missing, fmt.Sprintf("%v: %s", runtimes[i], answer.missing))
		case answer.broken != "":
			s.broken = append(s.broken, fmt.Sprintf("%v: cannot be used: %s", runtimes[i], answer.broken))
		default:
			found = append(found, answer.found)
		}
	}
	s.refs = backends.Number(found)
	return s, nil
}

// clash reports whether runtimes cannot share a process: of two OpenCL runtimes,
// the first may silently hide the second.
func clash(runtimes []backends.Runtime) bool {
	exclusive := map[backends.Runtime]bool{}
	for _, r := range runtimes {
		if r.Exclusive() {
			exclusive[r] = true
		}
	}
	return len(exclusive) > 1
}

func (p *probe) read(event worker.Event) {
	switch event.Kind {
	case worker.Probed:
		p.found.Infos, p.broken = event.Infos, ""
	case worker.Missing:
		p.missing = event.Text
	case worker.Refused:
		p.broken = event.Text
	default:
	}
}

func probeHere(r backends.Runtime) probe {
	answer := probe{found: backends.Found{Runtime: r}}
	answer.read(worker.ProbeRuntime(r))
	return answer
}

func probeApart(ctx context.Context, launcher worker.Launcher, r backends.Runtime) (probe, error) {
	if !r.HasDriver() {
		return probeHere(r), nil // it has no driver to load
	}
	const silent = "no answer"
	answer := probe{found: backends.Found{Runtime: r}, broken: silent}
	var text transcript
	a := attendant{handle: func(event worker.Event) {
		answer.read(event)
		text.read(event)
	}}
	switch err := a.attend(ctx, launcher, worker.Job{Task: worker.Probe, Runtime: r}); {
	case errors.Is(err, errStuck):
		answer.broken = err.Error()
	case err != nil:
		return probe{}, err
	case answer.broken == silent:
		answer.broken, _, _ = strings.Cut(a.cause(&text), "\n")
		if text.lastLine != "" {
			answer.broken += ", after printing: " + text.lastLine
		}
	}
	return answer, nil
}

// selectDevices applies -device. It also returns what to say of broken runtimes.
func (p *program) selectDevices(ctx context.Context) (refs []backends.Ref, broken []string, err error) {
	s, err := p.survey(ctx, p.devices)
	if err != nil {
		return nil, nil, err
	}
	if refs, err = backends.Select(s.refs, p.devices); err != nil {
		// The message should list all that there is.
		if s, err = p.survey(ctx, nil); err != nil {
			return nil, nil, err
		}
		if refs, err = backends.Select(s.refs, p.devices); err != nil {
			return nil, nil, errors.New(strings.Join(slices.Concat([]string{err.Error()}, s.broken, s.missing), "\n"))
		}
	}
	runtimes := make([]backends.Runtime, len(refs))
	for i, ref := range refs {
		runtimes[i] = ref.Runtime
	}
	if !p.isolate && clash(runtimes) {
		return nil, nil, fmt.Errorf("-isolate=false can load only one OpenCL runtime: choose with -device among %s", deviceIDs(refs))
	}
	return refs, s.broken, nil
}

func deviceIDs(refs []backends.Ref) string {
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = ref.Info.ID
	}
	return strings.Join(ids, ", ")
}

// printDevices is -list-devices.
func (p *program) printDevices() error {
	s, err := p.survey(context.Background(), nil)
	if err != nil {
		return err
	}
	refs := s.refs
	used, err := backends.Select(s.refs, p.devices)
	if err != nil {
		return err
	}
	if len(p.devices) > 0 {
		refs = used
	}
	var text strings.Builder
	for _, ref := range refs {
		text.WriteString(backends.Describe(ref.Info) + "\n")
		if !slices.ContainsFunc(used, func(u backends.Ref) bool { return u.Info.ID == ref.Info.ID }) {
			fmt.Fprintf(&text, "    note    it repeats a device above, so it runs only with -device %s\n", ref.Info.ID)
		}
	}
	for _, line := range slices.Concat(s.broken, s.missing) {
		text.WriteString(line + "\n")
	}
	// Without -v, go test shows nothing of a package that passes.
	out := io.Writer(os.Stdout)
	if from := origin.Find(); from.GoTest && from.Stdout == origin.Terminal && !p.verbose() {
		if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			defer func() { _ = tty.Close() }() // nothing is buffered
			out = tty
		}
	}
	_, err = io.WriteString(out, text.String())
	return err
}
