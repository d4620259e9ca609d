package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device/devicetest"
)

var archive = flag.String("archive", "", "run the manual with the programs in this `file` from make dist")

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	fileName  = regexp.MustCompile(`^(?://|#) (\S+\.\w+)\n`)
)

// TestTheManual runs the page's commands where there is no Go. A block that starts with a
// file's name is that file.
func TestTheManual(t *testing.T) {
	inFolder(t)
	bin, program := t.TempDir(), binary
	shell := func(program string, args ...string) string {
		t.Helper()
		output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", args, err, output)
		}
		return string(output)
	}
	if *archive == "" {
		shell("go", "-C", root, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, "./cmd/benchplot")
	} else {
		shell("tar", "-xzf", *archive, "-C", bin, "--strip-components=1")
		if program = filepath.Join(bin, "dist-kernmeter"); os.Rename(filepath.Join(bin, "kernmeter"), program) != nil {
			t.Fatal("the archive has no kernmeter")
		}
	}
	// One device, one round and short samples keep it quick.
	write(t, filepath.Join(bin, "kernmeter"), "#!/bin/sh\n[ $1 = run ] && set -- -count=1 -out= \"$@\" -benchtime=2x -axis cache=hot\ncase $* in *-against*) set -- \"$@\" -decide-over=off; esac\nexec '"+program+"' \"$@\" -device "+firstDevice())
	python := pythonWithPandas()
	for _, tool := range []string{"cp", "mkdir"} {
		path, _ := exec.LookPath(tool)
		if err := os.Symlink(path, filepath.Join(bin, tool)); err != nil {
			t.Fatal(err)
		}
	}
	// PoCL links kernels with the system's linker.
	if linker, err := exec.LookPath("ld"); err == nil {
		_ = os.Symlink(linker, filepath.Join(bin, "ld")) // a runtime that needs it will say so
	}
	t.Setenv("PATH", bin)
	var printed strings.Builder
	for _, block := range codeBlock.FindAllStringSubmatch(read(t, root, "docs/command.md"), -1) {
		switch name := fileName.FindStringSubmatch(block[2]); {
		case name != nil:
			write(t, name[1], block[2])
		case block[1] == "sh":
			printed.WriteString(shell("/bin/sh", "-ec", block[2]))
		case block[1] == "python":
			t.Run("python", func(t *testing.T) {
				if python == "" {
					devicetest.Absent(t, "pandas", "there is no Python with pandas")
				}
				output, err := exec.CommandContext(t.Context(), python, "-c", block[2]).CombinedOutput()
				if !regexp.MustCompile(firstDevice() + ` +64 +[\d.e+]+\n +256 +\d`).Match(output) {
					t.Errorf("%v\n%s", err, output)
				}
			})
		}
	}
	if !strings.Contains(printed.String(), "verified 6 points") || samples(read(t, "results/scale.txt")) != 6 || samples(read(t, "old.txt")) != 6 ||
		!strings.Contains(read(t, "plots/index.html"), "Scale") {
		t.Error(&printed)
	}
}

// pythonWithPandas also tries the system's own, which a version manager may hide.
func pythonWithPandas() string {
	const script = "import importlib.util, sys; assert importlib.util.find_spec('pandas'); print(sys.executable)"
	for _, python := range []string{"/usr/bin/python3", "python3"} {
		if path, err := exec.Command(python, "-c", script).Output(); err == nil {
			return strings.TrimSpace(string(path))
		}
	}
	return ""
}
