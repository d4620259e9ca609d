package profile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// A trace is a timeline in Chrome's trace event format. Each device is a process,
// with a track for the host's work and one for each lane of the device.
type trace struct {
	origin int64 // Unix nanoseconds at time 0
	pids   map[string]int
	named  map[[2]int]bool // tracks, by pid and tid
	waits  int
	events []encodedEvent
	bytes  int
}

type encodedEvent struct {
	micros float64
	json   []byte
}

type traceEvent struct {
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Phase    string         `json:"ph"`
	Micros   float64        `json:"ts"`
	Duration *float64       `json:"dur,omitempty"`
	PID      int            `json:"pid"`
	TID      int            `json:"tid"`
	ID       int            `json:"id,omitempty"`
	Args     map[string]any `json:"args,omitempty"`
}

const hostTrack = 1 // a lane's track is hostTrack + 1 + lane

func (t *trace) add(name, dev string, p *Timeline) error {
	if len(p.Host) == 0 {
		return nil
	}
	whole := Interval{Name: name}
	whole.Start, whole.End = p.Host[0].Start, p.Host[len(p.Host)-1].End
	if t.pids == nil {
		t.origin, t.pids, t.named = whole.Start, map[string]int{}, map[[2]int]bool{}
	}
	var events []traceEvent
	pid, ok := t.pids[dev]
	if !ok {
		pid = len(t.pids) + 1
		t.pids[dev] = pid
		events = append(events, traceEvent{Name: "process_name", Phase: "M", PID: pid, Args: map[string]any{"name": dev}})
	}
	slice := func(e Interval, category string, tid int, track string) *traceEvent {
		if key := [2]int{pid, tid}; !t.named[key] {
			t.named[key] = true
			events = append(events, traceEvent{Name: "thread_name", Phase: "M", PID: pid, TID: tid, Args: map[string]any{"name": track}})
		}
		duration := float64(e.End-e.Start) / 1e3
		events = append(events, traceEvent{
			Name: e.Name, Category: category, Phase: "X", Micros: t.micros(e.Start), Duration: &duration, PID: pid, TID: tid,
		})
		return &events[len(events)-1]
	}
	slice(whole, "point", hostTrack, "host")
	for _, e := range p.Host {
		slice(e, "host", hostTrack, "host")
	}
	for _, e := range p.Device {
		tid := hostTrack + 1 + e.Lane
		slice(e, "device", tid, fmt.Sprintf("device lane %d", e.Lane)).Args = t.args(e)
		if e.Queued != 0 {
			// Waits overlap, which only asynchronous events may.
			t.waits++
			wait := traceEvent{Name: "queued", Category: "queue", Phase: "b", Micros: t.micros(e.Queued), PID: pid, TID: tid, ID: t.waits}
			events = append(events, wait)
			wait.Phase, wait.Micros = "e", t.micros(e.Start)
			events = append(events, wait)
		}
	}
	for _, e := range events {
		encoded, err := json.Marshal(e)
		if err != nil {
			return fmt.Errorf("-profile: %w", err)
		}
		t.events = append(t.events, encodedEvent{e.Micros, encoded})
		t.bytes += len(encoded) + len(",\n")
	}
	return nil
}

func (t *trace) args(e Interval) map[string]any {
	args := map[string]any{}
	if e.Bytes > 0 {
		args["bytes"] = e.Bytes
	}
	if e.Queued != 0 {
		args["queued"], args["submitted"] = t.micros(e.Queued), t.micros(e.Submitted)
	}
	return args
}

func (t *trace) micros(unixNanos int64) float64 { return float64(unixNanos-t.origin) / 1e3 }

// json returns the file, with its events in order of time.
func (t *trace) json() []byte {
	slices.SortStableFunc(t.events, func(a, b encodedEvent) int { return cmp.Compare(a.micros, b.micros) })
	file := bytes.NewBufferString(`{"displayTimeUnit":"ns","traceEvents":[`)
	file.Grow(t.bytes + 8)
	for i, e := range t.events {
		if i > 0 {
			file.WriteByte(',')
		}
		file.WriteByte('\n')
		file.Write(e.json)
	}
	file.WriteString("\n]}\n")
	return file.Bytes()
}
