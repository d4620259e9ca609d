package python

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// firstCalls come before any that is timed. torch.compile's CUDA graphs are recorded in
	// the second, and replayed from the third.
	firstCalls = 3
	// Each copy of an argument lies between this much spare memory, where an overrun does no
	// harm. The guard bands of the launches that follow find it.
	slack = 256 << 10
)

// A behaviour is what a function does besides computing: which arguments it writes, and what it returns.
type behaviour struct {
	place   string
	roles   []workload.Role // of each buffer
	returns []output
}

// compared returns the outputs that need a buffer: those that are not simply arguments which were written.
func (b *behaviour) compared() []output {
	return lists.Where(b.returns, func(o output) bool { return o.Place == b.place && o.Data.Size > 0 && !b.isWritten(o) })
}

func (b *behaviour) isWritten(o output) bool {
	return o.argument >= 0 && b.roles[o.argument] != workload.Input
}

// A probe makes a point's first calls, on copies of its arguments. Whatever a framework compiles
// or tunes, it does here.
type probe struct {
	*point
	copies []device.Region
}

// probing calls use with a probe, and frees its memory.
func (p *point) probing(use func(*probe) error) (err error) {
	pr := &probe{point: p}
	defer func() {
		for _, region := range pr.copies {
			err = cmp.Or(err, region.Buffer.Free())
		}
	}()
	for _, b := range p.buffers {
		size := int64(len(b.content.Bytes))
		available, err := p.device.Available()
		if err != nil {
			return err
		}
		if size+2*slack > available {
			return device.Skipf("there is no room on the device for a copy of the arguments")
		}
		buffer, err := p.device.Alloc(size + 2*slack)
		if err != nil {
			return fmt.Errorf("allocating a copy of %s: %w", b.Name, err)
		}
		pr.copies = append(pr.copies, device.Region{Buffer: buffer, Offset: slack, Size: size})
	}
	return use(pr)
}

func (pr *probe) contents() [][]byte {
	return lists.Map(pr.buffers, func(b buffer) []byte { return b.content.Bytes })
}

// call calls a function on arguments with these contents. Nil leaves them as they are.
func (pr *probe) call(f *function, contents [][]byte) error {
	for i, data := range contents {
		if err := pr.load(i, data); err != nil {
			return err
		}
	}
	return f.blame(pr.run(device.Call{Function: f, Buffers: pr.copies}))
}

// load fills the copy of an argument.
func (pr *probe) load(argument int, data []byte) error {
	b, dst := pr.buffers[argument], pr.copies[argument]
	if &data[0] != &b.content.Bytes[0] || b.Padding > 0 {
		return pr.run(device.Copy{Dst: dst, Src: device.HostRegion(data)})
	}
	// The device has these bytes already, and copies them many times quicker than it takes them from the host.
	return pr.borrowing(b.Origin, func(origin device.Region) error { return pr.run(device.Copy{Dst: dst, Src: origin}) })
}

// readArguments returns what the copies of the arguments hold. One that is unchanged keeps its ID.
func (pr *probe) readArguments() (all []workload.Data, err error) {
	for i, region := range pr.copies {
		content := pr.buffers[i].content
		same, err := pr.meter.Holds(region, content)
		if err == nil && !same {
			content = workload.Data{Bytes: raw.Make(region.Size)}
			err = pr.meter.ReadInto(content.Bytes, region)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, content)
	}
	return all, nil
}

// observe finds out a function's behaviour.
func (pr *probe) observe(f *function) (*behaviour, error) {
	f.model = nil
	if err := pr.call(f, pr.contents()); err != nil {
		return nil, err
	}
	after, err := pr.readArguments()
	if err != nil {
		return nil, err
	}
	b := &behaviour{place: pr.Place, roles: make([]workload.Role, len(after)), returns: f.returned}
	returnsNew := slices.ContainsFunc(b.returns, func(o output) bool { return o.argument < 0 })
	for i := range after {
		changed := after[i].ID == 0
		if changed {
			b.roles[i] = workload.InPlace
		}
		// An output does not change if the user's own call has already left the result in it.
		returned := slices.ContainsFunc(b.returns, func(o output) bool { return o.argument == i })
		if !changed && (returnsNew && !returned || !hasFloats(elementOf(pr.buffers[i].DType))) {
			continue
		}
		overwritten, err := pr.overwrites(f, i, after)
		if err != nil {
			return nil, err
		}
		if overwritten {
			b.roles[i] = workload.Output
		}
	}
	return b, nil
}

// overwrites reports whether a function leaves the same in its arguments whatever one of them held.
func (pr *probe) overwrites(f *function, argument int, want []workload.Data) (bool, error) {
	b := pr.buffers[argument]
	words := []uint32{0xFFFFFFFF} // a NaN
	if !hasFloats(elementOf(b.DType)) {
		words = []uint32{0, 1} // which are harmless as indices
	}
	for _, word := range words {
		contents := pr.contents()
		contents[argument] = raw.Pattern(word, 0, int64(len(b.content.Bytes)))
		err := pr.call(f, contents)
		if _, raised := errors.AsType[*exception](err); raised && !isInterrupt(err) {
			return false, nil
		}
		same := true
		for i := 0; i < len(want) && same && err == nil; i++ {
			same, err = pr.meter.Holds(pr.copies[i], want[i])
		}
		if err != nil || !same {
			return false, err
		}
	}
	return true, nil
}

