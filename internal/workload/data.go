package workload

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/kernmeter/kernmeter/internal/machine"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// Random returns n seeded random elements: integers over their whole range, and floats
// from -1 up to 1. The same arguments give the same values on any machine. They are
// shared between points, and must not be changed.
func Random(e dtype.Element, n int, seed uint64) []byte { return draw(e, n, seed, false) }

// draw returns n elements from e.Random. They are told from others by e.Name.
func draw(e dtype.Element, n int, seed uint64, ranged bool) []byte {
	key := memoKey{element: e.Name, n: n, hash: hashKeys(seed) + e.Key(), random: true, ranged: ranged}
	m, _ := store.get(key, e, func(data []byte) {
		// A core takes a huge page's worth at least, or two would both have the system clear that page.
		share := raw.ChunkLen * max(machine.HugePage/(raw.ChunkLen*e.Size), 1)
		raw.ChunksOf(share, n, func(first, end int) {
			for lo := first; lo < end; lo += raw.ChunkLen {
				e.Random(e.Slice(data, lo, min(lo+raw.ChunkLen, end)), rand.NewPCG(seed, uint64(lo)))
			}
		})
	})
	return m.bytes
}

// Memo returns n elements that fill has made, once for each element type, n and list
// of keys. To catch a key that is forgotten, a quick fill is called again each time,
// and the point is abandoned unless it gives the same values.
func Memo(e dtype.Element, n int, fill func(data []byte), keys ...any) []byte {
	fill = e.ClearingPadding(fill)
	m, check := store.get(keyOf(e, n, keys...), e, fill)
	if check {
		again := raw.Make(int64(len(m.bytes)))
		if fill(again); !raw.Equal(again, m.bytes) {
			store.drop(func(held *memo) bool { return held == m })
			Abandon(errors.New("a function given to Memo has made other values for the same n and keys: add to the keys all that they depend on"))
		}
	}
	return m.bytes
}

// once is [Memo] for a fill that is known to depend on nothing but its keys.
func once(e dtype.Element, n int, fill func(data []byte), keys ...any) []byte {
	m, _ := store.get(keyOf(e, n, keys...), e, fill)
	return m.bytes
}

func keyOf(e dtype.Element, n int, keys ...any) memoKey {
	return memoKey{element: e.Name, n: n, hash: hashKeys(keys...) + e.Key()}
}

// quickFill is the longest fill that is repeated as a check; in a test it is a second.
const quickFill = 2 * time.Millisecond

// hashKeys hashes keys by their type and content. A key that is a pointer stands for
// what it points to, and a pointer within a key for its address.
func hashKeys(keys ...any) uint64 {
	var hash maphash.Hash
	hash.SetSeed(hashSeed)
	for _, key := range keys {
		fmt.Fprintf(&hash, "%T;", key)
		hashValue(&hash, raw.Addressable(reflect.Indirect(reflect.ValueOf(key))))
	}
	return hash.Sum64()
}

func hashValue(hash *maphash.Hash, v reflect.Value) {
	if data, ok := raw.Of(v); ok {
		key := store.holding(data).key // which stands for a memo's content, at no cost
		if key.n == 0 {
			key.hash = fingerprint(data, true)
		}
		maphash.WriteComparable(hash, key)
		return
	}
	switch v.Kind() {
	case reflect.Slice, reflect.Array:
		maphash.WriteComparable(hash, v.Len())
		for i := range v.Len() {
			hashValue(hash, v.Index(i))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			hashValue(hash, field)
		}
	case reflect.String:
		maphash.WriteComparable(hash, maphash.String(hashSeed, v.String()))
	case reflect.Interface:
		if !v.IsNil() {
			fmt.Fprint(hash, v.Elem().Type())
		}
		hashValue(hash, v.Elem())
	case reflect.Pointer:
		maphash.WriteComparable(hash, v.Pointer())
	default:
		fmt.Fprintf(hash, "%#v;", v)
	}
}

// RandomIn is [Random] with values from low up to end, which an integer never reaches, and a
// float only where it is too coarse to hold any below. The range must pass [Element.CheckRange].
func RandomIn(e dtype.Element, n int, seed uint64, low, end float64) []byte {
	parts := e.Parts()
	e.Name = fmt.Sprint(e.Name, low, end)
	e.Random = func(dst []byte, source *rand.PCG) {
		const tries = 8
		stored := make([]float64, 1)
		for at := 0; at < len(dst); at += e.Size {
			for _, part := range parts {
				number, into := part.Element, dst[at+part.Offset:][:part.Element.Size]
				for range tries { // since rounding may leave the range
					share := float64(source.Uint64()>>11) * 0x1p-53
					// The conversions keep some processors from fusing the operations, and so rounding differently.
					value := float64(low*(1-share)) + float64(end*share)
					if !number.Float {
						value = max(low, min(math.Floor(value), end-1))
					}
					number.Put(into, value)
					if number.Read(stored, into); stored[0] >= low && stored[0] < end {
						break
					}
				}
			}
		}
	}
	return draw(e, n, seed, true)
}

// Normal is [Random] with floats from the normal distribution of mean 0 and deviation 1.
func Normal(e dtype.Element, n int, seed uint64) []byte {
	if !e.AllFloats() {
		Abandon(fmt.Errorf("normal values need floats, not %s", e.Name))
	}
	parts := e.Parts()
	e.Name = "normal " + e.Name
	e.Random = func(dst []byte, source *rand.PCG) {
		random, value := rand.New(source), make([]float64, 1)
		for at := 0; at < len(dst); at += e.Size {
			for _, part := range parts {
				value[0] = random.NormFloat64()
				part.Element.Write(dst[at+part.Offset:][:part.Element.Size], value)
			}
		}
	}
	return draw(e, n, seed, false)
}
