package workload

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/kernmeter/kernmeter/internal/raw"
)

// A MismatchError says that a result is not the expected one.
type MismatchError struct {
	error
	Array *Array
	// Got and Poison are what [Array.Verify] was given, so that the result can be judged again
	// once more is known of its rounding.
	Got    []byte
	Poison *uint32
}

// A BehaviourError says that a function is wrong in something other than its values, such as a shape.
type BehaviourError struct{ Reason string }

func (e *BehaviourError) Error() string { return e.Reason }

// Verify judges what the array holds after an op. An output was filled with poison
// beforehand; if that is nil, it may have held anything.
func (a *Array) Verify(got []byte, poison *uint32) error {
	got = a.InOrder(got)
	err := a.verifyValues(got, poison)
	switch {
	case err != nil && a.Role == Input:
		return err
	case err != nil:
		return &MismatchError{err, a, raw.Clone(got), poison}
	}
	for _, check := range a.Checks {
		if err := check(got); err != nil {
			return fmt.Errorf("%s: %w", a.Name, err)
		}
	}
	return nil
}

func (a *Array) verifyValues(got []byte, poison *uint32) error {
	if a.Element.Fields != nil {
		return a.verifyColumns(got, poison)
	}
	return a.verifyNumbers(got, poison)
}

// verifyNumbers compares an array of plain numbers with what it should hold.
func (a *Array) verifyNumbers(got []byte, poison *uint32) error {
	if a.Role != Input {
		return a.compare(got, poison)
	}
	was := a.Initial.Bytes
	if changed := a.find(got, was, nil); changed.count > 0 {
		return fmt.Errorf("wrote to an input: %s = %s, was %s; %d of %d changed",
			a.Place(changed.first), a.text(got, changed.first), a.text(was, changed.first), changed.count, a.Len)
	}
	return nil
}

// Matches reports whether got is the expected values from element first on, wherever
// they are written.
func (a *Array) Matches(got []byte, first int) bool {
	part := Array{Element: a.Element, Len: len(got) / a.Element.Size, Role: Output, Tolerance: a.Tolerance, Rounding: slices.Clone(a.Rounding)}
	part.Want.Bytes = a.Element.Slice(a.Want.Bytes, first, first+part.Len)
	for i, r := range part.Rounding {
		if r.Measured != nil {
			part.Rounding[i].Measured = r.Measured[first:]
		}
	}
	if a.Written != nil {
		part.Written = func(i int) bool { return a.Written(first + i) }
	}
	return part.verifyValues(got, nil) == nil
}

// Differences returns how many of the elements that are written are wrong in got, and names the first.
func (a *Array) Differences(got []byte) (count int, first string) {
	for i, column := range a.Columns {
		wrong := column.find(a.Element.Column(got, a.Element.Parts()[i]), column.Want.Bytes, func(int) bool { return true })
		if wrong.count > 0 {
			return wrong.count, column.Place(wrong.first)
		}
	}
	return 0, ""
}

// MustChange reports whether the array fails if it is left as it was.
func (a *Array) MustChange() bool {
	if a.Role != Output {
		return a.Checks != nil || a.Want.Bytes != nil && a.Rejects(a.Initial.Bytes)
	}
	for i := range len(a.Want.Bytes) / a.Element.Size {
		if a.Writes(i) {
			return true
		}
	}
	return a.Checks != nil
}

// Rejects reports whether some expected value is not matched by content, or by zeros if
// that is nil.
func (a *Array) Rejects(content []byte) bool {
	if a.Unordered > 0 && content != nil {
		sorted := *a
		sorted.Want.Bytes, sorted.Unordered = a.InOrder(a.Want.Bytes), 0
		return sorted.Rejects(a.InOrder(content))
	}
	const part = 8 * run // so that the usual answer costs no pass over a large array
	zeros := raw.Make(Bytes(min(part, a.Len), a.Element.Size))
	for lo := 0; lo < a.Len; lo += part {
		hi := min(lo+part, a.Len)
		got := a.Element.Slice(zeros, 0, hi-lo)
		if content != nil {
			got = a.Element.Slice(content, lo, hi)
		}
		if !a.Matches(got, lo) {
			return true
		}
	}
	return false
}

func (a *Array) compare(got []byte, poison *uint32) error {
	want := a.Want.Bytes
	if want == nil {
		return nil
	}
	untouched, known := func(i int) bool { return a.sameAt(got, a.Initial.Bytes, i) }, true
	if a.Role == Output {
		known = poison != nil
		poisoned := raw.Pattern(*cmp.Or(poison, new(uint32)), 0, int64(4*a.Element.Size))
		untouched = func(i int) bool { return !known || bytes.Equal(a.at(got, i), a.at(poisoned, i%4)) }
	}
	wrong := a.find(got, want, untouched)
	if wrong.count == 0 {
		return a.checkShares(got, wrong)
	}
	why := "want " + a.text(want, wrong.first)
	if a.Tolerance.Stated() && a.Rounding == nil {
		why += fmt.Sprintf(" within %v", a.Tolerance)
	}
	switch {
	case !a.Writes(wrong.first):
		why = "but Only says that it is not written"
	case known && untouched(wrong.first):
		why += " (never written)"
	}
	var worst string
	if wrong.worstError > 0 {
		worst = fmt.Sprintf("; the worst error is %.6g, at %s", wrong.worstError, a.Place(wrong.worst))
		if wrong.worst != wrong.first {
			worst += fmt.Sprintf(" = %s, want %s", a.text(got, wrong.worst), a.text(want, wrong.worst))
		}
	}
	return fmt.Errorf("%s = %s, %s; %d of %d differ%s", a.Place(wrong.first), a.text(got, wrong.first), why, wrong.count, a.Len, worst)
}

