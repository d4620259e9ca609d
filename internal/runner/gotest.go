package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/pattern"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// contents are the names of a test binary's top-level functions.
type contents struct {
	benchmarks []string
	tests      []string // examples and fuzz tests too
}

// listContents asks package testing, which lists without running anything.
func listContents(m *testing.M) (contents, error) {
	restore, err := worker.SetFlags(map[string]string{"test.list": "."})
	defer restore()
	if err != nil {
		return contents{}, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return contents{}, err
	}
	stdout, stderr := os.Stdout, os.Stderr
	os.Stdout = w
	go func() {
		worker.Unused(m).Run()
		_ = w.Close() // the reader sees any failure
	}()
	list, err := io.ReadAll(r)
	os.Stdout, os.Stderr = stdout, stderr
	var c contents
	for name := range strings.FieldsSeq(string(list)) {
		if strings.HasPrefix(name, "Benchmark") {
			c.benchmarks = append(c.benchmarks, name)
		} else {
			c.tests = append(c.tests, name)
		}
	}
	return c, errors.Join(err, r.Close())
}

// lastWords are what package testing ends with, which is the supervisor's to say.
var lastWords = regexp.MustCompile("^" + frameMark + "?(PASS$|FAIL$|coverage: )")

// runTests runs the package's tests once, before any benchmark as go test does.
// They run in a worker because package testing ends with the verdict and the
// coverage, which must wait for the benchmarks.
func (r *run) runTests(ctx context.Context, refs []backends.Ref) (passed bool, err error) {
	if match, _ := pattern.Parse(testFlag("run")); !slices.ContainsFunc(r.contents.tests, func(name string) bool {
		return match == nil || match.Enters(name)
	}) {
		return true, nil
	}
	own := r.sides[0]
	flags := maps.Clone(own.flags)
	for _, name := range []string{"run", "skip", "v", "cpu", "shuffle", "failfast", "timeout"} {
		flags[testPrefix+name] = testFlag(name)
	}
	flags["test.bench"] = pattern.Nothing // or a -run that matches no test is warned of
	closed := false
	a := attendant{handle: func(event worker.Event) {
		closed = closed || event.Kind == worker.Closed
		if event.Kind == worker.Printed && !lastWords.MatchString(event.Text) {
			own.stream.print(event.Text + "\n")
		}
	}}
	if err := a.attend(ctx, own.launcher, worker.Job{Task: worker.Tests, Flags: flags, Devices: refs}); err != nil {
		return false, err
	}
	if !closed {
		own.stream.print(record.CommentText("error", "the tests did not finish: "+a.cause(&transcript{})))
	}
	return closed && a.process.Exit() == worker.Exit{}, nil
}

// conclude has package testing end a run that passed: with the fuzzing if any was
// asked for, the verdict, and the coverage of all the workers.
func conclude(m *testing.M) (int, error) {
	flags := map[string]string{"test.run": pattern.Nothing, "test.bench": pattern.Nothing, "test.shuffle": "off", "test.trace": ""}
	for _, name := range profileFlags {
		flags[testPrefix+name] = ""
	}
	if _, err := worker.SetFlags(flags); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// shareCoverage gives the workers a folder for their counters, as go test does
// when it starts the binary itself.
func shareCoverage() (remove func(), err error) {
	if testing.CoverMode() == "" || testFlag("gocoverdir") != "" {
		return func() {}, nil
	}
	dir, err := os.MkdirTemp("", "kernmeter-cover-")
	if err != nil {
		return nil, fmt.Errorf("making a folder for coverage: %w", err)
	}
	_, err = worker.SetFlags(map[string]string{"test.gocoverdir": dir})
	return func() { _ = os.RemoveAll(dir) }, err // at worst a temporary folder stays
}
