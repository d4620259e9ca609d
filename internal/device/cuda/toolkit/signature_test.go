package toolkit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
)

// withEachCompiler compiles a source with NVRTC and with nvcc.
func withEachCompiler(t *testing.T, src device.Source, check func(*testing.T, device.Binary, error)) {
	t.Run("NVRTC", func(t *testing.T) {
		binary, err := compile(t, src)
		check(t, binary, err)
	})
	t.Run("nvcc", func(t *testing.T) {
		needNVCC(t)
		src.Options = append([]string{"--compiler=nvcc"}, src.Options...)
		src.Language, src.File = device.CUDACpp, "src/k.cu"
		binary, err := Compiler{}.Compile(src, hopper)
		check(t, binary, err)
	})
}

func namesAndTypes(params []device.Param) string {
	var all []string
	for _, p := range params {
		all = append(all, p.Name+":"+p.Elem)
	}
	return strings.Join(all, " ")
}

func TestTheSignatureIsTheCompilers(t *testing.T) {
	src := device.Source{Kernel: "NAME", Options: []string{"-DBIAS=0", "-DNAME=span", "-Xptxas=-O3,-v", "-dlto"}, Text: `
__global__ void span(short *y, int lo, int hi);
#if BIAS
typedef double real;
__global__ void span(short *y, int lo, int hi) {}
#else
typedef short real;
#endif
#define BOUNDS int hi, int lo
__global__ void span(real *y,
#if BIAS
    const float *bias,
#endif
    BOUNDS) { *y = hi - lo; }`}
	withEachCompiler(t, src, func(t *testing.T, binary device.Binary, err error) {
		if got := namesAndTypes(binary.Params); err != nil || got != "y:short hi:int lo:int" || strings.Contains(binary.Preprocessed, "double") ||
			!strings.Contains(binary.Preprocessed, "hi - lo") {
			t.Errorf("got %s, %v, from:\n%s", got, err, binary.Preprocessed)
		}
	})
}

func TestOverloadsKeepTheirOwnNames(t *testing.T) {
	const text = `typedef int one; typedef float other;
__global__ void k(int lo, int hi) {}
__global__ void k(float hi, float lo) {}
template <class T> __global__ void t(T lo, T hi) {}
template <> __global__ void t<int>(int hi, int lo) {}
__global__ void u(one lo, int n) {}
__global__ void u(other hi, int n) {}`
	for name, want := range map[string]string{
		"k(int, int)": "lo:int hi:int", "k(float, float)": "hi:float lo:float", "t<int>": "hi:int lo:int", "t<float>": "lo:float hi:float",
		"u(int, int)": ":int n:int", // which is not guessed
	} {
		binary, err := compile(t, device.Source{Text: text, Kernel: name})
		if got := namesAndTypes(binary.Params); err != nil || got != want {
			t.Errorf("%s takes %s (%v), want %s", name, got, err, want)
		}
	}
}

func TestLayoutsAreAskedFor(t *testing.T) {
	src := device.Source{Kernel: "k<double>", Options: []string{"-Xptxas=-O3", "-lineinfo"}, Text: `
struct Base { char tag; };
enum class Mode : unsigned short { Off };
template <class T> struct Params : Base {
    float2 at; T scale[2]; union { int i; float f; } any; int flags : 3; int pad; Mode mode; const float *data; static const int N = 1;
};
template <class T> __global__ void k(Params<T> p, const Base *all, Mode mode) {}
#ifndef __CUDACC_RTC__
int main() { k<float><<<1, 1>>>({}, nullptr, Mode::Off); }
#endif`}
	withEachCompiler(t, src, func(t *testing.T, binary device.Binary, err error) {
		if err != nil || binary.Params[0].Layout == nil || binary.Params[1].Layout == nil {
			t.Fatalf("got %+v, %v", binary.Params, err)
		}
		var got []string
		for _, n := range binary.Params[0].Layout.Numbers {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %d+%d %s%s", n.Path, n.Offset, n.Size, n.Format, map[bool]string{true: "pointer"}[n.Pointer])))
		}
		const want = ".tag 0+1, .at.x 8+4 float, .at.y 12+4 float, .scale[0] 16+8 double, .scale[1] 24+8 double, " +
			".any 32+4 run of bytes, .flags 36+4 run of bytes, .pad 40+4 run of bytes, .mode 44+2, .data 48+8 pointer"
		if strings.Join(got, ", ") != want {
			t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), want)
		}
		if mode := binary.Params[2]; mode.Lanes != 1 || mode.Number.Size != 2 {
			t.Errorf("the enum is %+v", mode)
		}
	})
}

func TestTheCompilerReportsAReplacedMacro(t *testing.T) {
	const kernel = "\n__global__ void k(int *x) { *x = N; }"
	withEachCompiler(t, device.Source{Kernel: "k", Options: []string{"-DN=8"}, Text: "\n#define N 64" + kernel}, func(t *testing.T, _ device.Binary, err error) {
		wantFirstLine(t, err, "an axis or option sets N, which this line would replace")
		wantFirstLine(t, err, "src/k.cu")
	})
	_, err := compile(t, device.Source{Kernel: "k", Options: []string{"-DN=8"}, Text: "#undef N\n#define N 64" + kernel})
	wantFirstLine(t, err, "replaces unused")
	if _, err := compile(t, device.Source{Kernel: "k", Options: []string{"-DN=8"}, Text: "#if N > 4\n#undef N\n#define N 4\n#endif" + kernel}); err != nil {
		t.Error(err)
	}
}

// The kernel is k<F>(F, const F *, float *), where F is a lambda within f(float *, int &).
func TestALambdaIsNotTakenForItsFunctionsParameters(t *testing.T) {
	params := []device.Param{{Size: 1}, {Size: 8}, {Size: 8}}
	addTypes(params, "_Z1kIZ1fPfRiEUlfE_EvT_PKS3_S0_", "")
	for i, want := range []device.Param{
		{Kind: device.ParamScalar, Size: 1}, {Kind: device.ParamBuffer, Size: 8, Const: true}, {Kind: device.ParamBuffer, Size: 8, Lanes: 1},
	} {
		if got := params[i]; got.Kind != want.Kind || got.Size != want.Size || got.Const != want.Const || got.Lanes != want.Lanes || got.Name != "" {
			t.Errorf("parameter %d is %+v", i, got)
		}
	}
}
