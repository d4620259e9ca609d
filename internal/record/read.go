package record

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/perf/benchfmt"
	"golang.org/x/perf/benchunit"
)

// The records that only reading gives.
type (
	// A ConfigLine sets a key for the samples after it, or with no value removes it.
	// A [Keys] is read back as seven of these, since other programs have other keys.
	ConfigLine Field
	// A Comment is a "# key: value" line that has no type of its own, as a [Header]'s lines.
	Comment Field
	// A UnitInfo is a part of a line such as "Unit B/op assume=exact".
	UnitInfo = *benchfmt.UnitMetadata
	// A BadLine is a line that could not be used, or not all of it.
	BadLine struct {
		Number int // 0 in JSON
		Cause  string
		Lost   bool // it should have been a sample
	}
)

// MaxMagnitude bounds the figures that are read, so that every product and ratio of two is finite.
const MaxMagnitude = 1e100

// MachineKeys are the configuration keys that say what ran a benchmark, the most telling first.
var MachineKeys = []string{"device", "cpu", "timer", "goarch", "goos", "cache-size", "peak-bandwidth"}

// ErrNoResults is the error for input that holds neither a sample nor a failure.
var ErrNoResults = errors.New("no benchmark results")

// A reader takes one line at a time. It splits result lines itself, as benchfmt would: that
// package passes over comments and failures, and feeding it single lines costs a third more time.
type reader struct {
	sink  Sink
	err   error // the first, which ends the reading
	line  line
	words [][]byte // of the line, if it is a result

	names        map[string]Name // the recent ones, which every round repeats
	units        map[string]bool
	last, spare  []Figure     // the last sample's, and room for many more at one allocation
	failure      *Failure     // held back, since its cause and "# retry:" may follow
	profile      *LineProfile // and this, until its last line
	profileShare float64      // the sum of its lines' so far

	heldDown bool            // cardStateKey is set
	clocked  map[string]bool // the devices that have had a "# clocks:" line

	found    bool // a sample or a failure
	sawJSON  bool // another tool's, among other lines
	firstBad *BadLine
}

// Read is the inverse of [Text], and also takes any other Go benchmark output in UTF-8,
// whatever a terminal or a CI log has added to it.
// All the text that reaches sink is [Printable], and every figure is finite.
// A line that cannot be used becomes a [BadLine], and reading goes on. The file's name
// is for messages.
func Read(input io.Reader, file string, sink Sink) error {
	lines := newLineScanner(input, false)
	r, err := read(lines, sink)
	switch {
	case !r.found && errors.Is(err, errLineTooLong):
		return fmt.Errorf("%s: %w before line %d: %w", file, ErrNoResults, lines.number, err)
	case err != nil:
		return fmt.Errorf("%s:%d: %w", file, lines.number, err)
	case r.found && lines.firstBadUTF > 0:
		return sink.Write(BadLine{Number: lines.firstBadUTF, Cause: `the file is not UTF-8; its other bytes are shown as \x escapes`})
	case r.found:
		return nil
	}
	why := `no line has the form "BenchmarkName 100 12.3 ns/op"`
	switch {
	case lines.number == 0:
		why = "it is empty"
	case lines.sawNUL:
		why = "it holds NUL bytes, so it is binary, or UTF-16 without a byte-order mark"
	case r.sawJSON:
		why = "its JSON comes after other text; remove that, or have the tool write to a file"
	case r.firstBad != nil:
		why = fmt.Sprintf("no line could be used; the first is %s:%d: %s", file, r.firstBad.Number, r.firstBad.Cause)
	}
	return fmt.Errorf("%s: %w: %s", file, ErrNoResults, why)
}

func newReader(sink Sink) *reader {
	return &reader{sink: sink, names: map[string]Name{}, units: map[string]bool{}, clocked: map[string]bool{}}
}

func read(lines *lineScanner, sink Sink) (*reader, error) {
	r := newReader(sink)
	err := lines.each(func(l line) error {
		r.line = l
		r.take()
		return r.err
	})
	r.endFailure()
	r.endProfile()
	return r, cmp.Or(err, r.err)
}

func (r *reader) emit(record Record) {
	if r.err == nil {
		r.err = r.sink.Write(record)
	}
}

func (r *reader) warn(lost bool, format string, args ...any) {
	bad := BadLine{r.line.number, fmt.Sprintf(format, args...), lost}
	r.firstBad = cmp.Or(r.firstBad, &bad)
	r.emit(bad)
}

// reject reports a line that should have been a sample.
func (r *reader) reject(why string) {
	r.warn(true, "result not used: %s: %.160s", why, strings.Join(strings.Fields(string(r.line.text)), " "))
}

var (
	configLine = regexp.MustCompile(`^(\p{Ll}[^\s\p{Z}\p{Lu}:]*):(?:[ \t\p{Z}]+(.*))?$`)
	// brokenResult finds what is left of a result that other output has split or prefixed.
	brokenResult = regexp.MustCompile(`\d[\s\p{Z}]+ns/op|Benchmark\S*\s+\d+\s+\d|^\{.*"Output"`)
)

