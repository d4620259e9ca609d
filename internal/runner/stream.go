package runner

import (
	"strings"

	"github.com/kernmeter/kernmeter/internal/console"
	"github.com/kernmeter/kernmeter/internal/record"
)

// A stream is where one build's text goes: its file, if it has one, and standard
// output, unless it is the build of -against.
type stream struct {
	file    *record.File
	console *console.Console
	aside   bool // standard output gets its failures only
	json    bool
	verbose bool
	// abort ends the run when text cannot be written.
	abort func(error)

	broken   bool            // the file took no more
	keysOf   *lane           // whose keys were written last
	failures map[string]bool // by name
}

// write stores text before it shows it: the reader of a pipe may be gone.
func (s *stream) write(text string) {
	s.store(text)
	s.show(text)
}

func (s *stream) store(text string) {
	if s.file != nil && !s.broken {
		s.check(s.file.Append(text))
	}
}

func (s *stream) sync() {
	if s.file != nil && !s.broken {
		s.check(s.file.Sync())
	}
}

func (s *stream) check(err error) {
	if err != nil {
		s.broken = true
		s.abort(err)
	}
}

func (s *stream) show(text string) {
	if !s.aside {
		s.print(text)
	}
}

func (s *stream) print(text string) {
	if err := s.console.Print(text); err != nil {
		s.abort(err)
	}
}

// detail stores text that standard output gets only with -v.
func (s *stream) detail(text string) {
	s.store(text)
	if s.verbose {
		s.show(text)
	}
}

// enter puts a lane's keys in force.
func (s *stream) enter(l *lane) {
	if s.keysOf != l {
		s.keysOf = l
		s.write(l.config.Text())
	}
}

func (s *stream) sample(name, line string) {
	s.store(line)
	s.show(s.frame(name, line, ""))
}

// fail reports a name's first failure.
func (s *stream) fail(name, cause string) {
	if !s.failures[name] {
		s.store(record.FailureText(name, cause))
		s.announce(name, cause)
	}
}

// announce shows a failure that the file already holds.
func (s *stream) announce(name, cause string) {
	s.failures[name] = true
	if s.aside {
		headline, _, _ := strings.Cut(cause, "\n")
		s.print(record.CommentText("against", name+" failed: "+headline))
		return
	}
	s.show(s.frame(name, record.FailureText(name, cause), "FAIL"))
}

func (s *stream) skip(name, reason string) {
	if s.verbose {
		s.show(s.frame(name, record.CommentText("note", name+": skipped: "+reason), "SKIP"))
	}
}

// frameMark starts the lines that go test -json turns into events.
const frameMark = "\x16"

// frame makes text the output of a test of this name, with the verdict if there
// is one, under go test -json.
func (s *stream) frame(name, text, verdict string) string {
	if !s.json {
		return text
	}
	text = frameMark + "=== RUN   " + name + "\n" + text
	if verdict != "" {
		text += frameMark + "--- " + verdict + ": " + name + "\n"
	}
	return text + frameMark + "=== NAME  \n"
}

// closingLine is package testing's last word.
func (s *stream) closingLine(word string) string {
	if s.json {
		word = frameMark + word
	}
	return word + "\n"
}
