package record

import (
	"encoding/json"
	"io"
	"math"
	"regexp"
	"slices"
)

// JSON is the [Sink] that writes one object a line for each sample, failure and skip, and
// for each point that a run without timing has verified. docs/command.md is its contract.
type JSON struct {
	out     *json.Encoder
	model   string
	choices map[string][]string // axes, by benchmark
}

// NewJSON returns a sink on out.
func NewJSON(out io.Writer) *JSON {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return &JSON{out: encoder, choices: map[string][]string{}}
}

type jsonLine struct {
	Kind       string             `json:"kind"`
	Name       string             `json:"name,omitempty"`
	Benchmark  string             `json:"benchmark,omitempty"`
	Device     string             `json:"device,omitempty"`
	Model      string             `json:"model,omitempty"`
	Conditions Settings           `json:"conditions"`
	Choice     Settings           `json:"choice"`
	Nanos      float64            `json:"ns,omitempty"`
	Ops        int                `json:"ops,omitempty"`
	Figures    map[string]float64 `json:"figures,omitempty"`
	CoreMHz    int                `json:"core_mhz,omitempty"`
	HeldDown   bool               `json:"held_down,omitempty"`
	Limit      string             `json:"limit,omitempty"`
	Cause      string             `json:"cause,omitempty"`
	Lines      []jsonSourceLine   `json:"lines,omitempty"`
}

type jsonSourceLine struct {
	Kernel string            `json:"kernel"`
	File   string            `json:"file"`
	Line   int               `json:"line"`
	Share  float64           `json:"share"`
	Raw    float64           `json:"raw"`
	Stalls map[Stall]float64 `json:"stalls"`
}

// Write implements [Sink].
func (j *JSON) Write(r Record) error {
	switch r := r.(type) {
	case Tune:
		j.choices[r.Benchmark] = r.Axes
	case Keys:
		j.model = r.Device
	case Sample:
		if r.Earlier {
			return nil
		}
		line := j.line("sample", r.Name, "")
		line.Model, line.Ops, line.Figures = j.model, r.Ops, map[string]float64{}
		line.CoreMHz, line.HeldDown = r.CoreMHz, r.HeldDown
		for _, f := range r.Figures {
			if !math.IsNaN(f.Value) && !math.IsInf(f.Value, 0) {
				line.Figures[f.Unit] = f.Value
			}
		}
		line.Nanos = line.Figures["ns/op"]
		return j.out.Encode(line)
	case Diagnosis:
		line := j.line("diagnosis", r.Name, r.Text)
		line.Limit = r.Limit
		return j.out.Encode(line)
	case LineProfile:
		if r.Earlier {
			return nil
		}
		line := j.line("lines", r.Name, "")
		for _, l := range r.Ranked() {
			stalls := map[Stall]float64{}
			for _, part := range l.Stalls {
				stalls[part.Stall] = roundShare(part.Share)
			}
			line.Lines = append(line.Lines, jsonSourceLine{l.Kernel, l.File, l.Line, roundShare(l.Share), roundShare(l.Raw), stalls})
		}
		return j.out.Encode(line)
	case Verified:
		return j.out.Encode(j.line("verified", r.Name, ""))
	case Failure:
		return j.out.Encode(j.line("failure", r.Name, r.Cause))
	case DeviceFailure:
		return j.out.Encode(j.line("failure", Name{Device: r.Device}, r.Cause))
	case Skip:
		return j.out.Encode(j.line("skip", r.Name, r.Reason))
	}
	return nil
}

func (j *JSON) line(kind string, name Name, cause string) jsonLine {
	line := jsonLine{Kind: kind, Name: name.Full, Benchmark: ShortName(name.Benchmark), Device: name.Device, Cause: cause}
	for _, axis := range name.Axes {
		setting := Setting{Axis: axis.Key, Text: axis.Value, Word: !literal.MatchString(axis.Value)}
		if slices.Contains(j.choices[name.Benchmark], axis.Key) {
			line.Choice = append(line.Choice, setting)
		} else {
			line.Conditions = append(line.Conditions, setting)
		}
	}
	return line
}

// literal matches the values that JSON has a type for.
var literal = regexp.MustCompile(`^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$`)
