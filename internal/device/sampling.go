package device

import (
	"errors"
	"time"
)

// A LineSampler is a device that can tell on which source lines its kernels spend their time.
type LineSampler interface {
	// WithLines returns a source that compiles to the same kernel, with line information.
	WithLines(Source) Source
	// SameCode reports whether two builds of a kernel have the same instructions.
	SameCode(a, b Binary) bool
	// SampleLines runs an op many times. Nothing can be timed meanwhile. The error says what the
	// user can do about it.
	SampleLines(LineRequest) ([]LineSamples, error)
}

// ErrOpNotSampled marks a failure to sample one op, where others may succeed.
var ErrOpNotSampled = errors.New("its kernels could not be sampled")

// A LineRequest is an op to sample.
type LineRequest struct {
	OpTime time.Duration
	// BetweenOps is about how long the device takes to empty its cache for each op, if it must.
	BetweenOps time.Duration
	// Load loads the op's kernels, since only those that were loaded during sampling are seen. They
	// must never be freed: samples of whatever takes their place would be reported as theirs.
	// Run runs the op once. If either returns false, sampling ends.
	Load, Run func() (ok bool)
	// Warn takes what makes the lines less exact.
	Warn func(text string)
	// AtomicLoad is the share of the time, from 0 to 1, in which contended atomics hold up memory.
	AtomicLoad float64
}

// LineSamples are the samples of some instructions that come from one line. A line may have several.
type LineSamples struct {
	Function  string // the kernel's name in its binary
	FirstLine int    // of the kernel, where its definition starts
	// Stack is the line, and then the calls that it was inlined through. It is empty without line information.
	Stack  []Frame
	Raw    float64            // taken at those instructions
	Blamed map[string]float64 // caused by them, by the names of package record's stalls
}

// A Frame is a line of a file.
type Frame struct {
	File *LineFile
	Line int
}

// A LineFile is a file as a compiler saw it. Its size and its time, in Unix seconds, are 0 if unknown.
type LineFile struct {
	Path           string
	Size, Modified int64
}
