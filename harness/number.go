package harness

import (
	"strconv"

	"github.com/x448/float16"

	"github.com/kernmeter/kernmeter/internal/smallfloat"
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

// A BFloat16 is the bits of CUDA's __nv_bfloat16. The harness makes and compares it as a float.
type BFloat16 uint16

// ToBFloat16 rounds f to the nearest BFloat16.
func ToBFloat16(f float32) BFloat16 { return BFloat16(smallfloat.ToBFloat16(f)) }

// Float32 returns the number, exactly.
func (f BFloat16) Float32() float32 { return smallfloat.BFloat16(f).Float32() }

// String formats the number, not its bits.
func (f BFloat16) String() string { return smallfloat.BFloat16(f).String() }

// A Float8E4M3 is the bits of CUDA's __nv_fp8_e4m3. The harness makes and compares it as a float.
type Float8E4M3 uint8

// ToFloat8E4M3 rounds f to the nearest Float8E4M3, and saturates at ±448 as CUDA does.
func ToFloat8E4M3(f float32) Float8E4M3 { return Float8E4M3(smallfloat.ToE4M3(f)) }

// Float32 returns the number, exactly.
func (f Float8E4M3) Float32() float32 { return smallfloat.E4M3(f).Float32() }

// String formats the number, not its bits.
func (f Float8E4M3) String() string { return smallfloat.E4M3(f).String() }

// A Float8E5M2 is the bits of CUDA's __nv_fp8_e5m2. The harness makes and compares it as a float.
type Float8E5M2 uint8

// ToFloat8E5M2 rounds f to the nearest Float8E5M2, and saturates at ±57344 as CUDA does.
func ToFloat8E5M2(f float32) Float8E5M2 { return Float8E5M2(smallfloat.ToE5M2(f)) }

// Float32 returns the number, exactly.
func (f Float8E5M2) Float32() float32 { return smallfloat.E5M2(f).Float32() }

// String formats the number, not its bits.
func (f Float8E5M2) String() string { return smallfloat.E5M2(f).String() }
