package workload

import (
	"fmt"
	"math"
)

// mustChange reports whether the array fails if it is left as it was.
func (a *Array) mustChange() bool {
	if a.Role != Output {
		return a.Checks != nil || a.Want.Bytes != nil && a.rejects(a.Initial.Bytes)
	}
	for i := range len(a.Want.Bytes) / a.Element.Size {
		if a.writes(i) {
			return true
		}
	}
	return a.Checks != nil
}

// rejects reports whether some expected value is not matched by content, or by zeros if
// that is nil.
func (a *Array) rejects(content []byte) bool {
	const part = 8 * run // so that the usual answer costs no pass over a large array
	zeros := make([]byte, min(part, a.Len)*a.Element.Size)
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

func (a *Array) wantsNonzero() bool {
	exact := *a
	exact.Tolerance = Tolerance{}
	return exact.rejects(nil)
}

// checkTolerance refuses a tolerance within which a kernel could leave zeros, or an
// in-place array as it was, in all the elements that should differ from that but an odd one.
// Where it is only most of them, as with a softmax, [Array.Verify] sees that a kernel does not.
func (a *Array) checkTolerance() error {
	if a.Element.Fields != nil {
		return a.checkColumnsTolerance()
	}
	if a.Tolerance == (Tolerance{}) {
		return nil
	}
	const refusal = "the tolerance (%v) is so wide that %s; narrow it with Tolerance"
	if !a.rejects(nil) && a.wantsNonzero() {
		return fmt.Errorf(refusal, a.Tolerance, "zeros would pass")
	}
	hidden := a.sampleDiffering(nil, nil)
	if hidden.nearlyAll() {
		return fmt.Errorf(refusal, a.Tolerance, fmt.Sprintf("zeros would pass for %v of the values that are not 0", hidden))
	}
	a.hidesZeros = hidden.most()
	scaled := *a // zeros pass for the values of which the absolute tolerance is a large share
	scaled.Tolerance = Tolerance{Absolute: a.Tolerance.Absolute / a.Tolerance.largeError()}
	a.loose = a.Element.Float && scaled.sampleDiffering(nil, nil).most()
	if a.Role != InPlace || !a.rejects(a.Initial.Bytes) { // then it is no sign of work
		return nil
	}
	if hidden = a.sampleDiffering(a.Initial.Bytes, nil); hidden.nearlyAll() {
		return fmt.Errorf(refusal, a.Tolerance, fmt.Sprintf("%v of the values that must change would pass unchanged", hidden))
	}
	a.hidesInitial = hidden.most()
	return nil
}

// largeError is a relative error that someone who states this tolerance does not expect to pass.
func (t Tolerance) largeError() float64 { return max(0.01, 10*t.Relative) }

// ToleranceWarning returns a warning if most expected values are so small that the absolute
// tolerance lets large errors pass, as in a softmax, and otherwise "".
func (a *Array) ToleranceWarning() string {
	if !a.loose {
		return ""
	}
	return fmt.Sprintf("%s: most values are so small that the tolerance (%v) lets errors of over %.3g%% pass; narrow its absolute part",
		a.Name, a.Tolerance, 100*a.Tolerance.largeError())
}

// checkWorkDone fails a result that passes only since the tolerance hides most of the work.
func (a *Array) checkWorkDone(got []byte) error {
	const failure = "%s: %v of the values that %s, which the tolerance (%v) hides"
	if a.hidesZeros {
		if left := a.sampleDiffering(nil, got); left.most() {
			return fmt.Errorf(failure, a.Name, left, "should not be 0 are 0", a.Tolerance)
		}
	}
	if a.hidesInitial {
		if left := a.sampleDiffering(a.Initial.Bytes, got); left.most() {
			return fmt.Errorf(failure, a.Name, left, "must change are unchanged", a.Tolerance)
		}
	}
	return nil
}

// A share is so many elements of those that were looked at.
type share struct{ count, of int }

func (s share) most() bool { return s.of > 0 && 4*s.count >= 3*s.of }

func (s share) nearlyAll() bool { return s.most() && s.of-s.count <= max(1, s.of/100) }

func (s share) String() string { return fmt.Sprintf("%d%%", 100*s.count/s.of) }

const (
	// A difference this far below the tolerance is the reference's own rounding, as in the
	// zeros of a computed identity matrix.
	residue = 1e-6
	// How many elements sampleDiffering looks at, at most.
	maxSampled = 1024
)

// sampleDiffering returns, of the expected values that differ from content (zeros if nil),
// the share that the tolerance lets content pass for and that result, if given, has as content.
func (a *Array) sampleDiffering(content, result []byte) (hidden share) {
	got, want, left := make([]float64, 1), make([]float64, 1), make([]float64, 1)
	for k := range min(a.Len, maxSampled) {
		i := k
		if a.Len > maxSampled { // steps of the golden ratio fall in with no row length
			i = int(math.Mod(float64(k)*math.Phi, 1) * float64(a.Len))
		}
		if a.Element.Read(want, a.at(a.Want.Bytes, i)); content != nil {
			a.Element.Read(got, a.at(content, i))
		}
		if result != nil {
			a.Element.Read(left, a.at(result, i))
		}
		if a.writes(i) && math.Abs(got[0]-want[0]) > residue*a.Tolerance.Absolute {
			if hidden.of++; a.Tolerance.allows(got[0], want[0]) && (result == nil || left[0] == got[0]) {
				hidden.count++
			}
		}
	}
	// A few elements of a sparse array say little about the rest.
	if a.Len > maxSampled && hidden.of < 16 {
		return share{}
	}
	return hidden
}
