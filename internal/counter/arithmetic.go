package counter

import "strings"

// An Arithmetic is a type of number on a pipe, which has a peak rate of its own.
type Arithmetic string

// The ordinary pipes' kinds.
const (
	FP16 Arithmetic = "fp16"
	FP32 Arithmetic = "fp32"
	FP64 Arithmetic = "fp64"
)

const onTensorCores = "tensor-"

// Arithmetics lists every kind.
var Arithmetics = []Arithmetic{
	FP64, FP32, FP16,
	Tensor("fp64"), Tensor("tf32"), Tensor("bf16"), Tensor("fp16"), Tensor("fp8"), Tensor("fp6"), Tensor("fp4"), Tensor("int8"), Tensor("int4"), Tensor("int1"),
}

// Tensor returns the kind that multiplies matrices of a type.
func Tensor(element string) Arithmetic { return Arithmetic(onTensorCores + element) }

// IsTensor reports whether the tensor cores do it.
func (a Arithmetic) IsTensor() bool { return strings.HasPrefix(string(a), onTensorCores) }

// Peak is the unit of its peak rate, in 10^12 operations a second. A result has that of its roofline.
func (a Arithmetic) Peak() string { return string(a) + "-peak-TFLOPS" }

// String names it for a reader, as "BF16 on tensor cores".
func (a Arithmetic) String() string {
	if element, ok := strings.CutPrefix(string(a), onTensorCores); ok {
		return strings.ToUpper(element) + " on tensor cores"
	}
	return strings.ToUpper(string(a))
}
