package workload

import (
	"errors"
	"fmt"
	"math"

	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// An Array is memory that a case works on, with what it holds before an op and what
// it must hold after. Steps share one by pointing to it.
type Array struct {
	Name     string // for messages; Resolve numbers those of one name: out, out2
	Element  dtype.Element
	Len      int
	Packet   int // bytes, for a native pipe
	Location Location
	Role     Role
	Initial  Data // for every role but Output

	Want      Data
	Tolerance Tolerance
	// Rounding, if set, has one entry for each of the element's parts. An error that it allows
	// passes, whatever Tolerance says. Package verify works it out.
	Rounding []Rounding
	// WorstShare, if set, is raised to the largest share of its allowance that an element has used.
	WorstShare *float64
	Written    func(i int) bool         // if set, the other elements must be left as they were
	Checks     []func(got []byte) error // for results that have no one right answer
	// ChecksOnlyRead says that they neither change nor keep what they are given.
	ChecksOnlyRead bool
	// FilledBy, if set, names the array whose first expected value is how many elements are written.
	FilledBy string
	// Unordered, if above 0, lets each run of so many elements come in any order.
	Unordered int
	// Swaps says that launches take turns to read and to write it, so each moves it once.
	Swaps bool
	// Unchecked lets an InPlace array end with anything, as a workspace that must start zeroed may.
	Unchecked bool
	// Judge is the array of the case's reference whose result is to become Want. Resolve sets it.
	Judge *Array

	Err error // a mistake in describing it, which fails any case that uses it

	path string // of a column within its element
}

// A Location is where a buffer lives.
type Location int

// The locations.
const (
	OnDevice Location = iota
	Pageable
	Pinned
	NativePipe
)

// A Role says what an op may do to a buffer, and what it holds beforehand.
type Role int

// The roles.
const (
	Input   Role = iota // Initial, and never written
	Output              // poison when it is verified
	InPlace             // Initial again before each op
	State               // Initial at first, then what the last op left
)

// Data is bytes on the host. Resolve gives an ID other than 0 to those from [Random]
// and [Memo]. The same ID means the same bytes for the life of the process, so that
// they are uploaded once.
type Data struct {
	Bytes []byte
	ID    uint64
	// Random says that they are all or part of what Random returned, so that other such
	// values in their place are as good an input.
	Random bool
	// AnyValue says that the kernel is meant for any value of the type, so that it may be
	// verified on other kinds. Resolve sets it for random data that has no stated range.
	AnyValue bool
}

// Size is the array's length in bytes.
func (a *Array) Size() int64 { return Bytes(a.Len, a.Element.Size) }

// Slice returns the elements from lo up to hi.
func (a *Array) Slice(lo, hi int) View {
	return View{a, Bytes(lo, a.Element.Size), Bytes(hi-lo, a.Element.Size)}
}

// OnHost reports whether the array is the host's side of a copy.
func (a *Array) OnHost() bool { return a.Location == Pageable || a.Location == Pinned }

// Verified reports whether anything is expected of the array after an op.
func (a *Array) Verified() bool {
	return a.Role == Input || a.Want.Bytes != nil || a.Checks != nil || a.Judge != nil
}

// Exact returns the content that the array is expected to have byte for byte, if there is
// one. A match on the device then spares reading the array back.
func (a *Array) Exact() Data {
	switch {
	case a.Role == Input:
		return a.Initial
	case a.Written == nil && a.Unordered == 0 && a.Checks == nil && a.Tolerance == Tolerance{} && a.Rounding == nil:
		return a.Want
	}
	return Data{}
}

// validate finds the mistakes that an array has on any device.
func (a *Array) validate() error {
	for _, tolerance := range []float64{a.Tolerance.Absolute, a.Tolerance.Relative} {
		if !(tolerance >= 0) || math.IsInf(tolerance, 0) {
			return fmt.Errorf("the tolerance is %v; it must be finite and not negative", tolerance)
		}
	}
	switch {
	case a.Err != nil:
		return a.Err
	case a.Len < 1:
		return fmt.Errorf("an array of %d elements; it needs at least one", a.Len)
	case a.Want.Bytes != nil && int64(len(a.Want.Bytes)) != a.Size():
		return fmt.Errorf("%d expected values for %d elements", len(a.Want.Bytes)/a.Element.Size, a.Len)
	case a.Role == Input && (a.Want.Bytes != nil || a.Checks != nil):
		return errors.New("an In is never written, so it takes no expectation; use InOut")
	case a.Judge != nil && a.Role != State:
		return nil // the rest waits for its expected values
	case a.Want.Bytes == nil && a.Judge == nil && (a.Written != nil || a.Tolerance != Tolerance{}):
		return errors.New("an array's Only and tolerance need expected values, from Out, Equal, Near or a Reference")
	case a.Role == State && a.Written != nil:
		return errors.New("a State takes no Only")
	}
	return nil
}
