package harness

import (
	"cmp"
	"fmt"
	"math"
	"reflect"

	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/raw"
)

// Memory is an [Array] or a part of one.
type Memory interface {
	part() part
}

// An Array is a buffer that a case works on, with what it holds before an op and
// what it should hold after. The harness allocates it between guard bands. The
// slices that it is made from are only read. Methods change the array and return it.
type Array[T Number] struct {
	array
	initial []T
	want    []T
	expect  expectation[T]
}

// An array is what the harness needs of an Array, whatever its element.
type array struct {
	name    string
	element reflect.Type
	length  int
	space   measure.Space
	role    measure.Role
	packet  int
	host    hostParam
	// describe fills in the data and the check, given the name for messages.
	describe func(*measure.Buffer) error
	// showsWork is set by describe if the check fails where a kernel does nothing.
	showsWork bool
	err       error
}

// A part is a range of an array's elements.
type part struct {
	array  *array
	lo, hi int
}

func (p part) part() part { return p }

func (a *Array[T]) part() part { return part{&a.array, 0, a.length} }

func newArray[T Number](name string, role measure.Role, length int, initial []T) *Array[T] {
	a := &Array[T]{array: array{name: name, element: reflect.TypeFor[T](), length: length, role: role}, initial: initial}
	a.host, a.describe = sliceParam[T](), a.fillIn
	return a
}

// In returns an input. A kernel that writes to it fails.
func In[T Number](data []T) *Array[T] { return newArray("in", measure.Input, len(data), data) }

// Out returns an output that must equal want, or with [Array.Within] be near it.
// It is poisoned before it is verified, so an element that is never written fails.
// A timed op finds in it what the last one left, so the kernel must not read it: for
// that, use [InOut] or [Case.Reset].
func Out[T Number](want []T) *Array[T] { return Blank[T](len(want)).Equal(want) }

// Blank returns a buffer of n elements that starts out poisoned. With
// [Array.Check] it is an output that a function judges; by itself it is scratch
// space, which may hold anything.
func Blank[T Number](n int) *Array[T] { return newArray[T]("out", measure.Output, n, nil) }

// InOut returns a buffer that is changed in place. It is restored, untimed, before
// each op. It needs [Array.Equal], [Array.Near] or [Array.Check].
func InOut[T Number](data []T) *Array[T] {
	return newArray("inout", measure.InPlace, len(data), data)
}

// State returns a buffer that starts as data and then keeps what each op leaves,
// as a queue's counters do. Each op must still give the same outputs.
func State[T Number](data []T) *Array[T] { return newArray("state", measure.State, len(data), data) }

func (a *Array[T]) failf(format string, args ...any) *Array[T] {
	a.err = cmp.Or(a.err, fmt.Errorf(format, args...))
	return a
}

// Equal states what the array must hold after an op. A NaN equals nothing.
func (a *Array[T]) Equal(want []T) *Array[T] {
	if len(want) != a.length {
		return a.failf("%d expected values for %d elements", len(want), a.length)
	}
	a.want = want
	return a
}

// Within is Tolerance(tolerance, tolerance).
func (a *Array[T]) Within(tolerance float64) *Array[T] { return a.Tolerance(tolerance, tolerance) }

// Tolerance lets each element differ from the expected w by absolute + relative × |w|.
// One so wide that an array of zeros would pass is refused.
func (a *Array[T]) Tolerance(absolute, relative float64) *Array[T] {
	for _, tolerance := range []float64{absolute, relative} {
		if !(tolerance >= 0) || math.IsInf(tolerance, 0) {
			return a.failf("the tolerance is %v; it must be finite and not negative", tolerance)
		}
	}
	a.expect.tolerance = tolerance{absolute, relative}
	return a
}

// Near is Equal(want).Within(tolerance).
func (a *Array[T]) Near(want []T, tolerance float64) *Array[T] {
	return a.Equal(want).Within(tolerance)
}

// Only limits the expected values to the elements that the kernel writes, such as
// a stencil's interior. The others must be left as they were. The function is
// called from several goroutines at once. The whole array still counts as moved,
// unless [Case.Bytes] says otherwise.
func (a *Array[T]) Only(written func(i int) bool) *Array[T] {
	a.expect.written = written
	return a
}

