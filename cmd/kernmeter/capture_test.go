package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device/devicetest"
	"github.com/kernmeter/kernmeter/internal/machine"
)

var allCaptures = flag.Bool("captures", false, "capture every test program, on each runtime")

// A clRuntime is one of `make runtimes`, as a program's loader and as kernmeter know it.
type clRuntime struct{ name, icd string }

var (
	pocl  = clRuntime{"pocl", "pocl.icd"}
	intel = clRuntime{"intel", "intel-ocl-cpu.icd"}
)

// A testProgram is testdata/capture/program.c, built in a copy of its folder, which is the working one.
type testProgram struct {
	testing.TB
	env []string
}

func buildProgram(t testing.TB, on clRuntime) testProgram {
	t.Helper()
	prefix := filepath.Join(machine.CacheDir(), "runtimes")
	icd, lib := filepath.Join(prefix, "etc/OpenCL/vendors", on.icd), filepath.Join(prefix, "lib")
	_, noRuntime := os.Stat(icd)
	if _, noCompiler := exec.LookPath("cc"); noRuntime != nil || noCompiler != nil {
		devicetest.Absent(t, "layers", "it needs a C compiler, and `make runtimes`")
	}
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", os.DirFS(filepath.Join(root, "cmd/kernmeter/testdata/capture"))); err != nil {
		t.Fatal(err)
	}
	p := testProgram{t, []string{"OCL_ICD_VENDORS=" + icd}}
	p.run(0, "cc", "-Wall", "-Werror", "-I"+filepath.Join(prefix, "include"), "program.c", "-o", "program", "-pthread", "-L"+lib, "-Wl,-rpath,"+lib, "-lOpenCL")
	return p
}

// onRuntimes runs a test on the first of some runtimes if it is quick, and with -captures on all.
func onRuntimes(t *testing.T, quick bool, runtimes []clRuntime, test func(*testing.T, testProgram, clRuntime)) {
	for i, on := range runtimes {
		t.Run(on.name, func(t *testing.T) {
			if !*allCaptures && (!quick || i > 0) {
				t.Skip("it is slow, and -captures runs it")
			}
			test(t, buildProgram(t, on), on)
		})
	}
}

func (p testProgram) run(status int, words ...string) (stdout, stderr string) {
	p.Helper()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(p.Context(), words[0], words[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), p.env...), &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		p.Fatalf("%q: %v, want exit status %d\n%s%s", words, err, status, &out, &errs)
	}
	return out.String(), errs.String()
}

// capture returns the report on a job of the program's, whose own output must be as without capture.
func (p testProgram) capture(flags, job string, patterns ...string) string {
	p.Helper()
	alone, _ := p.run(0, strings.Fields("./program "+job)...)
	stdout, report := p.run(0, append([]string{binary}, strings.Fields("capture "+flags+" -- ./program "+job)...)...)
	if stdout != alone {
		p.Errorf("under capture the program prints\n%s\nand alone\n%s", stdout, alone)
	}
	p.matches(report, patterns...)
	return report
}

func (p testProgram) matches(text string, patterns ...string) {
	p.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			p.Errorf("nothing matches %s in\n%s", pattern, text)
		}
	}
}

// check checks a spec on a runtime, after an edit of a file that lasts for that check.
func (p testProgram) check(on clRuntime, status int, spec, file, old, edited string, flags ...string) string {
	p.Helper()
	text, err := os.ReadFile(file)
	if err != nil || !bytes.Contains(text, []byte(old)) {
		p.Fatalf("%s has no %q: %v\n%s", file, old, err, text)
	}
	put := func(text []byte) {
		if err := os.WriteFile(file, text, 0o600); err != nil {
			p.Fatal(err)
		}
	}
	put(bytes.Replace(text, []byte(old), []byte(edited), 1))
	defer put(text)
	if flags == nil {
		flags = []string{"check", "-sanitize=0"}
	}
	stdout, stderr := p.run(status, append(append([]string{binary}, flags...), "-device", on.name, spec)...)
	return stdout + stderr
}

