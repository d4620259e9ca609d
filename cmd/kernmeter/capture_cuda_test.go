package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device/devicetest"
)

// onCard works in a copy of testdata/capture-cuda. It needs a card and -captures.
func onCard(t testing.TB) testProgram {
	t.Helper()
	if !*allCaptures {
		t.Skip("it is slow, and -captures runs it")
	}
	if listed, _ := exec.CommandContext(t.Context(), binary, "devices").Output(); !regexp.MustCompile(`(?m)^cuda0`).Match(listed) {
		devicetest.Absent(t, "cuda", "there is no NVIDIA card")
	}
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", os.DirFS(filepath.Join(root, "cmd/kernmeter/testdata/capture-cuda"))); err != nil {
		t.Fatal(err)
	}
	return testProgram{TB: t}
}

func (p testProgram) nvcc(flags string) {
	p.Helper()
	p.run(0, strings.Fields("nvcc -arch=native -std=c++17 -lcuda -o program "+flags)...)
}

// python makes ./program run a script.
func (p testProgram) python(script, needs string) {
	p.Helper()
	if err := exec.CommandContext(p.Context(), "python3", "-c", "import importlib.util as u; assert u.find_spec('"+needs+"')").Run(); err != nil {
		p.Skip("python3 has no " + needs)
	}
	if err := os.WriteFile("program", []byte("#!/bin/sh\npython3 "+script+" \"$@\"\n"), 0o700); err != nil {
		p.Fatal(err)
	}
}

// runAll times all the captured specs, cold.
func (p testProgram) runAll() {
	p.Helper()
	specs, _ := filepath.Glob("captured/*.toml") // the pattern is sound
	if stdout, _ := p.run(0, append([]string{binary, "run", "-out=", "-device=cuda0", "-count=1", "-benchtime=5x"}, specs...)...); samples(stdout) != len(specs) {
		p.Errorf("%d specs gave\n%s", len(specs), stdout)
	}
}

func TestCaptureEachWayToLaunchOnACard(t *testing.T) {
	p := onCard(t)
	p.nvcc("--default-stream per-thread features.cu")
	report := p.capture("-top 30", "",
		`^ .* 100 .* add<4>$`, `^ .*s +1 .*s .* add<3>$`, `^ .* 10 .* add<6>$`, `^ .*s +1 .*s .* add<9>$`,
		`^no spec for no_table: .*pointers that are held in device memory`, `^no spec for no_texture: .*a texture`,
		`^no spec for no_host: .*the host's memory`, `^no spec for no_output: .*no result to verify`)
	if strings.Count(report, "no spec for") != 5 || strings.Count(report, "replayed and verified") < 16 {
		t.Errorf("only the kernels named no_... should lack a spec:\n%s", report)
	}
	p.runAll()
}

func TestCaptureAndEditOnACard(t *testing.T) {
	for _, test := range []struct{ kernel, build, flags, job, file, old, right, wrong string }{
		{"scale", "loop.cu", "-source loop.cu", "20 100000", "loop.cu", "a * x[i]", "fmaf(a, x[i], 0)", "a * x[i & ~1]"},
		{"weigh", "-lineinfo weigh.cu", "", "", "weigh.cu", "i % 4", "i & 3", "i % 2"},
	} {
		t.Run(test.kernel, func(t *testing.T) {
			p := onCard(t)
			p.nvcc(test.build)
			file := "captured/" + test.kernel + "/" + test.file
			p.capture(test.flags, test.job, "replayed and verified; edit "+file+"$")
			p.runAll()
			text := read(t, file)
			for edited, status := range map[string]int{test.right: 0, test.wrong: 1} {
				write(t, file, strings.Replace(text, test.old, edited, 1))
				stdout, stderr := p.run(status, binary, "check", "-sanitize=0", "-device=cuda0", "captured/"+test.kernel+".toml")
				if status != 0 {
					p.matches(stdout+stderr, `y\[\d+\] = .* want `)
				}
			}
		})
	}
}

func TestCaptureATrainingStep(t *testing.T) {
	p := onCard(t)
	p.python("train.py", "torch")
	report := p.capture("-top 100", "--profile", "the program began to use CUPTI")
	replayed, not := strings.Count(report, "replayed and verified"), strings.Count(report, "no spec for")
	if t.Log(report); replayed < 30 || replayed < 9*not {
		t.Errorf("%d kernels were replayed, and %d were not", replayed, not)
	}
}

func TestCaptureTriton(t *testing.T) {
	p := onCard(t)
	p.python("tiles.py", "triton")
	p.capture("", "", `softmax.toml: replayed`, `softmax_2.toml: replayed`, `product.toml: replayed`)
	p.matches(read(t, "captured/softmax.toml"), `^x = .*softmax/x.npy`, `^n = .*1000`)
	p.runAll()
}

// BenchmarkCaptureOnACard has a program of a million short launches time itself.
func BenchmarkCaptureOnACard(b *testing.B) {
	p := onCard(b)
	p.nvcc("loop.cu")
	compareWithCapture(b, func(launches string, prefix ...string) (seconds, kib float64) {
		_, stderr := p.run(0, append(prefix, "./program", launches, "256")...)
		var mib float64
		if _, err := fmt.Sscanf(stderr, "%f s, %f MiB", &seconds, &mib); err != nil {
			b.Fatal(stderr, err)
		}
		return seconds, 1024 * mib
	})
}
