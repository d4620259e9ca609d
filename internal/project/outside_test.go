package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantCharts(t *testing.T, dir, benchmark string) {
	t.Helper()
	charts, _ := filepath.Glob(filepath.Join(dir, "plots", "*.svg"))
	if len(charts) == 0 || !strings.Contains(read(t, dir, "plots", "summary.csv"), benchmark+"/dev=host/") {
		t.Errorf("no charts and summary of %s in %s", benchmark, dir)
	}
}

func needCheckout(t *testing.T) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil || testing.Short() {
		t.Skip("it builds everything again, from a git checkout")
	}
}

// TestFromAnotherModule follows docs/tutorial.md: a module elsewhere clones this one,
// benchmarks a kernel of its own and plots it.
func TestFromAnotherModule(t *testing.T) {
	needCheckout(t)
	here, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	work := t.TempDir()
	mine := filepath.Join(work, "mine")
	run(t, work, "git", "clone", "--quiet", "file://"+here, "kernmeter")
	if err := os.CopyFS(mine, os.DirFS(filepath.Join(root, "bench/examples/matmul"))); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOBIN", work)
	t.Setenv("CGO_ENABLED", "0")              // as make dist has it, so that the two compile the dependencies once
	t.Setenv("GOFLAGS", "-mod=mod -trimpath") // the second lets one run's build serve the next
	run(t, filepath.Join(work, "kernmeter"), "go", "install", "./cmd/benchplot")
	run(t, mine, "go", "mod", "init", "example.com/mine")
	run(t, mine, "go", "mod", "edit", "-replace", module+"=../kernmeter")
	write(t, mine, "go.sum", read(t, root, "go.sum"))
	run(t, mine, "go", "test", "-run", "^$", "-bench", ".", ".", "-axis", "n=32,64", "-device", "host", "-out", "results/run.txt")
	run(t, mine, filepath.Join(work, "benchplot"), "results/")
	wantCharts(t, mine, "Matmul")
	if !strings.Contains(strings.ToLower(read(t, mine, "plots", "index.html")), "roofline") {
		t.Error("stated operations gave no roofline")
	}
}

// TestDistArchive runs the three everyday commands where there is no source, and no Go.
func TestDistArchive(t *testing.T) {
	needCheckout(t)
	run(t, root, "make", "dist")
	host := strings.Fields(run(t, root, "go", "env", "GOOS", "GOARCH"))
	archive, err := filepath.Abs(filepath.Join(root, "dist", "kernmeter-"+strings.Join(host, "-")+".tar.gz"))
	if err != nil {
		t.Fatal(err)
	}
	work := t.TempDir()
	run(t, work, "tar", "-xzf", archive)
	for _, file := range []string{"LICENSE", "README.md", "docs/spec.md", "licenses/golang.org/x/perf/LICENSE"} {
		if read(t, work, "dist", file) == "" {
			t.Errorf("the archive's %s is empty", file)
		}
	}
	bench := func(args ...string) {
		run(t, work, "env", append([]string{"PATH=", "dist/bench", "-bench", "Copy", "-axis", "n=1Ki,4Ki", "-benchtime", "3x"}, args...)...)
	}
	bench("-device", "host")
	run(t, work, "env", "PATH=", "dist/benchplot", "results/")
	wantCharts(t, work, "Copy")

	// A run on one device and a run on all compare row by row.
	bench("-device", "host", "-out", "old.txt")
	bench("-out", "new.txt")
	table := run(t, root, "go", "tool", "benchstat", filepath.Join(work, "old.txt"), filepath.Join(work, "new.txt"))
	var compared int
	for line := range strings.Lines(table) {
		if strings.HasPrefix(line, "Copy/dev=host/") && strings.Contains(line, "(p=") {
			compared++
		}
	}
	if compared != 8 || strings.Contains(table, ".txt:") { // two sizes, cold and hot, in two units
		t.Errorf("benchstat compared %d rows of the host:\n%s", compared, table)
	}
}
