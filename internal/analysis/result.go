// Package analysis turns records into runs of results, and ranks them. The terminal
// and the report both call it, so that they cannot disagree.
//
// A [Result] is one point under one configuration in one file, with all its samples.
// Samples of different files, packages or devices are therefore never pooled. An [Input]
// is what one path holds, and a [Family] is the results of one benchmark, whose names
// differ along a few axes.
package analysis

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/perf/benchmath"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
)

// Units with a meaning of their own, as benchstat tidies them.
const (
	UnitTime      = "sec/op"
	UnitBandwidth = "B/s"
	UnitFLOPS     = "FLOP/s"
	UnitPeakShare = "%peak"
	UnitEnergy    = "J/op"
)

// Host is the id of the device that needs no transfer.
const Host = "host"

// confidence is the level of every interval.
const confidence = 0.95

// Fields is an ordered list of fields.
type Fields []record.Field

// Get returns the first value of key, or "".
func (fs Fields) Get(key string) string {
	for _, f := range fs {
		if f.Key == key {
			return f.Value
		}
	}
	return ""
}

// An Environment is the configuration lines in force for a result. Within a run, equal
// configurations are the same pointer.
type Environment struct {
	Fields // sorted by key
	// ID is equal for equal configurations, across runs too.
	ID string
	// Machine identifies the hardware and timer, whatever the package or commit.
	Machine string
	pkg     string
}

func newEnvironment(lines map[string]string) *Environment {
	env := &Environment{pkg: lines["pkg"]}
	var id strings.Builder
	for _, key := range slices.Sorted(maps.Keys(lines)) {
		env.Fields = append(env.Fields, record.Field{Key: key, Value: lines[key]})
		id.WriteString(key + ": " + lines[key] + "\n")
	}
	env.ID, env.Machine = id.String(), strings.Join(lists.Map(record.MachineKeys, env.Get), "\n")+"\n"
	return env
}

// Get returns the value of key, or "". A machine's description may have hundreds.
func (c *Environment) Get(key string) string {
	if i, found := slices.BinarySearchFunc(c.Fields, key, func(f record.Field, key string) int { return strings.Compare(f.Key, key) }); found {
		return c.Fields[i].Value
	}
	return ""
}

// String returns the configuration on one line.
func (c *Environment) String() string {
	return strings.ReplaceAll(strings.TrimSuffix(c.ID, "\n"), "\n", "; ")
}

// Pkg returns the import path of the benchmark's package, or "".
func (c *Environment) Pkg() string { return c.pkg }

// Model names the device, or for a plain Go benchmark the processor.
func (c *Environment) Model() string {
	if model := c.Get("device"); model != "" {
		return model
	}
	return c.Get("cpu")
}

// Bytes reads a key such as "cache-size: 50 MiB" or "peak-bandwidth: 3352 GB/s"; it is 0 if unknown.
func (c *Environment) Bytes(key string) float64 {
	n, _ := humanize.ParseBytes(strings.TrimSuffix(c.Get(key), "/s"))
	return float64(n)
}

// A Direction says which way a unit improves.
type Direction int

// The directions are the sign of an improvement.
const (
	LowerIsBetter  Direction = -1
	Undirected     Direction = 0
	HigherIsBetter Direction = 1
)

// A Distribution is a point's samples in one unit.
type Distribution struct {
	Unit   string
	Values []float64 // sorted
	// Low and High bound the median's confidence interval. They are infinite
	// when the samples are too few for one.
	Median, Low, High float64
	Better            Direction
	// Exact marks a unit declared with assume=exact, which needs no statistics.
	Exact bool

	heldDown   bool    // its samples are of a card that did not recover from throttling
	written    string  // Unit, as the file has it
	factor     float64 // from that to Unit
	lastSample int     // the collector's number for the last that added a value
}

