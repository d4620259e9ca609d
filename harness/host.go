package harness

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// Blocks is the share of a launch that one call of a [Case.Host] kernel runs: the
// blocks from First up to End, numbered with x varying fastest.
type Blocks struct {
	First, End int
	Grid       [3]int // blocks in each dimension of the launch
	Size       [3]int // threads in each dimension of a block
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

// hostFunc adapts a user's Go kernel, after checking its type against the step's arguments.
func hostFunc(kernel any, s *workload.Step) (device.HostFunc, error) {
	params := slices.DeleteFunc(slices.Clone(s.Args), func(arg workload.Argument) bool { return arg.Shared > 0 })
	types, names := []reflect.Type{reflect.TypeFor[Blocks]()}, []string{"harness.Blocks"}
	f := reflect.ValueOf(kernel)
	for i, p := range params {
		goType := p.Element.GoType
		if p.Null {
			goType = anySlice(f.Type(), i+1)
		} else if p.Scalar == nil {
			goType = reflect.SliceOf(goType)
		}
		types, names = append(types, goType), append(names, goType.String())
	}
	if !f.Type().ConvertibleTo(reflect.FuncOf(types, nil, false)) || f.IsNil() {
		return nil, fmt.Errorf("Host is given a %T, and Args calls for a func(%s)", kernel, strings.Join(names, ", "))
	}
	threads := s.Shape.Grid[0] * s.Shape.Block[0]
	if s.Threads != nil {
		threads = s.Threads[0]
	}
	return func(grid, block [3]int, args [][]byte) func(first, end int) {
		values := make([]reflect.Value, len(args))
		for i, arg := range args {
			if params[i].Null {
				values[i] = reflect.Zero(types[i+1])
			} else if values[i] = params[i].Element.Values(arg); params[i].Scalar != nil {
				values[i] = values[i].Index(0)
			}
		}
		return func(first, end int) {
			var stack [12]reflect.Value
			blocks := Blocks{First: first, End: end, Grid: grid, Size: block, threads: threads}
			f.Call(append(append(stack[:0], reflect.ValueOf(blocks)), values...))
		}
	}, nil
}

// anySlice returns the type of a kernel's i'th parameter, if a nil slice can go there.
func anySlice(kernel reflect.Type, i int) reflect.Type {
	if kernel.Kind() == reflect.Func && i < kernel.NumIn() && kernel.In(i).Kind() == reflect.Slice {
		return kernel.In(i)
	}
	return reflect.TypeFor[[]byte]()
}
