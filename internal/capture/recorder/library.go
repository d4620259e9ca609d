package recorder

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/machine"
)

//go:embed src
var sources embed.FS

// LibraryName is the library's file, which is installed beside the command.
const LibraryName = "libkernmeter-capture.so"

// version names the library's sources, since what it writes is private to one build.
func version() string {
	digest := sha256.New()
	files, _ := fs.Glob(sources, "src/*") // the pattern is sound, and embedded files can be read
	for _, file := range files {
		text, _ := sources.ReadFile(file)
		digest.Write(text)
	}
	return fmt.Sprintf("recorder-%x", digest.Sum(nil)[:12])
}

// Library returns the path of the library: the one beside the command if that is of this build,
// or else one that it compiles into the cache folder, as is needed after a plain `go install`.
func Library(ctx context.Context) (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("capture needs Linux")
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	installed := filepath.Join(filepath.Dir(self), LibraryName)
	if library, _ := os.ReadFile(installed); bytes.Contains(library, []byte(version())) && loads(ctx, installed) {
		return installed, nil
	}
	cache := machine.CacheDir()
	if cache == "" {
		return "", fmt.Errorf("capture needs this version's %s, and there is no cache folder to build it in: run `make install`", installed)
	}
	cached := filepath.Join(cache, "capture", version()+"-"+runtime.GOARCH, LibraryName)
	if _, err := os.Stat(cached); err == nil && loads(ctx, cached) {
		return cached, nil
	}
	if err := Build(ctx, cached); err != nil {
		return "", fmt.Errorf("capture needs a C compiler, or else this version's %s, as the archive and the wheel have it: %w", installed, err)
	}
	return cached, nil
}

// loads reports whether the system can load a library, which may have been built for a newer libc.
// A program would silently go without it.
func loads(ctx context.Context, library string) bool {
	shell := exec.CommandContext(ctx, "/bin/sh", "-c", ":")
	shell.Dir, shell.Env = filepath.Dir(library), []string{"LD_PRELOAD=./" + LibraryName, "LD_BIND_NOW=1"}
	complaint, _ := shell.CombinedOutput() // without a shell, nothing speaks against it
	return len(complaint) == 0
}

// Build compiles the library with $CC, or cc, and any further flags.
func Build(ctx context.Context, path string, flags ...string) error {
	compiler := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc"))
	if _, err := exec.LookPath(compiler[0]); err != nil {
		return err
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	folder, err := os.MkdirTemp(filepath.Dir(path), ".build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if err := os.CopyFS(folder, sources); err != nil {
		return err
	}
	files, _ := fs.Glob(sources, "src/*.c")
	// With nodelete it outlasts a loader that unloads its layers, since the runtime may still call it back.
	own := []string{"-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread", "-Wl,-z,nodelete",
		`-DKM_VERSION="` + version() + `"`, "-o", LibraryName}
	command := exec.CommandContext(ctx, compiler[0], slices.Concat(compiler[1:], own, flags, files, []string{"-ldl"})...)
	command.Dir = folder
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", compiler[0], err, bytes.TrimSpace(output))
	}
	return os.Rename(filepath.Join(folder, LibraryName), path)
}
