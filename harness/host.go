package harness

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
)

// Blocks is the share of a launch that one call of a [Case.Host] kernel runs: the
// blocks from First up to End, numbered with x varying fastest.
type Blocks struct {
	First, End int
	Grid       [3]int // blocks along each side of the launch
	Size       [3]int // threads along each side of a block
	threads    int
}

// Threads returns the range of threads that the blocks hold, in a launch of one
// dimension. It stops at the number given to [Case.Threads].
func (b Blocks) Threads() (lo, hi int) {
	return b.First * b.Size[0], min(b.End*b.Size[0], b.threads)
}

// Origin returns the position of a block's first thread in the launch.
func (b Blocks) Origin(block int) (x, y, z int) {
	row := block / b.Grid[0]
	return block % b.Grid[0] * b.Size[0], row % b.Grid[1] * b.Size[1], row / b.Grid[1] * b.Size[2]
}

// A hostParam turns an argument's bytes into a Go kernel's parameter.
type hostParam struct {
	goType  reflect.Type
	convert func([]byte) reflect.Value
}

func sliceParam[T Number]() hostParam {
	return hostParam{reflect.TypeFor[[]T](), func(b []byte) reflect.Value { return reflect.ValueOf(raw.As[T](b)) }}
}

func scalarParam(value reflect.Value) hostParam {
	return hostParam{value.Type(), func([]byte) reflect.Value { return value }}
}

// hostFunc adapts a user's Go kernel, after checking its type against params.
func hostFunc(kernel any, params []hostParam, threads int) (device.HostFunc, error) {
	types, names := []reflect.Type{reflect.TypeFor[Blocks]()}, []string{"harness.Blocks"}
	for _, p := range params {
		types, names = append(types, p.goType), append(names, p.goType.String())
	}
	f := reflect.ValueOf(kernel)
	if !f.Type().ConvertibleTo(reflect.FuncOf(types, nil, false)) || f.IsNil() {
		return nil, fmt.Errorf("Host is given a %T, and Args calls for a func(%s)", kernel, strings.Join(names, ", "))
	}
	return func(grid, block [3]int, args [][]byte) func(first, end int) {
		values := make([]reflect.Value, len(args))
		for i, arg := range args {
			values[i] = params[i].convert(arg)
		}
		return func(first, end int) {
			var stack [12]reflect.Value
			blocks := Blocks{First: first, End: end, Grid: grid, Size: block, threads: threads}
			f.Call(append(append(stack[:0], reflect.ValueOf(blocks)), values...))
		}
	}, nil
}
