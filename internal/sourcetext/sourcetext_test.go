package sourcetext

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/record"
)

const text = "__global__ void k() {\n}\n"

var file = record.SourceFile{Name: "k.cu", Digest: Digest(text)}

// project returns a folder with one file, for a user whose cache is empty.
func project(t *testing.T, name, content string) string {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	folder := t.TempDir()
	write(t, filepath.Join(folder, name), content)
	return folder
}

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAFileIsFoundHoweverItWasSaved(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, saved := range []string{text, "\ufeff" + text, "__global__ void k() {\r\n}\r\n", utf16} {
		folder := project(t, "src/gpu/k.cu", saved)
		write(t, filepath.Join(folder, "k.cu"), "another of that name")
		if f := NewFinder(folder); Digest(f.Text(file)) != file.Digest || f.Path(file) != filepath.FromSlash("src/gpu/k.cu") {
			t.Errorf("%q: found %q at %s", saved, f.Text(file), f.Path(file))
		}
	}
}

func TestAnEditedFileIsNeverGivenOut(t *testing.T) {
	folder := project(t, "k.cu", "// edited\n"+text)
	if got := NewFinder(folder).Text(file); got != "" {
		t.Errorf("got %q", got)
	}
	Keep(file, text)
	if f := NewFinder(folder); f.Text(file) != text || !holds(f.Path(file), file.Digest) {
		t.Errorf("after the run kept it: got %q at %s", f.Text(file), f.Path(file))
	}
}

func TestResultsCannotNameTheirWayToAFile(t *testing.T) {
	folder := project(t, "secret", "a password")
	for _, name := range []string{"secret", filepath.Join(folder, "secret"), "../" + filepath.Base(folder) + "/secret"} {
		for _, digest := range []string{"", file.Digest, Digest("a password")[:8], "HEAD:secret"} {
			if got := NewFinder(folder).Text(record.SourceFile{Name: name, Digest: digest}); got != "" {
				t.Errorf("%s with the digest %q gave %q", name, digest, got)
			}
		}
	}
}

func TestGitSuppliesAnOldVersion(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	folder := project(t, "k.cu", text)
	for _, args := range [][]string{{"init"}, {"add", "k.cu"}} {
		if output, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", folder}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	write(t, filepath.Join(folder, "k.cu"), "// edited\n")
	if got := NewFinder(folder).Text(file); got != text {
		t.Errorf("got %q", got)
	}
}
