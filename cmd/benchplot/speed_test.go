package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"

	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
)

// shapes are ways to have 100,000 points. Each names its ith.
var shapes = []struct {
	name  string
	point func(i int) string
}{
	{"sweep", func(i int) string {
		return fmt.Sprintf("K/dev=cuda%d/kernel=k%d/cache=%s/n=%d/block=%d", i/50000, i/2000%25, []string{"cold", "hot"}[i/1000%2], 1024*(1+i/20%50), 32*(1+i%20))
	}},
	{"space", func(i int) string {
		return fmt.Sprintf("K/dev=cuda0/a=%d/b=%d/c=%d/d=%d/block=%d", i/10000, i/1000%10, i/100%10, i/10%10, 32*(1+i%10))
	}},
	{"line", func(i int) string { return fmt.Sprint("K/n=", i+1) }},
	{"names", func(i int) string { return fmt.Sprintf("K%dx", i) }},
}

func manyPoints(b *testing.B, point func(int) string) string {
	b.Helper()
	var text strings.Builder
	text.WriteString("# tune: K kernel,block,a,b,c,d\n")
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 100_000 {
		ns := 1000 + 500*random.Float64()
		fmt.Fprintf(&text, "Benchmark%s\t400\t%.1f ns/op\t%.0f MB/s\n", point(i), ns, 8e8/ns)
	}
	return filepath.Join(analysistest.Folder(b, text.String()), "1.txt")
}

func write(b *testing.B, dir, path string) {
	b.Helper()
	var messages strings.Builder
	if status := run([]string{"-o", dir, path}, nil, io.Discard, &messages); status != 0 {
		b.Fatalf("exit status %d: %s", status, &messages)
	}
}

// BenchmarkWrite100kPoints should take at most 5 s.
func BenchmarkWrite100kPoints(b *testing.B) {
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			dir, path := b.TempDir(), manyPoints(b, shape.point)
			for b.Loop() {
				write(b, dir, path)
			}
		})
	}
}

// changes lists scripts that each change the view, starting in the explorer.
const changes = `[
	...['unit', 'x', 'series', 'scale'].flatMap(name => $$('select[name="' + name + '"] option').map((_, i) =>
		'{ const o = $$("select[name=' + name + '] option")[' + i + ']; o && choose("' + name + '", o.value) }')),
	"$('#points input[name=all]')?.click()", "$$('#points th button').find(b => b.innerText == 'median').click()",
	"change($('header input'), 'k', 'input')", "change($('header input'), 'k 2^12', 'input')"].join('\n')`

// busy returns the processor time that the page's thread has taken, in ms. Unlike the wall's, other programs do not stretch it.
func (t tab) busy() float64 {
	t.Helper()
	result, err := chromedp.Call(t.ctx, performance.GetMetrics, cdp.Empty{})
	if err != nil {
		t.Fatal(err)
	}
	return 1000 * result.Metrics[slices.IndexFunc(result.Metrics, func(m *performance.Metric) bool { return m.Name == "ThreadTime" })].Value
}

// timed returns the processor time of a script, up to the frame that shows its effect.
func (t tab) timed(script string) float64 {
	t.Helper()
	before := t.busy()
	t.eval(script + `; new Promise(done => requestAnimationFrame(() => setTimeout(done)))`)
	return t.busy() - before
}

// BenchmarkPage gives the page's size, the time until it can be used, and the slowest change of view.
// The published page should be under 3 MB and usable in 1 s; with 100,000 points a change should take at most 200 ms.
func BenchmarkPage(b *testing.B) {
	shared := newTab(b)
	if _, err := chromedp.Call(shared.ctx, performance.Enable, performance.EnableParams{}); err != nil {
		b.Fatal(err)
	}
	measure := func(b *testing.B, path string) {
		b.Helper()
		t, dir := tab{b, shared.ctx}, b.TempDir()
		write(b, dir, path)
		var usable, slowest float64
		for b.Loop() {
			t.open(dir, "")
			usable, _ = strconv.ParseFloat(t.eval(`performance.getEntriesByName('usable')[0].startTime`), 64)
			slowest = t.timed(`$('nav a[href^="#explore"]').click()`)
			for script := range strings.Lines(t.eval(changes)) {
				slowest = max(slowest, t.timed(script))
			}
		}
		t.want(`errors.join()`, `^$`)
		info, err := os.Stat(filepath.Join(dir, "index.html"))
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(float64(info.Size())/1e6, "page-MB")
		b.ReportMetric(usable, "usable-ms")
		b.ReportMetric(slowest, "change-cpu-ms")
	}
	b.Run("published", func(b *testing.B) { measure(b, "../../results") })
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) { measure(b, manyPoints(b, shape.point)) })
	}
}
