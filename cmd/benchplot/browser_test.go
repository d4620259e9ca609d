package main

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
	"github.com/kernmeter/kernmeter/internal/browsertest"
)

// markup would run a script, or at least add an element, wherever it was not escaped.
const markup = `"></title><script>document.title='run'</script><marquee>`

func TestReportInChromium(t *testing.T) {
	ctx := browsertest.Start(t)
	long := strings.Repeat("W", 300)
	trouble := "# flags: " + markup + long + "\n# skipped: host: no pipes here\n# note: " + markup + "\n" +
		"# kernel: device | registers\n# kernel: " + markup + " | 4242\n" +
		"BenchmarkOdd/" + markup + long + " 1 1 ns/op\n--- FAIL: BenchmarkHalve/dev=cuda0/n=3: out[2] is wrong " + markup + "\n"
	folder := analysistest.Folder(t, smallRun(1), smallRun(2)+trouble)
	report, _ := benchplot(t, "-format", "svg", folder)
	comparison, _ := benchplot(t, "-format", "svg", "-base", filepath.Join(folder, "1.txt"), folder)

	do := func(steps ...chromedp.Action[chromedp.Void]) {
		t.Helper()
		if err := chromedp.Do(ctx, steps...); err != nil {
			t.Fatal(err)
		}
	}
	require := func(what, script string) {
		t.Helper()
		if ok, err := chromedp.Run(ctx, chromedp.Evaluate[bool](script, chromedp.EvalAwaitPromise)); err != nil || !ok {
			t.Errorf("want that %s: %v", what, err)
		}
	}
	open := func(dir string) {
		t.Helper()
		do(chromedp.Navigate((&url.URL{Scheme: "file", Path: filepath.ToSlash(filepath.Join(dir, "index.html"))}).String()))
	}
	const visibleCharts = `[...document.images].filter(img => img.checkVisibility()).length`

	open(report)
	require("the newest run's findings lead", `/What to choose\s+Halve – cuda0, cache=cold · kernel=tuned[^]*?of peak[^]*?2\.txt/.test(document.body.innerText)`)
	require("the failure is in sight", `document.querySelector('.trouble').innerText.includes('out[2] is wrong')`)
	require("the run's remarks are shown", `['commit2', 'no pipes here', '4242', '<marquee>'].every(s => document.querySelector('#runs').innerText.includes(s))`)
	require("a dozen charts are shown", visibleCharts+` == 12`)
	do(chromedp.Click(chromedp.CSS("#charts summary")))
	require("more are a click away", visibleCharts+` > 12`)

	for _, dir := range []string{report, comparison} {
		for _, width := range []int64{1280, 360} {
			do(chromedp.EmulateViewport(width, 800))
			open(dir)
			require("every chart loads", `document.querySelectorAll('details').forEach(d => d.open = true);
				Promise.all([...document.images].map(img => { img.loading = 'eager'; return img.decode() })).then(all => all.length > 12)`)
			require("the page is no wider than the window", `document.documentElement.scrollWidth <= innerWidth`)
			require("names stay text", `!document.querySelector('script, marquee') && document.title.startsWith('Benchmarks')`)
			require("nothing comes from elsewhere", `[...document.querySelectorAll('[src], [href]')].every(e => /^(file|data):/.test(e.src || e.href))`)
		}
	}

	for _, pattern := range []string{"odd-*.svg", "roofline-*.svg", "history-*.svg", "roundtrip-is-*.svg"} {
		charts, err := filepath.Glob(filepath.Join(report, pattern))
		if err != nil || charts == nil {
			t.Fatalf("no chart %s: %v", pattern, err)
		}
		do(chromedp.Navigate((&url.URL{Scheme: "file", Path: filepath.ToSlash(charts[0])}).String()))
		require(pattern+" has no text clipped, and no script", `!document.querySelector('script, parsererror') &&
			[...document.querySelectorAll('text')].map(e => e.getBoundingClientRect()).every(text => {
				const sheet = document.querySelector('path').getBoundingClientRect();
				return text.left >= sheet.left && text.right <= sheet.right && text.top >= sheet.top && text.bottom <= sheet.bottom;
			})`)
	}
}
