package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
)

// markup would run a script, or at least add an element, wherever it was not escaped.
const markup = `"></title></script><!--<script>document.title='run'</script><marquee>&amp;#?%`

// reports are the folders that the page's tests read.
type reports struct{ suite, hostile, pair, search, counters, moved, machines, crowded, versions, oneVersion, statements string }

func TestReportInChromium(t *testing.T) {
	shared := newTab(t)
	draw := func(args ...string) string {
		dir, _ := benchplot(t, append([]string{"-format", "svg"}, args...)...)
		return dir
	}
	// The processor's run is the newer, and must not hide the card's.
	laptop := "# date: 2026-02-01T00:00:00Z\n# tune: Halve kernel,block\ndevice: Small CPU\ntimer: opencl\n" +
		analysistest.Samples("Halve/dev=opencl0/kernel=tuned/cache=cold/n=1024/block=64", 1, 900) +
		analysistest.Samples("Halve/dev=opencl0/kernel=direct/cache=cold/n=1024/block=64", 1, 800)
	r := reports{
		suite:   draw(analysistest.Folder(t, smallRun(1), smallRun(2), laptop)),
		hostile: draw(analysistest.Folder(t, hostileRun())),
		// Two real runs on the host: old.txt had kernels/halve built with -gcflags='-N -l', and new.txt kernels/pipe.
		pair:     draw("-base", "testdata/pair/new.txt", "testdata/pair/old.txt"),
		counters: draw(analysistest.Folder(t, countedRun(16))),
		crowded:  draw(analysistest.Folder(t, crowdedRun())),
		search:   draw(analysistest.Folder(t, searchRun())),
	}
	counted := analysistest.Folder(t, countedRun(16), countedRun(4))
	r.moved = draw("-base", filepath.Join(counted, "1.txt"), filepath.Join(counted, "2.txt"))
	machines := analysistest.Folder(t, machineRun("cuda0", 10), machineRun("opencl0", 20))
	r.machines = draw(filepath.Join(machines, "1.txt"), filepath.Join(machines, "2.txt"))
	r.versions, r.oneVersion = drawSourceReports(t, draw)
	r.statements = drawStatementReport(t, draw)
	for _, test := range []struct {
		name string
		run  func(tab, reports)
	}{
		{"each device's result on opening", opening}, {"reading a point", readingAPoint}, {"the table", sortingAndFiltering},
		{"side by side", sideBySide}, {"finding", finding}, {"links and Back", linksAndBack}, {"a comparison", comparison},
		{"a search", aSearch}, {"counters", counters}, {"every view", everyView}, {"text stays text", textStaysText}, {"files", files},
		{"a file for each machine", aFileForEachMachine}, {"ratios", ratios}, {"verdicts", verdicts}, {"too much to draw", tooMuchToDraw},
		{"source lines", sourceLines}, {"dark mode", darkMode}, {"no script", noScript}, {"a phone", aPhone},
	} {
		t.Run(test.name, func(t *testing.T) {
			tab := tab{t, shared.ctx}
			test.run(tab, r)
			tab.want(`errors.join()`, `^$`)
		})
	}
}

func opening(t tab, r reports) {
	t.open(r.suite, "")
	t.want(`text('.card')`, `^Model GPU cuda0 · 2\.txt \(commit2\) 2,255 GB/s 68\.3% of peak bandwidth.*kernel=tuned, cache=cold, n=1Mi, block=256 \| Small CPU .*kernel=direct.* \| Big CPU host`)
	t.require("the cards are in sight", `$$('.card').every(card => card.getBoundingClientRect().bottom < innerHeight)`)
	t.want(`text('#findings > details > summary b')`, `^Halve – cuda0, cache=cold \| Halve – opencl0, cache=cold \| Halve – host, cache=cold`)
	t.want(`text('.previews h3')`, `for each kernel \| .*for each device$`)
	t.click(`$('.card')`)
	t.want(`text('#point h3')`, `^Halve: cuda0, kernel=tuned, cache=cold, n=1Mi, block=256$`)
	t.eval(`back()`)
	t.click(`$$('.card')[1]`) // which has no throughput
	t.want(`text('#point h3')`, `^Halve: opencl0, kernel=direct`)
}

// tunedAt64Ki is how the readout gives smallRun's (900 + 8×65536/3000) ns × 1.002 to 1.011.
const tunedAt64Ki = `^kernel=tuned, n=64Ki, block=256 1\.082 µs 95% interval 1\.078 – 1\.086 µs · 10 samples$`

