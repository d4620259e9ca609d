package record

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// The format's versions, as the first line of a run gives them. Only a run with counters
// needs the second, in which a figure may be 0.
const (
	Version         = "1"
	CountersVersion = "2"
)

// The keys of the comments that resuming reads.
const (
	FormatKey = "kernmeter-format"
	CommitKey = "commit"
	ShardKey  = "shard"
	SourceKey = "source"
)

// BrokenRuntime starts the text of a [Note] on a runtime that is installed and does not work.
const BrokenRuntime = "cannot be used: "

// cardStateKey has the value heldDown around a sample with [Sample.HeldDown].
const cardStateKey, heldDown = "card-state", "held down"

const failPrefix = "--- FAIL: "

// Text returns the lines that a results file holds for r. It is empty for the
// records that are not stored.
func Text(r Record) string {
	switch r := r.(type) {
	case Header:
		return r.text()
	case Keys:
		return r.Text()
	case Sample:
		return r.text()
	case Failure:
		text := lines(failPrefix+r.Name.Full+": ", r.Cause)
		if r.Disqualifies() == r.Retry { // which a reader would not assume
			text += CommentText("outcome", r.Name.Full+" "+string(r.Outcome))
		}
		if r.Retry {
			text += CommentText("retry", r.Name.Full)
		}
		return text
	case Search:
		return r.text()
	case Try:
		return r.text()
	case LineProfile:
		return r.text()
	case Tune:
		return CommentText("tune", ShortName(r.Benchmark)+" "+strings.Join(r.Axes, ","))
	case Driver:
		return CommentText("driver", r.Device+": "+r.Description)
	case PeakFP32:
		return CommentText("peak-fp32", fmt.Sprintf("%s %.0f", r.Device, r.FLOPS))
	case Clocks:
		return CommentText("clocks", r.Device+": "+r.Text)
	case SourceDigest:
		return CommentText(SourceKey, r.Name+" "+r.Digest)
	case TimerMethod:
		return CommentText("method", r.Name+" "+r.Method)
	case SameAs:
		return CommentText("same", r.Name+" "+r.First)
	case Compiler:
		return CommentText("compiler", r.Name+" "+r.Version)
	case Note:
		return CommentText("note", r.Subject+": "+r.Text)
	case Warning:
		return CommentText("note", r.Name.Full+": "+r.Text)
	case SkipCount:
		return CommentText("skipped", Count(r).String())
	case DeviceFailure:
		return CommentText("failed", r.Device+": "+r.Cause)
	case Minimize:
		return CommentText("minimize", r.Unit)
	case Diagnosis:
		return CommentText("diagnosis", r.Name.Full+": "+r.Limit+": "+r.Text)
	case Contrast:
		return CommentText("contrast", r.Subject+": "+r.Text)
	case KernelRow:
		return CommentText("kernel", string(r))
	case Output:
		return lines("# | "+r.Device+": ", r.Line)
	}
	return ""
}

func (h Header) text() string {
	version := Version
	if h.Counters {
		version = CountersVersion
	}
	text := CommentText(FormatKey, version) +
		CommentText("date", h.Date.UTC().Format(time.RFC3339)) +
		CommentText(CommitKey, h.Commit) +
		CommentText("cpu", h.CPU) +
		CommentText("go", h.Go) +
		CommentText("flags", h.Flags) +
		CommentText("sampling", h.Sampling)
	if h.Shard != "" {
		text += CommentText(ShardKey, h.Shard)
	}
	return text
}

func (s Sample) text() string {
	fields := []string{s.Name.Full, strconv.Itoa(s.Ops)}
	for _, f := range s.Figures {
		value := strconv.FormatFloat(f.Value, 'f', -1, 64) // package testing has rounded its own
		if s.Name.Device != "" && f.Value != 0 {
			value = decimal(f.Value)
		}
		fields = append(fields, value+" "+f.Unit)
	}
	line := strings.Join(fields, "\t") + "\n"
	if s.HeldDown { // a key, so that benchstat keeps it apart too; cleared at once, so that files can be joined
		return cardStateKey + ": " + heldDown + "\n" + line + cardStateKey + ":\n"
	}
	return line
}

// decimal keeps at least five significant digits, with no exponent.
func decimal(v float64) string {
	return strconv.FormatFloat(v, 'f', max(0, 4-int(math.Floor(math.Log10(v)))), 64)
}

// CommentText returns a "# key: text" line, and the rest of the text below it.
func CommentText(key, text string) string { return lines("# "+key+": ", text) }

// lines indents all of text but its first line, so that nothing in it can pass
// for a result, a key or one of the harness's own comments.
func lines(prefix, text string) string {
	const longest = 32 << 10 // readers of the format stop at a line of 64 KiB
	var out strings.Builder
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		if len(line) > longest {
			line = line[:longest] + "…"
		}
		out.WriteString(strings.TrimRight(prefix+Clean(line), " ") + "\n")
		prefix = "#   "
	}
	return out.String()
}

// Clean takes out of one line whatever a terminal or a parser would act on.
func Clean(line string) string {
	return strings.Map(func(r rune) rune {
		if r != '\t' && (unicode.IsControl(r) || unicode.In(r, unicode.Zl, unicode.Zp)) {
			return ' '
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(line, "?")))
}
