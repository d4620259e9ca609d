package runner

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/worker"
)

// A transcript makes sense of the text that one worker prints: package testing's
// account of the benchmarks, a crash's trace, and the rest, which it passes on.
type transcript struct {
	printed func(line string)
	// timed, if set, gets each result line of an ordinary benchmark, in fields.
	timed func(benchmark string, fields []string)

	started    []string // every benchmark and test, in order
	current    string   // the benchmark or test that started last
	lastLog    string   // what it last logged
	verdicts   []verdict
	trace      []string // of a crash
	crashed    bool     // the trace is beyond doubt Go's own
	traceEnded bool     // the rest is other goroutines, and registers
	lastLine   string   // printed
}

// A verdict is package testing's word that a benchmark failed or skipped itself.
type verdict struct {
	name, why string
	skipped   bool
}

var (
	startLine     = regexp.MustCompile(`^(?:=== RUN +(\S+)|(Benchmark\S*))$`)
	verdictLine   = regexp.MustCompile(`^ *--- (FAIL|SKIP): (\S+)`)
	logLine       = regexp.MustCompile(`^ +\S+\.go:\d+: `)
	routineLine   = regexp.MustCompile(`^(PASS$|FAIL$|=== | *--- (PASS|BENCH): |(goos|goarch|pkg|cpu|coverage): )`)
	crashLine     = regexp.MustCompile(`^(panic: |fatal error: |SIG[A-Z]+: |unexpected fault address |WARNING: DATA RACE$)`)
	stackLine     = regexp.MustCompile(`^(goroutine \d+ .*|runtime stack|.* by (main goroutine|goroutine \d+)):$`)
	benchmarkCall = regexp.MustCompile(`(?m)^\S+\.(Benchmark[^.(\s]*)[.(]`)
	frameNoise    = regexp.MustCompile(` (\+0x[0-9a-f]+( fp=.*)?|fp=0x.*)$`)
	memoryFault   = regexp.MustCompile(`SIG(SEGV|BUS|ABRT|ILL)`)
)

// read takes a worker's text, and ignores its other events.
func (t *transcript) read(event worker.Event) {
	switch event.Kind {
	case worker.Logged:
		t.readTesting(event.Text)
	case worker.Printed:
		t.readOutput(event.Text)
	default:
	}
}

func (t *transcript) readTesting(line string) {
	fields := strings.Fields(line)
	if m := startLine.FindStringSubmatch(line); m != nil {
		if name := m[1] + m[2]; !isPlaceholder(name) {
			t.started, t.current, t.lastLog = append(t.started, name), name, ""
		}
	} else if m := verdictLine.FindStringSubmatch(line); m != nil {
		t.addVerdict(verdict{name: m[2], why: t.lastLog, skipped: m[1] == "SKIP"})
	} else if t.timed != nil && t.current != "" && strings.HasPrefix(line, t.current) && strings.Contains(line, "\t") && len(fields) >= 2 {
		t.timed(t.current, fields)
	} else if !routineLine.MatchString(line) {
		if logLine.MatchString(line) {
			t.lastLog = strings.TrimSpace(line)
		}
		t.print(line)
	}
}

func isPlaceholder(name string) bool { return strings.HasSuffix(name, "/"+worker.Placeholder) }

func (t *transcript) addVerdict(v verdict) {
	// A benchmark fails with any below it, which is no news.
	follows := slices.ContainsFunc(t.verdicts, func(below verdict) bool {
		return !below.skipped && strings.HasPrefix(below.name, v.name+"/")
	})
	if follows || isPlaceholder(v.name) {
		return
	}
	if strings.HasPrefix(v.name, t.current+"-") { // with GOMAXPROCS
		v.name = t.current
	}
	v.why = cmp.Or(v.why, "it gave no reason")
	t.verdicts = append(t.verdicts, v)
}

// verdictOn returns the verdict that ended a benchmark or one above it.
func (t *transcript) verdictOn(benchmark string) (verdict, bool) {
	for _, v := range t.verdicts {
		if within(benchmark, v.name) {
			return v, true
		}
	}
	return verdict{}, false
}