const marker64Ki = `$$('#explore .series')[0].querySelectorAll('[transform]')[3]`

func readingAPoint(t tab, r reports) {
	t.open(r.suite, "#explore?unit=sec/op")
	x, y := t.middle(marker64Ki)
	t.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	t.want(`text('.tip')`, tunedAt64Ki)
	t.want(`text('#explore .legend')`, `^At n=64Ki kernel=tuned 1\.082 µs 1\.00× kernel=direct 1\.258 µs 1\.16×$`)

	t.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, 0, 0))
	t.open(r.suite, "#explore?unit=sec/op")
	t.do(chromedp.Focus(chromedp.CSS("#explore .chart svg")), chromedp.KeyEvent(kb.ArrowLeft+kb.ArrowLeft))
	t.want(`text('.tip')`, tunedAt64Ki)
	t.do(chromedp.KeyEvent(kb.ArrowDown))
	t.want(`text('#point')`, `kernel=direct, cache=cold, n=64Ki.*time 1\.258 µs 1\.253 – 1\.262 µs 10.*Its samples of time: 1\.252 µs, (\S+ µs, ){8}1\.263 µs\.`)

	t.open(r.suite, "#explore?unit=sec/op&x=kernel&series=&at.n=2^16")
	x, y = t.middle(`$('#explore .bar')`)
	t.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	t.want(`text('.tip')`, `^kernel=tuned, block=256 1\.082 µs 95% interval`)
}

func sortingAndFiltering(t tab, r reports) {
	t.open(r.suite, "#explore?unit=sec/op")
	const header, first = `$$('#points th button').find(b => b.innerText == 'median')`, `text('#points tbody tr:first-child')`
	t.click(header)
	t.want(first, `^tuned 1Ki 256 908\.5 ns 905\.4 – 911\.8 ns 10$`)
	t.click(header)
	t.want(first, `^direct 1Mi 64 `)
	t.do(chromedp.SendKeys(chromedp.CSS("#points input[type=search]"), "tuned block=64 2^12"))
	t.want(`text('#points tbody tr')`, `^tuned 4Ki 64 [^|]*$`)
	t.click(`$('#points input[name=all]')`)
	t.want(`text('#points .filters')`, `4 points$`)
}

func sideBySide(t tab, r reports) {
	t.open(r.suite, "#explore?unit=sec/op")
	t.want(`text('#explore .warning')`, `^$`)
	t.want(`choose('series', 'dev'); text('#explore .panel > p.aside')`, `^cache=cold, kernel=tuned, best block`)
	t.want(`text('#explore .warning')`, `The timers differ`)
	// The processor's best is direct, which must not stand in for tuned.
	t.want(`text('#side-by-side tbody tr:first-child')`, `^n=1Ki 908\.5 ns 1\.00× 900\.0 ns 0\.991× 393\.\d ns 0\.433×$`)
	t.want(`choose('at.kernel', 'direct'); choose('baseline', 'opencl0'); text('#side-by-side tbody tr:first-child')`, `^n=1Ki 911\.\d ns 1\.14× 800\.0 ns 1\.00×`)
	t.click(`$$('#explore .legend input')[2]`)
	t.want(`text('#side-by-side th')`, `cuda0 \| opencl0$`)

	t.open(r.suite, "#explore")
	t.want(`choose('unit', 'sec/op'); choose('x', 'block'); choose('at.n', '65536'); text('#explore h3')`, `^Halve: time against block, for each kernel \| .*n=64Ki`)
	t.want(`choose('x', 'n'); choose('scale', 'ratio'); text('#explore .chart text')`, `^time over that of kernel=tuned .*1×`)
	t.want(`choose('beside', 'RoundTrip'); text('#explore .legend')`, `^At n=64Ki Halve 1\.082 µs 1\.00× RoundTrip 1\.258 µs 1\.16×$`)

	t.open(r.suite, "#explore?benchmark=Copy&at.n=1Mi&at.dev=cuda0")
	t.click(`$('#point button')`)
	t.want(`choose('benchmark', 'Matmul'); text('#point')`, `Pinned: Copy: cuda0.* time 26\.2\d µs [^×]* 3\.720 µs 7\.05×`)
}