func TestCaptureEditAndTune(t *testing.T) {
	onRuntimes(t, true, []clRuntime{intel, pocl}, func(t *testing.T, p testProgram, on clRuntime) {
		p.capture("", "scale 20000", `100\.0% .* 20,001 .* 4096 \(\+1\) +64 +33 kB  scale$`, `^captured/scale.toml: replayed and verified`, "-device opencl-"+on.name)
		// The loop's launch, and not the warm-up. It found its output in place, and it is an output all the same.
		p.matches(read(t, "captured/scale.toml"), `^threads = \[4096\]$`, `^a = 0\.1$`, `^x = \{ in = "scale/x.npy" \}$`, `^y = \{ out = "reference"`, `^define = \["OFFSET=3"\]$`)
		_ = filepath.WalkDir("captured", func(path string, entry fs.DirEntry, _ error) error {
			if info, err := entry.Info(); err != nil || info.Mode().Perm()&0o077 != 0 || strings.HasPrefix(entry.Name(), ".") {
				t.Errorf("%s is left behind, or others can read it: %v, %v", path, info, err)
			}
			return nil
		})
		p.run(0, "sh", "-c", "mv captured 'moved {here}' && rm -r include scale.cl")

		const spec, source = "moved {here}/scale.toml", "moved {here}/scale/scale.cl"
		timed := p.check(on, 0, spec, source, "a * x[i] + offset()", "fma(a, x[i], offset())", "run", "-out=", "-count=1", "-benchtime=2x", "-axis=cache=hot")
		p.matches(timed, `^BenchmarkScale/dev=opencl-`+on.name+`\d/cache=hot\s`)
		p.matches(p.check(on, 1, spec, source, "i < n", "i < n - 1"), `y\[4095\]`)
		if !*allCaptures {
			return
		}
		p.check(on, 1, spec, "moved {here}/scale/include/unit.h", "0.5f", "0.6f")
		p.matches(p.check(on, 0, spec, spec, "block = [64]", "tune.block = [32, 128]\nblock = [\"block\"]"), "2 points")
		p.matches(p.check(on, 1, spec, spec, `define = ["OFFSET=3"]`, "tune.OFFSET = [4, 3]\ndefine = [\"OFFSET\"]"), "FAIL.*OFFSET=4")
		p.check(on, 0, spec, source, "a * x[i]", "x[i] * a", "run", "-count=1", "-benchtime=2x", "-axis=cache=hot", "-decide-over=off",
			"-out=new.txt", "-against=moved {here}/scale/recorded/scale.cl", "-against-out=old.txt")
		p.matches(read(t, "old.txt"), "^BenchmarkScale/")
	})
}

func TestCaptureEachKindOfArgument(t *testing.T) {
	onRuntimes(t, false, []clRuntime{pocl, intel}, func(t *testing.T, p testProgram, on clRuntime) {
		p.capture("-top 20", "arguments")
		for name, patterns := range map[string][]string{
			"halves":  {`^block = "auto"$`, `^low = \{ in = "halves/low.npy" \}$`, `^high = \{ in = .*, out = `},
			"overlap": {`^high = \{ array = "all", offset = 2048, count = 2048 \}$`, `^bytes = 0 `},
			"reverse": {`^tile = \{ shared = 256 \}$`, `^y = \{ out = `},
			"sum":     {`^total = \{ in = .*, out = .*"auto"`},
			"values":  {`value = 1\.5,`, `^bias = \[1\.0, -0\.0, 1e-20, 4\.0\]$`, `^large = "18446744073709551614"$`, `^unused = "null"$`},
			"inner":   {`^global_offset = \[64\]$`, `^x = \{ in = "inner/x.npy" \}$`, `^y = \{ in = .*, out = `},
			"copy":    {`^from = \{ in = "copy/from.npy" \}$`, `^to = \{ out = `},
			"shove":   {`^current = \{ in = "shove/current.npy"`, `^previous = \{ out = `},
			"move":    {`^points = .*"auto".*float32`},
			"shift":   {`^from = .*image = \[64, 16\], normalized_values = true`, `edge = "border"`, `^to = \{ out = `},
		} {
			p.matches(read(t, "captured", name+".toml"), patterns...)
		}
		// It found its results in place, and must still write them.
		p.check(on, 1, "captured/inner.toml", "captured/inner/inner.cl", "y[I] = x[I - 1]", "if (I != 100) y[I] = x[I - 1]")
		// The garbage in the rest of its output must not widen the tolerance.
		p.check(on, 1, "captured/front.toml", "captured/front/front.cl", "y[I] = x[I] / 3", "y[I] = x[I] / 3.01f")
		p.check(on, 0, "captured/move.toml", "captured/move/move.cl", "+= x[I] / 3", "+= x[I] * (1.0f / 3)")
		p.check(on, 1, "captured/move.toml", "captured/move/move.cl", "id = I", "id = I + (I == 7)")
		p.check(on, 1, "captured/sum.toml", "captured/sum/sum.cl", "+ x[I]", "+ x[I] * 1.01f")
	})
}

