package capture

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/signature"
)

var (
	// A parameter in Triton's IR is %name: type, and the name is a number before Triton 3.5.
	tritonParam = regexp.MustCompile(`%(\w+): (!tt\.ptr<)?(!?[\w.]+)`)
	tritonTypes = map[string]string{
		"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64", "f8E4M3FN": "float8_e4m3", "f8E5M2": "float8_e5m2",
		"i1": "uint8", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64",
	}
)

// tritonParams adds names and types to the parameters of a kernel that is in Triton's cache, where
// its IR lies beside its cubin.
func tritonParams(recorded device.Binary, params []device.Param) []device.Param {
	home, _ := os.UserHomeDir() // without one there is no cache
	cache := cmp.Or(os.Getenv("TRITON_CACHE_DIR"), filepath.Join(cmp.Or(os.Getenv("TRITON_HOME"), home), ".triton", "cache"))
	if fileName(recorded.Entry, "") != recorded.Entry {
		return params
	}
	cubins, _ := fs.Glob(os.DirFS(cache), "*/"+recorded.Entry+".cubin") // the name is plain
	for _, cubin := range cubins {
		path := filepath.Join(cache, cubin)
		if image, _ := os.ReadFile(path); len(image) > 0 && bytes.HasPrefix(recorded.Image, image) {
			ir, _ := os.ReadFile(strings.TrimSuffix(path, ".cubin") + ".ttir") // without it nothing is added
			return withTritonSignature(params, string(ir))
		}
	}
	return params
}

// withTritonSignature leaves the parameters as they are unless the IR's agree in their sizes.
// Triton adds some of its own at the end.
func withTritonSignature(params []device.Param, ir string) []device.Param {
	_, header, _ := strings.Cut(ir, "tt.func public @")
	header, _, _ = strings.Cut(header, "\n")
	named := slices.Clone(params)
	for i, match := range tritonParam.FindAllStringSubmatch(header, -1) {
		if i >= len(params) {
			return params
		}
		p := params[i]
		if element, known := tritonTypes[match[3]]; known {
			p = signature.ParseParam(signature.NameInCUDA(element)+strings.Repeat("*", min(len(match[2]), 1)), device.CUDACpp)
		}
		if p.Pointer {
			p.Size = 8
		}
		if p.Size != params[i].Size {
			return params
		}
		named[i] = p
		named[i].Name = match[1]
	}
	return named
}
