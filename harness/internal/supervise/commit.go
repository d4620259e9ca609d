// Package supervise holds the one variable that users set at link time. Its path is
// published in docs/format.md, and the linker ignores an unknown one silently.
package supervise

var commit string

// Commit returns the commit that was stamped into this binary, or "".
func Commit() string { return commit }
