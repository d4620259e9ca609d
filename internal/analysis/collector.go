package analysis

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/perf/benchfmt"
	"golang.org/x/perf/benchunit"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/record/foreign"
)

// Limits on one file, well above real use.
const (
	maxFileBytes = 1 << 30
	maxNameBytes = 1 << 10
	maxPoints    = 1_000_000
	maxUnits     = 1024 // of one point
	// maxConfigLines bounds the keys in force, summed over every change of configuration.
	maxConfigLines = 10_000_000
	// maxWarnings are kept in full; the rest are counted.
	maxWarnings = 100
)

var errFileTooLarge = fmt.Errorf("larger than the limit of %d GiB", maxFileBytes>>30)

// A Collector is the [record.Sink] that builds a Run, from a file or as it is measured.
type Collector struct {
	run         *Run
	lines       map[string]string // the configuration in force
	current     *Environment      // the same, interned; nil after a change
	results     map[resultKey]*Result
	failures    map[failureKey]*FailedPoint
	tried       map[string]bool // by a search
	units       benchfmt.UnitMetadataMap
	warnings    int
	samples     int
	configLines int
	counted     bool   // the run in force has -counters
	minimize    string // the unit that it ranks by, if not its time
}

type resultKey struct {
	config *Environment
	name   string
}

type failureKey struct{ pkg, name string }

// NewCollector starts a run. The file's name is for messages.
func NewCollector(file string) *Collector {
	return &Collector{
		run: newRun(record.Printable(file)), lines: map[string]string{},
		results: map[resultKey]*Result{}, failures: map[failureKey]*FailedPoint{}, tried: map[string]bool{}, units: benchfmt.UnitMetadataMap{},
	}
}

// Read reads one file's benchmark output, or another tool's JSON. A line that cannot be
// used becomes one of the run's Warnings, and reading goes on.
func Read(file string, input io.Reader) (*Run, error) {
	c, limited := NewCollector(file), &io.LimitedReader{R: input, N: maxFileBytes + 1}
	text := bufio.NewReader(transform.NewReader(bufio.NewReaderSize(limited, 128<<10), unicode.BOMOverride(transform.Nop)))
	read := record.Read
	if foreign.Starts(text) {
		read = foreign.Read
	}
	if err := read(text, c.run.File, c); limited.N == 0 {
		return nil, fmt.Errorf("%s: %w", c.run.File, errFileTooLarge)
	} else if err != nil {
		return nil, err
	}
	return c.finish(), nil
}

// Results returns the points that have been timed and have not failed.
func (c *Collector) Results() []*Result {
	input := &Input{Runs: []*Run{c.finish()}}
	input.label()
	return input.Current()
}

// Run returns all that was collected so far. More may be written afterwards.
func (c *Collector) Run() *Run { return c.finish() }

// Searches returns the searches so far.
func (c *Collector) Searches() []*SearchLog { return c.run.Searches }

// Write adds a record. It fails only past a limit.
func (c *Collector) Write(r record.Record) error {
	switch r := r.(type) {
	case record.Sample:
		return c.add(r)
	case record.Keys:
		for _, line := range r.Lines() {
			c.configure(line)
		}
	case record.ConfigLine:
		if c.configure(r); c.configLines+len(c.lines) > maxConfigLines {
			return fmt.Errorf("its configuration changes too often for its %d keys: the limit is %d keys in all", len(c.lines), maxConfigLines)
		}
	case record.UnitInfo:
		c.units[r.UnitMetadataKey] = r
	case record.Failure:
		failure := FailedPoint{Name: record.ShortName(r.Name.Full), Point: r.Name, Cause: r.Headline(), disqualifies: r.Disqualifies(), config: c.environment(), retry: r.Retry}
		key := failureKey{c.environment().Pkg(), failure.Name}
		if earlier := c.failures[key]; earlier == nil {
			c.failures[key], c.run.Failures = &failure, append(c.run.Failures, &failure)
		} else if earlier.retry {
			*earlier = failure
		}
	case record.Try:
		name := record.ShortName(r.Name.Full)
		if c.tried[name] = true; !r.Passed() && r.Outcome != record.TrySkipped {
			c.run.failedTries = append(c.run.failedTries, &FailedPoint{
				Name: name, Point: r.Name, Cause: r.Cause, config: c.environment(), disqualifies: r.Outcome.Disqualifies(), retry: r.Outcome == record.TryKilled,
			})
		}
		c.run.logSearch(r)
	case record.BadLine:
		if c.warnings++; c.warnings <= maxWarnings {
			c.run.Warnings = append(c.run.Warnings, strings.TrimSuffix(fmt.Sprintf("%s:%d", c.run.File, r.Number), ":0")+": "+r.Cause)
		}
	case record.Header:
		c.counted, c.minimize = r.Counters, ""
	case record.LineProfile:
		if p := c.results[resultKey{c.environment(), record.ShortName(r.Name.Full)}]; p != nil { // it follows a sample
			p.Lines = r
		}
	case record.Minimize:
		c.minimize = r.Unit
	case record.Comment:
		if c.run.remark(r); r.Key == record.FormatKey {
			c.counted, c.minimize = r.Value == record.CountersVersion, ""
		}
	default:
		c.run.remark(r)
	}
	return nil
}