// machineRun has kernels that take 1, 1.1 and 2 times ns, each spread by a fifth either way.
func machineRun(dev string, ns float64) string {
	var text strings.Builder
	text.WriteString("device: " + dev + "\nBenchmarkK/dev=host/kernel=a/n=1 1 1 ns/op\n")
	for i, factor := range []float64{1, 1.1, 2} {
		for _, spread := range []float64{0.8, 1, 1, 1, 1, 1.2} {
			for _, name := range []string{"Sum/dev=%s/kernel=%c/n=1", "Sum/dev=%s/kernel=%c/n=2", "K/dev=%s/kernel=%c/n=1"} {
				text.WriteString(analysistest.Samples(fmt.Sprintf(name, dev, 'a'+i), 1, ns*factor*spread))
			}
		}
	}
	return text.String()
}

func aFileForEachMachine(t tab, r reports) {
	t.open(r.machines, "#explore?benchmark=Sum&series=dev")
	t.want(`text('#explore .legend')`, `^At n=2 cuda0 10\.00 ns 1\.00× opencl0 20\.00 ns 2\.00×$`)
	t.want(`choose('series', '.file'); text('#explore .legend')`, `^At n=2 1\.txt 10\.00 ns 1\.00× 2\.txt 20\.00 ns 2\.00×$`)
	// The host is in both files, so the device is held, and the files would make one series.
	t.open(r.machines, "#explore?benchmark=K")
	t.want(`text('#explore .panel > h3')`, `^K: time by kernel, for each device`)
}

func ratios(t tab, r reports) {
	t.open(r.machines, "#explore?benchmark=Sum&x=kernel&series=")
	t.want(`text('#explore .bar .ratio')`, `^1\.00× \| 1\.10× \| 2\.00×$`)
	t.want(`text('#explore .bar .bad')`, `^2\.00×$`)
}

// verdicts holds the script's rule to that of the tables, on samples from clearly apart to alike.
func verdicts(t tab, r reports) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(median, noise float64) *analysis.Distribution {
		values := make([]float64, 1+random.IntN(12))
		for i := range values {
			values[i] = math.Round(median * (1 + noise*random.NormFloat64()))
		}
		return analysis.Summarize(values)
	}
	var pairs [][2][]float64
	var want []string
	for range 1000 {
		noise := 0.05 * random.Float64()
		m, base := draw(850+300*random.Float64(), noise), draw(1000, noise)
		pairs = append(pairs, [2][]float64{m.Values, base.Values})
		want = append(want, fmt.Sprint(map[analysis.Verdict]int{analysis.Slower: 1, analysis.Faster: -1}[m.Against(base)]))
	}
	encoded, errEncoding := json.Marshal(pairs)
	script, errReading := os.ReadFile("../../internal/plot/page/verdict.js")
	if err := errors.Join(errEncoding, errReading); err != nil {
		t.Fatal(err)
	}
	t.open(r.machines, "")
	got := t.eval(fmt.Sprintf("(() => { const data = JSON.parse($('#data').textContent);\n%s\nreturn %s.map(pair => difference(...pair)).join(); })()", script, encoded))
	if got != strings.Join(want, ",") || len(slices.Compact(slices.Sorted(slices.Values(want)))) != 3 {
		t.Errorf("got  %s\nwant %s", got, strings.Join(want, ","))
	}
}

// crowdedRun has a long label, and more bars than fit. The last is the worst of one series, and the best of all in the other.
func crowdedRun() string {
	text := "BenchmarkLong/n=1 1 1 ns/op\nBenchmarkLong/n=1000000000000000003 1 2 ns/op\nBenchmarkMany/k=k40/s=b 1 1 ns/op\n"
	for i := range 41 {
		text = analysistest.Samples(fmt.Sprintf("Many/k=k%d/s=a", i), 1, float64(10+i)) + text
	}
	return text
}

func tooMuchToDraw(t tab, r reports) {
	t.open(r.crowded, "#explore?benchmark=Many")
	t.want(`text('#explore .group')`, `^k=k40 \| k=k0 \| `)
	t.open(r.crowded, "#explore?benchmark=Long")
	t.require("no label is clipped", `$$('#explore .chart text').every(e => e.getBoundingClientRect().right <= $('#explore .chart svg').getBoundingClientRect().right + 1)`)
}

