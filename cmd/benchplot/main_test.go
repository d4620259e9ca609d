package main

import (
	"bytes"
	"encoding/csv"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kernmeter/kernmeter/internal/analysis/analysistest"
	"github.com/kernmeter/kernmeter/internal/plot"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"benchplot": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){
		// status N ARGS... runs benchplot and requires that exit status.
		"status": func(ts *testscript.TestScript, _ bool, args []string) {
			err := ts.Exec("benchplot", args[1:]...)
			if got, want := fmt.Sprint(err), "exit status "+args[0]; got != want {
				ts.Fatalf("got %s, want %s", got, want)
			}
		},
		// samples FILE NAME NS appends ten samples.
		"samples": func(ts *testscript.TestScript, _ bool, args []string) {
			ns, err := strconv.ParseFloat(args[2], 64)
			ts.Check(err)
			earlier, _ := os.ReadFile(ts.MkAbs(args[0])) // there may be none
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), append(earlier, analysistest.Samples(args[1], 10, ns)...), 0o600))
		},
	}})
}

// benchplot runs benchplot into a new folder, and returns that and the standard output.
func benchplot(t *testing.T, args ...string) (dir, stdout string) {
	t.Helper()
	dir = t.TempDir()
	var out, errs strings.Builder
	if status := run(append([]string{"-o", dir}, args...), nil, &out, &errs); status != 0 {
		t.Fatalf("benchplot %q: exit status %d\n%s", args, status, &errs)
	}
	return dir, out.String()
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func table(t *testing.T, data []byte) [][]string {
	t.Helper()
	reader := csv.NewReader(bytes.NewReader(data))
	reader.FieldsPerRecord = -1
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// smallRun is a made-up run that gives every kind of chart.
func smallRun(day int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "# date: 2026-01-%02dT00:00:00Z\n# commit: commit%d\n# tune: Halve kernel,block\n# peak-fp32: cuda0 6e13\n", day, day)
	for _, dev := range []struct {
		id, model         string
		launch, bandwidth float64 // in ns, and bytes per ns
	}{{"host", "Big CPU", 300, 90}, {"cuda0", "Model GPU", 900, 3000}} {
		fmt.Fprintf(&text, "device: %s\ntimer: %s\ncache-size: 1 MiB\npeak-bandwidth: %g GB/s\n", dev.model, dev.id, 1.1*dev.bandwidth)
		for n := 1024; n <= 1<<20; n *= 4 {
			write := func(benchmark, axes string, cost float64) {
				for round := range 10 {
					ns := (dev.launch + cost*8*float64(n)/dev.bandwidth) * (1 + float64(round+day)/1000)
					fmt.Fprintf(&text, "Benchmark%s/dev=%s/%s 1 %.1f ns/op %.1f MB/s", benchmark, dev.id, fmt.Sprintf(axes, n), ns, 8e3*float64(n)/ns)
					fmt.Fprintf(&text, " %.3g %%peak%s\n", 800*float64(n)/ns/1.1/dev.bandwidth, map[string]string{"Matmul": fmt.Sprintf(" %g FLOP/s", 1e11*float64(n)/ns)}[benchmark])
				}
			}
			for _, cache := range []string{"cold", "hot"} {
				write("Copy", "cache="+cache+"/n=%d", 1)
				for k, kernel := range []string{"tuned", "direct"} {
					for b, block := range []string{"256", "64"} {
						write("Halve", "kernel="+kernel+"/cache="+cache+"/n=%d/block="+block, 1+float64(k)+float64(b)/2)
					}
				}
			}
			write("RoundTrip", "mem=pinned/n=%d", 2)
			write("Matmul", "cache=cold/n=%d", 9)
		}
	}
	return text.String()
}

func TestTheSameInputGivesTheSameBytes(t *testing.T) {
	args := []string{"-filter", "/dev:cuda0 -.name:Pipe", analysistest.Folder(t, smallRun(1), smallRun(2))}
	first, _ := benchplot(t, args...)
	second, _ := benchplot(t, args...)
	entries, err := os.ReadDir(first)
	if err != nil || len(entries) < 40 {
		t.Fatalf("%d files, %v", len(entries), err)
	}
	for _, entry := range entries {
		if !bytes.Equal(read(t, first, entry.Name()), read(t, second, entry.Name())) {
			t.Errorf("%s differs", entry.Name())
		}
	}
}

func TestAgreementWithBenchstat(t *testing.T) {
	const points = 30
	random := rand.New(rand.NewPCG(1, 2))
	var texts [2]string
	for side := range texts {
		for point := range points {
			for range 4 + point + side {
				ns := 1000 + 20*random.NormFloat64() + float64(side*point)
				texts[side] += fmt.Sprintf("BenchmarkA/n=%d-8 1 %.*f ns/op\n", point, 3*(point%2), ns) // whole numbers make ties
			}
		}
	}
	folder := analysistest.Folder(t, texts[:]...)
	base, next := filepath.Join(folder, "1.txt"), filepath.Join(folder, "2.txt")
	out, err := exec.Command("go", "tool", "benchstat", "-format", "csv", base, next).Output()
	if err != nil {
		t.Fatalf("go tool benchstat: %v", err)
	}
	dir, _ := benchplot(t, "-format", "svg", "-base", base, next)
	ours, theirs := table(t, read(t, dir, "comparison.csv"))[1:], table(t, out)[2:]
	if len(ours) != points {
		t.Fatalf("%d rows, want %d", len(ours), points)
	}
	number := func(text string) float64 {
		v, err := strconv.ParseFloat(strings.TrimPrefix(strings.Fields(text)[0], "p="), 64)
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	for i, got := range ours {
		want := theirs[i]
		if got[1] != want[0] || math.Abs(number(got[4])/number(want[1])-1) > 1e-12 || math.Abs(number(got[6])/number(want[3])-1) > 1e-12 ||
			math.Abs(number(got[8])-number(want[6])) > 0.0005 || (got[9] == "") != (want[5] == "~") {
			t.Errorf("benchplot has %q, benchstat %q", got, want)
		}
	}
}

func TestALongComparisonFitsAPullRequest(t *testing.T) {
	var base, next strings.Builder
	for i := range 1500 {
		name := fmt.Sprintf("Halve/kernel=shared/cache=cold/block=1024/n=%d", i)
		base.WriteString(analysistest.Samples(name, 6, 100))
		next.WriteString(analysistest.Samples(name+strings.Repeat("0", i%3/2), 6, float64(100+10*(i%2))))
	}
	folder := analysistest.Folder(t, base.String(), next.String())
	_, markdown := benchplot(t, "-format", "svg", "-base", filepath.Join(folder, "1.txt"), filepath.Join(folder, "2.txt"))
	if len(markdown) > 65536 || strings.Count(markdown, "more rows, in comparison.csv") != 4 {
		t.Errorf("%d bytes, in which %d of 4 tables say that they go on", len(markdown), strings.Count(markdown, "more rows"))
	}
}

func TestTheManual(t *testing.T) {
	manual := string(read(t, "../../docs/benchplot.md")) + string(read(t, "../../docs/regressions.md"))
	flags := flag.NewFlagSet("", flag.PanicOnError)
	define(flags, new(plot.Invocation))
	flags.VisitAll(func(f *flag.Flag) {
		if !strings.Contains(manual, "| `-"+f.Name+" ") {
			t.Errorf("the manual's table lacks -%s", f.Name)
		}
	})

	text := smallRun(1)
	t.Chdir(t.TempDir())
	if err := os.CopyFS("results", os.DirFS(analysistest.Folder(t, text))); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"old.txt", "new.txt"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	commands := regexp.MustCompile(`(?m)^ *benchplot ([^#>\n]+)`).FindAllStringSubmatch(manual, -1)
	if len(commands) < 4 {
		t.Fatalf("the manual has only %d commands", len(commands))
	}
	for _, command := range commands {
		args := []string{"-format", "svg"}
		for _, word := range regexp.MustCompile(`'[^']*'|\S+`).FindAllString(command[1], -1) {
			args = append(args, strings.Trim(word, "'"))
		}
		benchplot(t, args...)
	}
}
