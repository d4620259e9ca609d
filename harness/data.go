package harness

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/kernmeter/kernmeter/internal/raw"
)

// Random returns n seeded random values: integers over their whole range, and
// floats from -1 up to 1. The same arguments give the same values on any machine.
// The slice is shared as [Memo]'s is, so clone it before you change it.
func Random[T Number](n int, seed uint64) []T {
	values, _ := remember(fmt.Sprint("random ", seed), n, func(values []T) {
		raw.Chunks(n, func(lo, hi int) { fillRandom(values[lo:hi], rand.NewPCG(seed, uint64(lo))) })
	})
	return values
}

func fillRandom[T Number](values []T, source *rand.PCG) {
	// Each float is a whole number of steps that its type holds exactly, so that
	// none rounds up to 1.
	steps := func(bits uint) float64 { return float64(int64(source.Uint64())>>(63-bits)) / float64(int64(1)<<bits) }
	switch {
	case isHalf[T]():
		for i := range values {
			values[i] = T(ToFloat16(float32(steps(11))))
		}
	case isFloat[T]():
		bits := uint(24)
		if reflect.TypeFor[T]().Size() == 8 {
			bits = 53
		}
		for i := range values {
			values[i] = T(steps(bits))
		}
	default:
		for i := range values {
			values[i] = T(source.Uint64())
		}
	}
}

// Memo returns n values that fill has made. They are made and uploaded once for each
// function literal, n and set of keys, however many points use them: so make inputs
// and references with it. Changing the slice fails the point.
//
// The keys must be everything besides n that the values depend on. To catch one that
// is forgotten, a fill that takes under 2 ms (in a test, under a second) is called
// again each time, and the point fails unless it gives the same values.
func Memo[T Number](n int, fill func(values []T), keys ...any) []T {
	values, found := remember(fmt.Sprintf("%x %#v", reflect.ValueOf(fill).Pointer(), keys), n, fill)
	if found != nil && found.took < memos.refillLimit() {
		again := make([]T, n)
		if fill(again); !bytes.Equal(raw.As[byte](again), found.bytes) {
			memos.forget(found)
			panic(abandon{errors.New("a function given to Memo has made other values for the same n and keys: add to the keys all that they depend on")})
		}
	}
	return values
}

// remember returns the values of this key, and their memo if they were made earlier.
func remember[T Number](key string, n int, fill func([]T)) ([]T, *memo) {
	element := reflect.TypeFor[T]()
	key = fmt.Sprint(key, " ", element, " ", n)
	if found := memos.use(func(m *memo) bool { return m.key == key }); found != nil {
		return raw.As[T](found.bytes), found
	}
	memos.makeRoom(n, int(element.Size()))
	values, start := make([]T, n), time.Now()
	fill(values)
	memos.add(key, raw.As[byte](values), time.Since(start))
	return values, nil
}
