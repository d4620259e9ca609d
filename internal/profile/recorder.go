package profile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/kernmeter/kernmeter/internal/analysis/diagnosis"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/sourcetext"
)

// A Recorder gathers the profiles of a run's points.
type Recorder struct {
	dir   string
	trace trace
	times deviceTimes
	table kernelTable
	// untraced counts the points that came after the trace was full.
	untraced int
}

// NewRecorder makes dir, so that a bad one is refused before anything is measured. The pprof
// profile names source files from the folder in which the command was typed.
func NewRecorder(dir, typedIn string) (*Recorder, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("-profile: %w", err)
	}
	return &Recorder{dir: dir, times: deviceTimes{sources: sourcetext.NewFinder(typedIn)}}, nil
}

// Add records the point of this full name.
func (r *Recorder) Add(fullName, deviceID string, p *Timeline, figures diagnosis.Evidence) error {
	name, benchmark := record.ShortName(fullName), record.ShortName(record.ParseName(fullName).Benchmark)
	r.table.add(deviceID, benchmark, strings.TrimPrefix(strings.TrimPrefix(name, benchmark+"/dev="+deviceID), "/"), p, diagnosis.Of(figures).Limit)
	if r.trace.bytes > maxTraceBytes {
		r.untraced++
		return nil
	}
	r.times.add(benchmark, deviceID, name, p)
	return r.trace.add(name, deviceID, p)
}

// Table returns the lines of the kernel table, or none if no kernel was launched.
func (r *Recorder) Table() []string { return r.table.lines() }

// Close writes trace.json and device.pprof.
func (r *Recorder) Close() error {
	var pprof bytes.Buffer
	err := errors.Join(
		r.times.write(&pprof),
		maybe.WriteFile(filepath.Join(r.dir, "trace.json"), r.trace.json(), 0o644),
		maybe.WriteFile(filepath.Join(r.dir, "device.pprof"), pprof.Bytes(), 0o644),
	)
	if err == nil && r.untraced > 0 {
		err = fmt.Errorf("the trace is full, and lacks the last %d points; profile fewer with -bench or -shard", r.untraced)
	}
	if err != nil {
		return fmt.Errorf("-profile: %w", err)
	}
	return nil
}
