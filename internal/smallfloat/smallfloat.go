// Package smallfloat converts bfloat16 and the two 8-bit floats as CUDA's headers do.
package smallfloat

import (
	"math"
	"strconv"
)

// A BFloat16 is the upper half of a float32.
type BFloat16 uint16

// ToBFloat16 rounds f to the nearest value, and a tie to the even one.
func ToBFloat16(f float32) BFloat16 {
	if math.IsNaN(float64(f)) {
		return 0x7FFF
	}
	bits := math.Float32bits(f)
	return BFloat16((bits + 0x7FFF + bits>>16&1) >> 16)
}

// Float32 returns the number, exactly.
func (f BFloat16) Float32() float32 { return math.Float32frombits(uint32(f) << 16) }

func (f BFloat16) String() string { return text(f.Float32()) }

// An E4M3 has four bits of exponent and three of fraction, and no infinity.
type E4M3 uint8

// ToE4M3 rounds f to the nearest value. Anything beyond ±448 becomes that.
func ToE4M3(f float32) E4M3 { return E4M3(e4m3.encode(f)) }

// Float32 returns the number, exactly.
func (f E4M3) Float32() float32 { return e4m3.values[f] }

func (f E4M3) String() string { return text(f.Float32()) }

// An E5M2 has five bits of exponent and two of fraction.
type E5M2 uint8

// ToE5M2 rounds f to the nearest value. Anything beyond ±57344 becomes that.
func ToE5M2(f float32) E5M2 { return E5M2(e5m2.encode(f)) }

// Float32 returns the number, exactly.
func (f E5M2) Float32() float32 { return e5m2.values[f] }

func (f E5M2) String() string { return text(f.Float32()) }

func text(f float32) string { return strconv.FormatFloat(float64(f), 'g', -1, 32) }

// A format is a float of one byte.
type format struct {
	fractionBits, bias int
	largest            int // the code of the largest finite value
	values             [256]float32
}

const signBit, nanCode = 0x80, 0x7F

var e4m3, e5m2 = newFormat(3, 7, 0x7E), newFormat(2, 15, 0x7B)

func newFormat(fractionBits, bias, largest int) *format {
	f := &format{fractionBits: fractionBits, bias: bias, largest: largest}
	for code := range signBit {
		exponent, fraction := code>>fractionBits, code&(1<<fractionBits-1)
		value := math.Ldexp(float64(min(exponent, 1)<<fractionBits+fraction), max(exponent, 1)-bias-fractionBits)
		if code > largest && fraction == 0 {
			value = math.Inf(1)
		} else if code > largest {
			value = math.NaN()
		}
		f.values[code], f.values[signBit+code] = float32(value), float32(-value)
	}
	return f
}

func (f *format) encode(value float32) uint8 {
	if math.IsNaN(float64(value)) {
		return nanCode
	}
	size := min(math.Abs(float64(value)), float64(f.values[f.largest]))
	exponent := max(math.Ilogb(size), 1-f.bias)
	// Steps count the leading one, so a fraction that rounds up carries into the exponent.
	steps := int(math.RoundToEven(math.Ldexp(size, f.fractionBits-exponent)))
	return uint8(math.Float32bits(value)>>24)&signBit | uint8((exponent+f.bias-1)<<f.fractionBits+steps)
}
