package gotest_test

import (
	"encoding/json"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// goSandbox runs the go tool, in a folder above the package under test.
func goSandbox(t *testing.T) *sandbox {
	t.Helper()
	s := newSandbox(t)
	var err error
	if s.binary, err = exec.LookPath("go"); err != nil {
		t.Skip("there is no go tool")
	}
	if s.workDir, err = filepath.Abs("../../harness/testdata"); err != nil {
		t.Fatal(err)
	}
	if found, _ := filepath.Glob(filepath.Join(s.workDir, "negate", "*.go")); found == nil {
		t.Skip("this binary is away from its sources")
	}
	return s
}

func goTest(args ...string) []string {
	return slices.Concat([]string{"test", "-vet=off", "./negate", "-bench=.", "-benchtime=1x", "-device=host"}, args)
}

// relative returns the path from where the go tool runs to a file of the sandbox.
func (s *sandbox) relative(name string) string {
	s.Helper()
	path, err := filepath.Rel(s.workDir, s.path(name))
	if err != nil {
		s.Fatal(err)
	}
	return path
}

func TestGoTestJSON(t *testing.T) {
	t.Parallel()
	s := goSandbox(t)
	out := s.run(1, goTest("-json", "-count=2", "-axis=fault=none,wrong,skip", "-out="+s.relative("out.txt"))...)
	actions, output := map[string][]string{}, map[string]string{}
	for line := range strings.Lines(out.string) {
		var event struct{ Action, Test, Output string }
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatalf("%v in:\n%s", err, out.string)
		}
		name := strings.TrimPrefix(event.Test, "BenchmarkNegate/dev=host/fault=")
		if output[name] += event.Output; event.Action != "output" {
			actions[name] = append(actions[name], event.Action)
		}
	}
	for name, want := range map[string]string{
		"": "start fail", "TestOrdinary": "run pass", "none": "run run", "wrong": "run fail", "skip": "run skip",
	} {
		if got := strings.Join(actions[name], " "); got != want {
			t.Errorf("the events of %q are %q, want %q", name, got, want)
		}
	}
	text{t, output["none"]}.hasTimes(2, `^BenchmarkNegate/\S+\t1\t`)
	text{t, output["wrong"]}.has(`out\[1\] = -2, want 0`)
	// The file is where the user's folder puts it, and holds no framing.
	s.read("out.txt").wantNames(slices.Repeat([]string{"Negate/dev=host/fault=none"}, 2))
	s.read("out.txt").has(`^pkg: \S+/testdata/negate$`, `^# flags: -v=test2json -bench=\. `)
}

func TestGoTestCover(t *testing.T) {
	t.Parallel()
	s := goSandbox(t)
	for _, isolate := range []string{"-isolate=true", "-isolate=false"} {
		out := s.run(0, goTest(isolate, "-count=2", "-coverprofile="+s.path("cover.out"))...)
		out.hasTimes(1, `^coverage: [1-9]`)
		out.hasTimes(1, `^PASS$`)
		s.read("cover.out").has(`negate.go:6\.\S+ 1 1$`)
	}
}

func TestGoTestRace(t *testing.T) {
	t.Parallel()
	s := goSandbox(t)
	if testing.Short() {
		t.Skip("building with the race detector takes long")
	}
	if !strings.HasPrefix(s.run(0, "env", "CGO_ENABLED").string, "1") {
		t.Skip("the race detector needs cgo")
	}
	out := s.run(1, goTest("-race", "-axis=fault=race,none")...)
	out.hasTimes(1, `^--- FAIL`)
	out.has(`^--- FAIL: \S+/fault=race: the worker crashed: DATA RACE`, `^#.*negate.race`, `^BenchmarkNegate/\S+=none\t`)
	// The supervisor and its in-process workers share nothing unguarded.
	s.run(0, goTest("-race", "-isolate=false", "-count=2")...)
}

func TestGoTestKilled(t *testing.T) {
	t.Parallel()
	s := goSandbox(t)
	cmd := s.command(goTest("-axis=fault=stuck")...)
	cmd.Env = append(cmd.Env, "GOTMPDIR="+s.dir) // a killed go tool leaves its folder
	j := s.start(cmd)
	s.await("the point", func() bool { return len(marks(s.dir, "stuck")) == 2 })
	_ = j.cmd.Process.Kill()
	s.awaitNoWorkers("stuck") // the supervisor is among them
	j.wait(killed)
}

func TestProgressOnATerminalOnly(t *testing.T) {
	t.Parallel()
	s := goSandbox(t)
	goTool := s.binary
	s.binary = "/bin/sh"
	const bar = `\d+%.* 1/2, \ds left  \S*fault=slow`
	for redirection, wantBar := range map[string]bool{"": true, ` >"$KERNMETER_FIXTURE/log"`: true, " | cat": false} {
		cmd := s.command(slices.Concat([]string{"-c", `"$@"` + redirection, "sh", goTool}, goTest("-axis=fault=none,slow"))...)
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
		if err != nil {
			t.Skipf("there is no terminal to be had: %v", err)
		}
		shown, _ := io.ReadAll(terminal) // it ends with an error
		terminal.Close()
		screen := text{t, string(shown)}
		if err := cmd.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, shown)
		}
		if !wantBar {
			screen.hasTimes(0, "\x1b|%")
			continue
		}
		screen.has(bar)
		// What stays on the screen is what follows each line's last erasure.
		for line := range strings.Lines(screen.string) {
			if stays := line[max(strings.LastIndex(line, "\x1b[2K"), 0):]; strings.Contains(stays, "%") {
				t.Errorf("a bar stays on the screen: %q", stays)
			}
		}
	}
	s.read("log").hasTimes(0, "\x1b|%")
}