func TestCaptureASimulation(t *testing.T) {
	onRuntimes(t, false, []clRuntime{intel}, func(t *testing.T, p testProgram, on clRuntime) {
		p.capture("-top 20", "steps", `^captured/drift.toml: replayed`, `^no spec for never: .*all one value`)
		p.matches(p.check(on, 1, "captured/blank.toml", "captured/blank/blank.cl", "to[I] = from[I] / 4", "to[I] = 0"), "data=random")
		p.check(on, 0, "captured/blank.toml", "captured/blank/blank.cl", "from[I] / 4", "from[I] * 0.25f")
		p.check(on, 1, "captured/drift.toml", "captured/drift/drift.cl", "dt * v[I]", "0")
		p.check(on, 1, "captured/wave.toml", "captured/wave/wave.cl", "0.5f * from[I]", "0")
		p.check(on, 1, "captured/positive.toml", "captured/positive/positive.cl", "I < 4000", "I < 4000 && x[I] > 0.5f")
		p.check(on, 0, "captured/third.toml", "captured/third/third.cl", "x[I] / 3", "x[I] * (1.0f / 3)")
		p.matches(read(t, "captured/cycle.toml"), `^work = 2000$`)
		p.matches(read(t, "captured/interior.toml"), fmt.Sprintf(`^bytes = %d `, 4*(4096+4096-16)))
		p.matches(read(t, "captured/clip.toml"), fmt.Sprintf(`^bytes = %d `, 4*2*4096))
	})
}

func TestCaptureEachKindOfProgram(t *testing.T) {
	onRuntimes(t, false, []clRuntime{pocl, intel}, func(t *testing.T, p testProgram, _ clRuntime) {
		p.capture("", "builds", `^captured/linked.toml: replayed`, ` 100 .* twice$`, `^captured/twice.toml: replayed`, `% .* greet$`,
			`^no spec for greet: it takes no memory`, `^no spec for loaded: .* -source`, `^no spec for gated: .* user event`)
		before := read(t, "captured/twice.toml")
		report := p.capture("-source small.cl -kernel ^(loaded|twice)$", "builds", `^captured/loaded.toml: replayed`, `^captured/twice_2.toml: replayed`, `% .* linked$`)
		if strings.Contains(report, "linked_2") || read(t, "captured/twice.toml") != before {
			t.Errorf("a kernel that is not wanted has a spec, or one was overwritten:\n%s", report)
		}
	})
}

