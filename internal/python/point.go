package python

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// A description is what Python says of a kernmeter.Case.
type description struct {
	Place     string // the id of the device that its arrays are on
	Buffers   []buffer
	Verified  bool
	Baselines []struct {
		Name        string
		IsReference bool `json:"is_reference"`
	}
	// Reference is equal for cases whose references do the same to the same arrays.
	Reference  string
	MayUseTF32 bool `json:"may_use_tf32"`
	Tolerance  *[2]float64
	FLOPs      *float64
	Bytes      *int64
}

// A buffer is the memory of the arguments that overlap in it.
type buffer struct {
	Name, DType string
	Origin      device.Extent // the user's own memory, which is only ever read
	Padding     int64         // goes before it in a copy
	Used        int64         // the arguments' bytes, without the gaps between their elements
	Fixed       bool

	content workload.Data // the padding, and what Origin holds
}

func (b buffer) takesOtherValues() bool { return hasFloats(elementOf(b.DType)) && !b.Fixed }

// A point is a described case on an open device.
type point struct {
	*session
	description
	meter     *measure.Meter
	device    device.Device
	buffers   []buffer
	tested    *function
	reference *function // nil without one
	baselines []*function
	ownBytes  int64 // the most that one of the timed functions holds
	saved     []savedMemory
}

// savedMemory is an array of the user's that a function writes its outputs to, as its first call left it.
type savedMemory struct {
	device.Extent
	data []byte
}

// checkTimer refuses a card on which events have taken CUPTI's place. They would time Python's
// launches with the kernels, which can turn a ranking round.
func checkTimer(info device.Info) error {
	if info.Timer != device.TimerEvents {
		return nil
	}
	_, why, _ := strings.Cut(strings.Join(info.Notes, "; "), "CUPTI cannot be used: ")
	return fmt.Errorf("only CUPTI can tell the card's time from Python's, and it cannot be used: %s", why)
}

// open reads a case's arrays, and gets its functions ready. The point must be closed.
func (s *session) open(d description, meter *measure.Meter) (*point, error) {
	p := &point{session: s, description: d, meter: meter, device: meter.Device(), buffers: d.Buffers}
	if err := p.run(); err != nil { // the arrays may still be being made
		return nil, err
	}
	for i := range p.buffers {
		var err error
		if p.buffers[i].content, err = p.contentOf(i); err != nil {
			return nil, err
		}
	}
	s.contents = lists.Map(p.buffers, func(b buffer) workload.Data { return b.content })

	var all []*function
	add := func(title string) *function {
		all = append(all, &function{point: p, number: len(all), title: title, bound: map[int64][]uintptr{}})
		return all[len(all)-1]
	}
	p.tested = add("the function")
	if d.Verified {
		p.reference = add("the reference")
	}
	for _, b := range d.Baselines {
		p.baselines = append(p.baselines, add("baseline "+b.Name))
	}
	for _, f := range all {
		var err error
		if f.weights, err = f.findWeights(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// contentOf returns what one of the user's buffers holds. With an ID, data that an earlier point
// had too is not uploaded again, and its reference need not run again.
func (p *point) contentOf(argument int) (workload.Data, error) {
	b := p.buffers[argument]
	size := b.Padding + b.Origin.Size
	if err := (workload.Env{Device: p.meter.Info}).Fits(int(size), 1); err != nil {
		return workload.Data{}, err
	}
	if argument < len(p.contents) && b.Padding == 0 {
		last, same := p.contents[argument], false
		err := p.borrowing(b.Origin, func(origin device.Region) (err error) {
			same, err = p.meter.Holds(origin, last)
			return err
		})
		if same || err != nil {
			return last, err
		}
	}
	data := raw.Make(size)
	if err := p.transfer(data[b.Padding:], b.Origin, false); err != nil {
		return workload.Data{}, err
	}
	if kept, known := workload.Recall("python", data); known {
		return kept, nil
	}
	return workload.Keep(data, "python", data), nil
}

// findWeights returns the arrays that a function holds now. Rivals are timed alike, so if any
// holds some, the cache is emptied for all.
func (f *function) findWeights() (weights []device.Extent, err error) {
	if err := f.ask("weights", fields{"function": f.number, "place": f.Place}, &weights); err != nil {
		return nil, err
	}
	var total int64
	for _, weight := range weights {
		total += weight.Size
	}
	if f != f.reference {
		f.ownBytes = max(f.ownBytes, total)
	}
	return weights, nil
}

// close gives the user's arrays back what they held.
func (p *point) close() (err error) {
	for _, saved := range p.saved {
		err = errors.Join(err, p.transfer(saved.data, saved.Extent, true))
	}
	p.saved = nil
	return err
}

func (p *point) isSaved(memory device.Extent) bool {
	return slices.ContainsFunc(p.saved, func(s savedMemory) bool { return s.Extent == memory })
}

func (p *point) save(memory device.Extent) error {
	data := raw.Make(memory.Size)
	err := p.transfer(data, memory, false)
	if err == nil {
		p.saved = append(p.saved, savedMemory{memory, data})
	}
	return err
}

// transfer reads a framework's memory into data, or writes data to it.
func (p *point) transfer(data []byte, memory device.Extent, write bool) error {
	return p.borrowing(memory, func(region device.Region) error {
		if write {
			return p.run(device.Copy{Dst: region, Src: device.HostRegion(data)})
		}
		return p.meter.ReadInto(data, region)
	})
}

// borrowing calls use with a framework's memory as a region of the device.
func (p *point) borrowing(memory device.Extent, use func(device.Region) error) error {
	adopter, ok := device.Capability[device.Adopter](p.device)
	if !ok {
		return device.Skipf("Python functions run only on CUDA cards and on the host")
	}
	adopted, err := adopter.Adopt(memory.Size, func() (uintptr, func() error, error) {
		return memory.Address, func() error { return nil }, nil
	})
	if err != nil {
		return err
	}
	return cmp.Or(use(device.Region{Buffer: adopted, Size: memory.Size}), adopted.Free())
}

// run runs untimed commands, and waits for all work on the device.
func (p *point) run(commands ...device.Command) error {
	var batch device.Batch
	for _, command := range commands {
		batch.Items = append(batch.Items, device.QueueItem{Command: command})
	}
	_, err := p.device.Run(batch)
	return measure.AsDriverError(err)
}

// elementOf returns the type that NumPy has this name for. One that the engine cannot read as
// numbers is bytes, which must be equal.
func elementOf(name string) dtype.Element {
	if name == "float8_e4m3fn" {
		return dtype.Float8E4M3
	}
	for _, e := range []dtype.Element{
		dtype.Bool, dtype.Int8, dtype.Int16, dtype.Int32, dtype.Int64, dtype.Uint8, dtype.Uint16, dtype.Uint32, dtype.Uint64,
		dtype.Float8E5M2, dtype.BFloat16, dtype.Float16, dtype.Float32, dtype.Float64, dtype.Complex64, dtype.Complex128,
	} {
		if e.Name == name {
			return e
		}
	}
	return dtype.Uint8
}

// hasFloats reports whether an element's values can be changed, or rounded, without breaking what
// it stands for. Integers may be indices or lengths.
func hasFloats(e dtype.Element) bool { return e.Parts()[0].Element.Float }

// blame names the function whose own failure err is, unless that is the one under test.
func (f *function) blame(err error) error {
	_, raised := errors.AsType[*exception](err)
	if !raised || f == f.tested {
		return err
	}
	return fmt.Errorf("%s: %w", f.title, err)
}
