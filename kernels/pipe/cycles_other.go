//go:build !amd64

package pipe

// nanosPerCycle is 0 where a kernel on a CPU runtime has no clock to read.
func nanosPerCycle() float64 { return 0 }
