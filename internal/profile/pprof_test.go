package profile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/kernmeter/kernmeter/internal/analysis/diagnosis"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/sourcetext"
)

func TestLinesShareTheKernelsTime(t *testing.T) {
	dir := t.TempDir()
	r, err := NewRecorder(filepath.Join(dir, "src"), dir)
	if err != nil || os.WriteFile(filepath.Join(dir, "src", "k.cu"), []byte("text"), 0o600) != nil {
		t.Fatal(err)
	}
	kernel := Interval{Name: "k", Span: device.Span{End: 1000}, IsKernel: true}
	copied := Interval{Name: "upload", Span: device.Span{End: 500}}
	if err := r.Add("BenchmarkK/dev=cuda0", "cuda0", &Timeline{Ops: 2, Device: []Interval{copied, kernel, copied, kernel}, Lines: &record.LineProfile{
		Files: []record.SourceFile{{Name: "k.cu", Digest: sourcetext.Digest("text")}},
		Lines: []record.SourceLine{
			{Kernel: "k", Place: record.Place{File: "gone.h", Line: 3}, Callers: []record.Place{{File: "k.cu", Line: 9}}, Share: 70},
			{Kernel: "k", Place: record.Place{File: "k.cu", Line: 10}, Share: 29},
		},
	}}, diagnosis.Evidence{Nanos: 1500}); err != nil || r.Close() != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(filepath.Join(dir, "src", "device.pprof"))
	p, err := pprof.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, sample := range p.Sample {
		text := fmt.Append(nil, sample.Value)
		for _, location := range sample.Location[:len(sample.Location)-2] {
			line := location.Line[0]
			text = fmt.Appendf(text, " %s@%s:%d", line.Function.Name, line.Function.Filename, line.Line)
		}
		got = append(got, string(text))
	}
	want := []string{"[2 1000 500] upload@:0", "[2 2000 0] k@:0", "[0 0 700] k [inlined 1 deep]@gone.h:3 k@src/k.cu:9", "[0 0 290] k@src/k.cu:10", "[0 0 10] (other lines)@:0"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

// pprof -list would count a sample once for each frame that has the name.
func TestNoTwoFramesOfAStackShareAName(t *testing.T) {
	recursive := record.Place{File: "k.cu", Line: 5}
	line := record.SourceLine{Kernel: "k", Place: recursive, Callers: []record.Place{recursive, recursive, {File: "k.cu", Line: 9}}}
	names := map[string]bool{}
	for _, s := range sitesOf(line, &record.LineProfile{}) {
		names[s.name] = true
	}
	if len(names) != 4 || !names["k"] {
		t.Errorf("got %v, want four names, with the kernel's own", names)
	}
}
