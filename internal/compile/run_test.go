package compile_test

// These tests start this binary again to run the benchmarks here, as a user would.

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kernmeter/kernmeter/harness"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// textEnv gives BenchmarkStore its kernel's first line, which sets VALUE from the axis N. PID in it differs
// in each round.
const textEnv = "KERNMETER_TEST_TEXT"

func BenchmarkStore(b *testing.B) {
	text := os.Getenv(textEnv)
	if text == "" {
		b.Skip("a fixture of the tests")
	}
	text = strings.ReplaceAll(text, "PID", strconv.Itoa(os.Getpid()))
	sources := harness.Files{
		"k.cl": text + "\nkernel void k(global int *x, int n) { *x = VALUE; }",
		"k.cu": text + "\n__global__ void k(int *x, int n) { *x = VALUE; }",
	}
	n := harness.Axis("n", 1, 2).Define("N")
	harness.Sweep(b, n, harness.Axis("block", 1, 2)).WithoutCacheAxis().Run(func(p harness.Point) harness.Case {
		shared := harness.Random[int32](1, 1)
		switch n.At(p) {
		case 96:
			shared[0]++
		case 97:
			panic("planted")
		case 98:
			b.Error("planted")
		case 99:
			b.Fatal("planted")
		}
		value := int32(n.At(p))
		return harness.Launch(sources, "k").Threads(1).Block(1).Args(harness.Out([]int32{value}), value)
	})
}

// BenchmarkMany loads a new kernel at each point, and fails unless its process changes.
func BenchmarkMany(b *testing.B) {
	if os.Getenv(textEnv) != "many" {
		b.Skip("a fixture of the tests")
	}
	n, seen := harness.Axis("n", 1), 0
	harness.Sweep(b, n).WithoutCacheAxis().Run(func(p harness.Point) harness.Case {
		if seen++; seen > 1050 {
			panic("one worker has loaded them all")
		}
		ptx := harness.Files{"k.ptx": fmt.Sprint(".entry k(.param .u64 x) {} // ", n.At(p))}
		return harness.Launch(ptx, "k").Threads(1).Block(1).Args(harness.Out([]int32{1}))
	})
}

func TestAWorkerMakesWayOnceItHasUnloadedManyKernels(t *testing.T) {
	values := make([]string, 1100)
	for i := range values {
		values[i] = strconv.Itoa(i + 1)
	}
	output := run(t, 0, "many", "-compile-for=sm_80 -bench=Many -axis=n="+strings.Join(values, ","))
	expect(t, output, map[string]int{"compiled 1,100 of 1,100 points": 1, "replaced": 0})
}

// run returns the output of a run that ends with this status.
func run(t *testing.T, status int, text, args string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), os.Args[0], append([]string{"-run=^$", "-benchtime=1x"}, strings.Fields(args)...)...)
	command.Env = append(os.Environ(), textEnv+"="+text, "KERNMETER_CACHE_SIZE=0")
	bytes, _ := command.CombinedOutput() // the status tells
	output := string(bytes)
	switch {
	case strings.Contains(output, "matches no device"):
		devicetest.Absent(t, "pipes", "Intel's runtime is not installed")
	case strings.Contains(output, "there is no NVRTC"):
		devicetest.Absent(t, "nvrtc", "there is no NVRTC")
	case command.ProcessState.ExitCode() != status:
		t.Fatalf("%s: got %v, want status %d\n%s", args, command.ProcessState, status, output)
	}
	return output
}

func expect(t *testing.T, output string, counts map[string]int) {
	t.Helper()
	for pattern, want := range counts {
		if got := len(regexp.MustCompile("(?m)"+pattern).FindAllString(output, -1)); got != want {
			t.Errorf("%s is there %d times, want %d, in:\n%s", pattern, got, want, output)
		}
	}
}

const intel = "-bench=. -device=opencl-intel0 "

func TestCompileFor(t *testing.T) {
	expect(t, run(t, 0, "#define VALUE N", "-compile-for=sm_90a,sm_80"), map[string]int{
		`^# note: cuda-sm_(90a|80): compiled 4 of 4 points`: 2, `^# compiler: BenchmarkStore/\S+ NVRTC 1`: 2, `^Benchmark|same code`: 0,
	})
	expect(t, run(t, 1, "#define VALUE N\nstatic_assert(N < 2 || __CUDA_ARCH__ >= 900, \"too old\");", "-bench=. -compile-for=sm_90a,sm_80"), map[string]int{
		`^--- FAIL: BenchmarkStore/dev=cuda-sm_80/n=2/.*too old`: 2, `^--- FAIL`: 2,
	})
	expect(t, run(t, 1, "#define VALUE N", "-compile-for=sm_11"), map[string]int{"does not compile for sm_11": 1})
}

func TestAnAxisThatChangesNoCodeIsTold(t *testing.T) {
	for _, args := range []string{"-compile-for=sm_80", intel} {
		expect(t, run(t, 0, "#define VALUE n + 0 * N", args), map[string]int{"Store: all the values of n compile to the same code": 1, "same code": 1})
	}
	expect(t, run(t, 1, "#if N == 3\n#error three\n#endif\n#define VALUE n", intel+"-axis=n=1,2,3"), map[string]int{"^--- FAIL": 2, "same code": 0})
}

func TestASourceThatChangesBetweenRoundsEndsTheRun(t *testing.T) {
	output := run(t, 2, "#define VALUE n // PID", intel+"-axis=n=1 -axis=block=1 -count=2")
	expect(t, output, map[string]int{"was changed during the run": 1, `^BenchmarkStore\S+\s+\d`: 1})
}

func TestASourceCannotOverrideAnAxis(t *testing.T) {
	for _, args := range []string{"-compile-for=sm_80", intel} {
		expect(t, run(t, 1, "#define N 2\n#define VALUE n", args), map[string]int{"^--- FAIL: .*/n=1/.*sets N, which this line would replace": 2, "^--- FAIL": 2})
	}
}

// Looking ahead calls the user's code early, and must blame no point for another's fault.
func TestFaultsStayWithTheirPointsWhileCompilingAhead(t *testing.T) {
	const text = "#define VALUE N\n#if N == 5\n#error planted\n#endif"
	expect(t, run(t, 1, text, intel+"-bench=Store///block=1 -axis=n=1,2,3,4,97,5,98,6,96,7,8,9,99,10"), map[string]int{
		`^Benchmark`: 9, `^--- FAIL: \S+/n=(97|5|98|99)/`: 4, `^--- FAIL: \S+/n=96/.*was changed`: 1, `^--- FAIL`: 5,
	})
}

func TestBuildTimeoutEndsADriversCompilation(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "never.h") // which nobody writes
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, run(t, 1, "#include \""+pipe+"\"", intel+"-bench=Store//n=1/block=1 -build-timeout=300ms"), map[string]int{
		`^--- FAIL: .*compiling did not end within 300ms \(-build-timeout\)`: 1,
	})
}
