package spec_test

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

func caseAt(t *testing.T, text string, on device.Info, index space.Index) workload.Case {
	t.Helper()
	s, err := check(text, on)
	if err != nil {
		t.Fatal(err)
	}
	layout, _ := s.Space.Layout("", on, nil)
	c, err := spec.Case(s, layout.At(index), asWritten)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestTheReferenceIsAtTheFirstChoice(t *testing.T) {
	folder(t)
	c := caseAt(t, scale, openCL, 5) // n=65536, block=64, WORK=3
	step, trusted := c.Steps[0], c.Reference.Steps[0]
	same(t, "the launch", []any{step.Source.Kernel, step.Source.Options, step.Threads}, []any{"scale", []string{"-DWORK=3"}, []int{21846}})
	same(t, "the reference", []any{trusted.Source.Kernel, trusted.Source.Options, trusted.Threads}, []any{"scale_plain", []string{"-DWORK=1"}, []int{65536}})
	same(t, "the scalars", [][]byte{step.Args[0].Scalar, step.Args[3].Scalar}, [][]byte{raw.As[byte]([]float32{2.5}), raw.As[byte]([]int32{65536})})
	same(t, "the bytes", c.Bytes, 8*65536)
	if x := c.Arrays[0].Initial; x.ID == 0 || x.ID != c.Reference.Arrays[0].Initial.ID || !slices.Equal(x.Bytes, workload.Random(dtype.Float32, 65536, 1)) {
		t.Error("the two do not share the values of Random")
	}
}

func TestEveryKindOfArgument(t *testing.T) {
	folder(t, "src/k.cu", `#include "types.h"
__constant__ float weights[2];
template <typename T, int N>
__global__ void k(unsigned long long seed, bool on, __half h, int3 v, Params p, const T *bits, const int *index, const float4 *quads,
                  float *none, float *part, const __grid_constant__ CUtensorMap map, Mine *out, cudaTextureObject_t image) {}`,
		"inc/types.h", "struct Params { char tag; float *data; }; struct Mine { float x; int id; };")
	c := caseAt(t, `source = "src/k.cu"
include = ["inc"]
kernel = "k<{T}, {2 * n}>"
grid = [4]
block = [32, 2]
cluster = [2]
cooperative = true
shared = "4 * n"
define = ["HALF={n / 2}", "scale", "rows"]
options = { cuda = ["-DA={n}"], opencl = ["-DB"] }
bytes = 100
flops = "2 * n"
rates = { rows = "rows" }
axes = { n = 8, T = "__nv_bfloat16", scale = 2.0 }
let = { rows = "quads.shape[1] * quads.count" }
[args]
seed = 9007199254740993
on = "n > 4"
h = 1.5
v = [1, -2, "n"]
p = { fields = { tag = { value = 7, type = "int8" }, data = "scratch" } }
bits = { in = "types.npz:bfloat16_bits" }
index = { in = "random", range = [2, "n"], count = 100 }
quads = { in = "fortran-big.npy" }
none = "null"
part = { array = "scratch", offset = 4, count = 8 }
map = { tensor_map = "scratch", dims = [16, 4], box = [16, 2] }
image = { texture = "scratch", dims = [8, 8], edge = "border" }
scratch = { count = 64, type = "float32" }
out = { out = { each = "i * n" }, count = 2, type = { x = "float32", id = "int32" }, only = "i > 0" }
weights = { in = [0.5, "1 / n"], type = "float", constant = true }`, cuda, 0)
	step := c.Steps[0]
	args := step.Args
	same(t, "the kernel", step.Source.Kernel, "k<__nv_bfloat16, 16>")
	same(t, "the options", step.Source.Options, []string{"-Dscale=2.0", "-DHALF=4", "-Drows=72", "-DA=8"})
	same(t, "the shape", []any{step.Shape.Block, step.Shape.Cluster, step.Shape.Cooperative, step.Shared()}, []any{[3]int{32, 2, 1}, [3]int{2, 1, 1}, true, int64(32)})
	same(t, "the figures", []any{c.Bytes, *c.Rates[0].Value, c.Rates[1].Unit}, []any{int64(100), 16.0, "rows"})
	same(t, "a seed past 2^53", binary.LittleEndian.Uint64(args[0].Scalar), 1<<53+1)
	same(t, "small scalars", [][]byte{args[1].Scalar, args[2].Scalar}, [][]byte{{1}, {0, 0x3e}})
	same(t, "a vector", raw.As[int32](args[3].Scalar), []int32{1, -2, 8})
	scratch := args[9].View.Array
	same(t, "a struct", []any{len(args[4].Scalar), args[4].Scalar[0], args[4].Fields[1].View.Array == scratch}, []any{16, byte(7), true})
	same(t, "a template's type", args[5].Element.Name, "bfloat16")
	indices := raw.As[int32](args[6].View.Array.Initial.Bytes)
	same(t, "a range", []int32{slices.Min(indices), slices.Max(indices)}, []int32{2, 7})
	same(t, "vectors from a file", []any{args[7].View.Array.Len, raw.As[float32](args[7].View.Array.Initial.Bytes)[5]}, []any{6, float32(5)})
	same(t, "views", []any{args[8].Null, args[9].View.Offset, args[9].View.Size, args[10].TensorMap.Box}, []any{true, int64(16), int64(32), []int{16, 2}})
	out := args[11].View.Array
	same(t, "structs from a formula", []any{raw.As[uint32](out.Want.Bytes), out.Written(0), out.Written(1)}, []any{[]uint32{0, 0, math.Float32bits(8), 8}, false, true})
	same(t, "a texture", *args[12].Texture, device.Sampling{Dims: []int{8, 8}, Edge: "border"})
	same(t, "constant memory", []any{args[13].Symbol, raw.As[float32](args[13].View.Array.Initial.Bytes)}, []any{"weights", []float32{0.5, 0.125}})
}

func TestSeveralSteps(t *testing.T) {
	folder(t, "k.cl", `
kernel void clear(global int *total) {}
kernel void v1(global const int *x, global int *total, local int *a, local int *b) {}
kernel void v2(global const int *x, global int *total, global int *locks, write_only pipe int queue) {}`)
	const text = `source = "k.cl"
grid = 1
block = 8
cache = false
shared = 64
tune.v = [1, 2]
[args]
staged = { in = 3, count = 4, type = "int32", memory = "pinned" }
x = { count = 4, type = "int32" }
total = { out = [12] }
locks = { in = "zeros", out = "unchecked", count = 1 }
queue = { packets = 2, packet_bytes = 4 }
[[reset]]
kernel = "clear"
[[launch]]
copy = { to = "x", from = "staged" }
label = "upload"
[[launch]]
when = "v == 1"
kernel = "v1"
args.a = { shared = 16 }
[[launch]]
when = "v == 2"
kernel = "v{v}"
threads = 100`
	first, second := caseAt(t, text, openCL, 0), caseAt(t, text, openCL, 1)
	same(t, "the steps", []string{first.Reset[0].Kernel, first.Steps[0].Label, first.Steps[1].Kernel, second.Steps[1].Kernel}, []string{"clear", "upload", "v1", "v2"})
	same(t, "local memory", []int64{first.Steps[1].Args[2].Shared, first.Steps[1].Args[3].Shared}, []int64{16, 64})
	same(t, "threads in place of the grid", second.Steps[1].Shape.Grid[0], 13)
	same(t, "one number for all", raw.As[int32](first.Steps[0].Args[1].View.Array.Initial.Bytes), []int32{3, 3, 3, 3})
	if first.Steps[0].Args[0].View.Array != first.Steps[1].Args[0].View.Array || first.Reset[0].Args[0].View.Array != first.Steps[1].Args[1].View.Array {
		t.Error("the steps do not share their arrays")
	}
	same(t, "a workspace and a pipe", []any{second.Steps[1].Args[2].View.Array.Role, second.Steps[1].Args[3].View.Array.Packet}, []any{workload.InPlace, 4})
	if _, err := check(edit(text, "[1, 2]", "[1, 2, 3]", `copy = { to = "x", from = "staged" }`, `when = "v < 3"`+"\nkernel = 'clear'"), openCL); err == nil || !strings.Contains(err.Error(), "no launch takes part at v=3") {
		t.Errorf("a version without a launch: %v", err)
	}
}

func TestParametersOfCompiledCode(t *testing.T) {
	folder(t, "k.ptx", ".visible .entry k(.param .u64 k_param_0, .param .u32 k_param_1) { ret; }")
	const text = "source = 'k.ptx'\nkernel = 'k'\ngrid = 1\nblock = 1\nparams = ['y', 'n']\n[args]\nn = { value = 24, type = 'int32' }\ny = { out = 'plain.npy' }"
	args := caseAt(t, text, cuda, 0).Steps[0].Args
	same(t, "the arguments", []string{args[0].Element.Name, args[1].Element.Name}, []string{"float32", "int32"})
	if _, err := check(edit(text, "params", "#"), cuda); err == nil || !strings.Contains(err.Error(), "list its parameters in order") {
		t.Errorf("without params: %v", err)
	}
}

func TestTypesInC(t *testing.T) {
	for name, want := range map[string]string{
		"unsigned": "uint32", "long long": "int64", "unsigned long long int": "uint64", "signed char": "int8", "short int": "int16",
		"std::size_t": "uint64", "uint8_t": "uint8", "uint8": "uint32x8", "float16": "float32x16", "__half2": "float16x2", "float3": "float32x3",
		"__nv_bfloat162": "bfloat16x2", "ulonglong2": "uint64x2", "dim3": "uint32x3", "cuda::std::complex<float>": "complex64",
		"long double": "", "floatX": "", "void": "", "": "", "float*": "", "Vec3": "",
	} {
		if e, ok := spec.ElementInC(name, &cuda); ok != (want != "") || ok && e.Name != want {
			t.Errorf("%q is %q, want %q", name, e.Name, want)
		}
	}
	if e, _ := spec.ElementInC("float3", &openCL); e.Size != 16 {
		t.Errorf("OpenCL's float3 has %d bytes", e.Size)
	}
}

func TestTheManualsSpecsAreSound(t *testing.T) {
	page, err := os.ReadFile("../../docs/spec.md")
	arguments, _ := os.ReadFile("../../docs/arguments.md") // without it, its keys are missed
	examples, _ := filepath.Glob("../../bench/examples/*/*.toml")
	blocks := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllSubmatch(page, -1)
	if err != nil || len(blocks) < 2 || len(examples) < 4 {
		t.Fatal(len(blocks), examples, err)
	}
	on := []device.Info{standIn(device.OpenCLC, "cl0", 1<<30), standIn(device.CUDACpp, "cuda0", 1<<30)}
	for _, file := range examples {
		input, _ := spec.Read(file)
		s, err := spec.Parse(input)
		if err == nil {
			_, err = spec.Check(s, on, nil, space.Filter{}, asWritten)
		}
		if err != nil {
			t.Error(err)
		}
	}
	folder(t, "heat.cl", `kernel void heat(global const float *old, global float *new, int n, float time) {}
kernel void heat_plain(global const float *old, global float *new, int n, float time) {}`)
	for _, block := range blocks {
		if _, err := check(string(block[1]), on...); err != nil {
			t.Error(err)
		}
	}
	for _, key := range spec.Keys {
		if !regexp.MustCompile("`\\[*" + key + `\b`).Match(slices.Concat(page, arguments)) {
			t.Errorf("the manual does not explain %s", key)
		}
	}
}