func finding(t tab, r reports) {
	t.open(r.suite, "")
	t.do(chromedp.KeyEvent("/copy gpu hot 1Mi"))
	t.want(`text('#find h2, #find tbody tr')`, `^1 point found \| Copy cuda0, cache=hot, n=1Mi 3\.720 µs 3\.707 – 3\.733 µs 10 2,255 GB/s$`)
	for _, size := range []string{"2^20", "1048576", "1,048,576", "n=1MiB", "n: 1mi"} {
		t.want(`change($('header input'), 'copy gpu hot `+size+`', 'input'); text('#find h2')`, `^1 point found$`)
	}
	t.want(`change($('header input'), 'BenchmarkCopy/dev=cuda0/cache=hot/n=1048576', 'input'); text('#find h2')`, `^1 point found$`)
	t.click(`$('#find tbody a')`)
	t.want(`text('#point h3')`, `^Copy: cuda0, cache=hot, n=1Mi$`)
	t.want(`change($('header input'), 'copy 1M', 'input'); text('#find h2')`, `^0 points found$`)
}

func linksAndBack(t tab, r reports) {
	t.open(r.suite, "")
	t.click(`$$('#findings > details > summary')[2]`)
	x, y := t.middle(`$$('#findings > details')[2].querySelector('a')`)
	place := t.eval(`scrollY`)
	t.do(chromedp.MouseClickXY(x, y))
	t.want(`text('#point h3')`, `^Halve: host, kernel=tuned, cache=cold, n=1Ki, block=256$`)
	t.eval(`choose('unit', 'sec/op'); choose('series', 'cache')`)
	t.click(`$('#points th button')`)
	view, shown := t.eval(`location.hash`), t.eval(`text('#explore')`)
	t.want(`back().then(() => text('#explore h3'))`, `^Halve: time against n, for each kernel`)
	t.want(`back().then(back).then(() => scrollY > 0 && $$('#findings > details')[2].open && $('#overview').checkVisibility() && scrollY)`, "^"+place+"$")
	if t.open(r.suite, view); t.eval(`text('#explore')`) != shown {
		t.Errorf("%s shows another view than the one that it was taken from", view)
	}
}

func comparison(t tab, r reports) {
	t.open(r.pair, "")
	t.want(`text('#comparison > p')`, `15 points compared; at p ≤ 0\.05, 3 worse and 4 better`)
	t.want(`text('#comparison summary')`, `^Worse, with p ≤ 0\.05 \(3\) \| Better, with p ≤ 0\.05 \(4\) \|.*No significant change \(8\)$`)
	t.want(`text('#comparison > details[open].worse .change')`, `^\+21\.72% \| \+14\.4\d% \| \+8\.7\d%$`)
	t.require("they are marked", `getComputedStyle($('.worse .change')).color != getComputedStyle(document.body).color`)
	t.click(`$('.worse a')`)
	t.want(`text('#explore .legend')`, `^At n=4Ki new\.txt 3\.745 µs 1\.00× old\.txt 4\.55\d µs 1\.22×$`)
	t.openFile(filepath.Join(r.pair, "change-in-time.svg"), "")
	t.want(`$$('text').map(e => e.textContent).filter(s => s.includes('p=')).join(' ')`, `^(\+\S+ p=\S+ ){3}-67`)
}

// searchRun tries a space in which tile matters much, unroll a little and pad not at all.
func searchRun() string {
	var text strings.Builder
	text.WriteString("# tune: Gemm pad,unroll,tile\ndevice: GPU\n# search: BenchmarkGemm/dev=cuda0/n=64 started points=1000 budget=25x seed=7\n")
	for i := range 24 {
		pad, unroll, tile := i%2, 3-i/2%3, 4-i/6
		fmt.Fprintf(&text, "# try: BenchmarkGemm/dev=cuda0/n=64/pad=%d/unroll=%d/tile=%d 0.100s timed %d ns/op\n", pad, unroll, tile, tile*(90+10*unroll))
	}
	text.WriteString("# try: BenchmarkGemm/dev=cuda0/n=64/pad=0/unroll=9/tile=1 0.100s wrong out[0] = 1, want 2\n")
	return text.String() + analysistest.Samples("Gemm/dev=cuda0/n=64/pad=0/unroll=1/tile=1", 6, 105) + analysistest.Samples("Gemm/dev=cuda0/n=64/pad=1/unroll=1/tile=1", 6, 110)
}

func aSearch(t tab, r reports) {
	t.open(r.search, "")
	t.want(`text('#searches summary')`, `tried 25 of 1,000 points.*the winner is pad=0, unroll=1, tile=1: 105 ns; the best is 2\.57× as good`)
	t.want(`text('#searches tbody tr')`, `^tile 98% 1 \+100\.00% \| unroll 0% 1 \+10\.00% \| pad 0% 0 0\.00%$`)
	t.want(`text('#searches li')`, `^1 candidate, wrong, such as pad=0, unroll=9, tile=1: out\[0\]`)
	t.do(chromedp.Focus(chromedp.CSS("#searches .chart svg")), chromedp.KeyEvent(kb.Home+kb.ArrowDown+kb.ArrowRight))
	t.want(`text('#searches .tip')`, `^Try 3: pad=0, unroll=2, tile=4 440\.0 ns$`)
}

