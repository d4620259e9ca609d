package recorder_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
)

func runWith(t *testing.T, input []byte, words ...string) string {
	t.Helper()
	if _, err := exec.LookPath(words[0]); err != nil {
		devicetest.Absent(t, "nvcc", err.Error()) // which needs such a compiler too
	}
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", words, err, output)
	}
	return string(output)
}

func TestCUDADeclarationsAgreeWithTheHeaders(t *testing.T) {
	words := []string{"c++", "-std=c++17", "-fsyntax-only", "testdata/cuda_headers.cpp"}
	for _, header := range []string{"cupti.h", "crt/host_defines.h"} {
		var found []string
		for _, root := range []string{os.Getenv("CUDA_HOME"), filepath.Join(filepath.Dir(os.Getenv("KERNMETER_NVCC")), "..")} {
			paths, _ := filepath.Glob(filepath.Join(root, "targets/*/include", header)) // the pattern is sound
			found = append(found, paths...)
		}
		if found == nil {
			devicetest.Absent(t, "cupti", "there is no "+header+": run the test under scripts/with.sh nvcc and scripts/with.sh cupti")
		}
		words = append(words, "-I"+strings.TrimSuffix(found[0], header))
	}
	runWith(t, nil, words...)
}

func TestCUDAPartReadsCubinsAndFollowsPyTorchsBlocks(t *testing.T) {
	target, _ := toolkit.TargetNamed("sm_90")
	if err := toolkit.CheckCompiler(target); err != nil {
		devicetest.Absent(t, "nvrtc", err.Error())
	}
	built, err := toolkit.Compiler{}.Compile(device.Source{Language: device.CUDACpp, File: "k.cu", Text: `
__constant__ char table[4] = {7};
__device__ int zeros[3], *to_zeros = zeros;
extern "C" __global__ void k(char a, double *b, int4 c) { printf("%d", table[a] + zeros[c.x]++ + *to_zeros); }`}, target)
	if err != nil {
		t.Fatal(err)
	}

	// The allocator calls the profiler in another library, through a table that is read-only once it is loaded.
	const name = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
	const report = name + "(void *address, long size, long a, long b, short device)"
	folder := t.TempDir()
	library := func(file, text string, flags ...string) string {
		path := filepath.Join(folder, file)
		runWith(t, []byte(text), slices.Concat([]string{"cc", "-shared", "-fPIC", "-Wl,-z,relro,-z,now", "-o", path, "-xc", "-", "-xnone"}, flags)...)
		return path
	}
	profiler := library("libprofiler.so", "int puts(const char *); void "+report+` { puts("reported"); }`)
	allocator := library("liballocator.so", "void "+report+"; void give_block(void *address, long size) {"+name+"(address, size, 0, 0, 1); }", profiler)
	program := filepath.Join(folder, "program")
	runWith(t, nil, "cc", "-o", program, "testdata/cuda_parts.c", "src/cuda_cubin.c", "src/cuda_memory.c", "src/cuda_imports.c", allocator, "-pthread", "-ldl")

	want := `kernel k 0+1 8+8 16+16
constant table 4 7
variable zeros 12 0
100: 0+1048576
1048576: 0+1048576
1048577: none
reported
reported
reported
100: 0+1024 freed
1024: 1024+512
1536: 1024+512
reported
600: 512+512
700: 0+1048576
`
	if diff := cmp.Diff(want, runWith(t, built.Image, program)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
