package command

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/compile"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/runner"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Trier checks specs that were written by a program, and not by the user, on one device. It prints nothing.
type Trier struct {
	Compile compile.BinaryFunc
	Device  device.Info

	options runner.Options
	ref     backends.Ref
	folder  string
	tried   int
	stop    func()
}

// A Trial is one spec to check, with one point, and then the outcome.
type Trial struct {
	spec.Contents
	Err error

	results string
}

// NewTrier returns a trier on the device that choose picks among all that build a language. Folder
// is for the results of its trials.
func NewTrier(ctx context.Context, o *Options, language device.Language, folder string, choose func([]device.Info) int) (*Trier, error) {
	t := &Trier{options: o.Options, folder: folder}
	t.options.VerifyOnly, t.options.Sanitize, t.options.Languages = true, 0, []device.Language{language}
	self, err := ownBinary()
	if err != nil {
		return nil, err
	}
	refs, err := t.options.AllDevices(ctx, self)
	if err != nil {
		return nil, err
	}
	var infos []device.Info
	for _, ref := range refs {
		infos = append(infos, ref.Info)
	}
	if infos == nil {
		return nil, errors.New("kernmeter finds no device to replay it on, and kernmeter devices says what is missing")
	}
	t.ref = refs[choose(infos)]
	t.Device = t.ref.Info
	t.Compile, t.stop = compile.Binaries(ctx, []backends.Ref{t.ref}, compile.Options{Timeout: o.BuildTimeout})
	return t, nil
}

// Close ends its compilers.
func (t *Trier) Close() { t.stop() }

// Try gives each trial its outcome. A launch may take as long as patience, if that is longer than usual.
// The results of earlier trials go. It returns only an error that is no trial's own.
func (t *Trier) Try(ctx context.Context, trials []*Trial, patience time.Duration) error {
	self, err := ownBinary()
	if err := errors.Join(err, os.RemoveAll(t.folder), os.Mkdir(t.folder, 0o700)); err != nil {
		return err
	}
	workers := &starter{self, jobExtras{ResultsFolder: t.folder}}
	build, byName := runner.Build{Starter: workers}, map[string]*Trial{}
	for _, trial := range trials {
		t.tried++
		trial.Name = fmt.Sprint("BenchmarkTrial", t.tried)
		trial.results = filepath.Join(t.folder, trial.Name)
		if trial.Err = t.checkText(trial.Contents); trial.Err == nil {
			trial.Err, byName[trial.Name] = errors.New("it was not launched"), trial
			workers.task.Specs, build.Benchmarks = append(workers.task.Specs, trial.Contents), append(build.Benchmarks, trial.Name)
		}
	}
	if len(byName) == 0 {
		return context.Cause(ctx)
	}
	build.Sink = record.SinkFunc(func(r record.Record) error {
		name, ok, outcome := outcomeOf(r)
		for benchmark, trial := range byName {
			if ok && (name.Benchmark == benchmark || name.Benchmark == "" && trial.Err != nil) { // without one, the whole device has failed
				trial.Err = outcome
			}
		}
		return nil
	})
	options := t.options
	options.LaunchTimeout = max(options.LaunchTimeout, patience)
	run, err := runner.Prepare(ctx, &options, runner.Devices{Refs: []backends.Ref{t.ref}}, build)
	if err != nil {
		return err
	}
	_, err = run.Measure(ctx)
	return errors.Join(err, run.Close())
}

func (t *Trier) checkText(contents spec.Contents) error {
	s, err := spec.Parse(contents)
	if err == nil {
		_, err = spec.Check(s, []device.Info{t.Device}, nil, space.Filter{}, t.Compile.Params)
	}
	return err
}

func outcomeOf(r record.Record) (name record.Name, ok bool, outcome error) {
	switch r := r.(type) {
	case record.Verified:
		return r.Name, true, nil
	case record.Failure:
		return r.Name, true, errors.New(r.Cause)
	case record.Skip:
		return r.Name, true, errors.New(r.Reason)
	}
	return name, false, nil
}

// maxResults is how many different results of an array are kept. Two show that it varies.
const maxResults = 2

func resultFile(trial, array string, number int) string {
	return fmt.Sprintf("%s.%x.%d", trial, array, number)
}

// Results returns the values that an array with out = "unchecked" ended with: one if all
// launches agreed, or else two.
func (t *Trial) Results(array string) (results [][]byte, err error) {
	for number := range maxResults {
		result, err := os.ReadFile(resultFile(t.results, array, number))
		if number > 0 && errors.Is(err, os.ErrNotExist) {
			break
		}
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

// keepResults has a worker write the files that [Trial.Results] reads.
func keepResults(c workload.Case, folder, benchmark string) {
	seed := maphash.MakeSeed()
	for _, a := range c.Arrays {
		if !a.Unchecked {
			continue
		}
		var seen []uint64
		a.Checks = []func([]byte) error{func(got []byte) error {
			digest := maphash.Bytes(seed, got)
			if len(seen) == maxResults || slices.Contains(seen, digest) {
				return nil
			}
			seen = append(seen, digest)
			return os.WriteFile(resultFile(filepath.Join(folder, benchmark), a.Name, len(seen)-1), got, 0o600)
		}}
	}
}
