package cuda

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
)

const captureThreadLocal = 1 // CU_STREAM_CAPTURE_MODE_THREAD_LOCAL

// An eventTimer times with pairs of events. A pair costs microseconds that it
// counts as the work's, so where it can it shares one pair among a whole batch.
type eventTimer struct {
	gate   *gate
	events []handle // the batch's origin, then a start and an end for each command
}

func startEventTimer(d *cudaDevice) (*eventTimer, error) {
	g, err := newGate(d)
	return &eventTimer{gate: g}, err
}

func (t *eventTimer) time(commands []command, batch device.Batch) (device.Timing, error) {
	if batch.Detail == device.Pooled && !slices.ContainsFunc(commands, func(c command) bool { return c.kind != launchCommand || c.stream != t.gate.stream }) {
		return t.timeGraph(commands)
	}
	timing, err := t.timeEach(commands)
	timing.Caveat = "timed by events around each launch or copy, which adds a few µs to it"
	if slices.ContainsFunc(commands, func(c command) bool { return c.function != nil }) {
		timing.Caveat = "timed by events around each call, which adds the host's time for it and some µs more"
	}
	return timing, err
}

// timeGraph runs launches as one graph, and gives each an equal share of its time.
func (t *eventTimer) timeGraph(commands []command) (timing device.Timing, err error) {
	stream := t.gate.stream
	if err := cu.captureBegin(stream, captureThreadLocal).of("cuStreamBeginCapture"); err != nil {
		return timing, err
	}
	queuing, err := queueAll(commands)
	var graph, exec handle
	if endErr := cu.captureEnd(stream, &graph).of("cuStreamEndCapture"); endErr != nil {
		return timing, errors.Join(err, endErr)
	}
	defer func() { err = cmp.Or(err, cu.graphDestroy(graph).of("cuGraphDestroy")) }()
	if err != nil {
		return timing, err
	}
	if err := cu.graphCompile(&exec, graph, 0).of("cuGraphInstantiate"); err != nil {
		return timing, err
	}
	defer func() { err = cmp.Or(err, cu.execDestroy(exec).of("cuGraphExecDestroy")) }()
	if err := cu.graphUpload(exec, stream).of("cuGraphUpload"); err != nil {
		return timing, err
	}
	whole, err := t.timeEach([]command{{kind: launchCommand, stream: stream, queue: func() error { return cu.graphLaunch(exec, stream).of("cuGraphLaunch") }}})
	if err != nil {
		return timing, err
	}
	timing.Queuing = queuing + whole.Queuing
	start := whole.Spans[0].Start
	share := int64(math.Round(float64(whole.Spans[0].End-start) / float64(len(commands))))
	for range commands {
		timing.Spans = append(timing.Spans, device.Span{Start: start, End: start + share})
		start += share
	}
	return timing, nil
}

// timeEach puts events around each command, behind the gate.
func (t *eventTimer) timeEach(commands []command) (timing device.Timing, err error) {
	for len(t.events) < 1+2*len(commands) {
		var event handle
		if err := cu.eventCreate(&event, 0).of("cuEventCreate"); err != nil {
			return timing, err
		}
		t.events = append(t.events, event)
	}
	// A copy of pageable memory would wait at the gate, with the host inside it. So may a function.
	gated := !slices.ContainsFunc(commands, func(c command) bool { return c.kind == pageableCommand || c.function != nil })
	origin := time.Now()
	if gated {
		err = t.gate.shut()
	}
	if err == nil {
		timing.Queuing, err = t.queueBetweenEvents(commands)
	}
	if gated {
		origin = time.Now()
	}
	t.gate.open()
	if err := wait(err); err != nil {
		return timing, err
	}
	between := func(from, to int) int64 {
		var millis float32
		err = errors.Join(err, cu.eventElapsed(&millis, t.events[from], t.events[to]).of("cuEventElapsedTime"))
		return int64(math.Round(float64(millis) * 1e6))
	}
	for i := range commands {
		start := origin.UnixNano() + between(0, 1+2*i)
		timing.Spans = append(timing.Spans, device.Span{Start: start, End: start + between(1+2*i, 2+2*i)})
	}
	return timing, err
}

func (t *eventTimer) queueBetweenEvents(commands []command) (queuing time.Duration, err error) {
	record := func(event int, stream handle) error {
		return cu.eventRecord(t.events[event], stream).of("cuEventRecord")
	}
	err = record(0, t.gate.stream)
	held := map[handle]bool{t.gate.stream: true}
	for i := 0; i < len(commands) && err == nil; i++ {
		c := commands[i]
		if !held[c.stream] {
			held[c.stream] = true
			err = cu.streamWait(c.stream, t.events[0], 0).of("cuStreamWaitEvent")
		}
		if c.waits {
			err = wait(err)
		}
		err = errors.Join(err, record(1+2*i, c.stream))
		took, queueErr := queueAll(commands[i : i+1])
		queuing += took
		if c.function != nil { // the event must follow its work on every stream
			queueErr = wait(queueErr)
		}
		err = errors.Join(err, queueErr, record(2+2*i, c.stream))
	}
	return queuing, err
}

func (*eventTimer) pause() error { return nil }

func (t *eventTimer) close() (err error) {
	for _, event := range t.events {
		err = errors.Join(err, cu.eventDestroy(event).of("cuEventDestroy"))
	}
	return err
}