func (c *Collector) configure(line record.ConfigLine) {
	if c.lines[line.Key] == line.Value {
		return
	}
	if c.current, c.lines[line.Key] = nil, line.Value; line.Value == "" {
		delete(c.lines, line.Key)
	}
	if line.Key == "date" {
		c.run.noteDate(line.Value)
	}
}

func (c *Collector) environment() *Environment {
	if c.current == nil {
		env := newEnvironment(c.lines)
		c.configLines += len(c.lines)
		c.current = cmp.Or(c.run.environments[env.ID], env)
		c.run.environments[env.ID] = c.current
	}
	return c.current
}

func (c *Collector) add(s record.Sample) error {
	key := resultKey{c.environment(), record.ShortName(s.Name.Full)}
	p := c.results[key]
	switch {
	case len(s.Figures) == 0:
		return nil
	case p != nil:
	case len(key.name) > maxNameBytes:
		return fmt.Errorf("name longer than the limit of %d bytes", maxNameBytes)
	case len(c.results) == maxPoints:
		return fmt.Errorf("more than the limit of %d points", maxPoints)
	default:
		p = &Result{Run: c.run, File: c.run.File, Config: key.config, Point: s.Name, Name: key.name}
		if s.Name.Device != "" {
			p.Benchmark = record.ShortName(s.Name.Benchmark)
		}
		c.results[key], c.run.Points = p, append(c.run.Points, p)
	}
	if len(c.failures) > 0 {
		if key := (failureKey{p.Config.Pkg(), p.Name}); c.failures[key] != nil && c.failures[key].retry {
			c.failures[key].cancelled = true
			delete(c.failures, key)
		}
	}
	p.counted, p.minimize = p.counted || c.counted, c.minimize
	c.samples++
	p.useState(s.HeldDown)
	for i, figure := range s.Figures {
		m, factor := c.metricFor(p, i, figure.Unit)
		if len(p.Metrics) > maxUnits {
			return fmt.Errorf("%s has more than the limit of %d units", p.Name, maxUnits)
		}
		m.Values, m.lastSample = append(m.Values, figure.Value*factor), c.samples
	}
	return nil
}

// metricFor returns where the ith figure of the latest sample belongs, and the factor to that unit.
func (c *Collector) metricFor(p *Result, i int, written string) (m *Distribution, factor float64) {
	if i < len(p.Metrics) && p.Metrics[i].written == written && p.Metrics[i].lastSample != c.samples {
		return p.Metrics[i], p.Metrics[i].factor // as in every round but the first
	}
	factor, unit := benchunit.Tidy(1, written)
	// A user's counter may have any name, even "ns/op". It must not be pooled with the figure that has that unit.
	for name, n := unit, 2; ; name, n = fmt.Sprint(unit, "#", n), n+1 {
		if m = p.Metric(name); m == nil {
			m = &Distribution{Unit: name, heldDown: p.HeldDown, written: written, factor: factor}
			if name != unit {
				m.written = name // never the fast way, which would take it for the first
			}
			p.Metrics = append(p.Metrics, m)
		}
		if m.lastSample != c.samples {
			return m, factor
		}
	}
}

