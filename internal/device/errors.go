package device

import (
	"errors"
	"fmt"
)

// ErrNoKernel reports a source that compiles but lacks the kernel asked for.
var ErrNoKernel = errors.New("no such kernel")

// A SkipError says why a device cannot run a point, which is no fault of the
// kernel. Skips are summed up by their text, so it names the limit and not the
// point's own values.
type SkipError struct{ Reason string }

func (e *SkipError) Error() string { return e.Reason }

// Skipf returns a [SkipError].
func Skipf(format string, args ...any) error {
	return &SkipError{Reason: fmt.Sprintf(format, args...)}
}

// A MissingError says that a back end is not on this machine, as opposed to
// being there and broken.
type MissingError struct {
	Why  string
	Mend string // what to install or do
}

func (e *MissingError) Error() string { return e.Why + "; " + e.Mend }
