package toolkit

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
func compile(t *testing.T, source device.Source) (device.Binary, error) {
	t.Helper()
	target := device.Target{Arch: "sm_80"}
	if !CanCompile(target) {
		devicetest.Absent(t, "nvrtc", "no NVRTC: run the tests under scripts/with.sh nvrtc")
	}
	source.Language, source.File = device.CUDACpp, "src/k.cu"
	return Compiler{}.Compile(source, target)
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
	if !strings.HasPrefix(string(compiled.Image), "\x7fELF") {
		t.Error("no machine code")
	}
	scalar := func(size int, name string) device.Param {
		return device.Param{Kind: device.ParamScalar, Size: size, Type: name}
	}
	want := []device.Param{
		{Kind: device.ParamWord, Size: 8}, scalar(4, "float"), scalar(1, "char"), scalar(2, "short"), scalar(4, "int"),
		scalar(8, "double"), scalar(12, ""),
	}
	if diff := cmp.Diff(want, compiled.Params); diff != "" {
		t.Error(diff)
	}
}

func TestPlainNameFindsMangledEntry(t *testing.T) {
	const ptx = ".entry _Z5scalePi(.param .u64 p) {} .entry _Z6scale2v() {}"
	for name, want := range map[string]string{"scale": "_Z5scalePi", "scale2": "_Z6scale2v", "scal": ""} {
		if got, _, err := findEntry(ptx, name); got != want || errors.Is(err, device.ErrNoKernel) != (want == "") {
			t.Errorf("findEntry(%s) = %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestCompileErrors(t *testing.T) {
	for want, source := range map[string]device.Source{
		"src/k.cu(2): error":            {Text: "__global__ void k() {\n nope(); }", Kernel: "k"},
		"src/bad.h(1): error":           {Text: `#include "bad.h"`, Headers: map[string]string{"bad.h": "int x = nope;"}, Kernel: "k"},
		`"kk" in src/k.cu; there is: k`: {Text: "__global__ void k() {}", Kernel: "kk"},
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
	t.Setenv("CUDA_HOME", root)
	if _, err := compile(t, source); err != nil {
		t.Error(err)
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
