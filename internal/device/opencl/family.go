package opencl

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"
)

// The families whose runtimes need something of their own.
const (
	familyApple    = "opencl-apple"
	familyIntelCPU = "opencl-intel"
	familyIntelGPU = "opencl-intelgpu"
	familyNVIDIA   = "opencl-nvidia"
	familyOclgrind = "opencl-oclgrind"
)

// families recognises a runtime by part of its library's or platform's name, in
// lower case. The first match counts. Intel's three runtimes drive different
// hardware, so one must not pass for a second copy of another.
var families = []struct{ family, library, platform string }{
	{familyNVIDIA, "nvidia", "nvidia"},
	{familyOclgrind, "oclgrind", "oclgrind"},
	{"opencl-pocl", "pocl", "portable computing language"},
	{familyIntelGPU, "igdrcl", "graphics"},
	{"opencl-intelfpga", "intelocl_emu", "fpga emulation"},
	{familyIntelCPU, "intelocl", "intel"},
	{"opencl-amd", "amdocl", "amd accelerated"},
	{"opencl-rusticl", "rusticl", "rusticl"},
	{"opencl-clover", "mesaopencl", "clover"},
}

func familyOfLibrary(path string) string {
	name := strings.ToLower(filepath.Base(path))
	for _, f := range families {
		if strings.Contains(name, f.library) {
			return f.family
		}
	}
	return ""
}

var letters = regexp.MustCompile(`[a-z]+`)

// familyOfPlatform names an unknown platform by its first word, without digits,
// which would run into the device's number.
func familyOfPlatform(name string) string {
	name = strings.ToLower(name)
	for _, f := range families {
		if strings.Contains(name, f.platform) {
			return f.family
		}
	}
	return "opencl-" + cmp.Or(letters.FindString(name), "other")
}
