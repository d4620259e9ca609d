package capture

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
	"github.com/kernmeter/kernmeter/internal/source"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/spec/command"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A project's kernel is in a header, takes a macro from the file that includes it, and needs a -I.
var cudaProject = map[string]string{
	"app/main.cu":     "#define STEPS 8\n#include \"kernel.cuh\"\ntemplate __global__ void fit<float>(Params, const float *, Map);\n",
	"common/params.h": "struct Params { const float *x; int n; float *y; };\nstruct alignas(64) Map { char bytes[128]; };\n",
	"app/kernel.cuh": `#include "params.h"
#ifndef STEPS
#define STEPS 1
#endif
__constant__ Params stored;
namespace tables { __device__ int counts[4]; }
template <class T> __global__ void fit(Params p, const T *end, Map map) {
    for (int i = 0; i < STEPS; i++) p.y[i * p.n] = p.x[i] / (end[-i] + stored.x[i] + map.bytes[i]);
    tables::counts[0]++;
}`,
}

// cudaRecording is as the library writes it. The second parameter is both the end of x and the start of y.
const cudaRecording = `{"grid":[2,1,1],"block":[32,1,1],"cluster":[2,1,1],"shared":64,"code":{"binary":1},
"params":[
 {"pointers":[{"at":0,"memory":0,"offset":12},{"at":16,"memory":1,"offset":0}]},
 {"pointers":[{"at":0,"memory":1,"offset":0}]},
 {"pointers":[{"at":0,"memory":0,"offset":0,"tensor_map":{"type":7,"dims":[16,8],"strides":[64],"box":[8,2],"element_strides":[1,1],"swizzle":1}}]}],
"variables":[{"symbol":"stored","memory":2,"constant":true,"pointers":[{"at":0,"memory":0,"offset":4}]},{"symbol":"_ZN6tables6countsE","memory":3}],
"memory":[{"size":512,"address":4096},{"size":512,"address":4608,"changed":true},{"size":24,"address":64},{"size":16,"address":128,"changed":true}]}`

