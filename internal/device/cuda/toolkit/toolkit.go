// Package toolkit finds CUDA toolkits and compiles with them. It needs no card and
// no driver.
package toolkit

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device/dl"
)

// Fix is the advice for a machine without a toolkit.
const Fix = "install the CUDA toolkit, or set CUDA_HOME to it"

const oldestMajor, newestMajor = 12, 15

// roots lists where a toolkit may be, the user's choice first.
func roots() []string {
	found := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX")}
	if nvcc, err := exec.LookPath("nvcc"); err == nil {
		found = append(found, filepath.Dir(filepath.Dir(nvcc)))
	}
	return slices.DeleteFunc(append(found, "/usr/local/cuda", "/opt/cuda", "/usr"), func(root string) bool { return root == "" })
}

// inToolkits returns the files of this name in the given folders of any toolkit.
func inToolkits(name string, folders ...string) (paths []string) {
	for _, root := range roots() {
		for _, folder := range folders {
			path := filepath.Join(root, folder, name)
			if _, err := os.Stat(path); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// Open loads the newest major version of a library that a driver supports: what a
// newer NVRTC makes, the driver would refuse. Driver is as in [device.Target].
func Open(name string, driver int) (*dl.Library, error) {
	var candidates []string
	for major := cmp.Or(driver/1000, newestMajor); major >= oldestMajor; major-- {
		file := fmt.Sprintf("%s.so.%d", name, major)
		candidates = append(append(candidates, inToolkits(file, "lib64", "lib", "extras/CUPTI/lib64")...), file)
	}
	return dl.Open(candidates...)
}

// toolkitIncludes returns the compiler options that find the toolkit's headers.
func toolkitIncludes() []string {
	found := inToolkits("cuda_fp16.h", "include", "targets/x86_64-linux/include", "targets/sbsa-linux/include")
	if found == nil {
		return nil
	}
	folder := filepath.Dir(found[0])
	return []string{"-I" + folder, "-I" + filepath.Join(folder, "cccl")}
}
