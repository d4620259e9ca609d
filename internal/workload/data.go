package workload

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/kernmeter/kernmeter/internal/raw"
)

// Random returns n seeded random elements: integers over their whole range, and floats
// from -1 up to 1. The same arguments give the same values on any machine. They are
// shared between points, and must not be changed.
func Random(e Element, n int, seed uint64) []byte {
	m, _ := store.get(memoKey{e.Name, n, hashKeys(seed) + e.key(), true}, e, func(data []byte) {
		raw.Chunks(n, func(lo, hi int) { e.random(e.slice(data, lo, hi), rand.NewPCG(seed, uint64(lo))) })
	})
	return m.bytes
}

// Memo returns n elements that fill has made, once for each element type, n and list
// of keys. To catch a key that is forgotten, a quick fill is called again each time,
// and the point is abandoned unless it gives the same values.
func Memo(e Element, n int, fill func(data []byte), keys ...any) []byte {
	fill = e.clearingPadding(fill)
	m, check := store.get(keyOf(e, n, keys...), e, fill)
	if check {
		again := raw.Make(int64(len(m.bytes)))
		if fill(again); !bytes.Equal(again, m.bytes) {
			store.drop(func(held *memo) bool { return held == m })
			Abandon(errors.New("a function given to Memo has made other values for the same n and keys: add to the keys all that they depend on"))
		}
	}
	return m.bytes
}

// once is [Memo] for a fill that is known to depend on nothing but its keys.
func once(e Element, n int, fill func(data []byte), keys ...any) []byte {
	m, _ := store.get(keyOf(e, n, keys...), e, fill)
	return m.bytes
}

func keyOf(e Element, n int, keys ...any) memoKey {
	return memoKey{element: e.Name, n: n, hash: hashKeys(keys...) + e.key()}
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
