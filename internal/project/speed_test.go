package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kernmeter/kernmeter/internal/machine"
)

// These benchmarks measure the harness itself, for docs/results.md. Run them with -benchtime 1x.

// build returns the path of a package's test binary.
func build(b *testing.B, pkg string) string {
	b.Helper()
	binary := filepath.Join(b.TempDir(), "bench")
	if output, err := exec.CommandContext(b.Context(), "go", "test", "-c", "-o", binary, filepath.Join(root, pkg)).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return binary
}

func devicesOf(b *testing.B, binary string) []string {
	b.Helper()
	listed, _ := benchmark(b, binary, "-list-devices")
	return regexp.MustCompile(`(?m)^(host|cuda\d+|opencl-[a-z]+\d+)\b`).FindAllString(listed, -1)
}

// benchmark runs a test binary, and returns its output and the most bytes that any of its processes held.
func benchmark(b *testing.B, binary string, args ...string) (output string, peak int64) {
	b.Helper()
	command := exec.CommandContext(b.Context(), binary, append([]string{"-run=^$", "-out="}, args...)...)
	printed, err := command.CombinedOutput()
	if err != nil {
		b.Fatalf("%v\n%s", err, printed)
	}
	usage, _ := command.ProcessState.SysUsage().(*syscall.Rusage)
	if peak = usage.Maxrss; runtime.GOOS == "linux" {
		peak <<= 10
	}
	return string(printed), peak
}

// forgetKernels gives later commands empty caches, and the same runtimes.
func forgetKernels(b *testing.B) {
	b.Helper()
	runtimes := filepath.Join(machine.CacheDir(), "runtimes")
	b.Setenv("XDG_CACHE_HOME", b.TempDir())
	b.Setenv("CUDA_CACHE_PATH", b.TempDir())
	if err := os.Mkdir(machine.CacheDir(), 0o700); err != nil {
		b.Skip("the cache folder cannot be replaced here: ", err)
	}
	if err := os.Symlink(runtimes, filepath.Join(machine.CacheDir(), "runtimes")); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkSuiteWithNothingCompiled(b *testing.B) {
	binary := build(b, "bench")
	for b.Loop() {
		forgetKernels(b)
		output, peak := benchmark(b, binary, "-bench=.")
		b.ReportMetric(float64(strings.Count(output, "\nBenchmark")), "points")
		b.ReportMetric(float64(peak), "peak-B")
	}
}

// BenchmarkHostMemory gives the peak over the size of the arrays: an input and an output of 1 GiB each.
func BenchmarkHostMemory(b *testing.B) {
	binary := build(b, "bench")
	for _, id := range devicesOf(b, binary) {
		b.Run(id, func(b *testing.B) {
			for b.Loop() {
				output, peak := benchmark(b, binary, "-bench=Halve//kernel=direct/cache=cold//block=256", "-axis=n=2^28", "-device="+id)
				if !strings.Contains(output, "\nBenchmark") {
					b.Skip(output)
				}
				b.ReportMetric(float64(peak)/(2<<30), "times")
			}
		})
	}
}

func needCard(b *testing.B, binary string) {
	b.Helper()
	if !slices.Contains(devicesOf(b, binary), "cuda0") {
		b.Skip("there is no CUDA card")
	}
}

func BenchmarkRoundsOnACard(b *testing.B) {
	binary := build(b, "bench")
	needCard(b, binary)
	for name, args := range map[string][]string{
		"points=4/rounds=6":   {"-count=6", "-bench=Halve//kernel=direct/cache=cold/n=(65536|4194304|268435456)$/block=256|Calibrate//spin=10000$"},
		"points=60/rounds=10": {"-count=10", "-bench=Halve//kernel=shared/cache=cold"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				benchmark(b, binary, append(args, "-device=cuda0")...)
			}
		})
	}
}

func BenchmarkSearchOnACard(b *testing.B) {
	binary := build(b, "bench/examples/gemm")
	needCard(b, binary)
	for b.Loop() {
		forgetKernels(b)
		output, _ := benchmark(b, binary, "-bench=.", "-budget=15s", "-seed=1", "-device=cuda0", "-v")
		b.ReportMetric(float64(strings.Count(output, "\n# try: ")), "tries")
	}
}
