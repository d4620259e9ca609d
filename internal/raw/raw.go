// Package raw looks at numbers as bytes and back, and works on long slices in
// parallel. It holds the only use of unsafe outside the back ends.
package raw

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/kernmeter/kernmeter/internal/machine"
)

// As returns the memory of s as a slice of To, without copying. Neither type may
// hold pointers, and s must be aligned for To.
func As[To, From any](s []From) []To {
	var from From
	var to To
	n := uintptr(len(s)) * unsafe.Sizeof(from) / unsafe.Sizeof(to)
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), n)
}

// Make returns size zero bytes that are aligned for any number.
func Make(size int64) []byte {
	data := As[byte](make([]uint64, (size+7)/8))[:size:size]
	// Faulting small pages in takes longer than filling them. Go starts so large a slice on a page.
	if size >= 2*machine.HugePage {
		machine.AdviseHugePages(data)
	}
	return data
}

// Of returns the memory of a slice's elements or of an addressable value, unless it
// holds pointers.
func Of(v reflect.Value) (data []byte, ok bool) {
	switch {
	case v.Kind() == reflect.Slice && pointerFree(v.Type().Elem()):
		return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(v.Type().Elem().Size())), true
	case v.CanAddr() && pointerFree(v.Type()):
		return unsafe.Slice((*byte)(v.Addr().UnsafePointer()), v.Type().Size()), true
	}
	return nil, false
}

// Addressable returns v, or a copy of it that has an address.
func Addressable(v reflect.Value) reflect.Value {
	if !v.IsValid() || v.CanAddr() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// Field returns a field of an addressable struct, which can be read even if it is not exported.
func Field(v reflect.Value, i int) reflect.Value {
	return reflect.NewAt(v.Field(i).Type(), v.Field(i).Addr().UnsafePointer()).Elem()
}

func pointerFree(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return pointerFree(t.Elem())
	case reflect.Struct:
		return !slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return !pointerFree(f.Type) })
	}
	return t.Kind() <= reflect.Complex128
}

// Within reports whether part is not empty and lies in the memory of whole.
func Within(part, whole []byte) bool {
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(part))) - uintptr(unsafe.Pointer(unsafe.SliceData(whole)))
	return len(part) > 0 && len(part) <= len(whole) && offset <= uintptr(len(whole)-len(part))
}

// Aligned reports whether data starts on a multiple of so many bytes.
func Aligned(data []byte, bytes int64) bool {
	return uintptr(unsafe.Pointer(unsafe.SliceData(data)))%uintptr(max(bytes, 1)) == 0
}

// Pattern returns size bytes from offset on, of memory that repeats a little-endian word.
func Pattern(word uint32, offset, size int64) []byte {
	phase := offset % 4
	return slices.Repeat(binary.LittleEndian.AppendUint32(nil, word), int(size/4+2))[phase : phase+size]
}

// ChunkLen is the length of the ranges that [Chunks] hands out, the last aside.
const ChunkLen = 1 << 18

// Chunks calls f on all cores, for ranges that together cover 0 up to n. The
// ranges do not depend on the number of cores.
func Chunks(n int, f func(lo, hi int)) { ChunksOf(ChunkLen, n, f) }

// ChunksOf is [Chunks] with ranges of another length.
func ChunksOf(length, n int, f func(lo, hi int)) {
	if n <= length {
		f(0, n)
		return
	}
	// The caller works too, and waits only for ranges: on a busy machine a helper may start after the last has ended.
	count := (n-1)/length + 1
	var next atomic.Int64
	var unfinished sync.WaitGroup
	unfinished.Add(count)
	work := func() {
		for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
			f(i*length, min((i+1)*length, n))
			unfinished.Done()
		}
	}
	for range min(runtime.GOMAXPROCS(0), count) - 1 {
		go work()
	}
	work()
	unfinished.Wait()
}

// Copy copies all of src to the start of dst, on all cores.
func Copy(dst, src []byte) {
	Chunks(len(src), func(lo, hi int) { copy(dst[lo:hi], src[lo:hi]) })
}

// Equal is [bytes.Equal] on all cores.
func Equal(a, b []byte) bool {
	if len(a) != len(b) {
		return false
	}
	var differ atomic.Bool
	Chunks(len(a), func(lo, hi int) {
		if !differ.Load() && !bytes.Equal(a[lo:hi], b[lo:hi]) {
			differ.Store(true)
		}
	})
	return !differ.Load()
}

// Clone returns a [Copy] of data.
func Clone(data []byte) []byte {
	cloned := Make(int64(len(data)))
	Copy(cloned, data)
	return cloned
}
