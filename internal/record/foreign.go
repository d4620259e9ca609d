package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
)

var (
	// foreignStart is how the JSON of nvbench and Google Benchmark begins, with sorted keys too.
	foreignStart = regexp.MustCompile(`^\s*\{\s*"(context|meta|devices|benchmarks)"\s*:`)
	// notANumber finds what Google Benchmark writes though JSON forbids it, and the strings that may hold the same words.
	notANumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?(?:NaN|Infinity)`)
)

// foreign reads the JSON of other tools: one document, or several that were concatenated.
func (r *reader) foreign(input io.Reader) error {
	data, err := io.ReadAll(input)
	if err != nil {
		return err
	}
	if bytes.Contains(data, []byte("NaN")) || bytes.Contains(data, []byte("Infinity")) {
		data = notANumber.ReplaceAllFunc(data, func(word []byte) []byte {
			if word[0] == '"' {
				return word
			}
			return []byte("null")
		})
	}
	for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More() && r.err == nil; {
		var document json.RawMessage
		var kind struct{ Meta, Devices json.RawMessage }
		if err = decoder.Decode(&document); err == nil {
			err = json.Unmarshal(document, &kind)
		}
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("%w: its JSON is damaged near line %d: %w", ErrNoResults, 1+bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n")), err)
		}
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("%w: its JSON is cut short, as that of a run that crashed is", ErrNoResults)
		case err == nil && (kind.Meta != nil || kind.Devices != nil):
			err = r.nvbench(document)
		case err == nil:
			err = r.googleBenchmark(document)
		}
		if err != nil {
			return fmt.Errorf("%w: its JSON is neither Google Benchmark's nor nvbench's format 1: %w", ErrNoResults, err)
		}
	}
	if r.err == nil && !r.found {
		return fmt.Errorf("%w: its JSON holds no measurement", ErrNoResults)
	}
	return r.err
}

// foreignName makes a name that reads back as these levels.
func foreignName(levels ...string) Name {
	for i, level := range levels {
		levels[i] = foreignWord(strings.ReplaceAll(level, "/", "|"))
	}
	full := benchmarkPrefix + strings.Join(levels, "/")
	if _, digits := CutProcs(full); digits != "" {
		full += "-1"
	}
	return ParseName(full)
}

// foreignWord writes spaces as package testing does.
func foreignWord(text string) string {
	return Printable(strings.Join(strings.FieldsFunc(text, unicode.IsSpace), "_"))
}

func (r *reader) foreignFailure(name Name, cause string) {
	r.found = true
	r.emit(Failure{Name: name, Cause: Printable(cause)})
}
