package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
)

// A FailedPoint is a "--- FAIL" line.
type FailedPoint struct {
	Name, Cause string
	config      *Environment // in force at the line
	// A later sample cancels a failure that was to be tried again.
	retry, cancelled bool
}

// wrong reports whether the point ran and gave a wrong result, by the harness's words for one.
func (f *FailedPoint) wrong() bool { return strings.Contains(f.Cause, " want ") }

// markFailures keeps older runs from standing in for what a newer one found broken: the
// point that failed, and if its result was wrong, its choice at every other size too.
func markFailures(input *Input) {
	type key struct{ machine, name string }
	failed, wrong := map[key]*FailedPoint{}, map[key]*FailedPoint{}
	tunable := map[string][]string{}
	find := func(in map[key]*FailedPoint, p *Result, name string) *FailedPoint {
		return cmp.Or(in[key{p.Config.Machine + p.Config.Pkg(), name}], in[key{"", name}])
	}
	choice := func(name string) string {
		parsed := record.ParseName(name)
		keys := tunable[parsed.Benchmark]
		if keys == nil {
			return name
		}
		id := lists.Map(lists.Where(parsed.Axes, func(f record.Field) bool { return slices.Contains(keys, f.Key) }), func(f record.Field) string { return f.Value })
		return strings.Join(append(id, parsed.Benchmark, parsed.Device), "\n")
	}
	for _, run := range input.Runs {
		for benchmark, keys := range run.Tune {
			if tunable[benchmark] == nil {
				tunable[benchmark] = keys
			}
		}
	}
	for _, run := range input.Runs { // newest first
		for _, p := range run.Points {
			p.FailedLater = find(failed, p, p.Name) != nil || find(failed, p, p.Stem) != nil || len(wrong) > 0 && find(wrong, p, choice(p.Name)) != nil
		}
		machine := run.machines()
		for _, f := range run.Failures {
			if f.retry {
				continue
			}
			if failed[key{machine(f), f.Name}] = f; f.wrong() {
				wrong[key{machine(f), choice(f.Name)}] = f
			}
		}
		for _, p := range run.Points {
			if len(wrong) > 0 {
				p.WrongElsewhere = find(wrong, p, choice(p.Name))
			}
		}
	}
}

// machines returns a function that identifies the machine and package of a failure, or
// gives "" if they are not known: a device's keys are written with its first sample.
func (r *Run) machines() func(*FailedPoint) string {
	if len(r.Failures) == 0 {
		return nil
	}
	first, users := map[string]*Environment{}, map[*Environment]map[string]bool{}
	for _, p := range r.Points {
		dev := p.Axes.Get(KeyDevice)
		if first[dev] = cmp.Or(first[dev], p.Config); users[p.Config] == nil {
			users[p.Config] = map[string]bool{}
		}
		users[p.Config][dev] = true
	}
	return func(f *FailedPoint) string {
		dev, config := record.ParseName(f.Name).Device, f.config
		if dev != "" && !users[config][dev] && (users[config] != nil || config.ID == "") {
			config = first[dev]
		}
		if config == nil || config.ID == "" {
			return ""
		}
		return config.Machine + config.Pkg()
	}
}