// within reports whether name is the benchmark or lies below it.
func within(name, benchmark string) bool {
	return name == benchmark || strings.HasPrefix(name, benchmark+"/")
}

func (t *transcript) readOutput(line string) {
	// A kernel may print "panic: " too, but no goroutine's stack follows that.
	const headlines, preamble = 2, 16
	if !t.crashed && (len(t.trace) >= preamble || len(t.trace) >= headlines && crashLine.MatchString(line)) {
		t.survived()
	}
	const longestTrace = 40
	t.traceEnded = t.traceEnded || len(t.trace) == longestTrace || t.crashed && strings.HasPrefix(line, "goroutine ")
	t.crashed = t.crashed || t.trace != nil && stackLine.MatchString(line)
	switch {
	case t.trace == nil && !crashLine.MatchString(line):
		t.lastLine = cmp.Or(line, t.lastLine)
		t.print(line)
	case !t.traceEnded:
		t.trace = append(t.trace, frameNoise.ReplaceAllString(line, ""))
	}
}

func (t *transcript) print(line string) {
	if t.printed != nil && strings.TrimSpace(line) != "" {
		t.printed(line)
	}
}

// survived passes on what looked like a crash, but was only a kernel's output.
func (t *transcript) survived() {
	for _, line := range t.trace {
		t.print(line)
	}
	t.trace, t.crashed, t.traceEnded = nil, false, false
}

// cause says why a worker died: one line, and then what it left of a trace.
func (t *transcript) cause(exit worker.Exit) string {
	if t.crashed {
		return t.crash()
	}
	t.survived()
	switch {
	case exit.Signal == syscall.SIGKILL:
		return "the worker was killed by SIGKILL, from outside or for lack of memory"
	case exit.Signal != 0:
		return fmt.Sprintf("the worker was killed by %s (%v)", signalName(exit.Signal), exit.Signal)
	}
	return fmt.Sprintf("the worker exited with status %d", exit.Status)
}

func (t *transcript) crash() string {
	headline := strings.TrimPrefix(t.trace[0], "WARNING: ")
	text := strings.Join(t.trace[1:], "\n")
	// Go's own words for a fault in Go code leave the signal to a later line.
	if signal := memoryFault.FindString(strings.Join(t.trace[:min(4, len(t.trace))], " ")); !strings.Contains(headline, signal) {
		headline += " (" + signal + ")"
	}
	return "the worker crashed: " + headline + "\n" + text
}

// culprit returns the benchmark that was running when the worker died. Package
// testing may start the next one while a panic unwinds, so the trace knows better.
func (t *transcript) culprit() string {
	if m := benchmarkCall.FindStringSubmatch(strings.Join(t.trace, "\n")); m != nil {
		for _, name := range slices.Backward(t.started) {
			if within(name, m[1]) {
				return name
			}
		}
	}
	return t.current
}

func signalName(s syscall.Signal) string {
	return cmp.Or(unix.SignalName(s), fmt.Sprintf("signal %d", s))
}

// An echo keeps a device's output readable: a kernel that prints does so at
// every one of thousands of launches.
type echo struct {
	unlimited bool
	seen      map[string]bool
	repeated  int
	leftOut   int
}

// fresh reports whether a line should be shown.
func (e *echo) fresh(line string) bool {
	const remembered = 1000
	switch {
	case e.seen[line]:
		e.repeated++
		return false
	case len(e.seen) < remembered:
		if e.seen == nil {
			e.seen = map[string]bool{}
		}
		e.seen[line] = true
	case !e.unlimited:
		e.leftOut++
		return false
	}
	return true
}

// summary says what was not shown, if anything.
func (e *echo) summary() string {
	var parts []string
	if e.repeated > 0 {
		parts = append(parts, "left out "+count(e.repeated, "repeated line")+" of output")
	}
	if e.leftOut > 0 {
		parts = append(parts, "left out the last "+count(e.leftOut, "line")+" of output, which -v shows")
	}
	return strings.Join(parts, "; ")
}
