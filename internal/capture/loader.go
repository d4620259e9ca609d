package capture

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kernmeter/kernmeter/internal/machine"
)

var loaderInList = regexp.MustCompile(`(?m)^\s*libOpenCL\S* => (.+) \(0x`)

// loaderWithoutLayers returns the OpenCL loader that a program is linked to, if that takes no layers, as
// the CUDA toolkit's does not. It would ignore the recorder without a word.
func loaderWithoutLayers(ctx context.Context, program string) string {
	file, err := elf.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	libraries, _ := file.ImportedLibraries() // a static program has none
	if !slices.ContainsFunc(libraries, func(name string) bool { return strings.HasPrefix(name, "libOpenCL") }) {
		return ""
	}
	path, _ := filepath.Abs(program)                          // ldd would take a leading - for an option
	list, _ := exec.CommandContext(ctx, "ldd", path).Output() // without it, nothing is known
	if match := loaderInList.FindSubmatch(list); match != nil && !takesLayers(string(match[1])) {
		return string(match[1])
	}
	return ""
}

func takesLayers(loader string) bool {
	code, _ := os.ReadFile(loader) // one that is missing takes none
	return bytes.Contains(code, []byte("OPENCL_LAYERS"))
}

// otherLoader says how to give a program a loader with layers, with one that is here if possible.
func otherLoader() string {
	const name = "libOpenCL.so.1"
	loaders, _ := filepath.Glob("/usr/lib/*64-linux-gnu/" + name) // the pattern is sound
	loaders = append(loaders, "/usr/lib64/"+name, "/usr/lib/"+name, filepath.Join(machine.CacheDir(), "runtimes/lib", name))
	if at := slices.IndexFunc(loaders, takesLayers); at >= 0 {
		return fmt.Sprintf("run the program as: env LD_PRELOAD=%s COMMAND...", shellescape.Quote(loaders[at]))
	}
	return "install ocl-icd 2.3 or later, and have the program load its " + name
}

// whyNoLaunches explains an empty profile, where no loader is known to be at fault.
func whyNoLaunches(sawOpenCL bool) string {
	if sawOpenCL {
		return "no kernel was launched"
	}
	return "no launch was seen. If the program does use OpenCL, its loader may lack the layers that capture needs; " + otherLoader()
}
