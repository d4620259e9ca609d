package record

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"

	"github.com/kernmeter/kernmeter/internal/space"
)

// A History is what a file of results already holds.
type History struct {
	Commits, Shards []string             // each one once
	Configs         map[string]Config    // by device id; "" for ordinary benchmarks
	Samples         map[string][]float64 // ns/op, by full name
	Failures        map[string]string    // the cause, by full name
	Sources         map[string]string    // the digest of kernel sources, by full name
}

// ErrForeign reports text that no run of the harness wrote.
var ErrForeign = errors.New("it is not a file of kernmeter results")

// ReadHistory reads whole runs, or parts of them, one after another. The name
// is for messages.
func ReadHistory(text *io.SectionReader, name string) (*History, error) {
	h := &History{
		Configs:  map[string]Config{},
		Samples:  map[string][]float64{},
		Failures: map[string]string{},
		Sources:  map[string]string{},
	}
	// The format's own reader passes over comments, so they take a second pass.
	if err := h.readComments(io.NewSectionReader(text, 0, text.Size())); err != nil {
		return nil, err
	}
	if err := h.readSamples(benchfmt.NewReader(text, name)); err != nil {
		return nil, err
	}
	return h, nil
}

func (h *History) readComments(text *io.SectionReader) error {
	ours := text.Size() == 0
	scanner := bufio.NewScanner(text)
	for scanner.Scan() {
		line := scanner.Text()
		if failure, ok := strings.CutPrefix(line, failPrefix); ok {
			name, cause, _ := strings.Cut(failure, ": ")
			h.Failures[name] = cause
		}
		comment, ok := strings.CutPrefix(line, "# ")
		if !ok {
			continue
		}
		switch key, value, _ := strings.Cut(comment, ": "); key {
		case FormatKey:
			if value != Version {
				return fmt.Errorf("it is in format %s, and this build writes format %s", value, Version)
			}
			ours = true
		case CommitKey:
			h.Commits = addOnce(h.Commits, value)
		case ShardKey:
			h.Shards = addOnce(h.Shards, value)
		case SourceKey:
			name, digest, _ := strings.Cut(value, " ")
			h.Sources[name] = digest
		}
	}
	if err := scanner.Err(); !errors.Is(err, bufio.ErrTooLong) && (err != nil || ours) {
		return err
	}
	return ErrForeign
}

func addOnce(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (h *History) readSamples(reader *benchfmt.Reader) error {
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			return record
		case *benchfmt.Result:
			if err := h.add(record); err != nil {
				file, line := record.Pos()
				return fmt.Errorf("%s:%d: %w", file, line, err)
			}
		}
	}
	return reader.Err()
}

func (h *History) add(result *benchfmt.Result) error {
	name := "Benchmark" + result.Name.String()
	seconds, _ := result.Value("sec/op")
	h.Samples[name] = append(h.Samples[name], seconds*1e9)

	var config Config
	for _, f := range config.fields() {
		*f.value = result.GetConfig(f.key)
	}
	var dev string
	if parsed, ok := space.ParseName(name); ok && config.Device != "" {
		dev = parsed.Device
	}
	earlier, known := h.Configs[dev]
	if !known {
		h.Configs[dev] = config
	} else if config != earlier {
		return fmt.Errorf("it mixes two devices called %s: %w", dev, config.Mismatch(earlier))
	}
	return nil
}
