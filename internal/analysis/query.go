package analysis

import (
	"fmt"

	"golang.org/x/perf/benchfmt"
	"golang.org/x/perf/benchproc"
	"golang.org/x/perf/benchunit"

	"github.com/kernmeter/kernmeter/internal/record"
)

// A Query selects points and units, in benchstat's syntax.
type Query struct{ query *benchproc.Filter }

// ParseQuery parses a query such as ".name:Halve /dev:cuda0".
func ParseQuery(query string) (*Query, error) {
	parsed, err := benchproc.NewFilter(query)
	if err != nil {
		return nil, fmt.Errorf("%w\na filter is written as for benchstat, such as '.name:Halve /dev:cuda0 /n:(1024 OR 4096)'", err)
	}
	return &Query{parsed}, nil
}

// Apply narrows a run's Points to those that match.
func (f *Query) Apply(run *Run) {
	run.Points = nil
	for _, p := range run.Unfiltered {
		if metrics := f.match(p); metrics != nil {
			narrowed := *p
			narrowed.Metrics = metrics
			run.Points = append(run.Points, &narrowed)
		}
	}
}

func (f *Query) match(p *Result) []*Distribution {
	stem, procs := p.Stem, p.Procs
	// benchproc takes any last "-N" for GOMAXPROCS, so a name's own digits need one behind them.
	if _, digits := record.CutProcs(stem); procs == "" && digits != "" {
		procs = "1"
	}
	if procs != "" {
		stem += "-" + procs
	}
	result := &benchfmt.Result{Name: benchfmt.Name(stem)}
	result.SetConfig(KeyFile, p.File)
	for _, field := range p.Config.Fields {
		result.SetConfig(field.Key, field.Value)
	}
	for _, m := range p.Metrics {
		result.Values = append(result.Values, benchfmt.Value{Unit: m.Unit, OrigUnit: m.written})
	}
	match, err := f.query.Match(result)
	var kept []*Distribution
	for i, m := range p.Metrics {
		if err == nil && match.Test(i) {
			kept = append(kept, m)
		}
	}
	return kept
}

// TidyUnit returns a unit as benchstat shows it: sec/op for ns/op.
func TidyUnit(unit string) string {
	_, tidy := benchunit.Tidy(1, unit)
	return tidy
}
