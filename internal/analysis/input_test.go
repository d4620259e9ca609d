package analysis

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/lists"
)

// folder writes files, given as pairs of name and text, each a day after the last.
func folder(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path, when := filepath.Join(dir, files[i]), time.Date(2020, 1, 1+i, 0, 0, 0, 0, time.UTC)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(files[i+1]), 0o600), os.Chtimes(path, when, when)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustLoad(t *testing.T, paths ...string) []*Input {
	t.Helper()
	sources, err := Load(paths, nil)
	if err != nil {
		t.Fatal(err)
	}
	return sources
}

func origins(points []*Result) []string {
	return lists.Distinct(points, func(p *Result) string { return fmt.Sprintf("%s|%s|%s|%s", p.Run.Label, p.Name, p.Device, p.Variant) })
}

func TestFolderTakesEachPointFromItsNewestRun(t *testing.T) {
	source := mustLoad(t, folder(t,
		"a.txt", "# date: 2026-03-01T00:00:00Z\ncommit: 3\ndevice: Big\nBenchmarkA/dev=host 1 3 x\nBenchmarkC/dev=host 1 3 x\n--- FAIL: BenchmarkC/dev=host\n",
		"b.txt", "# date: 2026-01-01T00:00:00Z\ncommit: 1\ndevice: Big\nBenchmarkA/dev=host 1 1 x\nBenchmarkB/dev=host 1 1 x\n",
		"c.txt", "# date: 2026-02-01T00:00:00Z\ndevice: Small\nBenchmarkA/dev=host 1 2 x\n",
		"notes.md", "nothing here\n", "sub/d.txt", plain, ".hidden", plain))[0]
	check(t, "points", origins(source.Current()),
		[]string{"a.txt|A/dev=host|host (Big)|", "c.txt|A/dev=host|host (Small)|", "b.txt|B/dev=host|host (Big)|"})
	if len(source.Notes) != 2 || !strings.Contains(source.Notes[0], "notes.md") || !strings.Contains(source.Notes[1], "sub") {
		t.Errorf("notes are %q, want one each for notes.md and sub", source.Notes)
	}
}

func TestUndatedRunsGoByTheirFiles(t *testing.T) {
	source := mustLoad(t, folder(t, "old.txt", "BenchmarkA 1 1 x\n", "new.txt", "BenchmarkA 1 2 x\n"))[0]
	check(t, "points", origins(source.Current()), []string{"new.txt|A||"})
	check(t, "the order is explained", strings.Contains(strings.Join(source.Notes, ""), "last written"), true)
}

func TestLabels(t *testing.T) {
	dir := folder(t, "x/run.txt", "commit: 1\nBenchmarkA 1 1 x\ncommit: 2\nBenchmarkA 1 2 x\n", "y/run.txt", "BenchmarkA 1 3 x\n")
	x, y := filepath.Join(dir, "x", "run.txt"), filepath.Join(dir, "y", "run.txt")
	var points []*Result
	for _, source := range mustLoad(t, x, y, y) {
		points = append(points, source.Current()...)
	}
	check(t, "points", origins(points), []string{"x/run.txt|A||commit: 1", "x/run.txt|A||commit: 2", "y/run.txt|A||", "y/run.txt #2|A||"})
	check(t, "keys", Families(points)[0].Keys, []string{KeyName, KeyVariant, KeyFile})
}

func TestAHugeFileIsRefusedUnread(t *testing.T) {
	dir := folder(t, "huge.txt", plain)
	if err := os.Truncate(filepath.Join(dir, "huge.txt"), maxFileBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := Load([]string{dir}, nil); !errors.Is(err, errFileTooLarge) {
		t.Errorf("error is %v, want %v", err, errFileTooLarge)
	}
}

func TestFilter(t *testing.T) {
	const text = "pkg: p\nBenchmarkA/tile=t-16 1 1 ns/op 2 MB/s\nBenchmarkA/tile=t-32 1 3 ns/op\npkg: q\nBenchmarkB 1 4 ns/op\n"
	for query, want := range map[string][]string{
		"/tile:t-32":    {"p A/tile=t-32 1×3e-09 sec/op"},
		".unit:MB/s":    {"p A/tile=t-16 1×2e+06 B/s"},
		"pkg:q":         {"q B 1×4e-09 sec/op"},
		".name:Missing": nil,
	} {
		run := read(t, text)
		filter, err := ParseQuery(query, run.Points)
		if err != nil {
			t.Fatal(err)
		}
		filter.Apply(run)
		check(t, query, rows(run.Points), want)
		check(t, "unfiltered rows", len(rows(run.Unfiltered)), 4)
	}
}

func TestFamilies(t *testing.T) {
	source := mustLoad(t, folder(t, "run.txt", `# tune: B block
pkg: x/one
BenchmarkFlat 1 1 x
BenchmarkAlsoFlat 1 1 x
BenchmarkB/block=1/depth=1/n=1 1 1 x
BenchmarkB/block=2/depth=2/n=2 1 1 x
BenchmarkB/block=3/depth=3/n=2 1 1 x
pkg: x/two
BenchmarkFlat 1 1 x
`))[0]
	check(t, "families", lists.Distinct(Families(source.Current()), func(f *Family) string {
		return fmt.Sprintf("%s: %d points, size %q, choices %v", f.Title, len(f.Points), f.Size, f.Choices)
	}), []string{`B: 3 points, size "n", choices [block]`, `Benchmarks in one: 2 points, size "", choices []`, `Benchmarks in two: 1 points, size "", choices []`})
}
