package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
)

// cardRun has one card, on a host that every such run shares. A kernel that moves at rate GB/s
// with block=2 is half as fast with block=1.
func cardRun(day int, model string, peak, rate float64, ids ...string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "# date: 2026-01-%02dT00:00:00Z\n# commit: c%[1]d\n# cpu: Server\n# tune: K block\ndevice: %s\npeak-bandwidth: %g GB/s\n", day, model, peak)
	for _, id := range ids {
		for _, n := range []int{1, 2} {
			for _, block := range []float64{1, 2} {
				speed := rate * block / 2
				fmt.Fprintf(&text, "BenchmarkK/dev=%s/n=%d/block=%g 1 %g ns/op %g MB/s %g %%peak\n", id, n, block, 1000/speed, 1000*speed, 100*speed/peak)
			}
		}
		fmt.Fprintf(&text, "BenchmarkOther/dev=%s/n=1 1 %d ns/op\n", id, day)
	}
	return text.String()
}

// wideRun has 25 choices, of which the last wins at n=1, and the one before it at n=2.
func wideRun() string {
	var text strings.Builder
	text.WriteString("# tune: Wide a,b\n")
	for i := range 25 {
		for n, ns := range []float64{100 - float64(i), 100 + float64((i+2)%25)} {
			fmt.Fprintf(&text, "BenchmarkWide/dev=x/n=%d/a=%d/b=%d 1 %g ns/op\n", n+1, i/5, i%5, ns)
		}
	}
	for _, n := range []int{1, 2} {
		fmt.Fprintf(&text, "BenchmarkNamed/dev=x/impl=slow/n=%d 1 500 ns/op\nBenchmarkNamed/dev=x/impl=fast/n=%[1]d 1 99.6 ns/op\n", n)
	}
	return text.String()
}

