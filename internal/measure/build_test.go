package measure

import (
	"math"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
)

func TestCheckArgs(t *testing.T) {
	buffer := Arg{View: View{Buffer: &Buffer{}}, Type: "a buffer"}
	constant := Arg{View: buffer.View, Symbol: "c"}
	shared := Arg{Shared: 4, Type: "shared memory"}
	goInt, goInt32 := Arg{Scalar: make([]byte, 8), Type: "int"}, Arg{Scalar: make([]byte, 4), Type: "int32"}
	word, pointer := device.Param{Kind: device.ParamWord, Size: 8}, device.Param{Kind: device.ParamBuffer}
	cInt := device.Param{Kind: device.ParamScalar, Size: 4, Type: "int"}
	cFloat := device.Param{Kind: device.ParamScalar, Size: 4, Type: "float"}
	for _, test := range []struct {
		api    device.API
		args   []Arg
		params []device.Param
		want   string
	}{
		{device.CUDA, []Arg{buffer, shared, constant, goInt, goInt32}, []device.Param{word, word, cInt}, ""},
		{device.OpenCL, []Arg{constant, shared}, []device.Param{pointer, {Kind: device.ParamShared}}, ""},
		{device.CUDA, []Arg{buffer}, []device.Param{word, cInt}, "takes 2 arguments, and Args gives it 1"},
		{device.CUDA, []Arg{shared, goInt}, []device.Param{cInt}, "argument 2 is a Go int of 8 bytes, but the kernel takes a scalar of 4 bytes (int); a C int is Go's int32"},
		{device.CUDA, []Arg{goInt32}, []device.Param{cFloat}, "(float)"},
		{device.CUDA, []Arg{goInt32}, []device.Param{word}, "a buffer or a scalar of 8 bytes"},
		{device.OpenCL, []Arg{{View: buffer.View, Float: true, Width: 4}}, []device.Param{{Kind: device.ParamBuffer, Type: "float4*"}}, ""},
		{device.OpenCL, []Arg{{View: buffer.View, Float: true, Width: 8}}, []device.Param{{Kind: device.ParamBuffer, Type: "float*"}}, "(float*)"},
		{device.OpenCL, []Arg{goInt}, []device.Param{{Kind: device.ParamScalar, Type: "index"}}, "Go's int32"},
		{device.OpenCL, []Arg{goInt}, []device.Param{pointer}, "takes a buffer"},
		{device.OpenCL, []Arg{buffer}, []device.Param{{Kind: device.ParamShared}}, "harness.Shared"},
	} {
		err := checkArgs(&Launch{Args: test.args}, test.params, test.api)
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestTrimmedMean(t *testing.T) {
	// A launch of 1.3 ticks, with one interruption: the median is 1 and the mean 11.
	var ops []opTime
	for i := range 100 {
		total := 1.0
		if i%10 < 3 {
			total = 2
		}
		ops = append(ops, opTime{total, []float64{total / 4}})
	}
	ops[0] = opTime{1000, []float64{1000}}
	if got := trimmedMean(ops); math.Abs(got.total-1.25) > 1e-9 || math.Abs(got.shares[0]-1.25/4) > 1e-9 {
		t.Errorf("got %v", got)
	}
}