func (r *reader) take() {
	text := bytes.TrimSpace(r.line.text)
	indented := len(text) > 0 && text[0] != r.line.text[0]
	if r.failure != nil && r.extendFailure(string(text), indented) {
		return
	}
	r.endFailure()
	if r.profile != nil && r.extendProfile(string(text)) {
		return
	}
	r.endProfile()
	switch {
	case len(text) == 0:
	case text[0] == '#':
		r.comment(string(text[1:]))
	case bytes.Contains(text, []byte("--- ")) && r.outcome(string(text)):
	case bytes.HasPrefix(text, []byte(benchmarkPrefix)):
		r.result(text)
	case bytes.HasPrefix(text, []byte("Unit ")):
		for parser := benchfmt.NewReader(bytes.NewReader(text), ""); parser.Scan(); {
			if info, ok := parser.Result().(UnitInfo); ok {
				r.emit(info)
			}
		}
	case bytes.HasPrefix(text, []byte(`"benchmarks":`)):
		r.sawJSON = true
	case brokenResult.Match(text):
		r.reject("it does not start with a benchmark's name")
	default:
		// Indented lines are a benchmark's log, unless the whole output was indented.
		m := configLine.FindStringSubmatch(string(text))
		if m != nil && m[1] == cardStateKey && (m[2] == heldDown || m[2] == "" && r.heldDown) {
			r.heldDown = m[2] == heldDown
		} else if m != nil && (!indented || m[1] == "pkg" || slices.Contains(MachineKeys, m[1])) {
			r.emit(ConfigLine{m[1], m[2]})
		}
	}
}

// result handles a line that starts as a result does.
func (r *reader) result(text []byte) {
	if len(text) >= bufio.MaxScanTokenSize {
		r.err = fmt.Errorf("result longer than the limit of %d KiB", bufio.MaxScanTokenSize>>10)
		return
	}
	words := r.split(text)
	if len(words) == 1 {
		// go test -v announces each benchmark by its bare name.
		if !r.line.ended {
			r.reject("the line is cut short")
		}
		return
	}
	ops, err := strconv.Atoi(string(words[1]))
	if err != nil {
		r.reject("parsing iteration count: " + errors.Unwrap(err).Error())
		return
	}
	figures, err := r.figures(words[2:])
	switch {
	case err != nil:
		r.reject(err.Error())
	case ops <= 0:
		r.reject("it ran no iterations")
	case r.cutShort(figures[len(figures)-1].Unit):
		r.reject("the line is cut short")
	default:
		r.sample(r.name(words[0]), ops, figures)
	}
}

// split returns the words of a line, which are valid until the next.
func (r *reader) split(text []byte) [][]byte {
	r.words = r.words[:0]
	start := 0
	for i, b := range text {
		if b-'!' <= '~'-'!' {
			continue
		}
		if b != ' ' && b != '\t' {
			return bytes.Fields(text) // which knows every kind of space
		}
		if i > start {
			r.words = append(r.words, text[start:i])
		}
		start = i + 1
	}
	r.words = append(r.words, text[start:])
	return r.words
}

// figures reads pairs of a value and a unit.
func (r *reader) figures(words [][]byte) ([]Figure, error) {
	n := (len(words) + 1) / 2
	if n == 0 {
		return nil, errors.New("missing measurements")
	}
	if len(r.spare) < n {
		r.spare = make([]Figure, max(n, 256))
	}
	figures := r.spare[:n:n]
	r.spare = r.spare[n:]
	for i := range figures {
		var err error
		switch figures[i].Value, err = strconv.ParseFloat(string(words[2*i]), 64); {
		case err != nil:
			return nil, fmt.Errorf("parsing measurement: %w", errors.Unwrap(err))
		case 2*i+1 == len(words):
			return nil, errors.New("missing units")
		case i < len(r.last) && r.last[i].Unit == string(words[2*i+1]):
			figures[i].Unit = r.last[i].Unit
		default:
			figures[i].Unit = string(words[2*i+1])
		}
	}
	return figures, nil
}

func (r *reader) name(fullName []byte) Name {
	name, known := r.names[string(fullName)]
	if !known {
		if len(r.names) == 1<<17 {
			clear(r.names)
		}
		name = ParseName(string(fullName))
		r.names[name.Full] = name
	}
	return name
}

// sample emits the figures that can have been measured.
func (r *reader) sample(name Name, ops int, figures []Figure) {
	usable := figures[:0]
	for i, f := range figures {
		if !f.Plausible() {
			r.warn(false, "%s", Unusable(name, f))
			continue
		}
		// Most lines have the units of the one before.
		if usable = append(usable, f); i >= len(r.last) || r.last[i].Unit != f.Unit {
			r.found, r.units[f.Unit] = true, true
		}
	}
	r.last = usable
	r.emit(Sample{Name: name, Ops: ops, Figures: usable, HeldDown: r.heldDown})
}

// Unusable returns the warning for a figure that is not [Figure.Plausible].
func Unusable(name Name, f Figure) string {
	return fmt.Sprintf("value not used: %v %s of %s", f.Value, f.Unit, ShortName(name.Full))
}

// Plausible reports whether f can have been measured.
func (f Figure) Plausible() bool {
	if f.Value > 1e-30 && f.Value < 1e30 {
		return true // in any unit
	}
	value, unit := benchunit.Tidy(f.Value, f.Unit)
	size, impossible := math.Abs(value), value < 0 && (unit == "sec/op" || unit == "B/s")
	return !impossible && (size == 0 || size >= 1/MaxMagnitude && size <= MaxMagnitude)
}

// cutShort reports whether a line's last unit is only the start of a known one.
// A missing line break alone is no sign: editors drop the last.
func (r *reader) cutShort(unit string) bool {
	if r.units[unit] || r.line.ended && !strings.Contains(unit, "/") {
		return false
	}
	known := []string{"ns/op", "MB/s", "B/op", "allocs/op"}
	if !r.line.ended {
		known = slices.AppendSeq(known, maps.Keys(r.units))
	}
	return slices.ContainsFunc(known, func(k string) bool { return k != unit && strings.HasPrefix(k, unit) })
}

// Lines returns c as it would be read back.
func (c Keys) Lines() []ConfigLine {
	var lines []ConfigLine
	for _, f := range c.fields() {
		lines = append(lines, ConfigLine{f.key, *f.value})
	}
	return lines
}
