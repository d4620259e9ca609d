package project

import (
	"cmp"
	"encoding/csv"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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
	localLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlug = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestTutorialCodeIsTheExample(t *testing.T) {
	dir := filepath.Join(root, "bench/examples/saxpy")
	example := read(t, dir, "saxpy_test.go") + read(t, dir, "saxpy.cu") + read(t, dir, "saxpy.cl")
	blocks := codeBlock.FindAllStringSubmatch(read(t, root, "docs/tutorial.md"), -1)
	if blocks == nil {
		t.Error("the tutorial shows no code")
	}
	for _, block := range blocks {
		if !strings.Contains(example, block[1]) {
			t.Errorf("the tutorial shows code that the saxpy example lacks:\n%s", block[1])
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
	for _, page := range append(pages, filepath.Join(root, "README.md"), filepath.Join(root, "CHANGELOG.md")) {
		for _, link := range localLink.FindAllStringSubmatch(anyCode.ReplaceAllString(read(t, page), ""), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !slices.Contains(anchors(read(t, target)), link[2]) {
				t.Errorf("%s: %s has no heading for #%s", page, target, link[2])
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}

// TestPublishedResultsOpenWhole holds benchplot to every sample that a release stored.
func TestPublishedResultsOpenWhole(t *testing.T) {
	for _, name := range []string{"h200.txt", "cpu.txt", "peers-h200.txt", "peers-cpu.txt"} {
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
