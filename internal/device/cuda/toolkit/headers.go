package toolkit

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

//go:embed include
var includeFiles embed.FS

// standardHeaders stand in for the headers that kernels commonly include and NVRTC
// lacks. It has their functions built in. Those that only host code uses are empty, so
// that a kernel which merely includes one stays on the quick path.
var standardHeaders = func() map[string]string {
	headers := map[string]string{}
	for name := range strings.FieldsSeq(`stdio.h cstdio assert.h cassert string.h cstring stdbool.h time.h ctime unistd.h
		iostream vector string cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h cublas_v2.h cublasLt.h`) {
		headers[name] = ""
	}
	files, _ := fs.Glob(includeFiles, "include/*") // the pattern is sound
	for _, file := range files {
		text, _ := includeFiles.ReadFile(file) // it has just been listed
		headers[path.Base(file)] = string(text)
	}
	for name, others := range map[string]string{
		"stdint.h": "cstdint inttypes.h", "limits.h": "climits", "float.h": "cfloat", "math.h": "cmath algorithm",
		"stdlib.h": "cstdlib stddef.h cstddef sys/types.h",
	} {
		for other := range strings.FieldsSeq(others) {
			headers[other] = "#include <" + name + ">\n"
		}
	}
	return headers
}()

// prelude is what nvcc has every source see, with no #include.
const prelude = "kernmeter-prelude.h"
