package releases

import (
	"encoding/csv"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/perf/benchfmt"
)

type metric struct{ name, unit string }

// samples holds the values of each name and unit.
type samples map[metric][]float64

// parseResults reads results with x/perf alone, so that it shares no fault with benchplot.
func parseResults(text string) samples {
	all := samples{}
	for reader := benchfmt.NewReader(strings.NewReader(text), "results"); reader.Scan(); {
		if result, ok := reader.Result().(*benchfmt.Result); ok {
			for _, value := range result.Values {
				key := metric{result.Name.String(), value.Unit}
				all[key] = append(all[key], value.Value)
			}
		}
	}
	return all
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// plot runs a benchplot on one file, and returns its folder and the names of its charts.
func plot(t *testing.T, benchplot, file string) (dir string, charts []string) {
	t.Helper()
	dir = t.TempDir()
	run(t, dir, benchplot, "-o", ".", "-format", "svg", file)
	files, err := fs.Glob(os.DirFS(dir), "*.svg")
	if err != nil {
		t.Fatal(err)
	}
	return dir, files
}

// wantWholeSummary checks that summary.csv has one row for each name and unit in want,
// with its number of samples and its median.
func wantWholeSummary(t *testing.T, want samples, summary string) {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(summary)).ReadAll()
	if err != nil || len(want) == 0 || len(rows)-1 != len(want) {
		t.Fatalf("summary.csv has %d rows, for %d names and units (error: %v)", len(rows)-1, len(want), err)
	}
	for _, row := range rows[1:] {
		cell := func(column string) string { return row[slices.Index(rows[0], column)] }
		key := metric{cell("name"), cell("unit")}
		values := want[key]
		delete(want, key)
		got, err := strconv.ParseFloat(cell("median"), 64)
		if err != nil || len(values) == 0 || cell("samples") != strconv.Itoa(len(values)) || math.Abs(got/median(values)-1) > 1e-9 {
			t.Errorf("summary.csv has %q for the samples %v", row, values)
		}
	}
}

func TestStoredResultsOpenWhole(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release *tree) {
		files, err := filepath.Glob(filepath.Join(release.dir, "results", "*.txt"))
		if err != nil || len(files) == 0 {
			t.Fatalf("the release has no results (error: %v)", err)
		}
		fresh := filepath.Join(t.TempDir(), "fresh.txt")
		write(t, fresh, smallRun(t, release.suite(t)))
		for _, file := range append(files, fresh) {
			t.Run(filepath.Base(file), func(t *testing.T) {
				dir, charts := plot(t, current.benchplot(t), file)
				wantWholeSummary(t, parseResults(read(t, file)), read(t, dir, "summary.csv"))
				oldDir, oldCharts := plot(t, release.benchplot(t), file)
				for _, name := range oldCharts {
					// In a small run this one is a single bar, and such charts are no longer drawn.
					if !slices.Contains(charts, name) && (file != fresh || name != "calibrate-time.svg") {
						t.Errorf("the release draws %s, and this tree does not", name)
					}
				}
				if charts == nil {
					t.Error("no charts")
				}
				// This section shows that the comments were read too.
				const tuning = "What to choose"
				if strings.Contains(read(t, oldDir, "index.html"), tuning) && !strings.Contains(read(t, dir, "index.html"), tuning) {
					t.Errorf("the report has lost %q", tuning)
				}
			})
		}
	})
}
