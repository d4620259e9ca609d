package toolkit

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// TritonPTX returns the PTX from which Triton made a kernel's cubin, or "" if its caches do not have it.
func TritonPTX(kernel string, cubin []byte) string {
	home, _ := os.UserHomeDir() // without one, that cache is not found
	inductors, _ := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("TORCHINDUCTOR_CACHE_DIR"), filepath.Join(os.TempDir(), "torchinductor_*")), "triton", "*"))
	for _, cache := range append([]string{os.Getenv("TRITON_CACHE_DIR"), filepath.Join(cmp.Or(os.Getenv("TRITON_HOME"), home), ".triton", "cache")}, inductors...) {
		builds, _ := os.ReadDir(cache)
		for _, build := range builds {
			name := filepath.Join(cache, build.Name(), kernel+".cubin")
			if info, err := os.Stat(name); err != nil || info.Size() != int64(len(cubin)) {
				continue
			}
			if kept, _ := os.ReadFile(name); bytes.Equal(kept, cubin) {
				ptx, _ := os.ReadFile(strings.TrimSuffix(name, "cubin") + "ptx")
				return string(ptx)
			}
		}
	}
	return ""
}
