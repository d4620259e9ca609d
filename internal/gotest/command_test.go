package gotest_test

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"golang.org/x/perf/benchfmt"
)

// A sandbox is a folder in which a test runs the fixtures.
type sandbox struct {
	testing.TB
	dir     string
	workDir string // where commands run, if not in dir
	binary  string
	env     []string
}

func newSandbox(tb testing.TB) *sandbox {
	tb.Helper()
	if os.Getenv(fixtureEnv) != "" {
		tb.Skip("only fixtures run in a fixture's process")
	}
	binary, err := os.Executable()
	if err != nil {
		tb.Fatal(err)
	}
	return &sandbox{TB: tb, dir: tb.TempDir(), binary: binary}
}

// quick runs benchmarks alone, on the one device that is always there.
func quick(args ...string) []string {
	return slices.Concat([]string{"-run=^$", "-benchtime=1x", "-device=host"}, args)
}

func (s *sandbox) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), s.binary, args...)
	cmd.Dir = cmp.Or(s.workDir, s.dir)
	cmd.Env = slices.Concat(os.Environ(), []string{fixtureEnv + "=" + s.dir, "GORACE=atexit_sleep_ms=0"}, s.env)
	return cmd
}

// run waits for a command, whose two streams it merges as go test does.
func (s *sandbox) run(status int, args ...string) text {
	s.Helper()
	return s.start(s.command(args...)).wait(status)
}

// A job is a command in a process group of its own, as a shell would start it.
type job struct {
	*sandbox
	cmd    *exec.Cmd
	output bytes.Buffer
}

func (s *sandbox) start(cmd *exec.Cmd) *job {
	s.Helper()
	j := &job{sandbox: s, cmd: cmd}
	cmd.Stdout, cmd.Stderr = &j.output, &j.output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	return j
}

// killed is the status of a command that a signal ended.
const killed = -1

func (j *job) wait(status int) text {
	j.Helper()
	err := j.cmd.Wait()
	if got := j.cmd.ProcessState.ExitCode(); got != status {
		j.Fatalf("%q: exit status %d (%v), want %d\n%s", j.cmd.Args[1:], got, err, status, &j.output)
	}
	return text{j.TB, j.output.String()}
}

func (j *job) signalGroup(signal syscall.Signal) {
	j.Helper()
	if err := syscall.Kill(-j.cmd.Process.Pid, signal); err != nil {
		j.Fatal(err)
	}
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

func (s *sandbox) read(name string) text {
	s.Helper()
	content, err := os.ReadFile(s.path(name))
	if err != nil {
		s.Fatal(err)
	}
	return text{s.TB, string(content)}
}

func (s *sandbox) write(name, content string) {
	s.Helper()
	// A process forked meanwhile would hold the file open, and a script could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(s.path(name), []byte(content), 0o700); err != nil {
		s.Fatal(err)
	}
}

func (s *sandbox) await(what string, happened func() bool) {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("still waiting for " + what)
		}
	}
}

// awaitNoWorkers waits for the end of the processes that left a mark.
func (s *sandbox) awaitNoWorkers(mark string) {
	s.Helper()
	for _, id := range slices.Compact(marks(s.dir, mark)) {
		pid, _ := strconv.Atoi(id)
		s.await("worker "+id+" to end", func() bool {
			// An orphan stays a zombie where nothing reaps it, as in many containers.
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			return syscall.Kill(pid, 0) != nil || bytes.Contains(status, []byte("zombie"))
		})
	}
}

var deviceList = sync.OnceValues(func() ([]byte, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return exec.Command(binary, "-list-devices").CombinedOutput()
})

// deviceIDs returns the first device of each family that can build the fixtures.
func deviceIDs(t *testing.T) []string {
	t.Helper()
	list, err := deviceList()
	if err != nil {
		t.Fatalf("-list-devices: %v\n%s", err, list)
	}
	ids := text{t, string(list)}.find(`^(host|cuda0|opencl-\S+[a-z]0): `)
	hasOpenCL := slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(id, "opencl-") })
	if !hasOpenCL && slices.Contains(strings.Split(os.Getenv("KERNMETER_REQUIRE"), ","), "opencl") {
		t.Fatalf("KERNMETER_REQUIRE asks for an OpenCL device:\n%s", list)
	}
	if slices.Contains(ids, "cuda0") {
		trial := newSandbox(t).run(0, "-run=^$", "-bench=Wide", "-benchtime=1x", "-device=cuda0")
		if why := trial.find(`^# skipped: .*`); why != nil { // as where there is no NVRTC
			t.Log(why)
			return slices.DeleteFunc(ids, func(id string) bool { return id == "cuda0" })
		}
	}
	return ids
}

// A text is a run's output, or its file.
type text struct {
	testing.TB
	string
}

// find returns the last group, or the whole, of each match of a pattern for lines.
func (t text) find(pattern string) []string {
	var found []string
	for _, m := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(t.string, -1) {
		found = append(found, m[len(m)-1])
	}
	return found
}

func (t text) has(patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		t.hasTimes(-1, pattern)
	}
}

// hasTimes wants a number of matches, or any but none if times is negative.
func (t text) hasTimes(times int, pattern string) {
	t.Helper()
	if got := len(t.find(pattern)); got != times && (times >= 0 || got == 0) {
		t.Errorf("%d matches of %s in:\n%s", got, pattern, t.string)
	}
}

var (
	allowedLine = regexp.MustCompile(`^(#|Benchmark\S+\t\d+(\t[\d.]+ \S+)+$|--- FAIL: \S+: \S|PASS$|FAIL$|coverage: |` +
		`(goos|goarch|pkg|device|timer|cache-size|peak-bandwidth):)`)
	sweepName = regexp.MustCompile(`/dev=([^/]+)`)
)

// names returns each result's name, less "Benchmark". It holds the text to the
// format on the way: no stray line, and no keys of another device.
func (t text) names() []string {
	t.Helper()
	for line := range strings.Lines(t.string) {
		if whole, ok := strings.CutSuffix(line, "\n"); !ok || !allowedLine.MatchString(whole) {
			t.Errorf("the line %q is not in the format", line)
		}
	}
	var names []string
	reader := benchfmt.NewReader(strings.NewReader(t.string), "output")
	for reader.Scan() {
		result, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			t.Fatalf("%v in:\n%s", reader.Result(), t.string)
		}
		name, timer := result.Name.String(), result.GetConfig("timer")
		dev := sweepName.FindStringSubmatch(name)
		if (dev == nil) != (timer == "") || dev != nil && (dev[1] == "host") != (timer == "host") {
			t.Errorf("%s has the timer %q", name, timer)
		}
		names = append(names, name)
	}
	return names
}

func (t text) wantNames(want ...[]string) {
	t.Helper()
	if diff := gocmp.Diff(slices.Concat(want...), t.names()); diff != "" {
		t.Errorf("results (-want +got):\n%s\nin:\n%s", diff, t.string)
	}
}

// plainNames are one round of BenchmarkPlain.
func plainNames(dev string) []string {
	var names []string
	for _, n := range []int{64, 128, 256} {
		for _, block := range []int{16, 32} {
			names = append(names, fmt.Sprintf("Plain/dev=%s/cache=hot/n=%d/block=%d", dev, n, block))
		}
	}
	return names
}

func faultNames(dev, fault string, at ...int) []string {
	names := make([]string, len(at))
	for i := range at {
		names[i] = fmt.Sprintf("Fault/dev=%s/fault=%s/at=%d", dev, fault, at[i])
	}
	return names
}
