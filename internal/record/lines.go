package record

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// MaxLineBytes is the longest line that can be read, well above real use.
const MaxLineBytes = 1 << 20

var errLineTooLong = fmt.Errorf("line longer than the limit of %d MiB", MaxLineBytes>>20)

// A line is one line of benchmark output, freed of whatever wrapped it.
type line struct {
	text   []byte // valid until the next line
	number int    // in the file
	ended  bool   // by a line break, and so not cut short
}

// A lineScanner undoes what happens to output on its way into a file:
// go test -json, terminal colours and a CI log's timestamps.
type lineScanner struct {
	scanner *bufio.Scanner
	// verbatim undoes nothing, for a file that a run is to append to.
	verbatim bool
	number   int
	ended    bool
	// partial holds each package's unfinished line: go test -json splits results over events.
	partial map[string][]byte

	sawNUL      bool
	firstBadUTF int // the first line with a result that is not UTF-8
}

func newLineScanner(r io.Reader, verbatim bool) *lineScanner {
	s := &lineScanner{scanner: bufio.NewScanner(r), verbatim: verbatim, partial: map[string][]byte{}}
	s.scanner.Buffer(make([]byte, 64<<10), MaxLineBytes)
	s.scanner.Split(s.split)
	return s
}

// split ends a line at LF, CRLF or a lone CR.
func (s *lineScanner) split(data []byte, atEOF bool) (int, []byte, error) {
	// Looking for one byte is many times faster, and nearly every line is short and has no CR.
	end := bytes.IndexByte(data[:min(len(data), 512)], '\n')
	if end < 0 || bytes.IndexByte(data[:end], '\r') >= 0 {
		end = bytes.IndexAny(data, "\r\n")
	}
	s.ended = end >= 0
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0, data[end] == '\r' && end == len(data)-1 && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	}
	return end + 1, data[:end], nil
}

// each passes the lines to take, and returns the first error of either.
func (s *lineScanner) each(take func(line) error) error {
	for s.scanner.Scan() {
		s.number++
		if err := s.unpack(s.scanner.Bytes(), take); err != nil {
			return err
		}
	}
	if err := s.scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		s.number++
		return errLineTooLong
	} else if err != nil {
		return err
	}
	for _, pkg := range slices.Sorted(maps.Keys(s.partial)) {
		if err := take(line{s.escape(unwrap(s.partial[pkg])), s.number, false}); err != nil {
			return err
		}
	}
	return nil
}

// unpack passes on a line of the file, or the lines that it completes if it is an
// event of go test -json.
func (s *lineScanner) unpack(text []byte, take func(line) error) error {
	if s.verbatim {
		return take(line{bytes.TrimPrefix(text, []byte("\ufeff")), s.number, s.ended}) // an editor's mark does not harm appending
	}
	text = unwrap(text)
	e, isEvent := parseEvent(text)
	if !isEvent {
		return take(line{s.escape(text), s.number, s.ended})
	}
	pending := s.partial[e.Package]
	for piece := range strings.Lines(e.Output) {
		if pending = append(pending, piece...); len(pending) > MaxLineBytes {
			return errLineTooLong
		}
		if strings.HasSuffix(piece, "\n") {
			if err := take(line{s.escape(unwrap(bytes.TrimRight(pending, "\r\n"))), s.number, true}); err != nil {
				return err
			}
			pending = pending[:0]
		}
	}
	if s.partial[e.Package] = pending; len(pending) == 0 {
		delete(s.partial, e.Package)
	}
	return nil
}

// A testEvent is a line of go test -json.
type testEvent struct{ Action, Package, Output string }

func parseEvent(text []byte) (testEvent, bool) {
	if len(text) == 0 || text[0] != '{' {
		return testEvent{}, false
	}
	var e testEvent
	err := json.Unmarshal(text, &e)
	return e, err == nil && e.Action != ""
}

// timestamp matches what CI systems put before a line: a time, perhaps with a date
// or in brackets, and perhaps behind the columns for job and step.
var timestamp = regexp.MustCompile(
	`^(?:[^\t]*\t[^\t]*\t)?\x{FEFF}?\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?: |\t|$)`)

func unwrap(text []byte) []byte {
	// Concatenated files have byte-order marks inside; \x16 is go test's own framing.
	if !bytes.HasPrefix(text, []byte(benchmarkPrefix)) {
		text = bytes.TrimLeft(text, "\uFEFF\x16")
	}
	if bytes.IndexByte(text, ansi.ESC) >= 0 {
		text = []byte(ansi.Strip(string(text)))
	}
	if bytes.IndexByte(text, ':') >= 0 && !bytes.HasPrefix(text, []byte(benchmarkPrefix)) {
		text = text[len(timestamp.Find(text)):]
	}
	return text
}

func (s *lineScanner) escape(text []byte) []byte {
	if plainASCII(text) {
		return text
	}
	s.sawNUL = s.sawNUL || bytes.IndexByte(text, 0) >= 0
	if s.firstBadUTF == 0 && !utf8.Valid(text) && bytes.Contains(text, []byte(benchmarkPrefix)) {
		s.firstBadUTF = s.number
	}
	return []byte(Printable(string(text)))
}

func plainASCII(text []byte) bool {
	for _, b := range text {
		if b-' ' > '~'-' ' && b != '\t' {
			return false
		}
	}
	return true
}

// Printable writes control characters and invalid bytes as Go escapes, so that
// text is safe in a terminal and in XML, and different texts stay different.
func Printable(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == '\t' || unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}
