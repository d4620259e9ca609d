package dtype

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"

	"github.com/x448/float16"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/smallfloat"
)

// Elements are the types that have a name of their own, which is also NumPy's.
var Elements = []Element{
	Float32, Float64, Float16, BFloat16, Float8E4M3, Float8E5M2,
	Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64, Bool, Complex64, Complex128,
}

// Parts returns the numbers of an element, which for most types is just one.
func (e Element) Parts() []Component {
	if e.Fields != nil {
		return e.Fields
	}
	return []Component{{Element: &e}}
}

// limits returns the lowest and the highest finite value of a plain number.
func (e *Element) limits() (lowest, highest float64) {
	const exact = 1<<53 - 1 // past this a float64 stands for several integers
	switch kind := e.GoType.Kind(); {
	case e.Float:
		highest = largestFloat(e.Format)
		return -highest, highest
	case kind == reflect.Bool:
		return 0, 1
	case kind >= reflect.Uint:
		return 0, float64(min(uint64(math.MaxUint64)>>(64-8*e.Size), exact))
	}
	highest = float64(int64(math.MaxInt64) >> (64 - 8*e.Size))
	return max(-highest-1, -exact), min(highest, exact)
}

func largestFloat(format device.Format) float64 {
	switch format {
	case device.Float:
		return math.MaxFloat32
	case device.Half:
		return 65504
	case device.BFloat16:
		return 0x1.fep127
	case device.E4M3:
		return 448
	case device.E5M2:
		return 57344
	default:
		return math.MaxFloat64
	}
}

// Put stores a plain number at the start of dst, and reports whether it fits. A float is rounded.
func (e *Element) Put(dst []byte, value float64) bool {
	var bits uint64
	switch e.Format {
	case device.Double:
		bits = math.Float64bits(value)
	case device.Float:
		bits = uint64(math.Float32bits(float32(value)))
	case device.Half:
		bits = uint64(float16.Fromfloat32(float32(value)))
	case device.BFloat16:
		bits = uint64(smallfloat.ToBFloat16(float32(value)))
	case device.E4M3:
		bits = uint64(smallfloat.ToE4M3(float32(value)))
	case device.E5M2:
		bits = uint64(smallfloat.ToE5M2(float32(value)))
	default:
		bits = uint64(int64(value))
	}
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], bits)
	copy(dst[:e.Size], bytes[:])
	lowest, highest := e.limits()
	if e.Float { // the slack lets the largest float32 be written as C's FLT_MAX is
		return !(math.Abs(value) > highest*(1+0x1p-25)) || math.IsInf(value, 0)
	}
	return value >= lowest && value <= highest && value == math.Trunc(value)
}

// CheckRange refuses a range from low up to end that random values cannot be drawn from.
func (e Element) CheckRange(low, end float64) error {
	for _, part := range e.Parts() {
		number, last := part.Element, end
		if !number.Float {
			last = end - 1
		}
		switch lowest, highest := number.limits(); {
		case !(low < end):
			return fmt.Errorf("there is no value from %v up to %v, which is not reached", low, end)
		case low < lowest || last > highest:
			return fmt.Errorf("values from %v up to %v do not fit in %s", low, end, number.Name)
		case !number.Float && (low != math.Trunc(low) || end != math.Trunc(end)):
			return fmt.Errorf("a range of %s needs whole numbers, not %v and %v", number.Name, low, end)
		}
	}
	return nil
}
