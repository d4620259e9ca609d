package capture

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// Programs often fill their inputs with one value, on which most wrong edits give the right result. The
// spec of such a launch has an axis whose checked value picks files of random numbers.
const (
	dataAxis     = "\n[axes]\ndata = [\"recorded\"]\n\n[check]  # the program's data is too uniform to verify an edit\ndata = [\"random\"]\n"
	byAxisFile   = ".{data}.npy"
	recordedFile = ".recorded.npy"
	randomFile   = ".random.npy"
)

const leastVariety = 0.1

// checkEditable checks a spec whose source can be edited. It fails if a wrong edit would be sure to pass.
func (d *draft) checkEditable(try tryFunc) error {
	// Each array is sorted by itself.
	if unordered := lists.Where(d.arrays, func(a *array) bool { return a.unordered }); len(unordered) > 1 {
		return errors.New("it writes " + unordered[0].name + " and " + unordered[1].name + " in an order that varies, and a spec cannot check that they stay in step")
	}
	blank := d.hasBlankResults()
	uniform := lists.Where(d.arrays, func(a *array) bool {
		read := a.use == input || blank && a.use == inPlace && a.element.AllFloats()
		data := stretches(d.launch.Before(a.index), a.Size)
		mayBeLocks := !a.element.AllFloats() && !blank && isZero(slices.Concat(data...))
		return read && a.typed && a.fields == nil && a.Size >= leastBulk && !mayBeLocks && variety(data) < leastVariety
	})
	for _, a := range uniform {
		if err := cmp.Or(d.copyData(a, recordedFile, d.launch.Before(a.index)), d.writeData(a, randomFile, randomData(a))); err != nil {
			return err
		}
	}
	if d.randomized = uniform; uniform != nil && d.checkSpec(try) == nil {
		return nil
	}
	if d.randomized = nil; blank {
		return errors.New("its results are all one value, so a wrong edit would pass: capture a run on other data")
	}
	return d.checkSpec(try)
}

// hasBlankResults reports whether the launch makes one value, over and over, of memory that it reads.
func (d *draft) hasBlankResults() bool {
	reads := slices.ContainsFunc(d.arrays, func(a *array) bool { return a.use == input || a.use == inPlace && !a.unread })
	return reads && !slices.ContainsFunc(d.arrays, func(a *array) bool {
		return a.use != input && (a.changedShare*float64(a.Size) < leastBulk || sampleMemory(d.launch, a.index).varied > 0)
	})
}

// randomData returns values that most kernels can take: floats a little below 1, and integers below 8.
func randomData(a *array) []byte {
	data, number := make([]byte, a.Size), a.element.Parts()[0].Element
	random := rand.New(rand.NewPCG(uint64(a.index), 0))
	for value := range slices.Chunk(data, number.Size) {
		switch {
		case number.Float:
			number.Put(value, 0.25+0.75*random.Float64())
		case number.Name == dtype.Bool.Name:
			number.Put(value, float64(random.IntN(2)))
		default:
			number.Put(value, float64(random.IntN(8)))
		}
	}
	return data
}
