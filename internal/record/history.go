package record

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
)

// A History is what a file of results already holds.
type History struct {
	Commits, Shards, Samplings []string               // each one once
	Configs                    map[string]Keys        // by device id; "" for plain Go benchmarks
	Samples                    map[string][]Sample    // by full name
	Failures                   map[string]Failure     // by full name, of those that are not to be tried again
	Sources                    map[string]string      // the digest of kernel sources, by full name
	Methods                    map[string]string      // CUPTI's, by full name
	SameAs                     map[string]string      // by full name
	Lines                      map[string]LineProfile // by full name

	SearchLog []Record // each Search and Try, in order

	ours   bool // a run of the harness has started
	config Keys // in force
}

// errForeign reports text that no run of the harness wrote.
var errForeign = errors.New("it is not a file of kernmeter results")

// readHistory reads whole runs, or parts of them, one after another. Unlike [Read] it
// takes the text only as a run wrote it, and refuses a damaged result. The name is for messages.
func readHistory(text *io.SectionReader, name string) (*History, error) {
	h := &History{
		Configs: map[string]Keys{}, Samples: map[string][]Sample{}, Lines: map[string]LineProfile{},
		Failures: map[string]Failure{}, Sources: map[string]string{}, Methods: map[string]string{}, SameAs: map[string]string{},
	}
	lines := newLineScanner(text, true)
	_, err := read(lines, h)
	if _, unreadable := errors.AsType[*fs.PathError](err); !h.ours && !unreadable && text.Size() > 0 {
		return nil, errForeign
	}
	if errors.Is(err, errOtherFormat) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, lines.number, err)
	}
	return h, nil
}

var errOtherFormat = errors.New("this build writes formats " + Version + " and " + CountersVersion)

// Write adds a record that was read.
func (h *History) Write(r Record) error {
	switch r := r.(type) {
	case Comment:
		list := map[string]*[]string{CommitKey: &h.Commits, ShardKey: &h.Shards, "sampling": &h.Samplings}[r.Key]
		if list != nil && !slices.Contains(*list, r.Value) {
			*list = append(*list, r.Value)
		}
		if h.ours = h.ours || r.Key == FormatKey; r.Key == FormatKey && r.Value != Version && r.Value != CountersVersion {
			return fmt.Errorf("it is in format %s, and %w", r.Value, errOtherFormat)
		}
	case ConfigLine:
		for _, f := range h.config.fields() {
			if f.key == r.Key {
				*f.value = r.Value
			}
		}
	case SourceDigest:
		h.Sources[r.Name] = r.Digest
	case Search:
		h.SearchLog = append(h.SearchLog, r)
		return h.noteConfig(r.Name.Device)
	case Try:
		h.SearchLog = append(h.SearchLog, r)
	case TimerMethod:
		h.Methods[r.Name] = r.Method
	case Failure:
		if !r.Retry {
			r.Cause, r.Earlier = r.Headline(), true
			h.Failures[r.Name.Full] = r
		}
	case SameAs:
		h.SameAs[r.Name] = r.First
	case LineProfile:
		r.Earlier = true
		h.Lines[r.Name.Full] = r
	case BadLine:
		if r.Lost && h.ours {
			return errors.New(r.Cause)
		}
	case Sample:
		r.Earlier = true
		h.Samples[r.Name.Full] = append(h.Samples[r.Name.Full], r)
		return h.noteConfig(r.Name.Device)
	}
	return nil
}

func (h *History) noteConfig(dev string) error {
	if h.config.Device == "" {
		dev = "" // a plain Go benchmark may have a level called dev
	}
	if earlier, known := h.Configs[dev]; known && h.config != earlier {
		return fmt.Errorf("it mixes two devices called %s: %w", dev, h.config.Mismatch(earlier))
	}
	h.Configs[dev] = h.config
	return nil
}
