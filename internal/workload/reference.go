package workload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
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
		return ref.blame(err)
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

func (ref *Reference) blame(err error) error {
	if skip, ok := errors.AsType[*device.SkipError](err); ok {
		return device.Skipf("%s: %s", ref.Title, skip.Reason)
	}
	return fmt.Errorf("%s: %w", ref.Title, err)
}

// IsOwnReference reports whether a resolved case and its reference are the same code on the
// same data in the same shape.
func (c Case) IsOwnReference() bool {
	return c.Reference != nil && !c.Reference.opaque() && c.identity() == c.Reference.identity()
}

// opaque reports whether c calls a Go function or a library, which may do anything.
func (c Case) opaque() bool {
	return slices.ContainsFunc(slices.Concat(c.Reset, c.Steps), func(s Step) bool { return s.Kind == External || s.Source.Func != nil })
}

// identity is equal for cases that do the same to their arrays.
func (c Case) identity() string {
	var text strings.Builder
	var describe func(Argument)
	describe = func(arg Argument) {
		fmt.Fprintf(&text, "%q %v %v %x %t %d\n", arg.Symbol, arg.TensorMap, arg.Texture, arg.Scalar, arg.Null, arg.Shared)
		if v := arg.View; v.Array != nil {
			fmt.Fprintln(&text, slices.Index(c.Arrays, v.Array), v.Offset, v.Size, v.Array.Size(), hashKeys(v.Array.Initial.Bytes))
		}
		for _, f := range arg.Fields {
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

// WithExpected returns a resolved case without its reference, and with the values that it
// gives. Verify runs a case untimed, on at least two poisons. It is called only if no
// earlier point had the same reference.
func (c Case) WithExpected(on device.Info, verify func(Case) error) (Case, error) {
	ref := c.Reference
	if c.Reference = nil; ref == nil {
		return c, nil
	}
	identity, judged := ref.identity(), slices.DeleteFunc(slices.Clone(c.Arrays), func(a *Array) bool { return a.judge == nil })
	keys, known := make([]memoKey, len(judged)), !ref.opaque()
	for i, a := range judged {
		keys[i] = keyOf(a.Element, a.Len, "reference", on.ID, identity, slices.Index(ref.Arrays, a.judge))
		if m := store.use(func(m *memo) bool { return m.key == keys[i] }); m != nil {
			a.Want = Data{Bytes: m.bytes, ID: m.id}
		} else {
			known = false
		}
	}
	if !known {
		for _, a := range judged {
			a.Want, a.judge.Checks = Data{}, []func([]byte) error{a.expect}
		}
		if err := verify(ref.Case); err != nil {
			return c, ref.blame(err)
		}
	}
	for i, a := range judged {
		if err := a.checkExpected(); err != nil {
			return c, ref.blame(err)
		}
		if !known && !ref.opaque() {
			a.Want.ID = store.keep(keys[i], a.Want.Bytes).id
		}
	}
	return c, nil
}

// expect takes what the reference's first run has left as the expected values, and holds its
// later runs to them. Those start from other poisons, so an unwritten element differs.
func (a *Array) expect(got []byte) error {
	if a.Want.Bytes == nil {
		a.Want.Bytes = raw.Make(a.Size())
		raw.Copy(a.Want.Bytes, got)
		return nil
	}
	if bytes.Equal(got, a.Want.Bytes) {
		return nil
	}
	// With the later run as its initial values, the array must change where the two differ.
	later := *a
	later.Role, later.Initial = InPlace, Data{Bytes: got}
	for column := range later.plainColumns {
		if differ := column.find(column.Initial.Bytes, column.Want.Bytes, func(int) bool { return true }); differ.count > 0 {
			return fmt.Errorf("%d of its %d elements, from %s on, are left unwritten or differ from run to run: "+
				"an output that is also read needs initial values, one that is partly written must say which part, "+
				"and sums in any order need a tolerance", differ.count, a.Len, column.place(differ.first))
		}
	}
	return nil
}

// plainColumns yields an array of plain numbers as it is, and any other as its columns.
func (a *Array) plainColumns(yield func(*Array) bool) {
	if a.Element.Fields == nil {
		yield(a)
		return
	}
	a.columns(func(column *Array, _ dtype.Component) bool { return yield(column) })
}

func (a *Array) expectsFinite() bool {
	value := make([]float64, 1)
	for column := range a.plainColumns {
		for i := range column.Len {
			if column.Element.Read(value, column.at(column.Want.Bytes, i)); column.writes(i) && !math.IsNaN(value[0]) && !math.IsInf(value[0], 0) {
				return true
			}
		}
	}
	return false
}

// checkExpected refuses values from a reference that would let a wrong kernel pass.
func (a *Array) checkExpected() error {
	a.judge = nil
	switch {
	case !a.expectsFinite():
		return fmt.Errorf("%s ends with no finite value, so it would check nothing: are the inputs in the kernel's range?", a.Name)
	case a.Role != State && !a.mustChange():
		return fmt.Errorf("%s is left unwritten, so a kernel that does nothing would pass: is it an input?", a.Name)
	}
	if err := a.checkTolerance(); err != nil {
		return fmt.Errorf("%s: %w", a.Name, err)
	}
	return nil
}