// Check has a function judge what the array holds after an op, where no one answer
// is right. It is called more than once, and must not keep got.
func (a *Array[T]) Check(check func(got []T) error) *Array[T] {
	a.expect.checks = append(a.expect.checks, check)
	return a
}

// Pageable puts the array in the host's ordinary memory, as one side of a [Copy].
func (a *Array[T]) Pageable() *Array[T] {
	a.space = measure.Pageable
	return a
}

// Pinned puts the array in the host's page-locked memory, as one side of a [Copy].
func (a *Array[T]) Pinned() *Array[T] {
	a.space = measure.Pinned
	return a
}

// Slice returns the elements from lo up to hi. A kernel's slice must start at a
// multiple of the device's alignment; 4,096 bytes suit every device.
func (a *Array[T]) Slice(lo, hi int) Memory {
	if lo < 0 || hi <= lo || hi > a.length {
		return a.failf("Slice(%d, %d) is no part of %d elements", lo, hi, a.length)
	}
	return part{&a.array, lo, hi}
}

func (a *Array[T]) fillIn(b *measure.Buffer) error {
	e := a.expect
	e.name, e.want, e.before = b.Name, a.want, a.initial
	b.Initial = dataOf(a.initial)
	stated := e.want != nil || e.checks != nil
	switch {
	case a.role == measure.Input && stated:
		return fmt.Errorf("an In is never written, so it takes no expectation; use InOut")
	case e.want == nil && (e.written != nil || e.tolerance != tolerance{}):
		return fmt.Errorf("Only and Within need expected values, from Out, Equal or Near")
	case a.role == measure.Input:
		b.Exact, b.Verify = b.Initial, e.unchanged
	case a.role == measure.State && e.written != nil:
		return fmt.Errorf("Only does not apply to a State")
	case e.zerosWouldPass():
		return fmt.Errorf("the tolerance (%v) is so wide that zeros would pass; narrow it with Tolerance", e.tolerance)
	case stated:
		b.Verify, a.showsWork = e.verify, e.needsWork()
		// Equal bytes are no proof for floats: a NaN must not match a NaN.
		if e.written == nil && e.checks == nil && !isFloat[T]() {
			b.Exact = dataOf(a.want)
		}
	}
	return nil
}

func dataOf[T Number](values []T) measure.Data {
	if len(values) == 0 {
		return measure.Data{}
	}
	bytes := raw.As[byte](values)
	return measure.Data{Bytes: bytes, ID: memos.identify(bytes)}
}

// A Special is an argument that is neither an array nor a number.
type Special struct {
	shared int
	symbol string
	memory Memory
}

// Shared is dynamically sized shared memory, in bytes. In OpenCL it is the __local
// parameter at this place in Args. In CUDA it is the kernel's extern __shared__
// array and no parameter, and on the host it is left out.
func Shared(bytes int) Special { return Special{shared: bytes} }

// Constant is constant memory. In CUDA it fills the __constant__ variable of this
// name and is no parameter. In OpenCL it is the __constant parameter at this place
// in Args, and on the host a slice.
func Constant[T Number](name string, data []T) Special {
	a := In(data)
	a.name = name
	return Special{symbol: name, memory: a}
}

// Pipe is an OpenCL 2.0 pipe, which starts out empty and keeps what each op leaves.
// Give the one value to the kernel that writes and the kernel that reads, and the
// compiler -cl-std=CL2.0. Devices without pipes are skipped, and so are cold points.
func Pipe(packetBytes, packets int) Special {
	pipe := &array{
		name: "pipe", element: reflect.TypeFor[byte](), length: packetBytes * packets, packet: packetBytes,
		space: measure.NativePipe, role: measure.State,
		describe: func(*measure.Buffer) error { return nil },
	}
	if packetBytes < 1 || packets < 1 || packets > math.MaxInt32 {
		pipe.err = fmt.Errorf("Pipe(%d, %d): both must be from 1 to 2^31-1", packetBytes, packets)
	}
	return Special{memory: part{pipe, 0, pipe.length}}
}
