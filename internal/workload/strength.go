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
		got := a.Element.slice(zeros, 0, hi-lo)
		if content != nil {
			got = a.Element.slice(content, lo, hi)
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
// in-place array as it was, in all the elements that should differ from that or in most.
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
	if share := a.shareHidden(nil); share >= maxHidden {
		return fmt.Errorf(refusal, a.Tolerance, fmt.Sprintf("zeros would pass for %.0f%% of the values that are not 0", math.Floor(100*share)))
	}
	if a.Role != InPlace || !a.rejects(a.Initial.Bytes) { // then it is no sign of work
		return nil
	}
	if share := a.shareHidden(a.Initial.Bytes); share >= maxHidden {
		return fmt.Errorf(refusal, a.Tolerance, fmt.Sprintf("%.0f%% of the values that must change would pass unchanged", math.Floor(100*share)))
	}
	return nil
}

const (
	maxHidden = 0.75
	// A difference this far below the tolerance is the reference's own rounding, as in the
	// zeros of a computed identity matrix.
	residue = 1e-6
	// How many elements shareHidden looks at, at most.
	maxSampled = 1024
)

// shareHidden returns, of the expected values that differ from content (zeros if nil),
// the share that the tolerance lets content pass for.
func (a *Array) shareHidden(content []byte) float64 {
	var differing, hidden float64
	got, want := make([]float64, 1), make([]float64, 1)
	for k := range min(a.Len, maxSampled) {
		i := k
		if a.Len > maxSampled { // steps of the golden ratio fall in with no row length
			i = int(math.Mod(float64(k)*math.Phi, 1) * float64(a.Len))
		}
		if a.Element.read(want, a.at(a.Want.Bytes, i)); content != nil {
			a.Element.read(got, a.at(content, i))
		}
		if a.writes(i) && math.Abs(got[0]-want[0]) > residue*a.Tolerance.Absolute {
			if differing++; a.Tolerance.allows(got[0], want[0]) {
				hidden++
			}
		}
	}
	// A few elements of a sparse array say little about the rest.
	if a.Len > maxSampled && differing < 16 {
		return 0
	}
	return hidden / max(differing, 1)
}
