package harness

import (
	"bytes"
	"fmt"
	"math"
	"sync"

	"github.com/kernmeter/kernmeter/internal/raw"
)

// An expectation judges what an array holds after an op.
type expectation[T Number] struct {
	name      string
	before    []T // nil for an array that starts out poisoned
	want      []T
	tolerance tolerance
	written   func(i int) bool
	checks    []func([]T) error
}

type tolerance struct{ absolute, relative float64 }

func (t tolerance) String() string { return fmt.Sprintf("%v + %v × |want|", t.absolute, t.relative) }

// someWritten reports whether an element that the kernel writes matches.
func (e expectation[T]) someWritten(matches func(i int) bool) bool {
	for i := range e.want {
		if (e.written == nil || e.written(i)) && matches(i) {
			return true
		}
	}
	return false
}

// needsWork reports whether an array that is left as it was fails.
func (e expectation[T]) needsWork() bool {
	near := nearness[T](e.tolerance)
	return e.checks != nil || e.someWritten(func(i int) bool { return e.before == nil || !near(e.before[i], e.want[i]) })
}

// zerosWouldPass reports whether the tolerance swallows all the expected values.
func (e expectation[T]) zerosWouldPass() bool {
	near := nearness[T](e.tolerance)
	return e.tolerance != tolerance{} && !e.someWritten(func(i int) bool { return !near(0, e.want[i]) }) &&
		e.someWritten(func(i int) bool { return e.want[i] != 0 })
}

func (e expectation[T]) verify(gotBytes []byte, poison uint32) error {
	got := raw.As[T](gotBytes)
	if e.want != nil {
		if err := e.compare(got, poison); err != nil {
			return err
		}
	}
	for _, check := range e.checks {
		if err := check(got); err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
	}
	return nil
}

func (e expectation[T]) compare(got []T, poison uint32) error {
	poisoned := raw.As[T]([]uint64{uint64(poison)<<32 | uint64(poison)})
	untouched := func(i int) bool {
		if e.before != nil {
			return sameBits(got, i, e.before, i)
		}
		return sameBits(got, i, poisoned, i%len(poisoned))
	}
	near := nearness[T](e.tolerance)
	first, wrong := findAll(len(got), func(i int) bool {
		if e.written != nil && !e.written(i) {
			return !untouched(i)
		}
		return !near(got[i], e.want[i])
	})
	if wrong == 0 {
		return nil
	}
	why := fmt.Sprintf("want %v", e.want[first])
	if e.tolerance != (tolerance{}) {
		why += fmt.Sprintf(" within %v", e.tolerance)
	}
	switch {
	case e.written != nil && !e.written(first):
		why = "but Only says that it is not written"
	case !near(e.want[first], e.want[first]):
		why += " (a NaN matches nothing; judge it with Check)"
	case untouched(first):
		why += " (never written)"
	}
	return fmt.Errorf("%s[%d] = %v, %s; %d of %d differ", e.name, first, got[first], why, wrong, len(got))
}

// unchanged judges an input.
func (e expectation[T]) unchanged(gotBytes []byte, _ uint32) error {
	got := raw.As[T](gotBytes)
	first, wrong := findAll(len(got), func(i int) bool { return !sameBits(got, i, e.before, i) })
	if wrong == 0 {
		return nil
	}
	return fmt.Errorf("wrote to an input: %s[%d] = %v, was %v; %d of %d changed",
		e.name, first, got[first], e.before[first], wrong, len(got))
}

func sameBits[T Number](a []T, i int, b []T, j int) bool {
	return bytes.Equal(raw.As[byte](a[i:i+1]), raw.As[byte](b[j:j+1]))
}

// nearness returns a test of whether got is want, within t. An infinity
// is near only itself, and a NaN near nothing.
func nearness[T Number](t tolerance) func(got, want T) bool {
	near := func(got, want float64) bool {
		return got == want || !math.IsInf(want, 0) && math.Abs(got-want) <= t.absolute+t.relative*math.Abs(want)
	}
	switch {
	case isHalf[T]():
		return func(got, want T) bool {
			return near(float64(Float16(got).Float32()), float64(Float16(want).Float32()))
		}
	case t == tolerance{}: // a float64 cannot tell neighbouring 64-bit integers apart
		return func(got, want T) bool { return got == want }
	}
	return func(got, want T) bool { return near(float64(got), float64(want)) }
}

// findAll returns the first index below n that matches, and how many do.
func findAll(n int, matches func(i int) bool) (first, count int) {
	var mutex sync.Mutex
	first = n
	raw.Chunks(n, func(lo, hi int) {
		earliest, found := n, 0
		for i := lo; i < hi; i++ {
			if matches(i) {
				earliest, found = min(earliest, i), found+1
			}
		}
		mutex.Lock()
		defer mutex.Unlock()
		first, count = min(first, earliest), count+found
	})
	return first, count
}