// finish derives what needs the whole run.
func (c *Collector) finish() *Run {
	run := c.run
	if c.warnings > maxWarnings {
		run.Warnings = append(run.Warnings, fmt.Sprintf("%s: and %d more warnings", run.File, c.warnings-maxWarnings))
	}
	run.Failures = slices.DeleteFunc(run.Failures, func(f *FailedPoint) bool { return f.cancelled })
	nameAxes(run.Points)
	for _, p := range run.Points {
		pkg := p.Config.Pkg()
		p.Finalist = c.tried[p.Name]
		p.Failed = c.failures[failureKey{pkg, p.Name}] != nil || c.failures[failureKey{pkg, p.Stem}] != nil
		for _, m := range append(slices.Clip(p.Metrics), p.otherState...) {
			assume := c.units.Get(m.Unit, "assume")
			m.Exact = assume != nil && assume.Value == "exact"
			m.Better = direction(c.units, m.Unit)
			m.summarize()
		}
	}
	run.chooseStates()
	run.Unfiltered = run.Points
	return run
}

func newRun(file string) *Run {
	return &Run{
		File: file, Label: file, Tune: map[string][]string{}, PeakFLOPS: map[string]float64{},
		remarked: map[record.Record]bool{}, searches: map[string]*SearchLog{}, environments: map[string]*Environment{}, sameAs: map[string]string{},
	}
}

// remark takes what the harness says about a run. Every round and shard repeats much of it.
func (r *Run) remark(rec record.Record) {
	switch rec := rec.(type) {
	case record.Tune:
		r.Tune[record.ShortName(rec.Benchmark)] = rec.Axes
	case record.SameAs:
		r.sameAs[rec.Name], r.sameAs[rec.First] = rec.First, rec.First
	case record.PeakFP32:
		r.PeakFLOPS[rec.Device] = rec.FLOPS
	case record.Comment:
		if rec.Key == "date" {
			r.noteDate(rec.Value)
		}
		if !slices.Contains([]string{"best", "undecided", "baseline", "searched", "avoided", "stored", "next"}, rec.Key) { // advice in the terminal
			addOnce(r, &r.Meta, record.Field(rec))
		}
	case record.Search:
		r.logSearch(rec)
	case record.DeviceFailure:
		addOnce(r, &r.FailedDevices, rec)
	case record.SkipCount:
		addOnce(r, &r.Skips, record.Count(rec).String())
	case record.Skip:
		addOnce(r, &r.Skips, strings.TrimSpace(record.ShortName(rec.Name.Full)+" "+rec.Reason))
	case record.Note:
		if cause, broken := strings.CutPrefix(rec.Text, record.BrokenRuntime); broken {
			addOnce(r, &r.BrokenRuntimes, record.DeviceFailure{Device: rec.Subject, Cause: cause})
		}
		addOnce(r, &r.Notes, Caveat{Text: strings.TrimPrefix(rec.Subject+": "+rec.Text, ": ")})
	case record.Warning:
		addOnce(r, &r.Notes, Caveat{rec.Name.Full, rec.Name.Benchmark, rec.Name.Device, rec.Text})
	case record.KernelRow:
		addOnce(r, &r.Kernels, record.KernelRow(strings.Join(strings.Fields(string(rec)), " "))) // shards pad differently
	}
}

func addOnce[T comparable, List ~[]T](r *Run, list *List, items ...T) {
	for _, item := range items {
		if !r.remarked[item] {
			r.remarked[item], *list = true, append(*list, item)
		}
	}
}

// noteDate keeps the latest date of the file.
func (r *Run) noteDate(value string) {
	if date, err := time.Parse(time.RFC3339, value); err == nil && date.After(r.Date) {
		r.Date = date
	}
}

func direction(units benchfmt.UnitMetadataMap, unit string) Direction {
	switch better := Direction(units.GetBetter(unit)); {
	case better != Undirected:
		return better
	case IsRate(unit):
		return HigherIsBetter
	case strings.HasSuffix(unit, UnitTime), unit == UnitEnergy:
		return LowerIsBetter
	}
	return Undirected
}

// IsRate reports whether unit is work over time, and so restates a point's time.
func IsRate(unit string) bool {
	return strings.HasSuffix(unit, "/s") || strings.HasSuffix(unit, "/sec") || unit == UnitPeakShare
}
