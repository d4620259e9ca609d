package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A Reference is trusted work that gives a case its expected values. It runs untimed, on
// the case's own device.
type Reference struct {
	Case
	Defines []string // in place of the point's, which hold its choices
	// Outputs gives, for each array that it is to judge, the one of its own that must end up the same.
	Outputs map[*Array]*Array
	// Title starts its messages, as in "scale.toml:21: the reference".
	Title string
	// Key, if set, names the Go function or the library call that it runs. Its results are then
	// kept from point to point, as a kernel's are.
	Key string
	// MayUseTF32 says that it is free to round float32 operands to TF32, so that a kernel is too.
	MayUseTF32 bool
	// InFloat64, if set, does the same work in float64. Its distance from the reference's own
	// result counts as rounding. Inputs and outputs go by the names of the reference's arrays.
	InFloat64 func(inputs map[string][]byte) (map[string][]float64, error)
}

// ErrOwnReference refuses a sweep in which [Case.IsOwnReference] holds at every point.
var ErrOwnReference = errors.New("the reference is the very launch under test at every point, so it would always agree: " +
	"take another kernel, or this one at a choice that differs")

// reference resolves c's reference, and notes which arrays await values from it.
func (r *resolver) reference(c *Case) error {
	if c.Reference == nil {
		return nil
	}
	ref := *c.Reference
	ref.Steps, ref.Reset = slices.Clone(ref.Steps), slices.Clone(ref.Reset)
	inner := resolver{
		Env: Env{Device: r.Device, Defines: ref.Defines}, resolved: &ref.Case,
		copies: map[*Array]*Array{}, names: map[string]int{}, trusted: true,
	}
	if err := cmp.Or(inner.steps(ref.Steps), inner.steps(ref.Reset)); err != nil {
		return ref.Blame(err)
	}
	if len(ref.Outputs) == 0 {
		return fmt.Errorf("%s would check nothing: give it one of the case's own outputs, with no expected values", ref.Title)
	}
	r.judges = map[*Array]*Array{}
	for judged, given := range ref.Outputs {
		if r.judges[judged] = inner.copies[given]; r.judges[judged] == nil || given.Size() != judged.Size() {
			return fmt.Errorf("%s has no array like %s", ref.Title, judged.Name)
		}
	}
	c.Reference = &ref
	return nil
}

// Blame says that an error, or a skip, is the reference's and not the kernel's.
func (ref *Reference) Blame(err error) error {
	if skip, ok := errors.AsType[*device.SkipError](err); ok {
		return device.Skipf("%s: %s", ref.Title, skip.Reason)
	}
	return fmt.Errorf("%s: %w", ref.Title, err)
}

// IsOwnReference reports whether a resolved case and its reference are the same code on the
// same data in the same shape.
func (c Case) IsOwnReference() bool {
	return c.Reference != nil && !c.Reference.Opaque() && c.Identity() == c.Reference.Identity()
}

// Opaque reports whether c calls a Go function or a library, which may do anything.
func (c Case) Opaque() bool {
	return slices.ContainsFunc(slices.Concat(c.Reset, c.Steps), func(s Step) bool { return s.Kind == External || s.Source.Func != nil })
}

// Identity is equal for cases that do the same to their arrays.
func (c Case) Identity() string {
	var text strings.Builder
	var describe func(Argument)
	describe = func(arg Argument) {
		fmt.Fprintf(&text, "%q %v %v %v %v %x %t %d\n", arg.Symbol, arg.TensorMap, arg.Texture, arg.Image, arg.Sampler, arg.Scalar, arg.Null, arg.Shared)
		if v := arg.View; v.Array != nil {
			fmt.Fprintln(&text, slices.Index(c.Arrays, v.Array), v.Offset, v.Size, v.Array.Size(), hashKeys(v.Array.Initial.Bytes))
		}
		for _, f := range arg.Fields {
			fmt.Fprintln(&text, f.Offset)
			describe(f.Argument)
		}
	}
	for _, steps := range [][]Step{c.Reset, c.Steps} {
		for _, s := range steps {
			s.Source.File = "" // a copy is the same code
			fmt.Fprintln(&text, s.Kind, s.Source.Key(), s.Shape)
			for _, arg := range s.Args {
				describe(arg)
			}
		}
		text.WriteByte('\n')
	}
	return text.String()
}