func TestExplorerInChromium(t *testing.T) {
	shared := newTab(t)
	draw := func(args ...string) string {
		dir, _ := benchplot(t, append([]string{"-format", "svg"}, args...)...)
		return dir
	}
	older := cardRun(1, "Alpha", 1000, 600, "cuda0", "opencl0") + "BenchmarkOnlyAlpha/dev=cuda0/n=1 1 1 ns/op\n"
	newer := cardRun(2, "Beta", 1010, 700, "cuda0") + "BenchmarkK/dev=cuda0/n=4/block=2 1 1 ns/op 9 B/op\n"
	folder := analysistest.Folder(t, older, newer)
	cards, wide := draw(folder), draw(analysistest.Folder(t, wideRun()))
	const row = `$('#points tbody a')`
	const inSight = `{ const box = $('#point h3').getBoundingClientRect(), figure = $('#point td.own').getBoundingClientRect(); box.top >= 0 && figure.bottom <= innerHeight }`
	for name, test := range map[string]func(tab){
		"a row opens its own point": func(t tab) {
			t.open(cards, "#explore?benchmark=K&series=dev")
			t.click(`$('#explore .legend input')`)
			t.want(`text('#points tbody tr:first-child')`, `^cuda0 \(Beta\) 1 1 350\.0 GB/s`)
			t.click(row)
			t.want(`text('#point')`, `^K: cuda0 \(Beta\), n=1, block=1 .* 350\.0 GB/s`)
			t.require("the point is in sight", inSight)
			t.open(wide, "#explore?benchmark=Wide&series=.choices")
			t.click(row)
			t.want(`text('#point h3')`, `n=1, a=0, b=0$`)
		},
		"the winners are among the series": func(t tab) {
			t.open(wide, "#explore?benchmark=Wide&series=.choices")
			t.want(`text('#explore .legend td:first-child')`, `^a=4, b=3 \| a=4, b=4 \| `)
		},
		"best stands against best": func(t tab) {
			t.open(wide, "#explore?benchmark=Named&beside=Wide")
			t.want(`text('#explore .legend')`, `^At n=2 Named 99\.60 ns 1\.00× Wide 100\.0 ns 1\.004×$`)
			t.open(draw("-unit", "B/s", "../../results/peers-h200.txt"), "#explore?benchmark=Peer&beside=PeerTriton")
			t.want(`text('#explore .legend')`, `^At n=256Mi Peer 4,363 GB/s 1\.00× PeerTriton 4,305 GB/s 0\.987×$`)
			t.want(`choose('beside', ''); text('#explore .legend')`, `^At n=256Mi tuned 4,363 GB/s 1\.00× copy 4,253 GB/s`)
			t.require("a file shows it too", `[...document.images].some(img => img.alt.startsWith('Peer: best against best'))`)
		},
		"the device stays, or the page says why not": func(t tab) {
			t.open(cards, "#explore?benchmark=OnlyAlpha")
			t.want(`choose('benchmark', 'K'); text('#point h3')`, `^K: cuda0 \(Alpha\)`)
			t.open(cards, "#explore?benchmark=K&series=block")
			t.want(`choose('at.dev', 'opencl0 (Alpha)'); text('#explore > .warning')`, `^$`)
			t.want(`choose('unit', 'B/op'); text('#explore > .warning')`, `^K has no .* for opencl0 \(Alpha\) here, so this is cuda0 \(Beta\)\.$`)
			t.want(`choose('benchmark', 'OnlyAlpha'); text('#explore > .warning')`, `for opencl0 \(Alpha\) here, so this is cuda0 \(Alpha\)\.$`)
			t.want(`choose('benchmark', 'K'); text('#explore > .warning, #point h3')`, `^K: opencl0 \(Alpha\)`)
			t.want(`choose('beside', 'OnlyAlpha'); text('#explore > .warning')`, `^OnlyAlpha has no .* under the conditions that are held\.$`)
		},
		"a tab comes back as it was left": func(t tab) {
			t.open(cards, "#explore?benchmark=K")
			t.click(`$('#explore .series [transform]')`)
			t.do(chromedp.SendKeys(chromedp.CSS("#points input[type=search]"), "n=2"))
			shown := t.eval(`text('#point h3, #points')`)
			t.click(`$('nav a[href="#runs"]')`)
			t.click(`$('nav a[href^="#explore"]')`)
			if got := t.eval(`text('#point h3, #points')`); got != shown || !strings.Contains(got, "n=1") {
				t.Errorf("left %q, and came back to %q", shown, got)
			}
		},
		"a link lands on its point": func(t tab) {
			t.do(chromedp.EmulateViewport(1280, 500))
			defer t.do(chromedp.EmulateViewport(1280, 800))
			t.open(cards, "")
			t.click(`$('#findings a')`)
			t.require("the point is in sight", inSight)
			t.open(cards, t.eval(`location.hash`))
			t.require("it is in sight from a pasted address", inSight)
		},
		"a pin outlives its report": func(t tab) {
			t.open(draw(filepath.Join(folder, "1.txt")), "#explore?benchmark=K&at.dev=cuda0&at.n=1&at.block=1")
			t.click(`$('#point button')`)
			pin := "#explore?" + t.eval(`new URLSearchParams({benchmark: 'K', pin: new URLSearchParams(location.hash.split('?')[1]).get('pin')})`)
			t.open(cards, pin)
			t.want(`text('#point')`, `Pinned: K: cuda0 \(Alpha\), n=1, block=1 `)
			t.open(draw(filepath.Join(folder, "2.txt")), pin)
			t.want(`text('#point .warning')`, `^The pinned point is not in this report\.$`)
		},
		"two cards": func(t tab) {
			t.open(cards, "")
			t.want(`text('.card .aside:first-of-type')`, `^cuda0 · 2\.txt \(c2\) \| cuda0 · 1\.txt \(c1\) \| opencl0 · 1\.txt \(c1\)$`)
			t.open(cards, "#explore?benchmark=K&series=dev")
			t.want(`text('#explore .legend label')`, `^cuda0 \(Beta\) \| cuda0 \(Alpha\) \| opencl0 \(Alpha\)$`)
			t.want(`{
				const [a, b] = $$('#explore .rule + text');
				a.getBoundingClientRect().bottom - 2 <= b.getBoundingClientRect().top && a.textContent + ' | ' + b.textContent }`, `^peak bandwidth, 1,010 GB/s \(Beta\) \| peak bandwidth, 1,000 GB/s \(Alpha\)$`)
		},
		"search takes an axis's label, and shows rates": func(t tab) {
			t.open(cards, "")
			for _, query := range []string{"device=opencl0 benchmark=k", "dev=alpha device:opencl k"} {
				t.want(`change($('header input'), '`+query+` n=1 block=2', 'input'); text('#find h2, #find tbody tr')`, `^1 point found \| K opencl0 .* 600\.0 GB/s$`)
			}
		},
		"the user's run comes before the published": func(t tab) {
			// The user has the same card as a published run, at the same commit, and an earlier date.
			mine := strings.Replace(cardRun(2, "Beta", 1010, 100, "cuda0"), "2026", "2020", 1)
			results := analysistest.Folder(t, older, newer, mine)
			if err := os.WriteFile(filepath.Join(results, ".published"), []byte("1.txt\r\n2.txt\r\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			report := draw(results)
			t.open(report, "")
			t.want(`text('#devices .card')`, `^Beta cuda0 · 3\.txt \(c2\) 100 GB/s[^|]*$`)
			t.want(`text('#findings summary, .previews .legend')`, `^[^()]*$`)
			t.want(`text('#published .aside:first-of-type')`, `^cuda0 · 2\.txt \(c2\), published \| `)
			t.open(report, "#explore?series=dev")
			t.want(`text('#explore .legend label')`, `^cuda0 \| cuda0 \(Beta, published\) \| cuda0 \(Alpha, published\) \| `)
			rows, err := os.ReadFile(filepath.Join(report, "summary.csv"))
			if err != nil || strings.Count(string(rows), ",published,") != strings.Count(string(rows), "\n")-1-strings.Count(string(rows), "3.txt") {
				t.Errorf("summary.csv does not mark just the published rows: %v\n%s", err, rows)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			tab := tab{t, shared.ctx}
			test(tab)
			tab.want(`errors.join()`, `^$`)
		})
	}
}
