package releases

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// apidiff runs that command in dir. The tag and CUDA's headers bring in harness/gorgonia.
func apidiff(t *testing.T, dir string, args ...string) string {
	t.Helper()
	tool := current.build(t, "apidiff", "build", "-ldflags=-s", "golang.org/x/exp/cmd/apidiff")
	with := filepath.Join(current.dir, "scripts", "with.sh")
	return run(t, dir, with, append([]string{"cuda-headers", "env", "GOFLAGS=-tags=gorgonia " + goFlags, tool}, args...)...)
}

// incompatibleChanges lists what could break a program that moves from one tree's public
// packages to another's.
func incompatibleChanges(t *testing.T, from, to string) (changes []string) {
	t.Helper()
	api := filepath.Join(t.TempDir(), "api")
	apidiff(t, from, "-m", "-w", api, module)
	for line := range strings.Lines(apidiff(t, to, "-m", "-incompatible", api, module)) {
		if change, ok := strings.CutPrefix(line, "- "); ok && !onlyWidens(strings.TrimSpace(change)) {
			changes = append(changes, strings.TrimSpace(change))
		}
	}
	return changes
}

var typeChange = regexp.MustCompile(`changed from (\w+\[\w+) \w+(\].*) to (\w+\[\w+) any(\].*)$`)

// onlyWidens reports whether a change lets the one type parameter be any type, and does
// no more. Every instance that compiled still does, but apidiff does not know that.
func onlyWidens(change string) bool {
	m := typeChange.FindStringSubmatch(change)
	return m != nil && m[1] == m[3] && m[2] == m[4]
}

func TestExportedAPIIsCompatible(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release *tree) {
		for _, change := range incompatibleChanges(t, release.dir, current.dir) {
			t.Error(change)
		}
	})
}

func TestAPICheckFindsBreaks(t *testing.T) {
	needEnabled(t)
	newModule := func(files map[string]string) string {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "go.mod"), "module "+module+"\n\ngo 1.26\n")
		for name, text := range files {
			write(t, filepath.Join(dir, name), text)
		}
		return dir
	}
	from := newModule(map[string]string{
		"api.go": "package api\nfunc Kept() {}\nfunc Removed() {}\nfunc Changed(int) {}\n" +
			"type N interface{ ~int }\nfunc Wider[T N](T) {}\nfunc Narrower[T any](T) {}\nfunc WiderChanged[T N](T) {}\n",
		"tagged.go": "//go:build gorgonia\n\npackage api\nfunc Tagged() {}\n",
	})
	to := newModule(map[string]string{"api.go": "package api\nfunc Kept() {}\nfunc Added() {}\nfunc Changed(string) {}\n" +
		"type N interface{ ~int }\nfunc Wider[T any](T) {}\nfunc Narrower[T N](T) {}\nfunc WiderChanged[T any]([]T) {}\n"})
	changes := incompatibleChanges(t, from, to)
	for _, name := range []string{"Removed", "Changed", "Tagged", "Narrower", "WiderChanged"} {
		if len(changes) != 5 || !strings.Contains(strings.Join(changes, "\n"), name+":") {
			t.Errorf("want five changes, one of them to %s, and got %q", name, changes)
		}
	}
}

// outsideModule makes a user's module of a release's bench/ and kernels/, which takes
// the harness from this tree.
func outsideModule(t *testing.T, release *tree) *tree {
	t.Helper()
	const path = "example.com/outside"
	dir := t.TempDir()
	unpack(t, release.name, dir, "bench", "kernels")
	err := filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
		if filepath.Ext(file) == ".go" {
			write(t, file, strings.ReplaceAll(read(t, file), `"`+module+"/kernels/", `"`+path+"/kernels/"))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	// This tree's requirements stand in for `go mod tidy`, which would need the network.
	for _, name := range []string{"go.mod", "go.sum"} {
		write(t, filepath.Join(dir, name), read(t, current.dir, name))
	}
	run(t, dir, "go", "mod", "edit", "-module", path, "-require", module+"@v0.0.0", "-replace", module+"="+current.dir)
	return &tree{name: release.name + "-outside", dir: dir}
}

func TestReleasedProgramsRun(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release *tree) {
		outside := outsideModule(t, release)
		run(t, outside.dir, "go", "test", "-count=1", "-vet=off", "-ldflags=-s", "./...", "-short", "-device", "host")
		run(t, outside.dir, filepath.Join(current.dir, "scripts", "with.sh"), "cuda-headers", "go", "vet", "-tags=gorgonia", "./bench")
		want, got := smallRun(t, release.suite(t)), smallRun(t, outside.suite(t))
		wantSamePoints(t, parseResults(want), parseResults(got))
	})
}
