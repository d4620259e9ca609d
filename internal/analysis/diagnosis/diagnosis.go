// Package diagnosis says what limits a point, from the figures that -counters stores.
//
// With hardware counters it asks which resource is busiest. If one is near its peak, the
// kernel is bound by it, and the question is whether that work is needed or wasted. If
// none is, the warps are waiting, and the question is why too few others can run meanwhile.
// Without them it says what timing a few probes shows. Its advice is then checked against the
// sweep's other points, some of which may have followed it already.
package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/quantity"
	"github.com/kernmeter/kernmeter/internal/record"
)

// A Limit is what holds a point back, in a word. These are part of the result format.
type Limit string

// The limits.
const (
	Launch Limit = "launch"
	Copy   Limit = "copy"

	// A resource near its peak.
	Memory       Limit = "memory"
	Cache        Limit = "cache"
	SharedMemory Limit = "shared-memory"
	FP32         Limit = "fp32"
	FP16         Limit = "fp16"
	FP64         Limit = "fp64"
	Integer      Limit = "integer"
	Special      Limit = "special-functions"
	Tensor       Limit = "tensor"
	Issue        Limit = "instructions"

	// Waste.
	Uncoalesced   Limit = "uncoalesced"
	BankConflicts Limit = "bank-conflicts"
	Divergence    Limit = "divergence"
	Spills        Limit = "spills"
	Atomics       Limit = "atomics"
	Overhead      Limit = "overhead"

	// Waiting.
	FewBlocks    Limit = "few-blocks"
	Imbalance    Limit = "imbalance"
	Occupancy    Limit = "occupancy"
	Barriers     Limit = "barriers"
	Latency      Limit = "latency"
	Dependencies Limit = "dependencies"

	// Kernel is something inside it, which only hardware counters would name.
	Kernel Limit = "kernel"
	Unsure Limit = "unsure"
)

// Evidence is what a diagnosis goes by.
type Evidence struct {
	Nanos    float64 // of one op
	Bytes    float64 // that one op must move, or 0
	Counters counter.Readings
	Lines    record.LineProfile
}

// A Diagnosis is one sentence in parts.
type Diagnosis struct {
	Limit             Limit
	Finding, Evidence string
	// Advice is empty if the sweep has refuted it all. Shown is what the sweep's other points show.
	Advice, Shown string
	// Headroom says how much could be gained at most, where that is known.
	Headroom string
	// Units are the counters behind the evidence, the most telling first.
	Units []string

	remedies []remedy
	stalls   []record.Stall // by which its line shows, if not by its limit's
	wholeOp  bool           // it is about no one kernel
}

func (d Diagnosis) String() string {
	parts := slices.DeleteFunc([]string{d.Evidence, d.Advice, d.Shown, d.Headroom}, func(part string) bool { return part == "" })
	return d.Finding + ": " + strings.Join(parts, "; ")
}

// A subject is the kernel that takes most of an op, with the op's own figures too.
type subject struct {
	v            counter.Readings // without prefixes; what is absent reads 0
	kernel       string           // the prefix, in an op of several kernels
	nanos, bytes float64
}

func newSubject(p Evidence) subject {
	s, share := subject{v: counter.Readings{}, nanos: p.Nanos, bytes: p.Bytes}, -1.0
	for unit, value := range p.Counters {
		if name, base := counter.Split(unit); base == counter.TimeShare && (value > share || value == share && name < s.kernel) {
			s.kernel, share = name, value
		}
	}
	for unit, value := range p.Counters {
		if name, base := counter.Split(unit); name == "" || name == s.kernel {
			s.v[base] = value
		}
	}
	// An integrated GPU has no counters of its memory.
	if !s.has(counter.DRAMBusy) && s.has(counter.CopyRate) && s.v[counter.CacheShare] > 100 {
		s.v[counter.DRAMBusy] = min(s.v[counter.CopyRate], 100)
	}
	return s
}

func (s subject) has(unit string) bool {
	_, ok := s.v[unit]
	return ok
}

func (s subject) format(unit string) string { return formatValue(s.v[unit], unit) }

// A rule returns nil unless it holds.
type rule func(subject) *Diagnosis

// The rules are in order: the first that holds applies, and the last always does.
var (
	counterRules = []rule{
		copying, launchByCounters, unfused, fewBlocks, contendedAtomics, spills, littleReuse, bankConflicts, uncoalesced, thinThreads, divergence,
		idle, barriers, atPeak, occupancy, latency, fullQueue, dependencies, unsure,
	}
	timingRules = []rule{copying, launching, memoryByTimings, fewBlocksByShape, occupancyByShape, insideKernel}
)

// Of diagnoses a point. An op of several kernels is judged by the one that takes longest.
func Of(p Evidence, neighbours ...Neighbour) Diagnosis {
	s, rules := newSubject(p), timingRules
	counted := s.has(counter.IssueBusy) && s.has(counter.Active)
	if counted {
		rules = counterRules
	}
	trials := sweep(lists.Map(neighbours, func(n Neighbour) trial { return trial{n, newSubject(n.Evidence)} }))
	slices.SortStableFunc(trials, func(a, b trial) int { return cmp.Compare(a.Nanos, b.Nanos) })
	d := trials.firstToHold(s, rules)
	if counted && !d.wholeOp && d.Limit != Copy && d.Limit != Launch {
		s.locate(&d, p.Lines)
	}
	d.Headroom = s.headroom(d.Limit, trials)
	return d
}

// firstToHold applies the first rule that holds, and that the sweep does not refute.
func (sw sweep) firstToHold(s subject, rules []rule) Diagnosis {
	var shown []string
	for i := 0; ; i++ {
		d := rules[i](s)
		if d == nil {
			continue
		}
		kept, more := sw.weigh(s, d.remedies)
		shown = append(shown, more...)
		// These two are only guesses at why warps wait. The other findings are counted, and stay true.
		if kept == nil && (d.Limit == FewBlocks || d.Limit == Occupancy) {
			continue
		}
		d.Advice = strings.Join(lists.Map(kept, func(r remedy) string { return r.advice }), ", or ")
		d.Shown = strings.Join(sw.withQuickest(s, shown), "; ")
		return *d
	}
}

// say makes a diagnosis whose evidence is a format. A unit among args stands for its value.
func (s subject) say(limit Limit, finding string, remedies []remedy, format string, args ...any) *Diagnosis {
	d := &Diagnosis{Limit: limit, Finding: finding, remedies: remedies}
	for i, arg := range args {
		if unit, ok := arg.(cite); ok {
			d.Units, args[i] = append(d.Units, string(unit)), s.format(string(unit))
		}
	}
	d.Evidence = fmt.Sprintf(format, args...)
	return d
}

// A cite is a unit whose value is evidence.
type cite string

// formatValue writes a counter's value for a sentence.
func formatValue(value float64, unit string) string {
	switch _, base := counter.Split(unit); {
	case strings.HasPrefix(base, "%"):
		return percent(value)
	case strings.Contains(base, "-B/"):
		return quantity.Format(value, "B")
	case value >= 1e4:
		return quantity.Format(value, "")
	}
	return number(value)
}

func percent(value float64) string { return number(value) + "%" }

// number keeps two digits of a small number, and the whole part of a larger one.
func number(value float64) string {
	if value >= 9.95 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.2g", math.Round(value*1e3)/1e3)
}