func TestCaptureCopiesAllThatABuildNeeds(t *testing.T) {
	onRuntimes(t, false, []clRuntime{pocl}, func(t *testing.T, p testProgram, on clRuntime) {
		here, _ := filepath.Abs(".")
		write(t, "own/a.h", "#define A 1", "own/b.h", "#define B 2", "own/c.h", "#define C 3", "given.cl",
			fmt.Sprintf("#include %q\n#include \"../own/b.h\"\n#include H\nkernel void given(global float *y) { y[get_global_id(0)] *= A + B + C + D * E; }", here+"/own/a.h"))
		p.env = append(p.env, `OPTIONS=-I own -DH=<c.h> -DD="(1 + 2)" -DE=1 -DE=2`)
		write(t, "captured/.recording-1/code/left", "")
		// Nobody reads the report, and a capture that was killed has left its data.
		p.run(0, "sh", "-c", `"$0" capture sh -c './program given >/dev/null 2>&1' 2>&1 | true; rm -r own given.cl; mv captured moved`, binary)
		p.check(on, 1, "moved/given.toml", "moved/given/given.cl", "D * E", "D")
		p.check(on, 0, "moved/given.toml", "moved/given/given.cl", "D * E", "6")
		if left, _ := p.run(0, "ls", "-A", "moved"); left != "given\ngiven.toml\n" {
			t.Errorf("the folder holds\n%s", left)
		}
	})
}

func TestCaptureOffersNothingThatDoesNotReplay(t *testing.T) {
	onRuntimes(t, false, []clRuntime{pocl, intel}, func(t *testing.T, p testProgram, _ clRuntime) {
		p.capture("", "hidden", `^no spec for use: a replay gives another result: .* of y differ`, `^no spec for set: it changes none`,
			`^no spec for indirect: .*pointer`, `^captured/direct.toml: replayed`)
		if left, _ := p.run(0, "ls", "-A", "captured"); left != "direct\ndirect.toml\n" {
			t.Errorf("the folder holds\n%s", left)
		}
	})
}

func TestCapturePipes(t *testing.T) {
	onRuntimes(t, false, []clRuntime{intel}, func(_ *testing.T, p testProgram, _ clRuntime) {
		p.capture("", "pipes", `% .* produce$`, `% .* consume$`, `^no spec for produce: it takes a pipe`, `^no spec for consume: it takes a pipe`)
	})
}

func TestCaptureChildrenCrashesAndTheLimit(t *testing.T) {
	onRuntimes(t, false, []clRuntime{pocl}, func(t *testing.T, p testProgram, _ clRuntime) {
		_, report := p.run(128+9, binary, "capture", "sh", "-c", "./program scale 10; exec ./program scale 20 crash")
		p.matches(report, ` 32 .* scale$`, `^captured/scale.toml: replayed`, "ended by SIGKILL")
		p.capture("-o small -limit 30kB", "scale 10", ` 11 .* scale$`, `^no spec for scale: .*-limit`)
		// There is room for one launch's data, so the warm-up's has to make way.
		p.capture("-o tight -limit 50kB", "scale 20000", `^tight/scale.toml: replayed`)
		p.matches(read(t, "tight/scale.toml"), `^threads = \[4096\]$`)
	})
}

func TestCaptureLeavesTheProgramAlone(t *testing.T) {
	p := buildProgram(t, pocl)
	stdout, stderr := p.run(7, "sh", "-c", `echo in | "$0" capture sh -c 'cat; echo "$1" >&2; exit 7' sh -o`, binary)
	if stdout != "in\n" || !strings.HasPrefix(stderr, "-o\ncapture: no launch was seen") {
		t.Errorf("standard output is %q, and standard error %q", stdout, stderr)
	}
	// A library of that name which is no loader takes no layers.
	p.run(0, "sh", "-c", `echo 'int f(void) { return 0; }' >f.c; echo 'int f(void); int main(void) { return f(); }' >main.c
		cc -shared -fPIC f.c -o libOpenCL.so && cc main.c -o old -L. -Wl,-rpath,. -lOpenCL`)
	_, stderr = p.run(0, binary, "capture", "./old")
	p.matches(stderr, `the loader \S*libOpenCL.so has no layers; .*LD_PRELOAD=\S+libOpenCL.so.1`)
	for line, want := range map[string]string{
		"":                     "want kernmeter capture",
		"./absent":             "no such file",
		"-kernel ( true":       "missing closing",
		"-limit much true":     "such as 500MB",
		"-top -1 true":         "negative",
		"-source main.c true":  "CUDA C\\+\\+ or OpenCL C",
		"-source gone.cl true": "no such file",
		"-o main.c true":       "not a directory",
		"-count 2 true":        "the program's own go after its name",
	} {
		_, stderr := p.run(2, append([]string{binary, "capture"}, strings.Fields(line)...)...)
		p.matches(stderr, want)
	}
	p.env = []string{"CC=absent-cc", "XDG_CACHE_HOME=" + t.TempDir()}
	_, stderr = p.run(2, binary, "capture", "touch", "captured")
	p.matches(stderr, "needs a C compiler")
	if _, err := os.Stat("captured"); err == nil {
		t.Error("a capture without specs leaves its folder, or a refused one runs the program")
	}
}