// MinForMean elements are enough to tell a bias from chance.
const MinForMean = 64

// checkShares judges a result in which no single element is wrong.
func (a *Array) checkShares(got []byte, found mismatches) error {
	share := found.share
	if a.Rounding != nil && a.Rounding[0].MeanShare > 0 && a.Len >= MinForMean {
		mean := math.Sqrt(found.squares/float64(a.Len)) / a.Rounding[0].MeanShare
		if mean > 1 {
			return fmt.Errorf("%s = %s, want %s; too many of the %d differ by about as much",
				a.Place(found.shareAt), a.text(got, found.shareAt), a.text(a.Want.Bytes, found.shareAt), a.Len)
		}
		share = max(share, mean)
	}
	if a.WorstShare != nil && a.Element.Float {
		*a.WorstShare = max(*a.WorstShare, share)
	}
	return nil
}

// mismatches sums up the elements that are wrong, and the errors of those that pass.
type mismatches struct {
	count, first, worst int
	worstError          float64 // absolute; 0 if no element with an expected value is wrong

	// Of the errors that pass, as shares of their allowances.
	share, squares float64
	shareAt        int
}

func (m *mismatches) add(other mismatches) {
	if other.count > 0 && (m.count == 0 || other.first < m.first) {
		m.first = other.first
	}
	if other.worstError > m.worstError || other.worstError == m.worstError && other.worst < m.worst {
		m.worst, m.worstError = other.worst, other.worstError
	}
	if other.share > m.share {
		m.share, m.shareAt = other.share, other.shareAt
	}
	m.count, m.squares = m.count+other.count, m.squares+other.squares
}

// run is how many elements are converted to numbers at a time.
const run = 512

// runsOfNumbers spares the garbage, of which Go would let as much gather as there is data.
var runsOfNumbers = sync.Pool{New: func() any { return new([3][run]float64) }}

// find compares got with want. It passes over runs of equal bytes, which is many times quicker
// than comparing numbers.
func (a *Array) find(got, want []byte, untouched func(i int) bool) (all mismatches) {
	var mutex sync.Mutex
	raw.ChunksOf(64*run, a.Len, func(start, end int) {
		var found mismatches
		room, _ := runsOfNumbers.Get().(*[3][run]float64)
		defer runsOfNumbers.Put(room)
		gots, wants, shares := room[0][:], room[1][:], room[2][:]
		for lo := start; lo < end; lo += run {
			hi := min(lo+run, end)
			g, w := a.Element.Slice(got, lo, hi), a.Element.Slice(want, lo, hi)
			if a.Written == nil && bytes.Equal(g, w) {
				continue
			}
			a.Element.Read(gots, g)
			a.Element.Read(wants, w)
			a.shares(shares[:hi-lo], lo, gots, wants)
			var squares float64
			for k, share := range shares[:hi-lo] {
				switch i, g, w := lo+k, gots[k], wants[k]; {
				case !a.Writes(i):
					if !untouched(i) {
						found.add(mismatches{count: 1, first: i})
					}
				case share <= found.share:
					squares += share * share
				case share <= 1:
					squares, found.share, found.shareAt = squares+share*share, share, i
				case a.Role != Input && a.Element.Float && (g == w || math.IsNaN(g) && math.IsNaN(w)), a.sameAt(got, want, i):
				default:
					found.add(mismatches{count: 1, first: i, worst: i, worstError: distance(g, w)})
				}
			}
			found.squares += squares
		}
		mutex.Lock()
		defer mutex.Unlock()
		all.add(found)
	})
	return all
}

// shares gives the error of each element from first on as a share of what it is allowed. With no
// allowance that is infinite or NaN, so 64-bit integers that are one number as floats do not match.
// It has no branch on the values, which would be mispredicted half of the time.
func (a *Array) shares(shares []float64, first int, gots, wants []float64) {
	var stated Tolerance
	var rounding Rounding
	if a.Role != Input {
		stated = a.Tolerance
		if a.Rounding != nil {
			rounding = a.Rounding[0]
		}
	}
	for k := range shares {
		shares[k] = math.Abs(gots[k]-wants[k]) / max(stated.At(wants[k]), rounding.At(first+k, wants[k]))
	}
}

// distance is the error of a wrong element.
func distance(got, want float64) float64 {
	if d := math.Abs(got - want); !math.IsNaN(d) {
		return cmp.Or(d, 1) // 64-bit integers that are one number as floats
	}
	return math.Inf(1)
}

// tabulated returns a test that asks holds only once about each of n elements. A spec's expression
// takes far longer than a comparison, of which a point makes many.
func tabulated(holds func(i int) bool, n int) func(i int) bool {
	var bits []uint64
	var once sync.Once
	fill := func() {
		bits = make([]uint64, (n+63)/64)
		raw.Chunks(n, func(lo, hi int) { // which are whole words
			for i := lo; i < hi; i++ {
				if holds(i) {
					bits[i/64] |= 1 << (i % 64)
				}
			}
		})
	}
	return func(i int) bool {
		once.Do(fill)
		return bits[uint(i)/64]&(1<<(uint(i)%64)) != 0
	}
}

// Writes reports whether an op must write element i.
func (a *Array) Writes(i int) bool { return a.Written == nil || a.Written(i) }

func (a *Array) at(data []byte, i int) []byte { return data[i*a.Element.Size:][:a.Element.Size] }

func (a *Array) sameAt(x, y []byte, i int) bool { return bytes.Equal(a.at(x, i), a.at(y, i)) }

func (a *Array) text(data []byte, i int) string { return fmt.Sprint(a.Element.Values(data).Index(i)) }