func writeFiles(t *testing.T, folder string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// recordedProject builds the project with some options, and returns its folder and a recording of its kernel.
func recordedProject(t *testing.T, options ...string) (c *capturer, k *recorder.Kernel, project string) {
	t.Helper()
	t.Setenv("KERNMETER_COMPILER", "nvrtc") // or nvcc would take seconds to miss the same header
	card, _ := cuda.DescribeAbsent("sm_90")
	if err := toolkit.CheckCompiler(card.Target); err != nil {
		devicetest.Absent(t, "nvrtc", err.Error())
	}
	trier := &command.Trier{Device: card, Compile: func(on device.Info, src device.Source) (device.Binary, error) {
		return toolkit.Compiler{}.Compile(src, on.Target)
	}}
	project, _ = filepath.EvalSymlinks(t.TempDir())
	writeFiles(t, project, cudaProject)
	src, err := source.Find(os.DirFS(project), "fit<float>", append(options, "-Icommon"), card, "app/main.cu")
	if err != nil {
		t.Fatal(err)
	}
	built, err := trier.Compile(card, src)
	if err != nil {
		t.Fatal(err)
	}

	l := &recorder.Launch{Folder: t.TempDir()}
	if err := json.Unmarshal([]byte(cudaRecording), l); err != nil {
		t.Fatal(err)
	}
	files := map[string]string{"code/0000000000000001": string(built.Image)}
	for i, m := range l.Memory {
		files[fmt.Sprint(i, ".before")], files[fmt.Sprint(i, ".after")] = strings.Repeat("\x01\x02\x03\x04", int(m.Size/4)), strings.Repeat("a", int(m.Size))
	}
	writeFiles(t, l.Folder, files)
	for i, p := range built.Params {
		l.Params[i].Bytes = bytes.Repeat([]byte{7}, p.Size)
		for _, pointer := range l.Params[i].Pointers {
			binary.LittleEndian.PutUint64(l.Params[i].Bytes[pointer.At:], uint64(l.Memory[pointer.Memory].Address+pointer.Offset))
		}
	}
	c = &capturer{
		Options: &Options{Folder: t.TempDir()}, session: &recorder.Session{Folder: l.Folder},
		triers: map[[3]string]*command.Trier{{"cuda"}: trier},
	}
	return c, &recorder.Kernel{API: "cuda", Name: built.Entry, Recorded: []*recorder.Launch{l}}, project
}

func drafted(t *testing.T, c *capturer, k *recorder.Kernel, l *recorder.Launch) *draft {
	t.Helper()
	d := &draft{outcome: &outcome{kernel: k}, launch: l, parent: c.Folder}
	if err := c.begin(t.Context(), d); err != nil {
		t.Fatal(err)
	}
	if err := c.writeFiles(d); err != nil {
		t.Fatal(err)
	}
	return d
}

// replayedArgs returns what a spec's launch would be given if each array lay where the program had it.
func replayedArgs(t *testing.T, d *draft, text string) (args []device.Arg) {
	t.Helper()
	s, err := spec.Parse(spec.Contents{File: d.path("k.toml"), Text: text})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	layout, _ := s.Space.Layout("", d.trier.Device, nil)
	c, err := spec.Case(s, layout.At(0), d.trier.Compile.Params)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	for _, arg := range c.Steps[0].Args {
		args = append(args, arg.Bind(func(v workload.View) device.Region {
			at := slices.IndexFunc(d.arrays, func(a *array) bool { return a.name == v.Array.Name })
			return device.Region{Offset: d.arrays[at].Address + v.Offset}
		}))
	}
	return args
}

func encoded(arg device.Arg) []byte {
	switch arg := arg.(type) {
	case device.Region:
		return binary.LittleEndian.AppendUint64(nil, uint64(arg.Offset))
	case device.Struct:
		value := slices.Clone(arg.Bytes)
		for _, member := range arg.Members {
			copy(value[member.Offset:], encoded(member.Arg))
		}
		return value
	}
	return nil
}

func TestACUDASpecGivesBackTheRecordedArguments(t *testing.T) {
	c, k, _ := recordedProject(t)
	launches := withOtherReadings(k.Recorded)
	if len(launches) != 3 || len(launches[1].Params[0].Pointers) != 1 || !launches[2].Joined {
		t.Fatalf("there are %d tries for a pointer to an odd place, and one that is both an end and a start", len(launches))
	}
	for i, l := range launches {
		d := drafted(t, c, k, l)
		text := d.trialText(func(a *array) string { return map[bool]string{true: beforeFile}[a.Changed] })
		args := replayedArgs(t, d, text)
		if d.editable != nil || len(d.arrays) != []int{3, 3, 2}[i] || len(args) != 6 {
			t.Fatalf("try %d has %d arrays and %d arguments:\n%s", i, len(d.arrays), len(args), text)
		}
		for at := range 2 {
			if got := encoded(args[at]); !bytes.Equal(got, l.Params[at].Bytes) {
				t.Errorf("try %d: argument %d is %x, and was %x", i, at, got, l.Params[at].Bytes)
			}
		}
		if got := args[2].(device.TensorMap); got.Region.Offset != 4096 || got.Swizzle != 32 || got.Element.Format != device.Float || !slices.Equal(got.Box, []int{8, 2}) {
			t.Errorf("try %d: the tensor map is %+v", i, got)
		}
		stored, counts := args[3].(device.Variable), args[4].(device.Variable)
		if got := encoded(stored.Content); stored.Symbol != "stored" || string(got[:12]) != "\x04\x10\x00\x00\x00\x00\x00\x00\x01\x02\x03\x04" {
			t.Errorf("try %d: %s holds %x", i, stored.Symbol, got)
		}
		if counts.Symbol != "tables::counts" || !counts.Written || args[5] != device.Shared(64) {
			t.Errorf("try %d ends with %+v", i, args[4:])
		}
	}
}

func TestCUDASourceIsFoundByItsLineInformation(t *testing.T) {
	c, k, project := recordedProject(t, "-lineinfo", "--use_fast_math")
	d := drafted(t, c, k, k.Recorded[0])
	text := d.text()
	for _, want := range []string{
		`source = "fit/app/main.cu"`, `kernel = "fit<float>"`, `options = ["--use_fast_math"]`, `include = ["fit/common"]`,
		`p.fields.n = { at = 8, value = 117901063, type = "int32" }`, `source = "fit/recorded.cubin"`, `params = ["p", "end", "map"]`,
	} {
		if !strings.Contains(text, want) || d.remarks != nil {
			t.Errorf("with the remarks %q, it lacks %s:\n%s", d.remarks, want, text)
		}
	}
	if y := d.arrays[1]; y.element.Name != "float32" {
		t.Errorf("%s holds %s", y.name, y.element.Name)
	}
	if err := os.RemoveAll(project); err != nil {
		t.Fatal(err)
	}
	replayedArgs(t, d, "tune.WORK = [1, 2]\ndefine = [\"WORK\"]\n"+text) // the copy needs nothing else, and the cubin gets no macro
	if d = drafted(t, c, k, k.Recorded[0]); d.editable != nil || !strings.Contains(fmt.Sprint(d.remarks), "its source is no longer at "+project) {
		t.Errorf("without its source: %q", d.remarks)
	}
}

func TestCUDASourceThatGivesOtherCodeIsPointedOut(t *testing.T) {
	c, k, project := recordedProject(t)
	c.Sources = []string{filepath.Join(project, "app/kernel.cuh")}
	if d := drafted(t, c, k, k.Recorded[0]); d.editable == nil || !strings.Contains(fmt.Sprint(d.remarks), "compiles to other code") {
		t.Errorf("without the macro of main.cu: %q", d.remarks)
	}
}

func TestTritonNamesItsParameters(t *testing.T) {
	const ir = `module {
  tt.func public @scale(%y: !tt.ptr<bf16> {tt.divisibility = 16 : i32} loc("y"(#loc)), %a: f32 loc("a"(#loc)), %n: i32 loc("n"(#loc))) attributes {noinline = false} {
    %c: i32`
	cache := t.TempDir()
	t.Setenv("TRITON_CACHE_DIR", cache)
	writeFiles(t, cache, map[string]string{"A/scale.cubin": "other", "A/scale.ttir": "", "B/scale.cubin": "ours", "B/scale.ttir": ir})
	describe := func(sizes ...int) (text string) {
		var params []device.Param
		for _, size := range sizes {
			params = append(params, device.Param{Size: size})
		}
		for _, p := range tritonParams(device.Binary{Entry: "scale", Image: []byte("ours")}, params) {
			text += fmt.Sprintf("(%s %s)", p.Type, p.Name)
		}
		return text
	}
	if got, want := describe(8, 4, 4, 8), "(__nv_bfloat16* y)(float a)(int n)( )"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := describe(8, 4, 8), "( )( )( )"; got != want {
		t.Errorf("with other sizes: got %s, want %s", got, want)
	}
}
