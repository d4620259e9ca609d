package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/sourcetext"
)

var (
	oldKernel = strings.Repeat("// licence\n", 20) + "float v = in[8 * i]; // " + markup + "\nv = helper(v);\nout[i] = v;\n"
	newKernel = "#include <x>\n" + strings.Replace(oldKernel, "8 * i", "i", 1)
)

// sampledPoint has a load at some line of a kernel, and a call on the next.
func sampledPoint(name, kernel string, ns, loadShare float64, line int) string {
	stalled := func(share float64, stall record.Stall) []record.StallShare {
		return []record.StallShare{{Stall: stall, Share: share}}
	}
	return analysistest.Samples(name, 6, ns) + record.Text(record.LineProfile{
		Name: record.ParseName("Benchmark" + name), Samples: 1000,
		Files: []record.SourceFile{{Name: "k.cu", Digest: sourcetext.Digest(kernel)}, {Name: "secret.h", Digest: sourcetext.Digest("a guess")}},
		Lines: []record.SourceLine{
			{Kernel: "k", Place: record.Place{File: "k.cu", Line: line}, Share: loadShare, Raw: 1, Stalls: stalled(loadShare, record.StallMemory)},
			{
				Kernel: "k", Place: record.Place{File: "secret.h", Line: 1}, Callers: []record.Place{{File: "k.cu", Line: line + 1}},
				Share: 100 - loadShare, Raw: 99, Stalls: stalled(100-loadShare, record.StallMath),
			},
		},
	})
}

// drawSourceReports draws two versions, of which the new has two choices: with the old text in the cache, and without.
func drawSourceReports(t *testing.T, draw func(...string) string) (both, onlyNew string) {
	t.Helper()
	const point, head = "Scale/dev=cuda0/block=", "# tune: Scale block\ndevice: Card\n"
	runs := analysistest.Folder(t,
		head+sampledPoint(point+"64", oldKernel, 100_000, 90, 21),
		head+sampledPoint(point+"64", newKernel, 25_000, 60, 22)+sampledPoint(point+"32", newKernel, 50_000, 80, 22))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	back, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	defer t.Chdir(back) // for the page's other tests
	for name, text := range map[string]string{"k.cu": newKernel, "secret.h": "a password"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	args := []string{"-base", filepath.Join(runs, "1.txt"), filepath.Join(runs, "2.txt")}
	onlyNew = draw(args...)
	sourcetext.Keep(record.SourceFile{Name: "k.cu", Digest: sourcetext.Digest(oldKernel)}, oldKernel)
	return draw(args...), onlyNew
}

// drawStatementReport has samples on the last line of a long statement, and on a line that the file lacks.
func drawStatementReport(t *testing.T, draw func(...string) string) string {
	t.Helper()
	kernel := strings.Repeat("// licence\n", 9) + "asm(\"mma.sync \"\n" + strings.Repeat("\"{%0};\"\n", 5) + ": \"r\"(a));\n"
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	sourcetext.Keep(record.SourceFile{Name: "k.cu", Digest: sourcetext.Digest(kernel)}, kernel)
	results := strings.Replace(sampledPoint("Scale/dev=cuda0", kernel, 1000, 60, 16), "secret.h:1 from k.cu:17", "k.cu:99", 1)
	return draw(filepath.Join(analysistest.Folder(t, results), "1.txt"))
}

func sourceLines(t tab, r reports) {
	follow := func(text string) { t.eval(`$$('#lines a').find(a => a.text.endsWith('` + text + `')).click()`) }
	t.open(r.versions, "")
	t.want(`text('#lines')`, `block=64 k.cu:22 60% memory float v = in\[i\]; // "></title>`)
	follow("block=64")
	t.want(`text('#source .listing tr')`, `Show 18 lines .*60.0% 1.0% global memory 22 float v = in\[i\].* \| 40.0% 23 v = helper`)
	t.want(`text('#source .warning')`, `^secret.h has changed since the run, or is not under this folder`)
	t.require("a file that only has the name stays out", `!document.documentElement.innerHTML.includes('a password') && !$('marquee')`)
	t.want(`$('.fold button').click(); text('#source .listing tr')`, `\| 1 #include <x> \|`)
	t.want(`$('.jump').click(); document.activeElement.innerText`, `float v`)

	t.open(r.versions, "")
	follow("from block=32")
	t.want(`text('#source h2') + text('#source .listing tr')`, `from 50.01 µs to 25.01 µs.* 40.0 µs 15.0 µs −25.0 µs global memory 22 float v`)

	t.open(r.versions, "")
	follow("2.txt")
	t.want(`text('#source .listing tr')`, `90.0 µs 15.0 µs −75.0 µs global memory 21 22 float v = in\[8 \* i\].* float v = in\[i\].* 10.0 µs in calls 10.0 µs in calls 22 23 v = helper`)
	t.want(`$$('#source a').at(-1).click(); text('#point')`, `Its source lines`)

	t.open(r.oneVersion, "")
	follow("2.txt")
	t.require("the old shares stand beside no text", `$$('#source tr').filter(row => row.innerText.includes('90.0 µs')).map(row => row.querySelector('code').innerText).join() == ','`)

	t.open(r.statements, "")
	t.want(`text('#lines')`, `k.cu:16 60% memory asm\("mma.sync "`)
	t.eval(`$('#lines a[href*=source]').click()`)
	t.want(`text('#source table:not(.listing) tr')`, `k.cu:16 60.0% .* asm\("mma.sync " .* k.cu:99 40.0% .*past the end of the file`)
	t.want(`text('#source .listing tr')`, `Show 9 lines \| 10 asm\("mma.sync "`)

	t.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile))
	defer t.do(chromedp.EmulateViewport(1280, 800))
	t.open(r.versions, "#source?of=1&beside=0")
	t.want(`document.documentElement.scrollWidth`, `^360$`)
}
