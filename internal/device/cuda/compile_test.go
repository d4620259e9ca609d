package cuda

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
)

// compile needs NVRTC, but no card.
func compile(t *testing.T, source device.Source) (Compiled, error) {
	t.Helper()
	compiler, err := installedCompiler()
	if err != nil {
		devicetest.Absent(t, "nvrtc", "no NVRTC: run the tests under scripts/with.sh nvrtc")
	}
	source.File = "src/k.cu"
	return compiler.Compile(source, "sm_80")
}

func TestCompileFindsTemplatesAndTheirParameters(t *testing.T) {
	compiled, err := compile(t, device.Source{
		Text: `#include <cstdint>
#include <stdio.h>
#include "../inc/pair.h"
namespace lib {
template <typename T, int N> __global__ void k(T *out, T a, std::int8_t b, uint16_t c, int32_t d, double e, Pair f) {
    *out = a * N * SCALE + b + c + d + e + f.x[2];
}
}`,
		Headers: map[string]string{"../inc/pair.h": `#include "three.h"` + "\nstruct Pair { int x[THREE]; };", "../inc/three.h": "#define THREE 3"},
		Options: []string{"-DSCALE=2"},
		Kernel:  "lib::k<float, 4>",
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(compiled.CUBIN) == 0 {
		t.Error("no machine code")
	}
	_, params, err := findEntry(compiled.PTX, compiled.Entry)
	scalar := func(size int, name string) device.Param {
		return device.Param{Kind: device.ParamScalar, Size: size, Type: name}
	}
	want := []device.Param{
		{Kind: device.ParamWord, Size: 8}, scalar(4, "float"), scalar(1, "char"), scalar(2, "short"), scalar(4, "int"),
		scalar(8, "double"), scalar(12, ""),
	}
	if diff := cmp.Diff(want, params); err != nil || diff != "" {
		t.Errorf("findEntry: %v\n%s", err, diff)
	}
}

func TestPlainNameFindsMangledEntry(t *testing.T) {
	compiled, err := compile(t, device.Source{Text: "__global__ void scale(int *p) {} __global__ void scale2() {}"})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"scale": "_Z5scalePi", "scale2": "_Z6scale2v", "scal": ""} {
		if got, _, err := findEntry(compiled.PTX, name); got != want || errors.Is(err, device.ErrNoKernel) != (want == "") {
			t.Errorf("findEntry(%s) = %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestCompileErrors(t *testing.T) {
	for want, source := range map[string]device.Source{
		"src/k.cu(2): error":  {Text: "__global__ void k() {\n nope(); }", Kernel: "k"},
		"src/bad.h(1): error": {Text: `#include "bad.h"`, Headers: map[string]string{"bad.h": "int x = nope;"}, Kernel: "k"},
		"no such kernel":      {Text: "__global__ void k() {}", Kernel: "kk"},
	} {
		_, err := compile(t, source)
		if err == nil {
			t.Fatalf("no error, want %q", want)
		}
		if first, _, _ := strings.Cut(err.Error(), "\n"); !strings.Contains(first, want) {
			t.Errorf("got %q, want %q on its first line", err, want)
		}
	}
}

func TestToolkitHeaders(t *testing.T) {
	root := t.TempDir()
	if err := os.Mkdir(filepath.Join(root, "include"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(root, "include", "cuda_fp16.h"), []byte("#define FOUND 1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	source := device.Source{Text: "#include <cuda_fp16.h>\nstatic_assert(FOUND, \"\");"}
	_, _ = installedCompiler() // before the toolkit seems to move
	t.Setenv("CUDA_HOME", root)
	if _, err := compile(t, source); err != nil {
		t.Error(err)
	}
}

func TestMatchRecords(t *testing.T) {
	own, external := command{kind: launchCommand}, command{kind: externalCommand}
	for name, test := range map[string]struct {
		commands []command
		records  []record
		want     []device.Span
		wantErr  string
	}{
		"out of order": {commands: []command{own, own}, records: []record{{8, 30, 35}, {7, 10, 20}}, want: []device.Span{{Start: 10, End: 20}, {Start: 30, End: 35}}},
		"a split copy": {commands: []command{own}, records: []record{{7, 10, 20}, {7, 25, 40}}, want: []device.Span{{Start: 10, End: 40}}},
		"a library's two launches add up": {
			commands: []command{external, own}, records: []record{{1, 10, 20}, {2, 50, 55}, {3, 60, 61}},
			want: []device.Span{{Start: 10, End: 25}, {Start: 60, End: 61}},
		},
		"dropped":                    {commands: []command{own, own}, records: []record{{7, 10, 20}}, wantErr: "1 calls for 2"},
		"zero":                       {commands: []command{own}, records: []record{{7, 0, 0}}, wantErr: "starts at 0"},
		"a library that does naught": {commands: []command{external}, wantErr: "0 calls for 1"},
	} {
		got, err := matchRecords(test.commands, test.records)
		if (err == nil) != (test.wantErr == "") || err != nil && !strings.Contains(err.Error(), test.wantErr) || !cmp.Equal(got, test.want) {
			t.Errorf("%s: got %v, %v; want %v, %q", name, got, err, test.want, test.wantErr)
		}
	}
}

func TestStandardHeaders(t *testing.T) {
	var text strings.Builder
	for name := range standardHeaders {
		text.WriteString("#include <" + name + ">\n")
	}
	text.WriteString(`static_assert(FLT_MAX == 3.40282347e38f && DBL_EPSILON == 2.220446049250313e-16 && INT_MIN == -2147483648LL, "");
__global__ void k(float *p) { assert(p); *p = fmaxf(*p, -INFINITY) * M_PI; }`)
	if _, err := compile(t, device.Source{Text: text.String(), Kernel: "k"}); err != nil {
		t.Error(err)
	}
}
