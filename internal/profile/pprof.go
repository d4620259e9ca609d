package profile

import (
	"fmt"
	"io"
	"math"

	pprof "github.com/google/pprof/profile"

	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/sourcetext"
)

// deviceTimes is the time of the trace's device events, on stacks of benchmark,
// device, kernel and source lines. Each sample is labelled with its point.
type deviceTimes struct {
	profile   pprof.Profile
	sources   *sourcetext.Finder
	functions map[site]*pprof.Function // by a site with no line
	locations map[site]*pprof.Location
}

// A site is a frame of a stack. Only the lines of a kernel have a file.
type site struct {
	name string
	file record.SourceFile
	line int
}

// The values of a sample.
const (
	launchesValue = iota
	tracedValue
	opValue
	values
)

func (d *deviceTimes) add(benchmark, dev, point string, p *Timeline) {
	newSample := func(stack ...site) *pprof.Sample {
		sample := &pprof.Sample{Value: make([]int64, values), Label: map[string][]string{"point": {point}}}
		for _, s := range append(stack, site{name: dev}, site{name: benchmark}) {
			sample.Location = append(sample.Location, d.location(s))
		}
		d.profile.Sample = append(d.profile.Sample, sample)
		return sample
	}
	samples := map[string]*pprof.Sample{}
	var kernelNanos int64 // that the lines share
	for _, e := range p.Device {
		if samples[e.Name] == nil {
			samples[e.Name] = newSample(site{name: e.Name})
		}
		value := samples[e.Name].Value
		value[launchesValue]++
		value[tracedValue] += e.End - e.Start
		if p.Lines != nil && e.IsKernel {
			kernelNanos += e.End - e.Start
		} else if e.Bytes == 0 {
			value[opValue] = value[tracedValue] / int64(p.Ops)
		}
	}
	if kernelNanos == 0 {
		return
	}
	left := kernelNanos / int64(p.Ops)
	for _, line := range p.Lines.Lines {
		nanos := min(left, int64(math.Round(float64(kernelNanos)/float64(p.Ops)*line.Share/100)))
		newSample(sitesOf(line, p.Lines)...).Value[opValue] = nanos
		left -= nanos
	}
	newSample(site{name: "(other lines)"}).Value[opValue] = left
}

// sitesOf starts every frame's name with the kernel's, so that pprof -list of the kernel shows them all.
// Each depth of inlining has its own name, since pprof adds up the lines of one name, callers included.
func sitesOf(line record.SourceLine, profile *record.LineProfile) []site {
	stack := line.Stack()
	if stack == nil {
		return []site{{name: line.Kernel}}
	}
	sites := make([]site, len(stack))
	for i, place := range stack {
		sites[i] = site{line.Kernel, profile.File(place.File), place.Line}
		if depth := len(stack) - 1 - i; depth > 0 {
			sites[i].name += fmt.Sprintf(" [inlined %d deep]", depth)
		}
	}
	return sites
}

func (d *deviceTimes) location(s site) *pprof.Location {
	if d.locations == nil {
		d.functions, d.locations = map[site]*pprof.Function{}, map[site]*pprof.Location{}
	}
	whole := site{name: s.name, file: s.file}
	if d.functions[whole] == nil {
		d.functions[whole] = &pprof.Function{ID: uint64(len(d.functions) + 1), Name: s.name, Filename: d.sources.Path(s.file)}
		d.profile.Function = append(d.profile.Function, d.functions[whole])
	}
	if d.locations[s] == nil {
		d.locations[s] = &pprof.Location{ID: uint64(len(d.locations) + 1), Line: []pprof.Line{{Function: d.functions[whole], Line: int64(s.line)}}}
		d.profile.Location = append(d.profile.Location, d.locations[s])
	}
	return d.locations[s]
}

func (d *deviceTimes) write(w io.Writer) error {
	d.profile.SampleType = []*pprof.ValueType{
		{Type: "launches", Unit: "count"},
		{Type: "traced", Unit: "nanoseconds"},
		// The last is pprof's default. A quick kernel has more launches in the trace than
		// a slow one, so only the time of one op says which costs more.
		{Type: "op", Unit: "nanoseconds"},
	}
	return d.profile.Write(w)
}