// Ctrl-C goes to the whole group, and kill to kernmeter alone. Either must reach the program once.
func TestCapturePassesSignalsOnOnce(t *testing.T) {
	buildProgram(t, pocl)
	for _, toGroup := range []bool{true, false} {
		cmd := exec.CommandContext(t.Context(), binary, "capture", "sh", "-c",
			`trap 'echo INT' INT; trap 'echo TERM; exit 5' TERM; echo ready; while :; do sleep 0.02; done`)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		pipe, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		lines, target := bufio.NewReader(pipe), cmd.Process.Pid
		if toGroup {
			target = -target
		}
		ready, _ := lines.ReadString('\n')
		_ = syscall.Kill(target, syscall.SIGINT)
		first, _ := lines.ReadString('\n')
		_ = cmd.Process.Signal(syscall.SIGTERM)
		rest, _ := io.ReadAll(lines)
		_ = cmd.Wait()
		if got := ready + first + string(rest); got != "ready\nINT\nTERM\n" || cmd.ProcessState.ExitCode() != 5 {
			t.Errorf("to the group: %t; the program printed %q, and capture ended with %v", toGroup, got, cmd.ProcessState)
		}
	}
}

// What a release has captured must run in every later one.
func TestCapturedFolderStillRuns(t *testing.T) {
	inFolder(t)
	if err := os.CopyFS(".", os.DirFS(filepath.Join(root, "cmd/kernmeter/testdata/captured"))); err != nil {
		t.Fatal(err)
	}
	kernmeter(t, "check -sanitize 0 values.toml inner.toml", 0, "Values on "+firstDevice()+": verified 1 point", "Inner on "+firstDevice()+": verified 1 point")
}

// BenchmarkCapture reports what a million short launches cost under capture, up to the program's end.
func BenchmarkCapture(b *testing.B) {
	for _, on := range []clRuntime{pocl, intel} {
		b.Run(on.name, func(b *testing.B) {
			p := buildProgram(b, on)
			measure := func(launches string, prefix ...string) (seconds, kib float64) {
				stdout, _ := p.run(0, append(prefix, "./program", "scale", launches, "usage")...)
				if _, err := fmt.Sscanf(stdout, "sum %f\n%f s, %f KiB", new(float64), &seconds, &kib); err != nil {
					b.Fatal(stdout, err)
				}
				return seconds, kib
			}
			compareWithCapture(b, measure)
		})
	}
}

// compareWithCapture reports a program's time over its own, and how its memory grows with its launches.
func compareWithCapture(b *testing.B, measure func(launches string, prefix ...string) (seconds, kib float64)) {
	b.Helper()
	_, small := measure("100000", binary, "capture")
	var alone, captured, large float64
	for b.Loop() {
		seconds, _ := measure("1000000")
		alone += seconds
		seconds, large = measure("1000000", binary, "capture")
		captured += seconds
	}
	b.ReportMetric(captured/alone, "times-as-long")
	b.ReportMetric(large-small, "KiB-more-than-at-100k")
	b.ReportMetric(captured/float64(b.N)*float64(time.Second), "ns/op")
}