// countedRun has a kernel at the memory's peak, and a strided one with so many sectors per load.
func countedRun(sectors float64) string {
	line := func(kernel string, sectors float64) string {
		return fmt.Sprintf("BenchmarkK/dev=cuda0/n=1024/kernel=%s 1 %g ns/op 256 threads/block 200 blocks/unit 90 %%dram %g dram-read-B/op %g load-sectors/op %g sectors/load %g %%load-use 100 %%active 1e6 inst/op 9 %%issue 90 %%occupancy\n",
			kernel, 1e5*sectors, 32e6*sectors, 1e6*sectors, sectors, 400/sectors)
	}
	return "# kernmeter-format: 2\n# tune: K kernel\ndevice: GPU\n" + line("straight", 4) + line("strided", sectors)
}

func counters(t tab, r reports) {
	t.open(r.counters, "")
	t.want(`text('#findings .note')`, `^The leader, kernel=straight: .*memory.* \| It is 4\.00× faster than the slowest choice, kernel=strided; the limit moves from uncoalesced to memory`)
	t.want(`text('#limits summary')`, `^K – cuda0: memory \(1\), uncoalesced \(1\)$`)
	t.want(`$$('#charts img').map(img => img.alt).join()`, `^K: time[^,]*, n=1Ki$`)
	t.want(`change($('header input'), 'uncoalesced', 'input'); $('#find tbody a').click(); text('#point .note')`, `uncoalesced`)
	t.click(`$('#point summary')`)
	t.want(`text('#point details')`, `bytes read from memory 512\.0 MB.*sectors per load 16 `)
	t.want(`choose('unit', 'sectors/load'); text('#points tbody tr')`, `^straight memory 4 1 \| strided uncoalesced 16 1$`)
	t.open(r.moved, "")
	t.want(`text('#comparison details')`, `Counters that moved \(1\).*kernel=strided -75\.00% .*sectors per load 16 → 4`)
}

// everyView tries each value of the main controls, and of some pairs of them.
func everyView(t tab, r reports) {
	for _, dir := range []string{r.suite, r.hostile} {
		t.open(dir, "#explore")
		t.want(`{
			const values = name => $$('select[name="' + name + '"] option:enabled').map(o => o.value), broken = [];
			const each = (name, then) => { for (const value of values(name)) {
				if (!values(name).includes(value)) continue;
				choose(name, value);
				if (/undefined|NaN|\[object|Infinity/.test($('#explore').innerHTML) || !$('#point h3')) broken.push(location.hash);
				then?.();
			} };
			each('benchmark', () => { each('x'); each('series'); each('scale'); each('beside'); each('unit'); });
			broken.join(' ') }`, `^$`)
		t.want(`errors.join()`, `^$`)
	}
}

func hostileRun() string {
	word, long := strings.NewReplacer("/", "|", "=", ":").Replace(markup), strings.Repeat("W", 300)
	return "# flags: " + markup + long + "\n# skipped: host: no pipes here\n# note: " + markup + "\n# tune: Odd k\n" +
		"# kernel: device | registers\n# kernel: " + markup + " | 4242\ndevice: " + markup + "\n" +
		"BenchmarkOdd/dev=x/k=" + word + long + "/n=1 1 1 ns/op 0 " + markup + "\nBenchmarkOdd/dev=x/k=__proto__/n=1 1 2 ns/op -3 " + markup + "\n" +
		"BenchmarkOdd/dev=x/k=__proto__/n=2 1 0 ns/op\nBenchmark" + markup + " 1 1 x\nBenchmarkFlat 1 1e90 ns/op\n" +
		"--- FAIL: BenchmarkOdd/dev=x/k=1/n=3: out[2] is wrong " + markup + "\n"
}

