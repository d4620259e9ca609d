package search

import (
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A recording is a space with the outcome of every valid point.
type recording struct {
	space    Space
	outcomes map[int64]Outcome
	best     float64
}

// readRecording reads a table with a column for each parameter and then time_ms, which is
// empty where the point failed. A combination with no row is not valid.
func readRecording(path string) (*recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(text).ReadAll()
	if err != nil {
		return nil, err
	}
	if len(rows) < 2 || rows[0][len(rows[0])-1] != "time_ms" {
		return nil, errors.New("want a header that ends in time_ms, and a row for each point")
	}
	rows = rows[1:]
	r := &recording{outcomes: map[int64]Outcome{}, best: math.Inf(1)}
	indices := make([]int64, len(rows))
	last := len(rows[0]) - 1
	for column := range last {
		dimension, values := readColumn(rows, column)
		r.space.Dimensions = append(r.space.Dimensions, dimension)
		for i, row := range rows {
			indices[i] = indices[i]*int64(dimension.Len) + int64(values[row[column]])
		}
	}
	for i, row := range rows {
		outcome := Outcome{Failed: row[last] == ""}
		if !outcome.Failed {
			if outcome.Cost, err = strconv.ParseFloat(row[last], 64); err != nil || !(outcome.Cost > 0) {
				return nil, fmt.Errorf("line %d: %q is not a time", i+2, row[last])
			}
			r.best = min(r.best, outcome.Cost)
		}
		r.outcomes[indices[i]] = outcome
	}
	if math.IsInf(r.best, 1) {
		return nil, errors.New("every point failed")
	}
	r.space.Valid = func(index int64) bool { _, ok := r.outcomes[index]; return ok }
	return r, nil
}

// readColumn numbers a column's values in the order of their text, so that the order of
// the rows tells the search nothing.
func readColumn(rows [][]string, column int) (Dimension, map[string]int) {
	var texts []string
	for _, row := range rows {
		texts = append(texts, row[column])
	}
	slices.Sort(texts)
	texts = slices.Compact(texts)
	dimension, values := Dimension{Len: len(texts)}, map[string]int{}
	for i, text := range texts {
		values[text] = i
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			dimension.Numbers = append(dimension.Numbers, number)
		}
	}
	if len(dimension.Numbers) < dimension.Len {
		dimension.Numbers = nil
	}
	return dimension, values
}

// BenchmarkRecorded scores the search on each space in $KERNMETER_SPACES, with one seed an
// iteration: the mean of the space's best time over the best time found.
func BenchmarkRecorded(b *testing.B) { benchmarkRecordings(b, 1) }

// BenchmarkAhead is the same, with points asked for ahead as a pool of compilers would.
func BenchmarkAhead(b *testing.B) {
	for _, ahead := range []int{4, 16, 32} {
		b.Run(fmt.Sprintf("ahead=%d", ahead), func(b *testing.B) { benchmarkRecordings(b, ahead) })
	}
}

func benchmarkRecordings(b *testing.B, ahead int) {
	dir := os.Getenv("KERNMETER_SPACES")
	if dir == "" {
		b.Skip("KERNMETER_SPACES names no folder of recorded spaces")
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		b.Fatal(err)
	}
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".csv.gz") })
	if len(entries) == 0 {
		b.Fatalf("no .csv.gz file in %s", dir)
	}
	for _, entry := range entries {
		r, err := readRecording(filepath.Join(dir, entry.Name()))
		if err != nil {
			b.Fatalf("%s: %v", entry.Name(), err)
		}
		for _, budget := range []int{50, 100, 200, 400} {
			b.Run(fmt.Sprintf("space=%s/budget=%d", strings.TrimSuffix(entry.Name(), ".csv.gz"), budget), func(b *testing.B) {
				var seed uint64
				var sum float64
				for b.Loop() {
					seed++
					s := replay(b, r.space, Options{Seed: seed, Budget: budget}, ahead, func(index int64) Outcome { return r.outcomes[index] })
					sum += r.best / lowestCost(s.Tries())
				}
				b.ReportMetric(sum/float64(seed), "of-best")
			})
		}
	}
}
