package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/spec/command"
)

// An outcome is what has become of a kernel: a spec, or the cause why there is none.
type outcome struct {
	kernel  *recorder.Kernel
	untried []*recorder.Launch

	spec    string // its path
	device  string // on which it passed
	remarks []string
	cause   error
}

// A draft is a spec in the making, for one recorded launch.
type draft struct {
	*outcome
	launch  *recorder.Launch
	trier   *command.Trier
	program string
	parent  string // the folder of the specs
	name    string // of its spec, and of the folder beside that with its files

	// Recorded is what the program ran. Editable, if set, is a copy of its source.
	recorded, editable *code
	// Params has one entry for each of the launch's, with as much as is known, and a name at least.
	params []device.Param
	arrays []*array // one for each of the launch's allocations

	strictness strictness
	randomized []*array // that are also verified on random values
	varies     bool     // its results do, by rounding
	remarks    []string
	err        error // which ends the work on it
}

// A language is what differs between the APIs.
type language struct {
	device.Language
	// findCode gives a draft its code, which it copies to the draft's folder, and its params if they are known.
	findCode func(*capturer, *draft) error
}

// languages go by the recorder's name for the API.
var languages = map[string]language{
	"opencl": {device.OpenCLC, (*capturer).openCLCode},
	"cuda":   {device.CUDACpp, (*capturer).cudaCode},
}

// makeSpecs works on all kernels together, since starting a worker costs more than a replay.
func (c *capturer) makeSpecs(ctx context.Context, kernels []*recorder.Kernel) (outcomes []*outcome, err error) {
	for _, k := range kernels {
		o := &outcome{kernel: k, untried: withOtherReadings(candidates(k))}
		if o.untried == nil {
			o.cause = errors.New(cmp.Or(k.Refused, "the program ended before any launch of it was recorded"))
		}
		outcomes = append(outcomes, o)
	}
	for err == nil {
		var drafts []*draft
		for _, o := range outcomes {
			if o.spec == "" && len(o.untried) > 0 {
				d := &draft{outcome: o, launch: o.untried[0], program: c.command[0], parent: c.Folder}
				o.untried = o.untried[1:]
				d.err = c.begin(ctx, d)
				drafts = append(drafts, d)
			}
		}
		if drafts == nil {
			break
		}
		var writers errgroup.Group // since a source may take seconds to compile
		writers.SetLimit(runtime.GOMAXPROCS(0))
		for _, d := range lists.Where(drafts, func(d *draft) bool { return d.err == nil }) {
			writers.Go(func() error { d.err = c.writeFiles(d); return nil })
		}
		_ = writers.Wait() // each draft has its own error
		err = replay(ctx, drafts)
		for _, d := range drafts {
			d.err = cmp.Or(d.err, err)
			err = cmp.Or(err, d.finish())
		}
	}
	return outcomes, err
}

// begin gives a draft its device and its name.
func (c *capturer) begin(ctx context.Context, d *draft) (err error) {
	if len(d.launch.Memory) == 0 {
		d.untried = nil
		return errors.New("it takes no memory, so it has no result to verify")
	}
	if d.trier, err = c.trierFor(ctx, d, languages[d.kernel.API].Language); err != nil {
		return err
	}
	d.name, err = claimName(c.Folder, d.kernel.Name)
	return err
}

// writeFiles may run for several drafts at once.
func (c *capturer) writeFiles(d *draft) error {
	if err := languages[d.kernel.API].findCode(c, d); err != nil {
		return err
	}
	d.nameParams()
	return d.makeArrays()
}

// trierFor returns the trier for the device that is most like the one that the program used.
func (c *capturer) trierFor(ctx context.Context, d *draft, in device.Language) (*command.Trier, error) {
	key := [3]string{d.kernel.API, d.launch.Device, d.launch.Driver}
	if known := c.triers[key]; known != nil {
		return known, nil
	}
	likeness := func(on device.Info) (score int) {
		if strings.HasPrefix(on.Name, strings.TrimSpace(d.launch.Device)) {
			score++
		}
		if d.launch.Driver != "" && strings.HasPrefix(on.Driver, strings.TrimSpace(d.launch.Driver)) {
			score += 2
		}
		return score
	}
	results, err := os.MkdirTemp(c.session.Folder, "results-")
	if err != nil {
		return nil, err
	}
	trier, err := command.NewTrier(ctx, c.engine, in, results, func(all []device.Info) int {
		best := slices.MaxFunc(all, func(a, b device.Info) int { return likeness(a) - likeness(b) })
		if likeness(best) == 0 {
			c.notes = append(c.notes, fmt.Sprintf("kernmeter does not find the program's device, %s, so it replays on %s", d.launch.Device, best.ID))
		}
		return slices.IndexFunc(all, func(on device.Info) bool { return on.ID == best.ID })
	})
	if err == nil {
		c.triers[key] = trier
	}
	return trier, err
}

// hasReference reports whether the spec is verified against the recorded code, and not against files.
// Where results vary, only that can show by how much.
func (d *draft) hasReference() bool { return d.editable != nil || d.varies }

// file returns the path of one of the draft's files as its spec has it.
func (d *draft) file(name string) string { return path.Join(d.name, name) }

// path returns where a file that the spec names lies.
func (d *draft) path(file string) string { return filepath.Join(d.parent, file) }

// create makes a file that the spec may name, which only its owner can read.
func (d *draft) create(file string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(d.path(file)), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(d.path(file), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

func (d *draft) write(file string, parts ...[]byte) error {
	f, err := d.create(file)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := f.Write(part); err != nil {
			return errors.Join(err, f.Close())
		}
	}
	return f.Close()
}

// finish writes the spec of a draft that has passed, and removes the files of one that has not.
func (d *draft) finish() error {
	if d.err == nil {
		d.err = cmp.Or(d.removeUnusedData(), d.write(d.name+".toml", []byte(d.text())))
	}
	if d.err == nil {
		d.spec, d.device, d.outcome.remarks = d.path(d.name+".toml"), d.trier.Device.ID, d.summary()
		return nil
	}
	d.cause = cmp.Or(d.cause, d.err) // that of the most typical launch
	if d.name == "" {
		return nil
	}
	return os.RemoveAll(d.path(d.name))
}

func (d *draft) summary() []string {
	remarks := []string{"replayed and verified"}
	if d.editable != nil {
		remarks = append(remarks, "edit "+d.path(d.editable.file))
	}
	if d.launch.Time > 0 && distance(d.kernel, d.launch) > nearEnough {
		remarks = append(remarks, fmt.Sprintf("this launch took %s, and a typical one %s", duration(d.launch.Time), duration(d.kernel.Typical())))
	}
	return append(remarks, d.remarks...)
}
