package spec_test

import (
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const recordedSource = `namespace tables { __device__ int counts[4]; }
__constant__ Params stored;
__global__ void k(Params p, const float *end, Flags flags, const Flags *more) {}`

const recorded = `source = "k.cu"
kernel = "k"
grid = 1
block = 1
[args]
x = { in = 1, count = 64, type = "float32" }
end = { array = "x", offset = 64 }
flags = { bytes = "0102 0304" }
more = { bytes = "plain.npy" }
counts = { in = 0, out = 1, count = 4, type = "int32", variable = "tables::counts" }
stored = { bytes = 16, fields.x = { at = 8, array = "x" }, variable = "stored" }
[args.p]
bytes = "ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff"
fields.x = { at = 16, array = "x", offset = 3 }
fields.n = { at = 2, value = 7, type = "int16" }
`

func TestARecordedLaunchFollowsItsSlot(t *testing.T) {
	folder(t, "k.cu", recordedSource)
	c := caseAt(t, recorded, cuda, 0)
	const slot = 4096
	var args []device.Arg
	for _, arg := range c.Steps[0].Args {
		args = append(args, arg.Bind(func(v workload.View) device.Region { return device.Region{Offset: slot + v.Offset, Size: v.Size} }))
	}
	same(t, "fields over bytes", args[0], device.Arg(device.Struct{
		Bytes:   []byte("\xff\xff\x07\x00" + strings.Repeat("\xff", 20)),
		Members: []device.Member{{Offset: 16, Arg: device.Region{Offset: slot + 12, Size: 244}}},
	}))
	same(t, "the end of an array", args[1], device.Arg(device.Region{Offset: slot + 256}))
	same(t, "bytes", args[2], device.Arg(device.Scalar{1, 2, 3, 4}))
	more := c.Steps[0].Args[3].View
	same(t, "bytes from a file, by pointer", []any{more.Size > 0, int64(len(more.Array.Initial.Bytes))}, []any{true, more.Size})
	same(t, "the variables", args[4:], []device.Arg{
		device.Variable{Symbol: "tables::counts", Content: device.Region{Offset: slot, Size: 16}, Written: true},
		device.Variable{Symbol: "stored", Content: device.Struct{
			Bytes: make([]byte, 16), Members: []device.Member{{Offset: 8, Arg: device.Region{Offset: slot, Size: 256}}},
		}},
	})
}

func TestMistakesInBytesAndVariables(t *testing.T) {
	folder(t, "k.cu", recordedSource)
	for _, test := range [][]string{
		{"7: args.end: the part from element 65", "offset = 64", "offset = 65"},
		{"8: args.flags.bytes: want pairs of hexadecimal digits", "0304", "034"},
		{"8: args.flags.bytes: that is 0 bytes", "0102 0304", ""},
		{"11: args.stored.bytes: that is 1099511627776 bytes", "bytes = 16", "bytes = 1099511627776"},
		{"9: args.more.bytes: absent.npy", "plain.npy", "absent.npy"},
		{"field x takes bytes 17 to 24, and the struct has 24", "at = 16", "at = 17"},
		{"field n starts at byte 22, within field x", "at = 2,", "at = 22,"},
		{"15: args.p.fields.n: beside bytes, a field needs its place", "at = 2, ", ""},
		{"11: args.stored.fields.x.at: it needs bytes in its struct", "bytes = 16, ", ""},
		{"7: args.end.at: only a field of a struct has a place", "offset = 64", "at = 0"},
		{"15: args.p.fields.n.variable: a field cannot be a variable", "value = 7", "value = 7, variable = 'stored'"},
		{"11: args.stored: it is not in the signature", `variable = "stored"`, "variable = 'kept'"},
		{"10: args.counts.variable: it needs an array without", "in = 0, out = 1", "in = 0, out = 1, memory = 'pinned'"},
	} {
		if _, err := check(edit(recorded, test[1:]...), cuda); err == nil || !strings.Contains(err.Error(), test[0]) {
			t.Errorf("got %v, want %s", err, test[0])
		}
	}
}

func TestAKernelMayTakeOnlyVariables(t *testing.T) {
	folder(t, "k.cu", "__device__ int count; __global__ void k() { count = 1; }")
	s, err := spec.Parse(spec.Contents{File: "k.toml", Text: `source = "k.cu"
kernel = "k"
grid = 1
block = 1
args.count = { out = [1], type = "int32", variable = "count" }`})
	if err == nil { // an empty list comes out of the cache as nil
		_, err = spec.Check(s, []device.Info{cuda}, nil, space.Filter{}, func(device.Info, device.Source) ([]device.Param, error) { return nil, nil })
	}
	if err != nil {
		t.Error(err)
	}
}
