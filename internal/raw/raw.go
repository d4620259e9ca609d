// Package raw looks at numbers as bytes and back, and works on long slices in
// parallel. It holds the only use of unsafe outside the back ends.
package raw

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
)

// As returns the memory of s as a slice of To, without copying. Neither type may
// hold pointers, and s must be aligned for To.
func As[To, From any](s []From) []To {
	var from From
	var to To
	n := uintptr(len(s)) * unsafe.Sizeof(from) / unsafe.Sizeof(to)
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), n)
}

// ChunkLen is the length of the ranges that [Chunks] hands out, the last aside.
const ChunkLen = 1 << 18

// Chunks calls f on all cores, for ranges that together cover 0 up to n. The
// ranges do not depend on the number of cores.
func Chunks(n int, f func(lo, hi int)) {
	if n <= ChunkLen {
		f(0, n)
		return
	}
	var next atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for {
				lo := int(next.Add(ChunkLen)) - ChunkLen
				if lo >= n {
					return
				}
				f(lo, min(lo+ChunkLen, n))
			}
		})
	}
	workers.Wait()
}

// Copy copies all of src to the start of dst, on all cores.
func Copy(dst, src []byte) {
	Chunks(len(src), func(lo, hi int) { copy(dst[lo:hi], src[lo:hi]) })
}
