package capture

import (
	"bytes"
	"cmp"
	"math"
	"os"
	"slices"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/spec/command"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// findUses tells inputs from outputs. The recording shows which arrays changed, but not whether they
// were read, and in a loop an output is often there already. A spec that took that for an input
// would pass a kernel which does nothing. So replays start from altered arrays.
//
// Integers may be locks or links, and altering those could make a kernel run for ever. They are
// altered only if they look like bulk data. A probe that fails shows nothing, and is no fault.
func (d *draft) findUses(try tryFunc) error {
	rewritten, err := d.findRewritten(try)
	if err != nil {
		return err
	}
	var probed []*array
	for _, a := range d.arrays {
		if a.Changed {
			before, after, err := d.recordedData(a)
			if err != nil {
				return err
			}
			a.changedShare = float64(countDifferent(before, after, wordSize)*wordSize) / float64(a.Size)
			number := a.element.Parts()[0].Element
			a.barelyChanges = !a.element.AllFloats() || isWithin(number, before, after, roundingLimits[number.Precision][1])
		}
		isBulk := a.element.AllFloats() || a.Size >= leastBulk && a.changedShare >= bulkShare
		if a.Changed && isBulk && a.Variable == "" && !a.unordered || slices.Contains(rewritten, a) {
			probed = append(probed, a)
		}
	}
	return d.findOutputs(try, probed)
}

// An array of integers is bulk data if it has so many bytes, and this share of its words change or are not zero.
const (
	leastBulk = 1024
	bulkShare = 0.25
	wordSize  = 4
)

func (d *draft) recordedData(a *array) (before, after []byte, err error) {
	if before, err = os.ReadFile(d.launch.Before(a.index)); err != nil || !a.Changed {
		return before, before, err
	}
	after, err = os.ReadFile(d.launch.After(a.index))
	return before, after, err
}

// suspects returns the unchanged arrays that the launch may have written, and that are safe to alter.
func (d *draft) suspects() (suspects []*array, err error) {
	writable := lists.Where(d.arrays, func(a *array) bool { return !a.Changed && !a.readOnly })
	idle := !slices.ContainsFunc(d.arrays, func(a *array) bool { return a.Changed })
	for _, a := range writable {
		if a.element.AllFloats() || d.changedInOtherLaunch(a) {
			suspects = append(suspects, a)
		} else if idle {
			data, err := os.ReadFile(d.launch.Before(a.index))
			if err != nil {
				return nil, err
			}
			if float64(countDifferent(data, make([]byte, len(data)), wordSize)*wordSize) >= bulkShare*float64(a.Size) {
				suspects = append(suspects, a)
			}
		}
	}
	if idle && suspects == nil { // it fills memory with zeros, perhaps
		return writable, nil
	}
	return suspects, nil
}

// changedInOtherLaunch reports whether another recording shows the kernel writing through the same pointer.
func (d *draft) changedInOtherLaunch(a *array) bool {
	for _, own := range d.pointersTo(a.index) {
		for _, other := range d.kernel.Recorded {
			if own.param >= 0 && own.param < len(other.Params) && slices.ContainsFunc(other.Params[own.param].Pointers, func(p recorder.Pointer) bool {
				return p.At == own.At && other.Memory[p.Memory].Changed
			}) {
				return true
			}
		}
	}
	return false
}

// findRewritten returns the arrays that the launch wrote with the values that they had. It flips a
// low bit of a few elements, and sees which arrays do not stay so.
func (d *draft) findRewritten(try tryFunc) (rewritten []*array, err error) {
	suspects, err := d.suspects()
	if err != nil || suspects == nil {
		return nil, err
	}
	for _, a := range suspects {
		data, err := d.nudged(a)
		if err == nil {
			err = d.writeData(a, markedFile, data)
		}
		if err != nil {
			return nil, err
		}
	}
	trial := try(d.trialText(func(a *array) string {
		switch {
		case slices.Contains(suspects, a):
			return markedFile
		case !a.readOnly: // what it writes follows its inputs
			return beforeFile
		}
		return ""
	}))[0]
	for i := 0; i < len(suspects) && trial.Err == nil; i++ {
		results, err := trial.Results(suspects[i].name)
		if err != nil {
			return nil, err
		}
		data, err := d.nudged(suspects[i])
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(results[0], data) {
			rewritten = append(rewritten, suspects[i])
		}
	}
	return rewritten, nil
}

// nudged returns an array with some low bits flipped: where its pointers lead, and all over it.
func (d *draft) nudged(a *array) ([]byte, error) {
	const places = 251 // a prime, which falls in with no row's length
	data, err := os.ReadFile(d.launch.Before(a.index))
	if err != nil {
		return nil, err
	}
	step := int64(max(a.element.Size, 8)) // so that untyped bytes change only in some number's lowest
	starts := lists.Map(d.pointersTo(a.index), func(p pointer) int64 { return p.Offset })
	for i := range int64(places) {
		starts = append(starts, (a.Size*i/places/step+int64(a.index))*step) // elsewhere in each array, or a copy would restore nothing
	}
	slices.Sort(starts)
	for _, at := range slices.Compact(starts) {
		if at < a.Size {
			data[at] ^= 1 << (a.index % 2)
		}
	}
	return data, nil
}

// marker fills an array to show where a launch writes. It is a finite number in every type of float.
const marker = 0xDA3DDA3B

// findOutputs starts each of some arrays from markers. If the result is as recorded wherever no
// marker is left, the launch does not read it.
func (d *draft) findOutputs(try tryFunc, probed []*array) error {
	var texts []string
	for _, a := range probed {
		if err := d.writeData(a, markedFile, raw.Pattern(marker, 0, a.Size)); err != nil {
			return err
		}
		texts = append(texts, d.trialText(func(other *array) string {
			switch {
			case other == a:
				return markedFile
			case other.Changed:
				return beforeFile
			}
			return ""
		}))
	}
	for i, trial := range try(texts...) {
		probed[i].use = inPlace
		if err := d.judgeProbe(probed[i], trial); err != nil {
			return err
		}
	}
	return nil
}

// judgeProbe sets the use of an array that a trial started from markers, unless that changed some result.
func (d *draft) judgeProbe(a *array, trial *command.Trial) error {
	if trial.Err != nil {
		return nil //nolint:nilerr // the launch reads the array
	}
	others, err := d.compareResults([]*command.Trial{trial}, func(other *array) bool { return other.Changed && other != a })
	if err != nil || slices.ContainsFunc(others, func(diff difference) bool { return diff.verdict == unexplained }) {
		return err
	}
	results, err := trial.Results(a.name)
	if err != nil {
		return err
	}
	before, after, err := d.recordedData(a)
	if err != nil {
		return err
	}
	got, marked, size := results[0], raw.Pattern(marker, 0, a.Size), a.element.Parts()[0].Element.Size
	unwritten, count, read := make([]bool, len(got)/size), 0, false
	for i := range unwritten {
		at := i * size
		switch g, want, mark := got[at:at+size], after[at:at+size], marked[at:at+size]; {
		case bytes.Equal(g, want):
		case bytes.Equal(g, mark) && bytes.Equal(before[at:at+size], want):
			unwritten[i] = true
			count++
		default:
			read = true
		}
	}
	a.unread = !read
	a.changedShare = max(a.changedShare, 1-float64(count)/float64(len(unwritten)))
	if a.unread {
		if a.barelyChanges, err = d.resemblesAnInput(a, after, unwritten); err != nil {
			return err
		}
	}
	switch {
	case read:
	case count == 0:
		a.use = output
	case count == len(unwritten):
		a.use = input
	default:
		clearGarbage(a.element, after, unwritten)
		for i := range unwritten {
			if unwritten[i] {
				copy(marked[i*size:][:size], after[i*size:])
			}
		}
		a.use = partialOutput
		return cmp.Or(d.writeData(a, markedFile, marked), d.writeData(a, afterFile, after))
	}
	return nil
}

// resemblesAnInput reports whether an output differs from some input, but by no more than the automatic tolerance may pass.
func (d *draft) resemblesAnInput(a *array, result []byte, unwritten []bool) (bool, error) {
	for _, other := range d.arrays {
		if other.Changed || other == a || other.Size != a.Size || other.element.Name != a.element.Name || !a.element.AllFloats() {
			continue
		}
		data, err := os.ReadFile(d.launch.Before(other.index))
		if err != nil {
			return false, err
		}
		number := a.element.Parts()[0].Element
		for i := range unwritten {
			if unwritten[i] {
				copy(number.Slice(data, i, i+1), number.Slice(result, i, i+1))
			}
		}
		if !bytes.Equal(data, result) && isWithin(number, data, result, 4*roundingLimits[number.Precision][0]) {
			return true, nil
		}
	}
	return false, nil
}

// clearGarbage zeroes the unwritten floats that dwarf the written ones, as memory that was never set may
// hold. They would widen a tolerance that goes by the array's scale.
func clearGarbage(e dtype.Element, data []byte, unwritten []bool) {
	const dwarfs = 16
	if !e.AllFloats() {
		return
	}
	number, value := e.Parts()[0].Element, make([]float64, 1)
	sizeOf := func(i int) float64 {
		number.Read(value, number.Slice(data, i, i+1))
		return math.Abs(value[0])
	}
	var largest float64
	for i := range unwritten {
		if size := sizeOf(i); !unwritten[i] && size > largest && !math.IsInf(size, 0) {
			largest = size
		}
	}
	for i := range unwritten {
		if unwritten[i] && sizeOf(i) > dwarfs*largest {
			clear(number.Slice(data, i, i+1))
		}
	}
}

// movesAllItsMemory reports whether the arrays' sizes are a fair measure of the bytes that the launch
// moves. Reads leave no trace, so it goes by the writes and the pointers.
func (d *draft) movesAllItsMemory() bool {
	const most = 0.9
	var slack int64
	for _, a := range d.arrays {
		if a.use == input {
			slack += a.Slack
		}
	}
	return float64(slack) <= (1-most)*float64(dataSize(d.launch)) && !slices.ContainsFunc(d.arrays, func(a *array) bool {
		pointers := d.pointersTo(a.index)
		partly := slices.ContainsFunc(pointers, func(p pointer) bool { return p.Offset > 0 }) || a.use != input && a.changedShare < most
		return partly && float64(a.Size) > (1-most)*float64(dataSize(d.launch))
	})
}

// bytesMoved counts what a launch that uses all its memory reads and writes, and reports whether a spec
// would count the same. That takes an array with in and out for read, and counts it for each pointer.
func (d *draft) bytesMoved() (bytes int64, isDefault bool) {
	isDefault = true
	for _, a := range d.arrays {
		switch {
		case a.use == input || a.use == output:
			bytes += a.Size
		case a.unread:
			bytes, isDefault = bytes+int64(math.Round(a.changedShare*float64(a.Size))), false
		default:
			bytes += 2 * a.Size
		}
		isDefault = isDefault && len(d.pointersTo(a.index)) <= 1
	}
	return bytes, isDefault
}
