// Package console shows a run to the person who started it: the result text, a
// progress bar, and the closing summary.
package console

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/record"
)

// A Console is the [record.Sink] on standard output.
type Console struct {
	*screen
	style     Options
	from      origin.Origin
	best      best
	baselines baselines

	measured     bool   // there has been a sample
	peakShown    bool   // a result line has had %peak
	constraining string // the last sweep whose slow constraints got a note
}

// Options are what differs between the front ends' consoles.
type Options struct {
	Verbose bool
	// Frame, if set, wraps the text about one point, whose verdict is FAIL, SKIP or "".
	// There is then no bar.
	Frame func(name, text, verdict string) string
	// MoreRounds are the flags to suggest after a run of one round.
	MoreRounds string
}

// New returns a console on out, which ends up where from says.
func New(out io.Writer, from origin.Origin, style Options) *Console {
	c := &Console{screen: newScreen(out, from, style.Frame == nil), style: style, from: from}
	if style.Frame == nil {
		c.style.Frame = func(_, text, _ string) string { return text }
	}
	return c
}

// Write implements [record.Sink].
func (c *Console) Write(r record.Record) error {
	c.best.Write(r)
	c.baselines.Write(r)
	text := record.Text(r)
	switch r := r.(type) {
	case record.Progress:
		c.show(r)
	case record.ConstraintProgress:
		// Where no bar can be drawn, one line says what the wait is for.
		if !c.showConstraints(r) && r.Name != c.constraining {
			c.constraining, text = r.Name, record.CommentText("note", r.Name+": "+constraintStatus(r))
		}
	case record.Sample:
		if c.measured = true; r.Earlier {
			return nil
		}
		c.notePeak(r)
		if r.HeldDown && !c.showsLog() { // a note has said so
			r.HeldDown = false
			text = record.Text(r)
		}
		text = c.style.Frame(r.Name.Full, text, "")
	case record.LineProfile:
		if r.Earlier {
			return nil
		}
		if !c.showsLog() {
			text = record.Text(r.Top(shownLines))
		}
	case record.Clocks:
		if !c.showsLog() {
			return nil
		}
	case record.Failure:
		if r.Earlier {
			r.Cause += " (before this run was resumed)"
		}
		text = c.style.Frame(r.Name.Full, record.Text(r), "FAIL")
	case record.Skip:
		if c.style.Verbose {
			text = c.style.Frame(r.Name.Full, record.CommentText("note", r.Name.Full+": skipped: "+r.Reason), "SKIP")
		}
	case record.Search:
		if r.Earlier || !c.showsLog() {
			return nil
		}
	case record.Try:
		if r.Earlier || !c.showsLog() {
			return nil
		}
	case record.Warning, record.TimerMethod:
		if !c.style.Verbose {
			return nil
		}
	case record.Checks:
		for _, line := range r.Lines() {
			text += record.CommentText("checks", line)
		}
	case record.WarningCount:
		text = record.CommentText("note", record.Count(r).String())
	case record.End:
		c.Close()
		text = c.summary(r)
	}
	if text == "" {
		return nil
	}
	return c.Print(text)
}

func (c *Console) notePeak(sample record.Sample) {
	c.peakShown = c.peakShown || slices.ContainsFunc(sample.Figures, func(f record.Figure) bool { return f.Unit == analysis.UnitPeakShare })
}

// shownLines is how many of a point's source lines a terminal shows.
const shownLines = 3

// showsLog keeps thousands of lines off a terminal, where the bar and the notes tell of them.
func (c *Console) showsLog() bool { return c.style.Verbose || c.from.Stdout != origin.Terminal }

// summary ends a run with what it found, where it is stored and what to type next.
func (c *Console) summary(end record.End) string {
	if end.Untimed {
		return ""
	}
	var text strings.Builder
	say := func(key string, words ...string) { text.WriteString(record.CommentText(key, strings.Join(words, " "))) }
	quote := func(path ...string) string { return shellescape.Quote(c.from.Rel(filepath.Join(path...))) }
	if c.peakShown {
		say("units", "%peak is a share of the memory's peak bandwidth; %roofline, from -counters, counts arithmetic too")
	}
	if end.Profile != "" {
		say("profile", "open", quote(end.Profile, "trace.json"), "in ui.perfetto.dev, or run: go tool pprof", quote(end.Profile, "device.pprof"))
	}
	if c.best.collector != nil && c.best.collector.Searches() != nil {
		c.best.searchSummary(say)
	} else if !end.CutShort {
		for _, line := range c.best.Lines() {
			say(line.Key, line.Value)
		}
	}
	if c.baselines.samples != nil {
		for _, line := range c.baselines.Lines(c.best.collector.Results()) {
			say("baseline", line)
		}
	}
	for _, path := range []string{end.Out, end.AgainstOut, end.Best} {
		if path != "" {
			say("stored", quote(path))
		}
	}
	switch {
	case end.OutBroke: // the error says why
	case end.Out == "":
		say("next", "add -out FILE to keep the results for benchstat and benchplot")
	case end.CutShort:
		say("next", "to finish, run the same command with -resume -out", quote(end.Out))
	case end.AgainstOut != "":
		say("next", "benchstat", quote(end.AgainstOut), quote(end.Out))
		say("next", "benchplot -base", quote(end.AgainstOut), quote(end.Out))
	default:
		say("next", "benchplot", quote(end.Out))
	}
	if end.Rounds == 1 && !end.CutShort && c.measured {
		say("next", "one round is too few for benchstat to compare: use", c.style.MoreRounds)
	}
	return text.String()
}

// Against returns the sink for the build of -against, of which only failures are shown.
func (c *Console) Against() record.Sink {
	return record.SinkFunc(func(r record.Record) error {
		switch r := r.(type) {
		case record.Failure:
			headline, _, _ := strings.Cut(r.Cause, "\n")
			return c.Print(record.CommentText("against", r.Name.Full+" failed: "+headline))
		case record.DeviceFailure:
			return c.Print(record.CommentText("against", "gave up "+r.Device+": "+r.Cause))
		}
		return nil
	})
}

// ExitStatus reports how a run ended, and returns the status to exit with: 1 if a point,
// a device or a test failed, 2 if what was asked could not be done, and after an
// interrupt 128 plus the signal, as a shell would.
func ExitStatus(stderr io.Writer, passed bool, err error) int {
	switch {
	case err == nil && passed:
		return 0
	case err == nil:
		return 1
	}
	// go test merges the two streams, where "error: ..." would be read as a key.
	fmt.Fprint(stderr, record.CommentText("error", err.Error()))
	if stop, ok := errors.AsType[origin.InterruptError](err); ok {
		return 128 + int(stop.Signal)
	}
	return 2
}
