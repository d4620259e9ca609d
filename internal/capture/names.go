package capture

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/kernmeter/kernmeter/internal/space"
)

// readableName returns a kernel's name as its source has it, without its parameters.
func readableName(name string) string { return demangle.Filter(name, demangle.NoParams) }

var notInFileName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// fileName returns a name that means nothing to a shell or a file system.
func fileName(name, otherwise string) string {
	const longest = 64
	name = notInFileName.ReplaceAllString(name, "_")
	if strings.Trim(name, "_") == "" {
		return otherwise
	}
	return name[:min(len(name), longest)]
}

// unique numbers a name from 2 on, until it is not taken.
func unique(name string, taken func(string) bool) string {
	numbered := name
	for n := 2; taken(numbered); n++ {
		numbered = fmt.Sprintf("%s_%d", name, n)
	}
	return numbered
}

// claimName makes the folder for a kernel's files, and returns its name. No entry of the parent has
// that name or that of its spec, in either case, so that the benchmarks' names differ too.
func claimName(parent, kernel string) (string, error) {
	bare := demangle.Filter(kernel, demangle.NoParams, demangle.NoTemplateParams)
	if at := strings.LastIndex(bare, "::"); at >= 0 {
		bare = bare[at+2:]
	}
	for {
		entries, err := os.ReadDir(parent)
		if err != nil {
			return "", err
		}
		name := unique(fileName(bare, "kernel"), func(name string) bool {
			return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
				return strings.EqualFold(space.BenchmarkName(strings.TrimSuffix(e.Name(), ".toml")), space.BenchmarkName(name))
			})
		})
		if err := os.Mkdir(filepath.Join(parent, name), 0o700); !errors.Is(err, fs.ErrExist) { // or another capture was faster
			return name, err
		}
	}
}
