package workload

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"sync"

	"github.com/kernmeter/kernmeter/internal/raw"
)

// Verify judges what the array holds after an op. An output was filled with poison
// beforehand; if that is nil, it may have held anything.
func (a *Array) Verify(got []byte, poison *uint32) error {
	switch {
	case a.Element.Fields != nil:
		if err := a.verifyColumns(got, poison); err != nil {
			return err
		}
	case a.Role == Input:
		was := a.Initial.Bytes
		if changed := a.find(got, was, nil); changed.count > 0 {
			return fmt.Errorf("wrote to an input: %s = %s, was %s; %d of %d changed",
				a.place(changed.first), a.text(got, changed.first), a.text(was, changed.first), changed.count, a.Len)
		}
	case a.Want.Bytes != nil:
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

// Matches reports whether got is the expected values from element first on, wherever
// they are written.
func (a *Array) Matches(got []byte, first int) bool {
	part := Array{Element: a.Element, Len: len(got) / a.Element.Size, Role: Output, Tolerance: a.Tolerance}
	part.Want.Bytes = a.Element.Slice(a.Want.Bytes, first, first+part.Len)
	if a.Written != nil {
		part.Written = func(i int) bool { return a.Written(first + i) }
	}
	return part.Verify(got, nil) == nil
}

func (a *Array) compare(got []byte, poison *uint32) error {
	untouched, known := func(i int) bool { return a.sameAt(got, a.Initial.Bytes, i) }, true
	if a.Role == Output {
		known = poison != nil
		poisoned := raw.Pattern(*cmp.Or(poison, new(uint32)), 0, int64(4*a.Element.Size))
		untouched = func(i int) bool { return !known || bytes.Equal(a.at(got, i), a.at(poisoned, i%4)) }
	}
	want := a.Want.Bytes
	wrong := a.find(got, want, untouched)
	if wrong.count == 0 {
		return a.checkWorkDone(got)
	}
	why := "want " + a.text(want, wrong.first)
	if a.Tolerance != (Tolerance{}) {
		why += fmt.Sprintf(" within %v", a.Tolerance)
	}
	switch {
	case !a.writes(wrong.first):
		why = "but Only says that it is not written"
	case known && untouched(wrong.first):
		why += " (never written)"
	}
	var worst string
	if wrong.worstError > 0 {
		worst = fmt.Sprintf("; the worst error is %.6g, at %s", wrong.worstError, a.place(wrong.worst))
		if wrong.worst != wrong.first {
			worst += fmt.Sprintf(" = %s, want %s", a.text(got, wrong.worst), a.text(want, wrong.worst))
		}
	}
	return fmt.Errorf("%s = %s, %s; %d of %d differ%s", a.place(wrong.first), a.text(got, wrong.first), why, wrong.count, a.Len, worst)
}

// mismatches sums up the elements that are wrong.
type mismatches struct {
	count, first, worst int
	worstError          float64 // absolute; 0 if no element with an expected value is wrong
}

func (m *mismatches) add(other mismatches) {
	if other.count > 0 && (m.count == 0 || other.first < m.first) {
		m.first = other.first
	}
	if other.worstError > m.worstError || other.worstError == m.worstError && other.worst < m.worst {
		m.worst, m.worstError = other.worst, other.worstError
	}
	m.count += other.count
}

// run is how many elements are converted to numbers at a time.
const run = 512

// find compares got with want. It passes
// over runs of equal bytes, which is many times quicker than comparing numbers.
func (a *Array) find(got, want []byte, untouched func(i int) bool) (all mismatches) {
	var mutex sync.Mutex
	raw.Chunks(a.Len, func(start, end int) {
		var found mismatches
		gots, wants := make([]float64, min(run, end)), make([]float64, min(run, end))
		tolerance, numeric := a.Tolerance, a.numeric()
		for lo := start; lo < end; lo += run {
			hi := min(lo+run, end)
			g, w := a.Element.Slice(got, lo, hi), a.Element.Slice(want, lo, hi)
			if a.Written == nil && bytes.Equal(g, w) {
				continue
			}
			a.Element.Read(gots, g)
			a.Element.Read(wants, w)
			if a.Written == nil && numeric && tolerance.allowsAll(gots[:hi-lo], wants) {
				continue
			}
			for i := lo; i < hi; i++ {
				switch g, w := gots[i-lo], wants[i-lo]; {
				case !a.writes(i):
					if !untouched(i) {
						found.add(mismatches{count: 1, first: i})
					}
				case numeric && tolerance.allows(g, w), a.sameAt(got, want, i):
				default:
					found.add(mismatches{1, i, i, distance(g, w)})
				}
			}
		}
		mutex.Lock()
		defer mutex.Unlock()
		all.add(found)
	})
	return all
}

// distance is the error of a wrong element.
func distance(got, want float64) float64 {
	if d := math.Abs(got - want); !math.IsNaN(d) {
		return cmp.Or(d, 1) // 64-bit integers that are one number as floats
	}
	return math.Inf(1)
}

// allowsAll is a quick test that all of got is allowed. It errs towards false.
func (t Tolerance) allowsAll(got, want []float64) bool {
	for i, w := range want[:len(got)] {
		if !(math.Abs(got[i]-w)-t.Relative*math.Abs(w) < t.Absolute) && got[i] != w {
			return false
		}
	}
	return true
}

// allows reports whether two numbers match. An infinity matches only itself, and a NaN
// only a NaN.
func (t Tolerance) allows(got, want float64) bool {
	if math.Abs(got-want) <= t.Absolute+t.Relative*math.Abs(want) {
		return !math.IsInf(want, 0)
	}
	return got == want || math.IsNaN(got) && math.IsNaN(want)
}

// numeric reports whether elements with different bytes may still match. Integers without
// a tolerance may not, and a float64 cannot tell neighbouring 64-bit ones apart.
func (a *Array) numeric() bool {
	return a.Role != Input && (a.Element.Float || a.Tolerance != Tolerance{})
}

func (a *Array) writes(i int) bool { return a.Written == nil || a.Written(i) }

func (a *Array) at(data []byte, i int) []byte { return data[i*a.Element.Size:][:a.Element.Size] }

func (a *Array) sameAt(x, y []byte, i int) bool { return bytes.Equal(a.at(x, i), a.at(y, i)) }

func (a *Array) text(data []byte, i int) string { return fmt.Sprint(a.Element.Values(data).Index(i)) }
