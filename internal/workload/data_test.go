package workload

import (
	"testing"

	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// A loud value fails the test if it is formatted.
type loud int32

func (loud) GoString() string { panic("a key was formatted as text") }

func TestKeysCountByContent(t *testing.T) {
	type nested struct {
		name   string
		values []loud
		other  any
	}
	long := func(last loud) []loud { return append(make([]loud, 1<<20), last) }
	keys := func() [][]any {
		return [][]any{
			{}, {nil}, {1}, {2}, {int32(1)}, {1, 2}, {2, 1}, {"ab", "c"}, {"a", "bc"}, {1.5},
			{long(1)}, {long(2)}, {long(1)[1:]}, {[2]loud{1, 2}}, {[2]loud{2, 1}}, {&[2]loud{1, 2}},
			{[][]int8{{1}, {2, 3}}}, {[][]int8{{1, 2}, {3}}}, {map[string]int{"a": 1}}, {map[string]int{"a": 2}},
			{nested{"a", long(1), 1}}, {nested{"a", long(2), 1}}, {nested{"b", long(1), 1}}, {nested{"a", long(1), uint(1)}}, {&nested{}},
			{raw.As[float32](Random(dtype.Float32, 100, 1))}, {raw.As[float32](Random(dtype.Float32, 100, 2))},
		}
	}
	seen, again := map[uint64]int{}, keys()
	for i, list := range keys() {
		hash := hashKeys(list...)
		if other, ok := seen[hash]; ok {
			t.Errorf("keys %d and %d are taken for one", other, i)
		}
		if seen[hash] = i; hash != hashKeys(again[i]...) {
			t.Errorf("keys %d are not taken for their copy", i)
		}
	}
	if large := long(1); testing.AllocsPerRun(1, func() { hashKeys(nested{values: large}) }) > 100 {
		t.Error("a slice is hashed element by element")
	}
}

func BenchmarkSliceAsKey(b *testing.B) {
	key := make([]float32, 1<<22)
	for b.Loop() {
		Memo(dtype.Int8, 1, func([]byte) {}, key)
	}
}

func BenchmarkVerifyWithinTolerance(b *testing.B) {
	const n = 1 << 22
	a := Array{Element: dtype.Float32, Len: n, Role: Output, Want: Data{Bytes: Random(dtype.Float32, n, 1)}, Tolerance: Tolerance{Absolute: 2}}
	got := Random(dtype.Float32, n, 2)
	for b.Loop() {
		if err := a.Verify(got, nil); err != nil {
			b.Fatal(err)
		}
	}
}