// prepare makes the first calls of a function that is to be timed. If judged, it must behave as
// the reference does.
func (pr *probe) prepare(f *function, judged bool) (err error) {
	var before, after map[string]string
	if err := pr.ask("precision", nil, &before); err != nil {
		return err
	}
	var model *behaviour
	if f.model = nil; judged {
		model, err = pr.reference.model, pr.call(f, pr.contents())
	} else {
		model, err = pr.observe(f)
	}
	if err != nil {
		return err
	}
	for _, o := range f.returned {
		if o.Place == pr.Place && o.Data.Size > 0 && f.holds(o) && !pr.isSaved(o.Origin) {
			err = cmp.Or(err, pr.save(o.Origin))
		}
	}
	if err == nil && judged {
		err = pr.checkReplay(f, model)
	}
	for i := 1; i < firstCalls && err == nil; i++ {
		err = pr.callAgain(f, model)
	}
	if err == nil && judged {
		err = f.checkReturns(model)
	}
	if err := cmp.Or(err, pr.ask("precision", nil, &after)); err != nil {
		return err
	}
	for _, setting := range slices.Sorted(maps.Keys(before)) {
		if judged && after[setting] != before[setting] {
			return cmp.Or(pr.ask("restore_precision", fields{"settings": before}, nil),
				wrongf("%s changes PyTorch's float32 precision (%s) to %s, for the reference too: if that is meant, set it before the case is made",
					f.title, setting, after[setting]))
		}
	}
	if _, err := f.findWeights(); err != nil { // it may have made some at its first call
		return err
	}
	f.model = model
	return f.release()
}

// callAgain makes another first call while the last one's outputs are held. If it returns the
// same memory even so, that is data of the function's own, which no rotation can make cold.
func (pr *probe) callAgain(f *function, model *behaviour) error {
	var contents [][]byte
	if slices.Contains(model.roles, workload.InPlace) {
		contents = pr.contents()
	}
	last := f.returned
	if err := cmp.Or(pr.ask("hold", fields{"function": f.number}, nil), pr.call(f, contents)); err != nil {
		return err
	}
	for _, o := range f.returned {
		if o.argument < 0 && slices.ContainsFunc(last, func(other output) bool { return overlaps(o.Origin, other.Origin) }) {
			pr.ownBytes = max(pr.ownBytes, o.Origin.Size)
		}
	}
	return nil
}

// checkReturns compares what a function has just returned with what the reference does.
func (f *function) checkReturns(model *behaviour) error {
	got, want := f.returned, model.returns
	if len(model.compared()) == 0 && !slices.ContainsFunc(got, func(o output) bool { return o.argument < 0 && o.Other == "" }) {
		return nil // both write to their arguments, and either may also return them
	}
	if len(got) != len(want) {
		return wrongf("%s returns %s, and the reference %s", f.title, describeAll(got), describeAll(want))
	}
	for i, o := range got {
		switch {
		case !o.isLike(want[i]):
			return wrongf("%s returns %v as %s, and the reference %v", f.title, o, want[i].Name, want[i])
		case o.Deferred && !want[i].Deferred:
			return wrongf("%s returns a view as %s, which leaves to its reader the work that the reference does", f.title, want[i].Name)
		case (o.argument >= 0) != (want[i].argument >= 0) && (o.argument >= 0 || model.isWritten(want[i])):
			return wrongf("only one of %s and the reference returns its argument %s as %s: both must return a new array, or both write to an argument",
				f.title, f.buffers[max(o.argument, want[i].argument)].Name, want[i].Name)
		}
	}
	return nil
}

func describeAll(outputs []output) string {
	if len(outputs) == 0 {
		return "nothing"
	}
	return device.ShortList(lists.Map(outputs, output.String), " and ")
}

// observeReference finds out the reference's behaviour, and refuses one that cannot be compared with.
func (pr *probe) observeReference() error {
	key := fmt.Sprint(pr.Reference, lists.Map(pr.buffers, func(b buffer) uint64 { return b.content.ID }))
	if pr.observed.key == key {
		pr.reference.model = pr.observed.behaviour
		return nil
	}
	model, err := pr.observe(pr.reference)
	if err != nil {
		return err
	}
	for _, o := range model.returns {
		switch {
		case o.Other != "":
			return fmt.Errorf("the reference returns %v: only arrays and numbers, in tuples, lists and dicts, can be compared", o)
		case o.Place != pr.Place:
			return fmt.Errorf("the reference returns %v, and the arguments are on %s: have it and the function return arrays there", o, pr.Place)
		}
	}
	if len(model.compared()) == 0 && !slices.ContainsFunc(model.roles, func(r workload.Role) bool { return r != workload.Input }) {
		return errors.New("the reference neither returns an array nor changes an argument, so it would check nothing")
	}
	pr.reference.model, pr.observed.key, pr.observed.behaviour = model, key, model
	return pr.reference.release()
}