func textStaysText(t tab, r reports) {
	const safe = `document.scripts.length == 3 && !$('marquee') && document.title.startsWith('Benchmarks')`
	t.open(r.hostile, "")
	t.require("names stay text", safe)
	t.want(`text('.trouble')`, `out\[2\] is wrong "></title>`)
	t.require("the data holds the text", fmt.Sprintf(`JSON.parse($('#data').text).machines[0].model == %q`, markup))
	t.eval(`$('#findings a').click()`)
	t.want(`text('#point')`, `k="><\|title>.*<marquee>&amp;#\?%WWW.*"></title></script>`)
	t.require("names stay text in the explorer", safe)
	t.want(`change($('header input'), '<marquee>', 'input'); text('#find')`, `points found 1 failure too`)
	t.require("names stay text in what is found", safe)
	t.want(`change($('header input'), 'pipes', 'input'); text('#find')`, `^0 points found 1 skip too, such as host.* no pipes here`)
	t.click(`$('nav a[href="#runs"]')`)
	t.want(`text('#runs')`, `no pipes here.*<marquee>.*4242`)
	t.require("nothing comes from elsewhere", `$$('[src], [href]').every(e => /^(file|data):/.test(e.src || e.href))`)
}

func files(t tab, r reports) {
	t.open(r.suite, "#charts")
	const visible = `[...document.images].filter(img => img.checkVisibility()).length`
	t.want(visible, `^12$`)
	t.click(`$('#charts summary')`)
	t.require("more are a click away", visible+` > 12`)
	t.require("every chart loads", `Promise.all([...document.images].map(img => { img.loading = 'eager'; return img.decode() })).then(all => all.length > 12)`)
	for _, pattern := range []string{r.hostile + "/odd-*.svg", r.suite + "/roofline-*.svg", r.suite + "/history-*.svg", r.suite + "/roundtrip-is-*.svg", r.search + "/search-*.svg"} {
		charts, err := filepath.Glob(pattern)
		if err != nil || charts == nil {
			t.Fatalf("no chart %s: %v", pattern, err)
		}
		t.openFile(charts[0], "")
		t.require(pattern+" has no text clipped, and no script", `!$('script, parsererror') && $$('text').map(e => e.getBoundingClientRect()).every(text => {
			const sheet = $('path').getBoundingClientRect();
			return text.left >= sheet.left && text.right <= sheet.right && text.top >= sheet.top && text.bottom <= sheet.bottom;
		})`)
	}
}

func darkMode(t tab, r reports) {
	t.colourScheme("dark")
	defer t.colourScheme("light")
	t.open(r.suite, "#explore?series=dev")
	t.require("the page is dark, and the chart's lines and words are light", `{
		const light = colour => colour.match(/\d+/g).slice(0, 3).reduce((sum, c) => sum + c / 765, 0), style = getComputedStyle;
		light(style(document.body).backgroundColor) < 0.15 && $$('#explore .chart text').every(e => light(style(e).fill) > 0.6) &&
			$$('#explore .series [transform]').every(e => light(style(e).stroke) > 0.45) && style($('img')).filter.includes('invert') }`)
}

func noScript(t tab, r reports) {
	t.scripts(false)
	defer t.scripts(true)
	t.open(r.suite, "")
	t.want(`text('.card h3, #findings > details[open] summary, #runs summary b')`, `^Model GPU \|.*kernel=tuned, block=256 at n=1Mi: 2,255 GB/s.*1\.txt$`)
	t.want(`text('input, select, .previews')`, `^$`)
	t.require("nothing offers the explorer", `getComputedStyle($('#findings a')).pointerEvents == 'none'`)
	t.require("the charts' files stand in", `document.images[0].checkVisibility()`)
}

func aPhone(t tab, r reports) {
	t.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
	defer t.do(chromedp.EmulateViewport(1280, 800))
	for _, view := range [][2]string{
		{r.pair, ""}, {r.search, ""}, {r.counters, ""}, {r.hostile, ""}, {r.hostile, "#explore"}, {r.hostile, "#runs"},
		{r.suite, ""}, {r.suite, "#find?q=gpu"}, {r.suite, "#explore?series=dev"}, {r.suite, "#explore?unit=sec/op"},
	} {
		t.open(view[0], view[1])
		t.want(`$$('section:not([hidden]) details').forEach(d => d.open = true); innerWidth + ' ' + document.documentElement.scrollWidth`, `^360 360$`)
		t.want(`$$('td, select, .chart').filter(e => e.checkVisibility() && e.getBoundingClientRect().right > 360).length`, `^0$`)
		t.require("the charts' words are legible", `$$('.chart text').every(e => !e.checkVisibility() || e.getBoundingClientRect().height >= 12)`)
	}
	t.do(chromedp.TapXY(t.middle(marker64Ki)))
	t.do(chromedp.WaitVisible(chromedp.CSS("#explore .tip")))
	t.want(`text('.tip')`, tunedAt64Ki)
}
