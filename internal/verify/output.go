package verify

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// An output is an array with expected values.
type output struct {
	*workload.Array
	judge   *workload.Array // the reference's array that gave them, if one did
	columns []column
	// rounding is what the automatic rule allows each column. It is the array's Rounding where
	// that rule applies.
	rounding []workload.Rounding
	others   *int // how many expected numbers are not finite; nil until counted
}

// A column holds what is known of one number of each element.
type column struct {
	dtype.Component
	sample []value // of the finite expected values, by rising size
	scale  float64 // the root mean square of the expected values
}

func (c column) isFloat() bool { return c.Element.Float }

// A value is an expected one, with its place.
type value struct {
	index int
	want  float64
}

// run is how many elements are converted to numbers at a time.
const run = 512

// maxSampled elements stand for a larger array.
const maxSampled = 4096

// output is newOutput, but samples expected values that points share only once.
func (v *Verifier) output(a *workload.Array) *output {
	key := sampledKey{a.Want.ID, fmt.Sprint(a.Element.Name, a.Element.Key())}
	if key.data == 0 || a.Written != nil || a.Unordered > 0 {
		return newOutput(a, a.Judge)
	}
	if v.sampled[key] == nil {
		if len(v.sampled) == maxCalibrations {
			clear(v.sampled)
		}
		v.sampled[key] = newOutput(a, nil).columns
	}
	return &output{Array: a, judge: a.Judge, columns: slices.Clone(v.sampled[key])}
}

// A sampledKey is expected values, and the type that they are read as.
type sampledKey struct {
	data    uint64
	element string
}

func newOutput(a *workload.Array, judge *workload.Array) *output {
	o := &output{Array: a, judge: judge}
	for _, part := range a.Element.Parts() {
		o.columns = append(o.columns, o.newColumn(part))
	}
	// The numbers of a vector or a complex number share a scale, as one of them may be only the
	// others' rounding: the imaginary part of a real result is.
	var largest float64
	uniform := true
	for _, c := range o.columns {
		largest, uniform = max(largest, c.scale), uniform && c.Element.Name == o.columns[0].Element.Name
	}
	for i := 0; uniform && i < len(o.columns); i++ {
		o.columns[i].scale = largest
	}
	return o
}

func (o *output) newColumn(part dtype.Component) column {
	c := column{Component: part}
	for k := range min(o.Len, maxSampled) {
		i := k
		if o.Len > maxSampled { // steps of the golden ratio fall in with no row length
			i = int(math.Mod(float64(k)*math.Phi, 1) * float64(o.Len))
		}
		if !o.Writes(i) {
			continue
		}
		if want := o.number(o.Want.Bytes, part, i); isFinite(want) {
			c.sample = append(c.sample, value{i, want})
		}
	}
	slices.SortFunc(c.sample, func(a, b value) int { return compareSizes(a.want, b.want) })
	c.scale = scaleOf(c.sample)
	return c
}

func compareSizes(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) }

// sentinelGap times the next size marks a value such as a mask's -1e30, which is no measure of the others.
const sentinelGap = 1000

// scaleOf returns the root mean square of values that rise in size.
func scaleOf(sample []value) float64 {
	if len(sample) == 0 {
		return 0
	}
	largest := math.Abs(sample[len(sample)-1].want)
	others, _ := slices.BinarySearchFunc(sample, largest, func(v value, size float64) int { return compareSizes(v.want, size) })
	if others > 0 {
		// A value of 1 among residues is an identity matrix or a sharp softmax, and no sentinel.
		if next := math.Abs(sample[others-1].want); next > 0 && largest > sentinelGap*max(next, 1) {
			sample, largest = sample[:others], next
		}
	}
	if largest == 0 {
		return 0
	}
	var squares float64
	for _, v := range sample {
		squares += (v.want / largest) * (v.want / largest)
	}
	return largest * math.Sqrt(squares/float64(len(sample)))
}

// number returns one part of element i of data.
func (o *output) number(data []byte, part dtype.Component, i int) float64 {
	var number [1]float64
	part.Element.Read(number[:], data[i*o.Element.Size+part.Offset:][:part.Element.Size])
	return number[0]
}

// eachValue calls visit for each written element of one column, with what data has there.
func (o *output) eachValue(part dtype.Component, data []byte, visit func(i int, got, want float64)) {
	o.eachValueIn(0, o.Len, part, data, visit)
}

// eachWanted calls visit on all cores, for each written element of one column.
func (o *output) eachWanted(part dtype.Component, visit func(i int, want float64)) {
	raw.Chunks(o.Len, func(lo, hi int) {
		o.eachValueIn(lo, hi, part, o.Want.Bytes, func(i int, _, want float64) { visit(i, want) })
	})
}

func (o *output) eachValueIn(first, end int, part dtype.Component, data []byte, visit func(i int, got, want float64)) {
	gots, wants, number := make([]float64, run), make([]float64, run), part.Element
	for lo := first; lo < end; lo += run {
		hi := min(lo+run, end)
		number.Read(gots, o.Element.Column(o.Element.Slice(data, lo, hi), part))
		number.Read(wants, o.Element.Column(o.Element.Slice(o.Want.Bytes, lo, hi), part))
		for i := lo; i < hi; i++ {
			if o.Writes(i) {
				visit(i, gots[i-lo], wants[i-lo])
			}
		}
	}
}

// isFiniteWhereExpected reports whether got is finite exactly where the expected values are.
// Otherwise no allowance could pass it.
func (o *output) isFiniteWhereExpected(got []byte) bool {
	var differs atomic.Bool
	for _, c := range o.columns {
		raw.Chunks(o.Len, func(lo, hi int) {
			o.eachValueIn(lo, hi, c.Component, got, func(_ int, got, want float64) {
				if isFinite(got) != isFinite(want) && !differs.Load() {
					differs.Store(true)
				}
			})
		})
	}
	return !differs.Load()
}

// countFinite returns how many of the expected numbers are finite, and how many are not.
func (o *output) countFinite() (finite, others int) {
	var mutex sync.Mutex
	for _, c := range o.columns {
		raw.Chunks(o.Len, func(lo, hi int) {
			var finiteHere, othersHere int
			for room := make([]float64, run); lo < hi; lo += run {
				wants := room[:min(run, hi-lo)]
				c.Element.Read(wants, o.Element.Column(o.Element.Slice(o.Want.Bytes, lo, lo+len(wants)), c.Component))
				for k, want := range wants {
					switch {
					case !o.Writes(lo + k):
					case isFinite(want):
						finiteHere++
					default:
						othersHere++
					}
				}
			}
			mutex.Lock()
			defer mutex.Unlock()
			finite, others = finite+finiteHere, others+othersHere
		})
	}
	return finite, others
}

func (o *output) notFinite() int {
	if o.others == nil {
		_, others := o.countFinite()
		o.others = &others
	}
	return *o.others
}

// passes judges a result again. The user's checks are left for the next launch.
func (o *output) passes(mismatch *workload.MismatchError) bool {
	values := *o.Array
	values.Checks = nil
	return values.Verify(mismatch.Got, mismatch.Poison) == nil
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
