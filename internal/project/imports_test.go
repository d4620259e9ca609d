package project

import (
	"os/exec"
	"path"
	"regexp"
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

// layers lists the module's parts from the top down. A part is a folder with all below
// it, and may import only itself and the parts of later layers.
var layers = [][]string{
	{"bench"},
	{"kernels"},
	{"harness", "cmd", "internal/tools", "internal/project", "scripts"},
	{"internal/capture"},
	{"internal/gotest", "internal/spec"},
	{"internal/python"},
	{"internal/runner", "internal/console", "internal/plot"},
	{"internal/worker", "internal/analysis"},
	{"internal/verify"},
	{"internal/measure", "internal/space", "internal/search"},
	{"internal/workload", "internal/profile", "internal/compile", "internal/hotspot"},
	{"internal/device/backends", "internal/analysis/diagnosis"},
	{"internal/device/cuda", "internal/device/opencl", "internal/device/host", "internal/device/nvml", "internal/device/devicetest"},
	{"internal/device/builtin"},
	{"internal/source", "internal/sourcetext"},
	{"internal/signature"},
	{"internal/device", "internal/record"},
	{"internal/cli", "internal/counter", "internal/npy", "internal/origin", "internal/pattern", "internal/quantity", "internal/lists", "internal/raw", "internal/smallfloat", "internal/browsertest"},
	{"internal/machine"},
}

// onlyFor lists, for some imports, the only parts that may have them.
var onlyFor = map[string][]string{
	"internal":                 {"harness", "cmd", "internal"},
	"internal/device/backends": {"internal/runner", "internal/worker", "internal/compile", "internal/python", "internal/spec"},
	"internal/device/cuda":     {"internal/device", "internal/tools", "internal/capture"},
	"internal/device/opencl":   {"internal/device"},
	"internal/device/host":     {"internal/device"},
	"unsafe":                   {"internal/device", "internal/raw", "cmd/libkernmeter"},
	"gorgonia.org":             nil, // but behind its build tag
	// Beside the front end, only what serves tests may import package testing.
	"testing": {"harness", "internal/gotest", "internal/device/devicetest", "internal/analysis/analysistest", "internal/browsertest", "bench"},
}

// withoutDevices are the parts that import no device code, so that benchplot builds for any system.
var withoutDevices = []string{"cmd/benchplot", "internal/plot", "internal/console", "internal/analysis", "internal/record", "internal/search"}

func within(path string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.HasPrefix(path+"/", part+"/") })
}

// partOf returns the part that holds a package, and its layer.
func partOf(path string) (part string, layer int) {
	for i, parts := range layers {
		for _, p := range parts {
			if within(path, p) && len(p) > len(part) {
				part, layer = p, i
			}
		}
	}
	return part, layer
}

func allowed(importer, imported string) bool {
	imported, ours := strings.CutPrefix(imported, module+"/")
	for part, importers := range onlyFor {
		if within(imported, part) && (ours || part != "internal") && imported != "testing/fstest" && !within(importer, importers...) {
			return false
		}
	}
	from, fromLayer := partOf(importer)
	to, toLayer := partOf(imported)
	switch {
	case !ours:
		return true
	case from == "", within(importer, withoutDevices...) && within(imported, "internal/device", "internal/runner", "internal/worker"):
		return false
	}
	return from == to || toLayer > fromLayer
}

func TestImportsRunOneWay(t *testing.T) {
	// The suite is all test files, and must get by with the public API.
	const format = `{{.ImportPath}} {{join .Imports " "}} {{if eq .Name "bench"}}{{join .TestImports " "}}{{end}}`
	layout := read(t, root, "docs", "layout.md")
	for line := range strings.Lines(run(t, root, "go", "list", "-f", format, "./...")) {
		fields := strings.Fields(line)
		importer, ours := strings.CutPrefix(fields[0], module+"/")
		if !ours {
			continue
		}
		for _, imported := range fields[1:] {
			if !allowed(importer, imported) {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
		if !within(importer, "bench", "kernels") && !strings.Contains(layout, path.Base(importer)+"/`") {
			t.Errorf("docs/layout.md does not show %s", importer)
		}
	}
}

func TestTheRulesBite(t *testing.T) {
	for importer, imported := range map[string]string{
		"internal/device/cuda": module + "/kernels/halve",
		"internal/device/host": module + "/internal/device/opencl",
		"internal/measure":     module + "/internal/device/cuda",
		"internal/analysis":    module + "/internal/device",
		"internal/worker":      module + "/internal/runner",
		"internal/new":         module + "/internal/raw",
		"internal/runner":      "testing",
		"kernels/pipe":         module + "/internal/raw",
		"kernels/halve":        "unsafe",
		"bench":                "gorgonia.org/cu",
	} {
		if allowed(importer, imported) {
			t.Errorf("%s may import %s", importer, imported)
		}
	}
}

// eachSource calls visit with the text of each Go file outside tests.
func eachSource(t *testing.T, visit func(file, text string)) {
	t.Helper()
	const format = `{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}`
	for file := range strings.FieldsSeq(run(t, root, "go", "list", "-f", format, "./...")) {
		if file, ours := strings.CutPrefix(file, module+"/"); ours {
			visit(file, read(t, root, file))
		}
	}
}

func TestWhatOnlyOnePartKnows(t *testing.T) {
	commandLine := regexp.MustCompile(`\bflag\.(CommandLine|Parse|Lookup|Visit|Set|Var|String|Bool|Int)\w*\b[(.,]`)
	whichAPI := regexp.MustCompile(`\bdevice\.(CUDA|OpenCL)\b`)
	eachSource(t, func(file, text string) {
		if commandLine.MatchString(text) && !within(file, "internal/gotest") {
			t.Errorf("%s touches the global flags", file)
		}
		if whichAPI.MatchString(text) && !within(file, "internal/device") {
			t.Errorf("%s asks whether a device is CUDA or OpenCL", file)
		}
	})
}
