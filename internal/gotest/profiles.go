package gotest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/trace"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kernmeter/kernmeter/internal/origin"
)

// profileFlags are package testing's flags that name a pprof file.
var profileFlags = []string{"cpuprofile", "memprofile", "blockprofile", "mutexprofile"}

// profiles gives each worker files of its own for Go's profiles, and merges
// them: otherwise each worker would overwrite the last one's.
type profiles struct {
	wanted  map[string]*os.File // by flag
	dir     string
	workers int
	trace   *os.File
	// cumulative says that all but the CPU profile count from the first worker on.
	cumulative bool
}

// startProfiles creates the files at once, so that a bad path costs no run.
func startProfiles(from origin.Origin, isolated bool) (*profiles, error) {
	p := &profiles{wanted: map[string]*os.File{}, cumulative: !isolated}
	if dir := testFlag("outputdir"); dir != "" {
		from.Dir = from.Abs(dir)
	}
	var err error
	for _, name := range profileFlags {
		if path := testFlag(name); path != "" {
			if p.wanted[name], err = os.Create(from.Abs(path)); err != nil {
				return nil, fmt.Errorf("-%s: %w", name, err)
			}
		}
	}
	if path := testFlag("trace"); path != "" {
		if p.trace, err = os.Create(from.Abs(path)); err == nil {
			err = trace.Start(p.trace)
		}
		if err != nil {
			return nil, fmt.Errorf("-trace: %w", err)
		}
	}
	if len(p.wanted) > 0 {
		p.dir, err = os.MkdirTemp("", "kernmeter-profiles-")
	}
	return p, err
}

func (p *profiles) part(name string, worker int) string {
	if p.cumulative && name != "cpuprofile" {
		worker = 0
	}
	return filepath.Join(p.dir, name+strconv.Itoa(worker))
}

func (p *profiles) nextFlags() map[string]string {
	flags := map[string]string{}
	for name := range p.wanted {
		flags[testPrefix+name] = p.part(name, p.workers)
	}
	p.workers++
	return flags
}

func (p *profiles) finish() error {
	var errs []error
	if p.trace != nil {
		trace.Stop()
		errs = append(errs, p.trace.Close())
	}
	for name, file := range p.wanted {
		if err := errors.Join(p.merge(name, file), file.Close()); err != nil {
			errs = append(errs, fmt.Errorf("-%s: %w", name, err))
		}
	}
	return errors.Join(append(errs, os.RemoveAll(p.dir))...)
}

func (p *profiles) merge(name string, to *os.File) error {
	paths, err := os.ReadDir(p.dir)
	if err != nil {
		return err
	}
	var parts []*profile.Profile
	for _, entry := range paths {
		if !strings.HasPrefix(entry.Name(), name) {
			continue
		}
		// A worker that crashed leaves a part that is empty or cut short.
		data, _ := os.ReadFile(filepath.Join(p.dir, entry.Name()))
		if part, err := profile.Parse(bytes.NewReader(data)); err == nil {
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		return nil
	}
	merged, err := profile.Merge(parts)
	if err != nil {
		return err
	}
	return merged.Write(to)
}
