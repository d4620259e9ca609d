package plot_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
	"github.com/kernmeter/kernmeter/internal/plot"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
)

// measure times whole jobs. sys-MB is the memory that the process has taken from the
// system so far, so run one benchmark at a time to read it.
func measure(b *testing.B, paths ...string) {
	b.Helper()
	job := plot.Invocation{Paths: paths, Out: b.TempDir(), Formats: []chart.FileType{chart.SVG, chart.PNG}, Stdout: io.Discard, Stderr: io.Discard}
	for b.Loop() {
		if _, err := job.Run(); err != nil {
			b.Fatal(err)
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "sys-MB")
}

func BenchmarkPublished(b *testing.B) {
	var texts []string
	for _, name := range []string{"h200.txt", "cpu.txt", "peers-h200.txt", "peers-cpu.txt"} {
		data, err := os.ReadFile(filepath.Join("../../results", name))
		if err != nil {
			b.Skipf("needs the published results: %v", err)
		}
		texts = append(texts, string(data))
	}
	measure(b, analysistest.Folder(b, texts...))
}

// BenchmarkLines reads ever more samples of the same 1,000 points.
func BenchmarkLines(b *testing.B) {
	for _, lines := range []int{250_000, 500_000, 1_000_000, 2_000_000} {
		b.Run(fmt.Sprint("lines=", lines), func(b *testing.B) {
			file, err := os.Create(filepath.Join(b.TempDir(), "run.txt"))
			if err != nil {
				b.Fatal(err)
			}
			w, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
			fmt.Fprintln(w, "# tune: Halve kernel,block")
			for i := range lines {
				n := 1024 << (i % 20)
				ns := (1000 + float64(n)/300) * (1 + 0.01*random.Float64())
				fmt.Fprintf(w, "BenchmarkHalve/dev=cuda%d/kernel=k%d/n=%d/block=%d\t400\t%.1f ns/op\t%.0f MB/s\t%.3g %%peak\n",
					i/500%2, i/100%5, n, 32<<(i/20%5), ns, 8000*float64(n)/ns, 800*float64(n)/ns/3352)
			}
			if err := w.Flush(); err != nil {
				b.Fatal(err)
			}
			if err := file.Close(); err != nil {
				b.Fatal(err)
			}
			measure(b, file.Name())
		})
	}
}
