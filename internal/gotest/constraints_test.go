package gotest_test

import (
	"io"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/kernmeter/kernmeter/harness"
)

// BenchmarkTedious has a constraint that takes long at its first call.
func BenchmarkTedious(b *testing.B) {
	fixture(b)
	n := harness.Axis("n", 1, 2, 3, 4).Tunable()
	harness.Sweep(b, n).WithoutCacheAxis().Where(func(p harness.Point) bool {
		if mark("tedious") == 1 {
			time.Sleep(1500 * time.Millisecond)
		}
		return n.At(p) == 1
	}).Run(func(harness.Point) harness.Case { return flip(1, 1, "none") })
}

func TestSlowConstraintsShowProgress(t *testing.T) {
	t.Parallel()
	t.Run("on a terminal", func(t *testing.T) {
		t.Parallel()
		terminal, err := pty.StartWithSize(newSandbox(t).command(quick("-bench=Tedious")...), &pty.Winsize{Rows: 24, Cols: 120})
		if err != nil {
			t.Skipf("there is no terminal to be had: %v", err)
		}
		defer terminal.Close()
		shown, _ := io.ReadAll(terminal) // it ends with an error
		text{t, string(shown)}.has(`2Ktesting constraints, 25% of 4 combinations, \d+s left  BenchmarkTedious/dev=host\r\x1b\[2K`, `PASS`)
	})
	t.Run("in a search's log", func(t *testing.T) {
		t.Parallel()
		s := newSandbox(t)
		s.run(0, quick("-bench=Tedious", "-budget=1x", "-out=out.txt")...).
			hasTimes(1, `^# note: BenchmarkTedious/dev=host: testing constraints, 1 combination so far$`)
		s.read("out.txt").hasTimes(0, "constraints")
	})
}
