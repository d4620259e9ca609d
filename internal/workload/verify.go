package workload

import (
	"bytes"
	"fmt"
	"math"
	"sync"

	"github.com/kernmeter/kernmeter/internal/raw"
)

// Verify judges what the array holds after an op. An output was filled with poison
// beforehand.
func (a *Array) Verify(got []byte, poison uint32) error {
	if a.Element.Fields != nil {
		if err := a.verifyColumns(got, poison); err != nil {
			return err
		}
	} else if a.Role == Input {
		was := a.Initial.Bytes
		if first, count := a.find(got, was, nil); count > 0 {
			return fmt.Errorf("wrote to an input: %s = %s, was %s; %d of %d changed",
				a.place(first), a.text(got, first), a.text(was, first), count, a.Len)
		}
	} else if a.Want.Bytes != nil {
		if err := a.compare(got, poison); err != nil {
			return err
		}
	}
	for _, check := range a.Checks {
		if err := check(got); err != nil {
			return fmt.Errorf("%s: %w", a.Name, err)
		}
	}
	return nil
}

func (a *Array) compare(got []byte, poison uint32) error {
	poisoned := raw.Pattern(poison, 0, int64(4*a.Element.Size))
	untouched := func(i int) bool {
		if a.Role == Output {
			return bytes.Equal(a.at(got, i), a.at(poisoned, i%4))
		}
		return a.sameAt(got, a.Initial.Bytes, i)
	}
	first, count := a.find(got, a.Want.Bytes, untouched)
	if count == 0 {
		return nil
	}
	why := "want " + a.text(a.Want.Bytes, first)
	if a.Tolerance != (Tolerance{}) {
		why += fmt.Sprintf(" within %v", a.Tolerance)
	}
	switch {
	case !a.writes(first):
		why = "but Only says that it is not written"
	case untouched(first):
		why += " (never written)"
	}
	return fmt.Errorf("%s = %s, %s; %d of %d differ", a.place(first), a.text(got, first), why, count, a.Len)
}

// find returns the first element of got that is wrong, and how many are. It passes over
// runs of equal bytes, which is many times quicker than comparing numbers.
func (a *Array) find(got, want []byte, untouched func(i int) bool) (first, count int) {
	const run = 512
	var mutex sync.Mutex
	first = a.Len
	raw.Chunks(a.Len, func(start, end int) {
		earliest, found := a.Len, 0
		gots, wants := make([]float64, min(run, a.Len)), make([]float64, min(run, a.Len))
		tolerance, numeric := a.Tolerance, a.numeric()
		for lo := start; lo < end; lo += run {
			hi := min(lo+run, end)
			g, w := a.Element.slice(got, lo, hi), a.Element.slice(want, lo, hi)
			if a.Written == nil && bytes.Equal(g, w) {
				continue
			}
			a.Element.read(gots, g)
			a.Element.read(wants, w)
			for i := lo; i < hi; i++ {
				right := numeric && tolerance.allows(gots[i-lo], wants[i-lo]) || a.sameAt(got, want, i)
				if !a.writes(i) {
					right = untouched(i)
				}
				if !right {
					earliest, found = min(earliest, i), found+1
				}
			}
		}
		mutex.Lock()
		defer mutex.Unlock()
		first, count = min(first, earliest), count+found
	})
	return first, count
}

// allows reports whether two numbers match. An infinity matches only itself, and a NaN
// only a NaN.
func (t Tolerance) allows(got, want float64) bool {
	return got == want || math.Abs(got-want) <= t.Absolute+t.Relative*math.Abs(want) && want-want == 0 || got != got && want != want //nolint:gocritic,staticcheck // math.IsInf and IsNaN would keep this from being inlined
}

// numeric reports whether elements with different bytes may still match. Integers without
// a tolerance may not, and a float64 cannot tell neighbouring 64-bit ones apart.
func (a *Array) numeric() bool {
	return a.Role != Input && (a.Element.Float || a.Tolerance != Tolerance{})
}

// mustChange reports whether the array fails if it is left as it was.
func (a *Array) mustChange() bool {
	if a.Element.Fields != nil {
		return a.Checks != nil || a.someColumn((*Array).mustChange)
	}
	initial := a.Initial.Bytes
	return a.Checks != nil || a.someWanted(func(i int, want float64) bool {
		return a.Role == Output || !a.sameAt(initial, a.Want.Bytes, i) && (!a.numeric() || !a.Tolerance.allows(a.number(initial, i), want))
	})
}

// checkTolerance refuses a tolerance that swallows all the expected values.
func (a *Array) checkTolerance() error {
	if a.Element.Fields != nil {
		return a.checkColumnsTolerance()
	}
	if a.Tolerance == (Tolerance{}) || a.someWanted(func(_ int, want float64) bool { return !a.Tolerance.allows(0, want) }) ||
		!a.someWanted(func(_ int, want float64) bool { return want != 0 }) {
		return nil
	}
	return fmt.Errorf("the tolerance (%v) is so wide that zeros would pass; narrow it with Tolerance", a.Tolerance)
}

// someWanted reports whether the expected value of an element that is written matches.
func (a *Array) someWanted(matches func(i int, want float64) bool) bool {
	for i := range len(a.Want.Bytes) / a.Element.Size {
		if a.writes(i) && matches(i, a.number(a.Want.Bytes, i)) {
			return true
		}
	}
	return false
}

func (a *Array) writes(i int) bool { return a.Written == nil || a.Written(i) }

func (a *Array) at(data []byte, i int) []byte { return data[i*a.Element.Size:][:a.Element.Size] }

func (a *Array) sameAt(x, y []byte, i int) bool { return bytes.Equal(a.at(x, i), a.at(y, i)) }

func (a *Array) text(data []byte, i int) string { return fmt.Sprint(a.Element.Values(data).Index(i)) }

func (a *Array) number(data []byte, i int) float64 {
	value := make([]float64, 1)
	a.Element.read(value, a.at(data, i))
	return value[0]
}
