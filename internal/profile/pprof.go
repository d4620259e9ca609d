package profile

import (
	"io"

	pprof "github.com/google/pprof/profile"
)

// deviceTimes is the time of the trace's device events, on stacks of benchmark,
// device and kernel. Each sample is labelled with its point.
type deviceTimes struct {
	profile   pprof.Profile
	locations map[string]*pprof.Location
}

func (d *deviceTimes) add(benchmark, dev, point string, p *Timeline) {
	samples := map[string]*pprof.Sample{}
	for _, e := range p.Device {
		sample := samples[e.Name]
		if sample == nil {
			sample = &pprof.Sample{
				Location: []*pprof.Location{d.location(e.Name), d.location(dev), d.location(benchmark)},
				Value:    make([]int64, 3),
				Label:    map[string][]string{"point": {point}},
			}
			samples[e.Name] = sample
			d.profile.Sample = append(d.profile.Sample, sample)
		}
		sample.Value[0]++
		sample.Value[1] += e.End - e.Start
		if e.Bytes == 0 {
			sample.Value[2] = sample.Value[1] / int64(p.Ops)
		}
	}
}

func (d *deviceTimes) location(name string) *pprof.Location {
	if d.locations == nil {
		d.locations = map[string]*pprof.Location{}
	}
	if d.locations[name] == nil {
		id := uint64(len(d.locations) + 1)
		function := &pprof.Function{ID: id, Name: name}
		d.locations[name] = &pprof.Location{ID: id, Line: []pprof.Line{{Function: function}}}
		d.profile.Function = append(d.profile.Function, function)
		d.profile.Location = append(d.profile.Location, d.locations[name])
	}
	return d.locations[name]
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
