// Package dtype describes the types of arrays' elements without Go's type parameters: their
// layout, how to read them as numbers, and how to make random ones.
package dtype

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/x448/float16"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/smallfloat"
)

// An Element is the type of a buffer's elements, or of a scalar.
type Element struct {
	Name  string
	Size  int // bytes
	Float bool
	// Precision is how many bits a float's significand has.
	Precision int
	// Format is that of a single number. A struct, a vector or a complex number has Fields.
	Format device.Format
	Fields []Component
	Align  int // as in Go; 0 for Size
	// GoType prints it, and is what a kernel in Go takes. A front end may put its own type of
	// the same layout here, and that type's name in Name.
	GoType  reflect.Type
	poisons []uint32 // see Poisons

	Read   func(dst []float64, src []byte) // converts elements to numbers
	Write  func(dst []byte, src []float64) // rounds numbers to elements; only floats have it
	Random func(dst []byte, source *rand.PCG)
}

// The element types.
var (
	Int8   = integer[int8](0x7F7F7F7F, 0x80808080)
	Uint8  = integer[uint8](0xFFFFFFFF, 0)
	Int16  = integer[int16](0x7FFF7FFF, 0x80008000)
	Uint16 = integer[uint16](0xFFFFFFFF, 0)
	Int32  = integer[int32](0x7FFFFFFF, 0x80000000)
	Uint32 = integer[uint32](0xFFFFFFFF, 0)
	Int64  = integer[int64](0x7FFFFFFF, 0x80000000)
	Uint64 = integer[uint64](0xFFFFFFFF, 0)

	Float32    = float[float32](device.Float, 24, 0x7F800000, 0xFF800000)
	Float64    = float[float64](device.Double, 53, 0x7FEFFFFF, 0xFFEFFFFF, 0xFFFFFFFF)
	Float16    = smallFloat("float16", device.Half, 11, float16.Fromfloat32, float16.Float16.Float32, 0x7C007C00, 0xFC00FC00)
	BFloat16   = smallFloat("bfloat16", device.BFloat16, 8, smallfloat.ToBFloat16, smallfloat.BFloat16.Float32, 0x7F807F80, 0xFF80FF80)
	Float8E4M3 = smallFloat("float8_e4m3", device.E4M3, 4, smallfloat.ToE4M3, smallfloat.E4M3.Float32, 0x7E7E7E7E, 0xFEFEFEFE, 0xFFFFFFFF)
	Float8E5M2 = smallFloat("float8_e5m2", device.E5M2, 3, smallfloat.ToE5M2, smallfloat.E5M2.Float32, 0x7C7C7C7C, 0xFCFCFCFC)

	Bool       = boolean()
	Complex64  = complexOf[complex64](Float32)
	Complex128 = complexOf[complex128](Float64)
)

type number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// integer describes a type whose random values cover its whole range.
func integer[T number](poisons ...uint32) Element {
	goType := reflect.TypeFor[T]()
	return Element{
		Name: goType.String(), Size: int(goType.Size()), GoType: goType, poisons: poisons,
		Read: func(dst []float64, src []byte) {
			for i, v := range raw.As[T](src) {
				dst[i] = float64(v)
			}
		},
		Random: func(dst []byte, source *rand.PCG) {
			drawInto(raw.As[T](dst), source, func(values []T, drawn []uint64) {
				for i, number := range drawn {
					values[i] = T(number)
				}
			})
		},
	}
}

func boolean() Element {
	e := Uint8
	e.Name, e.GoType = "bool", reflect.TypeFor[bool]()
	e.Random = func(dst []byte, source *rand.PCG) {
		for i := range dst {
			dst[i] = byte(source.Uint64() >> 63)
		}
	}
	return e
}

// float describes a float that Go has, with this many bits of precision.
func float[T float32 | float64](format device.Format, bits uint, poisons ...uint32) Element {
	e := integer[T](poisons...)
	e.Float, e.Format, e.Precision = true, format, int(bits)
	e.Write = func(dst []byte, src []float64) {
		values := raw.As[T](dst)
		for i := range values {
			values[i] = T(src[i])
		}
	}
	e.Random = func(dst []byte, source *rand.PCG) {
		step := math.Ldexp(1, -int(bits))
		drawInto(raw.As[T](dst), source, func(values []T, drawn []uint64) {
			for i, number := range drawn {
				values[i] = T(randomSteps(number, bits) * step)
			}
		})
	}
	return e
}

// smallFloat describes a float that Go holds only as its bits.
func smallFloat[T number](name string, format device.Format, bits uint, encode func(float32) T, decode func(T) float32, poisons ...uint32) Element {
	e := integer[T](poisons...)
	e.Name, e.Float, e.Format, e.Precision = name, true, format, int(bits)
	e.Write = func(dst []byte, src []float64) {
		values := raw.As[T](dst)
		for i := range values {
			values[i] = encode(float32(src[i]))
		}
	}
	e.Read = func(dst []float64, src []byte) {
		for i, v := range raw.As[T](src) {
			dst[i] = float64(decode(v))
		}
	}
	e.Random = func(dst []byte, source *rand.PCG) {
		step := math.Ldexp(1, -int(bits))
		drawInto(raw.As[T](dst), source, func(values []T, drawn []uint64) {
			for i, number := range drawn {
				values[i] = encode(float32(randomSteps(number, bits) * step))
			}
		})
	}
	return e
}

// randomSteps turns a random number into whole steps of 2^-bits from -1 up to 1. A float of
// this precision holds those exactly, so that none rounds up to 1.
func randomSteps(number uint64, bits uint) float64 {
	return float64(int64(number) >> ((63 - bits) % 64))
}

// Poisons returns words that, repeated, give the highest and lowest values of the type's
// numbers. One of them shows up a maximum or a minimum that leans on what its output held
// before. A float's include an infinity or a NaN, which survives being multiplied by 0.
func (e Element) Poisons() []uint32 {
	words := slices.Clone(e.poisons)
	for _, field := range e.Fields {
		for _, word := range field.Element.poisons {
			if !slices.Contains(words, word) {
				words = append(words, word)
			}
		}
	}
	return words
}

// Values returns data as a slice of GoType.
func (e Element) Values(data []byte) reflect.Value {
	return reflect.SliceAt(e.GoType, reflect.ValueOf(data).UnsafePointer(), len(data)/e.Size)
}

// Slice returns the elements of data from lo up to hi.
func (e Element) Slice(data []byte, lo, hi int) []byte { return data[lo*e.Size : hi*e.Size] }
