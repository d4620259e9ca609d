// Package diagnosis says what limits a point, from the figures that -counters stores.
//
// With hardware counters it asks which resource is busiest. If one is near its peak, the
// kernel is bound by it, and the question is whether that work is needed or wasted. If
// none is, the warps are waiting, and the question is why too few others can run meanwhile.
// Without them it says what timing a few probes shows. docs/counters.md states the rules.
package diagnosis

import (
	"fmt"
	"math"
	"strings"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/quantity"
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

	// Waiting.
	FewBlocks Limit = "few-blocks"
	Imbalance Limit = "imbalance"
	Occupancy Limit = "occupancy"
	Barriers  Limit = "barriers"
	Latency   Limit = "latency"

	// Kernel is something inside it, which only hardware counters would name.
	Kernel Limit = "kernel"
	Unsure Limit = "unsure"
)

// Evidence is what a diagnosis goes by.
type Evidence struct {
	Nanos    float64 // of one op
	Counters counter.Readings
}

// A Diagnosis is one sentence in three parts.
type Diagnosis struct {
	Limit                     Limit
	Finding, Evidence, Advice string
	// Units are the counters behind the evidence, the most telling first.
	Units []string
}

func (d Diagnosis) String() string { return d.Finding + ": " + d.Evidence + "; " + d.Advice }

// A subject is the kernel that takes most of an op, with the op's own figures too.
type subject struct {
	v     counter.Readings // without prefixes; what is absent reads 0
	nanos float64
}

func (s subject) has(unit string) bool {
	_, ok := s.v[unit]
	return ok
}

// A rule returns nil unless it holds.
type rule func(subject) *Diagnosis

// Of diagnoses a point. An op of several kernels is judged by the one that takes longest.
func Of(p Evidence) Diagnosis {
	kernel, share := "", -1.0
	for _, unit := range p.Counters.Units() {
		if name, base := counter.Split(unit); base == counter.TimeShare && p.Counters[unit] > share {
			kernel, share = name, p.Counters[unit]
		}
	}
	s := subject{counter.Readings{}, p.Nanos}
	for unit, value := range p.Counters {
		if name, base := counter.Split(unit); name == "" || name == kernel {
			s.v[base] = value
		}
	}
	rules := timingRules
	if s.has(counter.IssueBusy) && s.has(counter.Active) {
		rules = counterRules
	} else {
		kernel = "" // the probes time a whole op
	}
	d := copying(s)
	if d != nil {
		return *d
	}
	for i := 0; d == nil; i++ { // the last rule always holds
		d = rules[i](s)
	}
	if kernel != "" && d.Limit != Launch {
		d.Finding = fmt.Sprintf("in %s, which takes %s of the op, %s", kernel, percent(share), d.Finding)
		for i, unit := range d.Units {
			d.Units[i] = kernel + ":" + unit
		}
	}
	return *d
}

// say makes a diagnosis whose evidence is a format. A unit among args stands for its value.
func (s subject) say(limit Limit, finding, advice, format string, args ...any) *Diagnosis {
	d := &Diagnosis{Limit: limit, Finding: finding, Advice: advice}
	for i, arg := range args {
		if unit, ok := arg.(cite); ok {
			d.Units, args[i] = append(d.Units, string(unit)), formatValue(s.v[string(unit)], string(unit))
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