// HasInterval reports whether the samples suffice for a confidence interval.
func (m *Distribution) HasInterval() bool { return !math.IsInf(m.Low, 0) && !math.IsInf(m.High, 0) }

// Beats reports whether m has the better median.
func (m *Distribution) Beats(other *Distribution) bool {
	return (m.Median-other.Median)*float64(m.Better) > 0
}

// P returns the p-value that benchstat gives for a difference from other, unless
// that is less than samples of these sizes can give.
func (m *Distribution) P(other *Distribution) float64 {
	p := m.assumption().Compare(m.sample(), other.sample()).P
	if least := SmallestP(len(m.Values), len(other.Values)); !m.Exact && p < least*(1-1e-9) {
		// Ties skew U's distribution, and x/perf reads its lower tail whichever sample
		// is the lower. Swapping them reads the other.
		p = max(least, m.assumption().Compare(other.sample(), m.sample()).P)
	}
	return min(1, p)
}

// SmallestP is the two-sided U-test's p-value for samples that do not overlap at all.
func SmallestP(n1, n2 int) float64 {
	logFactorial := func(n int) float64 {
		result, _ := math.Lgamma(float64(n + 1))
		return result
	}
	return 2 * math.Exp(logFactorial(n1)+logFactorial(n2)-logFactorial(n1+n2))
}

func (m *Distribution) assumption() benchmath.Assumption {
	if m.Exact {
		return benchmath.AssumeExact
	}
	return benchmath.AssumeNothing
}

func (m *Distribution) sample() *benchmath.Sample {
	return &benchmath.Sample{Values: m.Values, Thresholds: &benchmath.DefaultThresholds}
}

func (m *Distribution) summarize() {
	slices.Sort(m.Values)
	s := m.assumption().Summary(m.sample(), confidence)
	m.Median, m.Low, m.High = s.Center, s.Lo, s.Hi
}

// A Result is the samples of one point, under one configuration in one run.
type Result struct {
	Run    *Run
	File   string // the run's file, or that of the point's shard
	Config *Environment

	Point record.Name // as its record has it
	Name  string      // as typed, without "Benchmark"
	Stem  string      // Name without its GOMAXPROCS suffix
	Procs string      // that suffix's number, or ""
	Base  string      // the first level of Stem
	Axes  Fields      // its other levels
	// Benchmark is all that comes before the device, as "Sub/f32"; with no device, it is Base.
	Benchmark string

	// Device is the dev axis, with whatever tells it from other machines in the input.
	Device string
	// Variant tells the point from others of its name and machine in the run.
	Variant string

	Metrics []*Distribution
	// Lines says which source lines cost most. It is empty unless -counters sampled the point.
	Lines record.LineProfile
	// HeldDown says that Metrics are of a card that did not recover from throttling.
	HeldDown   bool
	otherState []*Distribution // the metrics of the samples that were taken in the card's other state
	// Failed marks a point that failed after it gave these samples.
	Failed bool
	// FailedLater marks a point that a newer run in its folder found broken.
	FailedLater bool
	// FailedElsewhere is a point with the same choices that was wrong, crashed or hung, or nil.
	// Such a choice wins nowhere.
	FailedElsewhere *FailedPoint
	// SameAs is another choice that runs just what this one does, and whose samples stand for both, or nil.
	SameAs *Result
	// Finalist marks a point that a search kept, out of more that it tried.
	Finalist bool
	// Older marks a point whose folder has a newer run, not a peer, on the same device.
	Older bool

	counted  bool   // its run had -counters, so a unit such as %occupancy is ours and not the user's
	minimize string // the unit that its run ranks by, if not its time
	// neighbours are rows of points that do the same work. The point itself may be among them.
	neighbours [][]*Result
}

// Metric returns the samples in unit, or nil.
func (p *Result) Metric(unit string) *Distribution {
	for _, m := range p.Metrics {
		if m.Unit == unit {
			return m
		}
	}
	return nil
}

