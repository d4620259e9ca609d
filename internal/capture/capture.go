// Package capture turns a program's launches into specs. docs/capture.md is its manual.
//
// The program runs once, with package recorder's library loaded. Each of the kernels with the
// most time then becomes a [draft]: a recorded launch with its code and its arrays. Replays show
// whether it gives the recorded result, and which arrays it writes. Only a spec that has passed
// a check is left in the folder.
//
// That folder holds ordinary specs, .npy files and code, and so has no format of its own.
package capture

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/quantity"
	"github.com/kernmeter/kernmeter/internal/spec/command"
)

// Options are the flags of `kernmeter capture`.
type Options struct {
	Folder  string
	Kernel  *regexp.Regexp // nil for all
	Sources []string
	Top     int
	Limit   int64
}

const defaultLimit = 4e9

// Define adds the flags.
func (o *Options) Define(flags *flag.FlagSet) {
	o.Limit = defaultLimit
	flags.StringVar(&o.Folder, "o", "captured", "write the specs and their data to this `folder`")
	flags.IntVar(&o.Top, "top", 10, "write specs for the `n` kernels with the most time")
	flags.Func("kernel", "write specs only for the kernels whose name matches this `regexp`", func(text string) (err error) {
		o.Kernel, err = regexp.Compile(text)
		return err
	})
	flags.Func("source", "look for the kernels' source in this `file`; repeatable", func(file string) error {
		if language := device.LanguageOf(file); language == 0 || language.Compiled() {
			return errors.New("want a file of CUDA C++ or OpenCL C, such as kernels.cu or kernels.cl")
		}
		path, err := filepath.Abs(file)
		if err == nil {
			_, err = os.ReadFile(file)
		}
		o.Sources = append(o.Sources, path)
		return err
	})
	flags.Func("limit", "record at most this `size` of data in all, such as 20GB (default 4GB)", func(text string) error {
		limit, err := humanize.ParseBytes(text)
		if o.Limit = int64(limit); err != nil || o.Limit <= 0 {
			return errors.New("want a size, such as 500MB or 20GB")
		}
		return nil
	})
}

// A capturer makes the specs of one run of a program.
type capturer struct {
	*Options
	engine    *command.Options
	command   []string
	session   *recorder.Session
	triers    map[[3]string]*command.Trier // by API, device and driver
	notes     []string
	oldLoader string // the program's OpenCL loader, if it is known to have no layers
}

// Run runs a command, and writes its specs. The report goes to stderr, since standard output is the
// program's. The status is the program's too.
func Run(o *Options, engine *command.Options, words []string, stderr io.Writer) (status int, err error) {
	if o.Top < 0 {
		return 0, fmt.Errorf("-top %d is negative; 0 gives only the profile", o.Top)
	}
	program := exec.Command(words[0], words[1:]...) //nolint:noctx // it is signalled, and never killed
	if errors.Is(program.Err, exec.ErrDot) {        // a shell would run it
		program.Err = nil
	}
	if err := errors.Join(program.Err, engine.Check()); err != nil {
		return 0, err
	}
	if _, missing := os.Stat(o.Folder); missing != nil {
		defer os.Remove(o.Folder) // only if it stays empty
	}
	c := &capturer{Options: o, engine: engine, command: words, triers: map[[3]string]*command.Trier{}}
	if err := c.start(); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, c.close()) }()

	// A reader of the report that goes away, as head does, must not cost the specs.
	brokenPipe := make(chan os.Signal, 1)
	if !signal.Ignored(unix.SIGPIPE) {
		signal.Notify(brokenPipe, unix.SIGPIPE)
		defer signal.Stop(brokenPipe)
	}
	program.Env = append(os.Environ(), c.session.Environment()...)
	if c.oldLoader = loaderWithoutLayers(context.Background(), program.Path); c.oldLoader != "" { // said now, since the run may be long
		fmt.Fprintf(stderr, "capture: OpenCL launches will not be seen, since the loader %s has no layers; %s\n", c.oldLoader, otherLoader())
	}
	ended, err := runProgram(program)
	if err != nil {
		return 0, err
	}
	ctx, stop := origin.Find(false).Interruptible()
	defer stop()
	if ended.signal != 0 {
		c.notes = append(c.notes, fmt.Sprintf("the program was ended by %s; this is what it had launched by then", unix.SignalName(ended.signal)))
	}
	return ended.status, c.report(ctx, stderr)
}

func (c *capturer) start() (err error) {
	if err := os.MkdirAll(c.Folder, 0o700); err != nil {
		return err
	}
	settings := recorder.Settings{Limit: c.Limit, Top: c.Top}
	// The recordings, the specs' copies of them and the replays' results are on disk together.
	const copies = 4
	var disk unix.Statfs_t
	if unix.Statfs(c.Folder, &disk) == nil && disk.Blocks > 0 {
		if room := int64(float64(disk.Bavail) * float64(disk.Bsize) / copies); room < c.Limit {
			settings.Limit = room
			c.notes = append(c.notes, fmt.Sprintf("-limit was lowered to %s, a quarter of the free space in %s", humanize.Bytes(uint64(room)), c.Folder))
		}
	}
	if c.Kernel != nil || c.Top == 0 {
		settings.Wanted = c.wants
	}
	c.session, err = recorder.Start(context.Background(), c.Folder, settings)
	return err
}

// wants takes a kernel's name as the binary has it.
func (c *capturer) wants(name string) bool {
	return c.Top > 0 && (c.Kernel == nil || c.Kernel.MatchString(readableName(name)) || c.Kernel.MatchString(name))
}

func (c *capturer) close() error {
	for _, trier := range c.triers {
		trier.Close()
	}
	return c.session.Close()
}

// report prints the profile at once, and then makes the specs, which may take a while.
func (c *capturer) report(ctx context.Context, stderr io.Writer) error {
	kernels, err := c.session.Kernels()
	if err != nil {
		return err
	}
	c.notes = append(c.notes, c.session.Notes()...)
	if len(kernels) == 0 {
		why := whyNoLaunches(c.session.SawOpenCL())
		if c.oldLoader != "" {
			why = "no launch was seen, since the program's OpenCL loader has no layers; " + otherLoader()
		}
		fmt.Fprint(stderr, noteLines(append(c.notes, why)))
		return nil
	}
	fmt.Fprint(stderr, profileTable(kernels, c.Top))
	chosen := slices.DeleteFunc(slices.Clone(kernels), func(k *recorder.Kernel) bool { return !c.wants(k.Name) })
	if len(chosen) == 0 && c.Top > 0 {
		c.notes = append(c.notes, fmt.Sprintf("-kernel %s matches none of them", c.Kernel))
	}
	if chosen = chosen[:min(len(chosen), c.Top)]; len(chosen) > 0 {
		fmt.Fprintf(stderr, "Replaying %s...\n", quantity.Count(len(chosen), "kernel"))
	}
	outcomes, err := c.makeSpecs(ctx, chosen)
	fmt.Fprint(stderr, c.outcomeLines(outcomes, err != nil))
	return err
}
