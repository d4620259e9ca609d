package device

import (
	"errors"
	"fmt"
	"slices"
)

// Null is a pointer to nothing.
type Null struct{}

// A Struct is a value with addresses in it. Each member is written over Bytes at its offset.
type Struct struct {
	Bytes   []byte
	Members []Member
}

// A Member is a [Region], [TensorMap], [Texture], [Struct] or [Indirect] within a [Struct].
type Member struct {
	Offset int
	Arg    Arg
}

// An Indirect is a pointer to a copy of a value in the device's memory. The copy is
// made untimed.
type Indirect struct{ Arg Arg }

// A TensorMap is a CUtensorMap over a region. It is passed by value or as an
// [Indirect], whichever the kernel's parameter takes.
type TensorMap struct {
	Region  Region
	Element StructNumber
	Tiling
}

// The size and alignment of a CUtensorMap, in bytes.
const (
	TensorMapSize  = 128
	TensorMapAlign = 64
)

func (Null) argType() ArgType      { return ArgType{Kind: ParamBuffer} }
func (s Struct) argType() ArgType  { return ArgType{Kind: ParamScalar, Size: int64(len(s.Bytes))} }
func (Indirect) argType() ArgType  { return ArgType{Kind: ParamBuffer} }
func (TensorMap) argType() ArgType { return ArgType{TensorMap: true} }

// A Tiling is what cuTensorMapEncodeTiled takes, with the fastest dimension first.
type Tiling struct {
	Dims           []int // in elements
	Strides        []int // in bytes, of each dimension after the first; nil if there are no gaps
	Box            []int // in elements
	ElementStrides []int // nil for all ones
	Swizzle        int   // 0, 32, 64 or 128 bytes
	L2Promotion    int   // 0, 64, 128 or 256 bytes
	FillNaN        bool  // what is read out of bounds, in place of zeros
}

// The values of Swizzle and L2Promotion, in the order of CUDA's enumerations.
var (
	Swizzles     = []int{0, 32, 64, 128}
	L2Promotions = []int{0, 64, 128, 256}
)

// Complete returns t with its defaults filled in, or the rule that it breaks over size
// bytes of these elements. The driver would only say "invalid value", and it does not
// know the size.
func (t Tiling) Complete(element StructNumber, size int64) (Tiling, error) {
	rank := len(t.Dims)
	if rank < 1 || rank > 5 || !allWithin(t.Dims, 1, 1<<32) {
		return t, fmt.Errorf("its Dims is %v; it takes one to five sizes from 1 to 2^32", t.Dims)
	}
	if t.ElementStrides == nil {
		t.ElementStrides = slices.Repeat([]int{1}, rank)
	}
	if t.Strides == nil {
		stride := element.Size
		for _, dim := range t.Dims[:rank-1] {
			stride = int(min(float64(stride)*float64(dim), 1<<40))
			t.Strides = append(t.Strides, stride)
		}
	}
	switch {
	case len(t.Strides) != rank-1 || !allWithin(t.Strides, 0, 1<<40-1) || slices.ContainsFunc(t.Strides, func(s int) bool { return s%16 != 0 }):
		return t, fmt.Errorf("the strides are %v bytes; each dimension after the first needs one, a multiple of 16 below 2^40", t.Strides)
	case len(t.Box) != rank || !allWithin(t.Box, 1, 256):
		return t, fmt.Errorf("its Box is %v; each of the %d dimensions needs a size from 1 to 256", t.Box, rank)
	case len(t.ElementStrides) != rank || !allWithin(t.ElementStrides, 1, 8):
		return t, fmt.Errorf("its ElementStrides is %v; each of the %d dimensions needs a step from 1 to 8", t.ElementStrides, rank)
	case !slices.Contains(Swizzles, t.Swizzle):
		return t, fmt.Errorf("its Swizzle is %d; it must be one of %v", t.Swizzle, Swizzles)
	case !slices.Contains(L2Promotions, t.L2Promotion):
		return t, fmt.Errorf("its L2Promotion is %d; it must be one of %v", t.L2Promotion, L2Promotions)
	case t.Box[0]*element.Size%16 != 0:
		return t, fmt.Errorf("a row of the box has %d bytes; it must have a multiple of 16", t.Box[0]*element.Size)
	case t.Swizzle > 0 && t.Box[0]*element.Size > t.Swizzle:
		return t, fmt.Errorf("a row of the box has %d bytes, more than the swizzle's %d", t.Box[0]*element.Size, t.Swizzle)
	case t.FillNaN && (element.Format == Integer || element.Size == 1):
		return t, errors.New("FillNaN needs floats of at least 16 bits")
	}
	end := float64(t.Dims[0] * element.Size)
	for i, stride := range t.Strides {
		end += float64(t.Dims[i+1]-1) * float64(stride)
	}
	if end > float64(size) {
		return t, fmt.Errorf("it spans %.0f bytes, and its array has %d", end, size)
	}
	return t, nil
}

func allWithin(values []int, low, high int) bool {
	return !slices.ContainsFunc(values, func(v int) bool { return v < low || v > high })
}
