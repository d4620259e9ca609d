package toolkit

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// onlyThese leaves no toolkit to be found but CUDA_HOME and those of a Python's packages.
func onlyThese(t *testing.T, home, packages string) {
	t.Helper()
	for _, name := range []string{"CUDA_PATH", "CONDA_PREFIX", "PATH", NVCCVariable, NVRTCVariable} {
		t.Setenv(name, "")
	}
	t.Setenv("CUDA_HOME", home)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	usePython(t, packages)
	system := systemRoots
	systemRoots = nil
	t.Cleanup(func() { systemRoots = system })
}

func wheels(t *testing.T) string {
	t.Helper()
	return folderWith(t,
		"nvidia/cu13/lib/libnvrtc.so.13", "", "nvidia/cu13/lib/libcupti.so.13", "",
		"nvidia/cu13/include/cuda_fp16.h", "", "nvidia/cu13/include/cuda.h", "#define CUDA_VERSION 13000",
		"nvidia/cuda_nvrtc/lib/libnvrtc.so.12", "", "nvidia/cuda_cupti/lib/libcupti.so.12", "",
		"nvidia/cuda_runtime/include/cuda_fp16.h", "", "nvidia/cuda_runtime/include/cuda.h", "#define CUDA_VERSION 12080")
}

func TestPipsWheelsAreFoundWithTheirOwnHeaders(t *testing.T) {
	packages := wheels(t)
	onlyThese(t, "", packages)
	in := func(name string) string { return filepath.Join(packages, "nvidia", name) }
	if got := nvrtcPaths()[:2]; !slices.Equal(got, []string{in("cu13/lib/libnvrtc.so.13"), in("cuda_nvrtc/lib/libnvrtc.so.12")}) {
		t.Errorf("NVRTC is looked for in %q", got)
	}
	for want, v := range map[string]toolVersion{"cu13/include": {major: 13}, "cuda_runtime/include": {major: 12, minor: 4}} {
		if got := includeFolders("libnvrtc.so", v); len(got) == 0 || got[0] != in(want) {
			t.Errorf("NVRTC %v gets the headers in %q, want %s", v, got, want)
		}
	}
	if got := includeFolders("libnvrtc.so", toolVersion{major: 14}); got != nil {
		t.Errorf("an NVRTC borrows the headers of another major version, in %q", got)
	}
}

func TestChoiceOfCUPTI(t *testing.T) {
	packages, home := wheels(t), folderWith(t, "extras/CUPTI/lib64/libcupti.so.12", "")
	for _, test := range []struct {
		home               string
		driver, capability int
		want               string
	}{
		{"", 13000, 90, "cu13"},
		{home, 13000, 90, "extras"},
		{"", 12080, 90, "cuda_cupti"},
		{"", 13000, 70, "cuda_cupti"},
	} {
		onlyThese(t, test.home, packages)
		if paths, _ := CUPTIPaths(test.driver, test.capability); !strings.Contains(paths[0], test.want) {
			t.Errorf("%+v: got %q", test, paths)
		}
	}
	onlyThese(t, filepath.Join(packages, "nvidia/cu13"), "")
	if _, err := CUPTIPaths(13000, 70); !strings.Contains(err.Error(), "a CUDA 12 toolkit") || !strings.Contains(err.Error(), "nvidia-cuda-cupti-cu12") {
		t.Errorf("a V100 with only CUDA 13 is told: %v", err)
	}
}

func TestAFatBinarysMemberIsTheOneThatTheCardWouldRun(t *testing.T) {
	// fat makes a fat binary whose members hold their own names.
	fat := func(names string) []byte {
		var members []byte
		for name := range strings.FieldsSeq(names) {
			header := make([]byte, 64)
			header[0] = map[bool]byte{true: 1, false: 2}[strings.HasPrefix(name, "compute")]
			le.PutUint32(header[4:], 64)
			le.PutUint64(header[8:], uint64(len(name)))
			le.PutUint32(header[28:], uint32(capabilityOf(name)))
			le.PutUint64(header[40:], map[bool]uint64{true: 0x100000}[strings.HasSuffix(name, "a")])
			members = slices.Concat(members, header, []byte(name))
		}
		return slices.Concat(le.AppendUint64([]byte{0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0}, uint64(len(members))), members)
	}
	for _, test := range [][3]string{
		{"sm_70 sm_80 sm_86 sm_90", "sm_89", "sm_86"},
		{"sm_70 compute_75 compute_80 sm_90a", "sm_100a", "compute_80"},
		{"sm_90 compute_90", "sm_90a", "sm_90"},
		{"sm_100a sm_100", "sm_103a", "sm_100"},
		{"sm_80 compute_90a", "sm_100a", "it holds no code for sm_100a; it has sm_80, compute_90a"},
	} {
		member, err := fatMember(fat(test[0]), test[1])
		if got := string(member); got != test[2] && (err == nil || err.Error() != test[2]) {
			t.Errorf("%s on %s: got %q, %v", test[0], test[1], got, err)
		}
	}
}
