//go:build !amd64

package raw

// CopyPastCache is [Copy], on a processor for which there is no other.
func CopyPastCache(dst, src []byte) { Copy(dst, src) }
