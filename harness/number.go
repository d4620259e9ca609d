package harness

import (
	"reflect"
	"strconv"

	"github.com/x448/float16"

	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Number is an element of an [Array], or a scalar argument.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// A Float16 is the bits of an IEEE half-precision number: CUDA's __half and
// OpenCL's half. The harness makes and compares it as a float.
type Float16 uint16

// ToFloat16 rounds f to the nearest Float16.
func ToFloat16(f float32) Float16 { return Float16(float16.Fromfloat32(f)) }

// Float32 returns the number, exactly.
func (f Float16) Float32() float32 { return float16.Float16(f).Float32() }

// String formats the number, not its bits.
func (f Float16) String() string { return strconv.FormatFloat(float64(f.Float32()), 'g', -1, 32) }

var elements = map[reflect.Kind]workload.Element{
	reflect.Int8: workload.Int8, reflect.Int16: workload.Int16, reflect.Int32: workload.Int32, reflect.Int64: workload.Int64,
	reflect.Uint8: workload.Uint8, reflect.Uint16: workload.Uint16, reflect.Uint32: workload.Uint32, reflect.Uint64: workload.Uint64,
	reflect.Float32: workload.Float32, reflect.Float64: workload.Float64,
	reflect.Int: workload.Int64, reflect.Uint: workload.Uint64, reflect.Uintptr: workload.Uint64, // only as scalars
}

// elementOf describes a [Number], or the type of a scalar argument.
func elementOf(t reflect.Type) workload.Element {
	e := elements[t.Kind()]
	if t == reflect.TypeFor[Float16]() {
		e = workload.Float16
	}
	e.Name, e.GoType = t.String(), t
	return e
}
