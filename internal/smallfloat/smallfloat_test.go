package smallfloat

import (
	"math"
	"testing"
)

func TestKnownValues(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	for _, test := range []struct {
		value      float32
		b          BFloat16
		e4m3, e5m2 uint8
	}{
		{0, 0, 0, 0},
		{1, 0x3F80, 0x38, 0x3C},
		{-2, 0xC000, 0xC0, 0xC0},
		{448, 0x43E0, 0x7E, 0x5F},
		{57344, 0x4760, 0x7E, 0x7B},
		{0x1p-9, 0x3B00, 0x01, 0x18},
		{0x1p-16, 0x3780, 0, 0x01},
		{-inf, 0xFF80, 0xFE, 0xFB},
		{nan, 0x7FFF, 0x7F, 0x7F},
	} {
		if b, e4, e5 := ToBFloat16(test.value), ToE4M3(test.value), ToE5M2(test.value); b != test.b || e4 != E4M3(test.e4m3) || e5 != E5M2(test.e5m2) {
			t.Errorf("%v became %#x, %#x and %#x", test.value, uint16(b), uint8(e4), uint8(e5))
		}
	}
	if got := E4M3(0xFF).String() + E5M2(0xFC).String() + E5M2(0x7D).String(); got != "NaN-InfNaN" {
		t.Error(got)
	}
}

func checkRounding[T ~uint8 | ~uint16](t *testing.T, largest T, encode func(float32) T, decode func(T) float32) {
	t.Helper()
	for i := range int(largest) {
		code := T(i)
		low, high := decode(code), decode(code+1)
		middle := low + (high-low)/2
		for value, want := range map[float32]T{
			low: code, high: code + 1, middle: code + code&1,
			math.Nextafter32(middle, low): code, math.Nextafter32(middle, high): code + 1,
		} {
			if got := encode(value); got != want {
				t.Fatalf("%v became %v, want %v", value, got, want)
			}
		}
	}
}

func TestRoundsToNearestEven(t *testing.T) {
	checkRounding(t, 0x7F7F, ToBFloat16, BFloat16.Float32)
	checkRounding(t, 0x7E, ToE4M3, E4M3.Float32)
	checkRounding(t, 0x7B, ToE5M2, E5M2.Float32)
}
