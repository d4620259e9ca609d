package capture

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math"
	"slices"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// A difference is how an array's replays compare with its recorded result.
type difference struct {
	array   *array
	verdict verdict
	element dtype.Element // as which the difference is rounding
	varies  bool          // the replays differ from each other
	count   int           // of the elements that differ
}

type verdict int

const (
	same verdict = iota
	rounding
	reordered
	unexplained
)

func (diff difference) String() string {
	unit := "elements"
	if diff.array.element.Size == 1 {
		unit = "bytes"
	}
	text := fmt.Sprintf("%d of the %d %s of %s differ", diff.count, diff.array.count(), unit, diff.array.name)
	if diff.varies {
		text += ", and it varies from replay to replay"
	}
	return text
}

// roundingLimits are the errors that pass for the order of atomic sums, relative to a value or to the
// array's scale, by a float's precision. The second is for results that are seen to vary.
var roundingLimits = map[int][2]float64{53: {1e-13, 1e-9}, 24: {1e-5, 2e-3}, 11: {4e-3, 0.05}, 8: {0.03, 0.1}}

// compare takes the different results that an array's replays gave.
func compare(a *array, want []byte, results [][]byte, launch *recorder.Launch) difference {
	diff := difference{array: a, varies: len(results) > 1}
	all := func(holds func(got []byte) bool) bool {
		return !slices.ContainsFunc(results, func(got []byte) bool { return !holds(got) })
	}
	for _, got := range results {
		diff.count = max(diff.count, countDifferent(want, got, a.element.Size))
	}
	if diff.count == 0 {
		return diff
	}
	for _, diff.element = range floatsFor(a, launch) {
		number := diff.element.Parts()[0].Element
		limit := roundingLimits[number.Precision][len(results)-1]
		if (a.typed || looksLike(number, want)) && all(func(got []byte) bool { return isWithin(number, got, want, limit) }) {
			diff.verdict = rounding
			return diff
		}
	}
	diff.verdict = unexplained
	if a.typed && diff.varies && all(func(got []byte) bool { return sumOfDigests(got, a.element.Size) == sumOfDigests(want, a.element.Size) }) {
		diff.verdict = reordered
	}
	return diff
}

func countDifferent(a, b []byte, size int) (count int) {
	if bytes.Equal(a, b) {
		return 0
	}
	for at := 0; at+size <= len(a); at += size {
		if !bytes.Equal(a[at:at+size], b[at:at+size]) {
			count++
		}
	}
	return count
}

// floatsFor returns the types of float that an array may hold. A typed one has only its own.
func floatsFor(a *array, launch *recorder.Launch) []dtype.Element {
	if a.typed {
		return slices.DeleteFunc([]dtype.Element{a.element}, func(e dtype.Element) bool { return !e.AllFloats() })
	}
	return slices.DeleteFunc([]dtype.Element{dtype.Float64, dtype.Float32, dtype.BFloat16, dtype.Float16}, func(e dtype.Element) bool {
		misplaced := func(p recorder.Pointer) bool { return p.Memory == a.index && (p.Offset|p.Size)%int64(e.Size) != 0 }
		return a.Size%int64(e.Size) != 0 || slices.ContainsFunc(launch.Params, func(p recorder.Param) bool { return slices.ContainsFunc(p.Pointers, misplaced) })
	})
}

// looksLike reports whether untyped bytes may be floats of a type. Integers mostly read as subnormal ones.
func looksLike(number *dtype.Element, data []byte) bool {
	exponent := uint64(1)<<(8*number.Size-1) - uint64(1)<<(number.Precision-1)
	var nonzero, subnormal int
	for value := range slices.Chunk(data, number.Size) {
		var word [8]byte
		copy(word[:], value)
		if bits := binary.LittleEndian.Uint64(word[:]); bits != 0 {
			nonzero++
			if bits&exponent == 0 {
				subnormal++
			}
		}
	}
	return 4*subnormal <= nonzero
}

// isWithin reports whether two arrays of floats agree within a limit. The scale is that of the values
// that differ, since the rest of an allocation may hold anything.
func isWithin(number *dtype.Element, got, want []byte, limit float64) bool {
	eachDifferent := func(yield func(got, want float64) bool) {
		var pair [2]float64
		for at := 0; at < len(want); at += number.Size {
			if g, w := got[at:at+number.Size], want[at:at+number.Size]; !bytes.Equal(g, w) {
				number.Read(pair[:1], g)
				number.Read(pair[1:], w)
				if bothNaN := math.IsNaN(pair[0]) && math.IsNaN(pair[1]); !bothNaN && pair[0] != pair[1] && !yield(pair[0], pair[1]) {
					return
				}
			}
		}
	}
	var squares, count float64
	for _, w := range eachDifferent {
		squares, count = squares+w*w, count+1
	}
	scale := math.Sqrt(squares / count)
	for g, w := range eachDifferent {
		if !(scale > 0 && !math.IsInf(scale, 0) && math.Abs(g-w) <= limit*max(math.Abs(w), scale)) {
			return false
		}
	}
	return true
}

var digestSeed = maphash.MakeSeed()

// sumOfDigests is the same for the same elements in any order.
func sumOfDigests(data []byte, size int) (sum uint64) {
	for element := range slices.Chunk(data, size) {
		sum += maphash.Bytes(digestSeed, element)
	}
	return sum
}
