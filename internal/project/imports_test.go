package project

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/kernmeter/kernmeter"
	root   = "../.."
)

// run runs a command in dir, and returns all that it printed.
func run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), name, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// mayImport says what of the module each part may import, outside its tests. A name
// that ends in a slash stands for all below it, and the first rule that fits applies.
var mayImport = []struct {
	part    string
	imports []string
}{
	{"bench/", []string{"kernels/", "harness"}},
	{"kernels/", []string{"harness"}},
	{"harness", []string{"harness/internal/supervise", "internal/gotest", "internal/worker", "internal/space", "internal/workload", "internal/device", "internal/raw"}},
	{"harness/gorgonia", []string{"harness"}},
	{"internal/workload", []string{"internal/device", "internal/kernelfile", "internal/machine", "internal/raw"}},
	{"internal/measure", []string{"internal/workload", "internal/device", "internal/device/builtin", "internal/profile", "internal/machine", "internal/raw"}},
	{"internal/profile", []string{"internal/record", "internal/device"}},
	{"internal/kernelfile", []string{"internal/device", "internal/machine"}},
	{"internal/device", nil},
	{"internal/device/backends", []string{"internal/device/"}},
	{"internal/device/", []string{"internal/device", "internal/device/dl", "internal/device/cuda/toolkit", "internal/device/opencl/icd", "internal/kernelfile", "internal/machine", "internal/raw"}},
	{"cmd/benchplot", []string{"internal/"}},
	{"internal/", []string{"internal/"}},
}

var mayBeUnsafe = []string{"internal/device/", "internal/raw"}

func within(path string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool {
		return path == part || strings.HasSuffix(part, "/") && strings.HasPrefix(path+"/", part)
	})
}

func allowed(importer, imported string) bool {
	imported, ours := strings.CutPrefix(imported, module+"/")
	if !ours {
		return !strings.HasPrefix(imported, "gorgonia.org/") && (imported != "unsafe" || within(importer, mayBeUnsafe...))
	}
	for _, rule := range mayImport {
		if within(importer, rule.part) {
			return within(imported, rule.imports...)
		}
	}
	return false
}

func TestImportsRunOneWay(t *testing.T) {
	// The suite is all test files, and must get by with the public API.
	const format = `{{.ImportPath}} {{join .Imports " "}} {{if eq .Name "bench"}}{{join .TestImports " "}}{{end}}`
	for line := range strings.Lines(run(t, root, "go", "list", "-f", format, "./...")) {
		fields := strings.Fields(line)
		importer, ours := strings.CutPrefix(fields[0], module+"/")
		for _, imported := range fields[1:] {
			if ours && !allowed(importer, imported) {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
}

func TestTheRulesBite(t *testing.T) {
	for importer, imported := range map[string]string{
		"internal/device/cuda": module + "/kernels/halve",
		"internal/measure":     module + "/internal/device/cuda",
		"internal/analysis":     module + "/harness",
		"kernels/halve":        "unsafe",
		"bench":                "gorgonia.org/cu",
	} {
		if allowed(importer, imported) {
			t.Errorf("%s may import %s", importer, imported)
		}
	}
}
