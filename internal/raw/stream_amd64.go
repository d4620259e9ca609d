package raw

const cacheLine = 64

// CopyPastCache is [Copy] for data that a device is to read next, which it does sooner from
// memory than from the cores' caches.
func CopyPastCache(dst, src []byte) {
	Chunks(len(src), func(lo, hi int) {
		if lines := (hi - lo) / cacheLine; lines > 0 && Aligned(dst[lo:hi], cacheLine) {
			streamLines(&dst[lo], &src[lo], lines)
			lo += lines * cacheLine
		}
		copy(dst[lo:hi], src[lo:hi])
	})
}

//go:noescape
func streamLines(dst, src *byte, lines int)
