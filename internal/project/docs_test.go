package project

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var (
	codeBlock = regexp.MustCompile("(?s)```(?:go|c)\n(.*?)```")
	anyCode   = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	localLink = regexp.MustCompile(`\]\(([^):#]+)(?:#[^)]*)?\)`)
)

func TestTutorialCodeIsTheExample(t *testing.T) {
	dir := filepath.Join(root, "bench/examples/saxpy")
	example := read(t, dir, "saxpy_test.go") + read(t, dir, "saxpy.cu") + read(t, dir, "saxpy.cl")
	for _, page := range []string{"README.md", "docs/tutorial.md"} {
		blocks := codeBlock.FindAllStringSubmatch(read(t, root, page), -1)
		if blocks == nil {
			t.Errorf("%s shows no code", page)
		}
		for _, block := range blocks {
			if !strings.Contains(example, block[1]) {
				t.Errorf("%s shows code that the saxpy example lacks:\n%s", page, block[1])
			}
		}
	}
}

func TestSaxpyTakesTwentyLines(t *testing.T) {
	_, benchmark, _ := strings.Cut(read(t, root, "bench/examples/saxpy/saxpy_test.go"), "\n)\n")
	benchmark, _, _ = strings.Cut(benchmark, "// saxpy is the reference")
	if lines := strings.Count(strings.TrimSpace(benchmark), "\n") + 1; lines > 20 || !strings.Contains(benchmark, "Sweep") {
		t.Errorf("%d lines, reference and imports aside:\n%s", lines, benchmark)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		for _, link := range localLink.FindAllStringSubmatch(anyCode.ReplaceAllString(read(t, page), ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

// TestPublishedResultsOpenWhole holds benchplot to every sample that a release stored.
func TestPublishedResultsOpenWhole(t *testing.T) {
	for _, name := range []string{"h100.txt", "h200.txt", "cpu.txt", "peers-h100.txt", "peers-h200.txt", "peers-cpu.txt"} {
		dir := t.TempDir()
		if output := run(t, root, "go", "run", "./cmd/benchplot", "-format", "svg", "-o", dir, "results/"+name); strings.Count(output, "\n") != 1 {
			t.Errorf("%s is read with warnings:\n%s", name, output)
		}
		rows, err := csv.NewReader(strings.NewReader(read(t, dir, "summary.csv"))).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		var samples int
		for _, row := range rows {
			if count, _ := strconv.Atoi(row[4]); row[3] == "sec/op" {
				samples += count
			}
		}
		if want := strings.Count(read(t, root, "results", name), "\nBenchmark"); samples != want || want == 0 {
			t.Errorf("%s: %d samples were read of %d", name, samples, want)
		}
	}
}