// Score returns the metric that ranks the point: what its run minimised, or its time, or else
// the first that has a direction. It is nil if there is none.
func (p *Result) Score() *Distribution {
	if p.minimize != "" && p.Metric(p.minimize) != nil {
		return p.Metric(p.minimize)
	}
	if m := p.Metric(UnitTime); m != nil {
		return m
	}
	for _, m := range p.Metrics {
		if m.Better != Undirected {
			return m
		}
	}
	return nil
}

// Timed reports whether the point has a time that can be used.
func (p *Result) Timed() bool {
	m := p.Metric(UnitTime)
	return !p.Failed && m != nil && m.Median > 0
}

// Foreign reports whether the point is nvbench's or Google Benchmark's, so that go test cannot measure it again.
func (p *Result) Foreign() bool {
	return p.Config.Get("timer") == "nvbench" || p.Config.Get("goos") == "" && p.Metric("cpu-"+UnitTime) != nil
}

// BytesMoved returns the bytes of one op, or 0 if they are unknown.
func (p *Result) BytesMoved() float64 {
	rate, duration := p.Metric(UnitBandwidth), p.Metric(UnitTime)
	if rate == nil || duration == nil {
		return 0
	}
	return rate.Median * duration.Median
}

// A Caveat is a "# note:" line. Point is a full name. It is empty, as are the point's benchmark
// and device, if the note is about no single point.
type Caveat struct{ Point, Benchmark, Device, Text string }

// A Run is the content of one file, or in a folder, of the files of one sweep's shards.
type Run struct {
	File  string // its path, as given; for shards, the first's and a count of the rest
	Label string // the shortest end of File that no other run shares
	Input *Input

	// Date is the latest "# date:" line; it is zero if there is none.
	Date    time.Time
	modTime time.Time

	// Published marks a run that its folder lists as measured by others.
	Published bool

	// MissingShards names those that the run's folder lacks, as "shard 2/8", or is "".
	MissingShards string

	Points []*Result // those that pass the filter, in input order
	// Unfiltered has every point, so that a filter keeps a chart's reference lines.
	Unfiltered []*Result

	Meta          Fields              // "# key: value" lines, without repeats
	Tune          map[string][]string // by benchmark, the axes that are choices
	PeakFLOPS     map[string]float64  // by device id
	Failures      []*FailedPoint
	FailedDevices []record.DeviceFailure
	// BrokenRuntimes are installed but gave no device, as the driver of a card that was lost.
	BrokenRuntimes []record.DeviceFailure
	Skips          []string
	Notes          []Caveat
	Kernels        []record.KernelRow // the first is the table's header
	Warnings       []string           // lines that could not be used, by file and line
	Searches       []*SearchLog

	remarked  map[record.Record]bool // what those lists hold
	searches  map[string]*SearchLog  // by name
	searching *SearchLog

	failedTries   []*FailedPoint
	failedChoices map[string]*FailedPoint // by choiceKey
	sameAs        map[string]string       // by full name, as in [record.SameAs]
	environments  map[string]*Environment // by ID
}

// Peer reports whether r and other are one run, or parts of one: runs
// at the same commit on the same kind of host.
func (r *Run) Peer(other *Run) bool {
	commit := r.Meta.Get("commit")
	return r == other || r.Input == other.Input && r.Published == other.Published && commit != "" &&
		commit == other.Meta.Get("commit") && r.Meta.Get("cpu") == other.Meta.Get("cpu")
}

// Cite names the run with its commit, as "full.txt (9806b8e)".
func (r *Run) Cite() string {
	if commit := r.Meta.Get("commit"); commit != "" && !strings.Contains(r.Label, commit) {
		return r.Label + " (" + commit + ")"
	}
	return r.Label
}

// when orders runs: by their own date, or else by the file's.
func (r *Run) when() time.Time {
	if r.Date.IsZero() {
		return r.modTime
	}
	return r.Date
}
