package record

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// commentLine matches "# key: value" after its "#". Other comments are prose.
	commentLine = regexp.MustCompile(`^ ?(?:([a-z][a-z0-9_.-]*):[ \t]+|(\|) )(.+)$`)
	skipCount   = regexp.MustCompile(`^(\S+): ([\d,]+) points? of (\S+): (.*)$`)
	// outcomeLine is not anchored: go test may have printed the benchmark's name first.
	outcomeLine = regexp.MustCompile(`--- (FAIL|SKIP): (Benchmark\S*?):?(?:\s+(.*))?$`)
)

// comment takes what the harness says about a run in a "#" line.
func (r *reader) comment(line string) {
	m := commentLine.FindStringSubmatch(line)
	if m == nil {
		return
	}
	key, value := m[1]+m[2], m[3]
	word, rest, _ := strings.Cut(strings.Join(strings.Fields(value), " "), " ")
	subject, text, hasSubject := strings.Cut(value, ": ")
	switch key {
	case "tune":
		r.emit(Tune{benchmarkPrefix + word, strings.FieldsFunc(rest, func(c rune) bool { return c == ',' || c == ' ' })})
	case "peak-fp32":
		if peak, err := strconv.ParseFloat(rest, 64); err == nil && peak >= 1 && peak <= MaxMagnitude {
			r.emit(PeakFP32{word, peak})
		} else {
			r.warn(false, "peak-fp32 not used: want a device and its FLOP/s, have %q", value)
		}
	case SourceKey:
		r.emit(SourceDigest{word, rest})
	case "method":
		r.emit(TimerMethod{word, rest})
	case "same":
		r.emit(SameAs{word, rest})
	case "compiler":
		r.emit(Compiler{word, rest})
	case "failed":
		r.found = true
		r.emit(DeviceFailure{strings.TrimSuffix(word, ":"), rest})
	case "search", "try":
		if logged, ok := map[string]func(string) (Record, bool){"search": parseSearch, "try": parseTry}[key](value); ok {
			r.found = true
			r.emit(logged)
		} else if strings.HasPrefix(value, benchmarkPrefix) {
			r.warn(true, "a line of the search log is damaged: %.160s", value)
		}
	case "clocks": // there may be one for each sample, and the first stands for the run
		if !r.clocked[subject] {
			r.clocked[subject] = true
			r.emit(Comment{key, value})
		}
	case linesKey:
		r.startProfile(subject, text)
	case "minimize":
		r.emit(Minimize{word})
	case "diagnosis":
		limit, sentence, _ := strings.Cut(text, ": ")
		r.emit(Diagnosis{ParseName(subject), limit, sentence})
	case "contrast":
		r.emit(Contrast{subject, text})
	case "kernel":
		r.emit(KernelRow(value))
	case "|":
		r.emit(Output{subject, text})
	case "note":
		if name := ParseName(subject); hasSubject && name.Device != "" && !strings.Contains(subject, " ") {
			r.emit(Warning{name, text})
		} else if hasSubject {
			r.emit(Note{subject, text})
		} else {
			r.emit(Note{Text: value})
		}
	case "skipped":
		if m := skipCount.FindStringSubmatch(value); m != nil {
			points, _ := strconv.Atoi(strings.ReplaceAll(m[2], ",", "")) // only digits
			r.emit(SkipCount{m[1], benchmarkPrefix + m[3], points, m[4]})
		} else {
			r.emit(Skip{Reason: value})
		}
	case "date":
		if _, err := time.Parse(time.RFC3339, value); err != nil {
			r.warn(false, "date not used to order the runs: want the form 2026-12-25T15:46:00Z, have %q", value)
		}
		fallthrough
	default:
		r.emit(Comment{key, value})
	}
}

// outcome takes a benchmark's failure or skip, and reports whether text is one.
func (r *reader) outcome(text string) bool {
	m := outcomeLine.FindStringSubmatch(text)
	switch {
	case m == nil:
	case m[1] == "SKIP":
		r.emit(Skip{ParseName(m[2]), m[3]})
	default:
		r.failure, r.found = &Failure{Name: ParseName(m[2]), Cause: m[3]}, true
	}
	return m != nil
}

// extendFailure reports whether a line belongs to the failure before it.
func (r *reader) extendFailure(text string, indented bool) bool {
	const longest = 64 << 10
	f := r.failure
	switch {
	case strings.HasPrefix(text, "# outcome: "+f.Name.Full+" "):
		f.Outcome = TryOutcome(text[strings.LastIndex(text, " ")+1:])
	case text == "# retry: "+f.Name.Full:
		f.Retry = true
	case text == "#" || strings.HasPrefix(text, "#   "):
		if len(f.Cause) < longest {
			f.Cause += "\n" + text[min(len(text), len("#   ")):]
		}
	case f.Cause == "" && indented && !strings.Contains(text, benchmarkPrefix) && text[0] != '#':
		f.Cause = text // package testing gives the cause below
	default:
		return false
	}
	return true
}

func (r *reader) endFailure() {
	if r.failure != nil {
		r.emit(*r.failure)
		r.failure = nil
	}
}

// Headline returns the first line of the cause.
func (f Failure) Headline() string {
	headline, _, _ := strings.Cut(f.Cause, "\n")
	return headline
}
