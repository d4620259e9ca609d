package worker

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Starter starts workers.
type Starter interface {
	Start(Job) (*Process, error)
}

// A Process is a running worker, which a [Watchdog] sees to its end.
type Process struct {
	// Parser, if a launcher sets it, reads the front end's own output.
	Parser OutputParser

	send        func(Request) // which never waits
	events      <-chan Event  // closed once the worker has ended and all that it wrote is delivered
	messages    chan any      // to be written to a worker that is isolated
	isolated    bool          // the worker is a process of its own, which kill ends
	kill        func()
	heartbeat   *os.File // nil unless it is isolated
	environment []string // that it was started in, if it is on standby
	exit        Exit     // known once events is closed
}

// An Exit is how a process ended.
type Exit struct {
	Status int
	Signal syscall.Signal // 0 unless one killed it
}

// Files are a worker's ends of what it shares with its supervisor.
type Files struct {
	Output *os.File // for its standard output and standard error
	// Extra are for its descriptors from 3 on, and Env is for its environment.
	Extra []*os.File
	Env   []string
}

// A Child is a worker's process, as its parent sees it.
type Child struct {
	Kill func()
	Wait func() Exit
}

// A Spawner makes a process that calls [Serve]. The files are closed once it returns.
type Spawner func(Files) (Child, error)

// Launch starts a worker on a job. It is for a [Starter] that makes processes in a way of its own.
func Launch(job Job, spawn Spawner) (*Process, error) {
	p, err := connect(spawn)
	if err != nil {
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	p.messages <- job
	return p, nil
}

// maxUnanswered is the most that is ever on its way to a worker: the job, a request, and
// the request to finish.
const maxUnanswered = 3

// connect returns a worker that has no job yet.
func connect(spawn Spawner) (*Process, error) {
	heartbeatFile, err := newHeartbeatFile()
	if err != nil {
		return nil, err
	}
	var requests, report, output pipe
	if err := openPipes(&requests, &report, &output); err != nil {
		closeAll(heartbeatFile)
		return nil, err
	}
	defer closeAll(requests.r, report.w, output.w)
	child, err := spawn(Files{
		Output: output.w, Env: []string{envWorker + "=1"},
		Extra: []*os.File{requestFD - 3: requests.r, reportFD - 3: report.w, heartbeatFD - 3: heartbeatFile},
	})
	if err != nil {
		closeAll(requests.w, report.r, output.r, heartbeatFile)
		return nil, err
	}
	p := &Process{isolated: true, heartbeat: heartbeatFile, kill: child.Kill, messages: make(chan any, maxUnanswered)}
	p.send = func(request Request) { p.messages <- request }
	ended := make(chan struct{})
	go func() {
		defer closeAll(requests.w) // which also ends a worker that has outlived its wrapper
		for encoder := json.NewEncoder(requests.w); ; {
			select {
			case message, open := <-p.messages:
				if !open {
					return
				}
				_ = encoder.Encode(message) // a worker that is dead says so by ending
			case <-ended:
				return
			}
		}
	}()
	p.listen(report.r, output.r, func() Exit {
		defer closeAll(heartbeatFile)
		defer close(ended)
		return child.Wait()
	})
	return p, nil
}

// An OutputParser makes sense of what a front end logs in a worker.
type OutputParser interface {
	// Parse is given every event, and emits it, or what it stands for.
	Parse(event Event, emit func(Event))
	// Finish returns the early exits that were logged, and the benchmark to blame if the
	// worker died of this cause.
	Finish(cause string) (exits []EarlyExit, culprit string)
}

// An EarlyExit says that a benchmark failed or skipped itself, outside any point.
type EarlyExit struct {
	Benchmark, Why string
	Skipped        bool
}

// Covers reports whether this benchmark, or one above it, is the one that ended.
func (v EarlyExit) Covers(benchmark string) bool {
	return benchmark == v.Benchmark || strings.HasPrefix(benchmark, v.Benchmark+"/")
}

// batch identifies the batch that is on the device, if one is.
func (p *Process) batch() (id uint64, busy bool) {
	count := make(heartbeat, heartbeatBytes)
	if _, err := p.heartbeat.ReadAt(count, 0); err != nil {
		return 0, false // the worker has ended
	}
	id = count.count()
	return id, id%2 == 1
}

// listen delivers what comes on a worker's pipes until wait has returned and
// both are empty.
func (p *Process) listen(report, output *os.File, wait func() Exit) {
	events := make(chan Event, 64)
	p.events = events
	ended := make(chan struct{})
	var readers sync.WaitGroup
	readers.Go(func() { readReport(draining{report, ended}, events) })
	readers.Go(func() { readOutput(draining{output, ended}, events) })
	go func() {
		p.exit = wait()
		close(ended)
		for _, pipe := range []*os.File{report, output} {
			_ = pipe.SetReadDeadline(time.Now().Add(strayTimeout)) // pipes have deadlines
		}
		readers.Wait()
		closeAll(report, output)
		close(events)
	}()
}

// strayTimeout is how long to wait on a pipe whose worker has ended: a process
// that it started may hold the other end for good.
const strayTimeout = 500 * time.Millisecond

// A draining pipe gives all that was written to it, however late it is read.
type draining struct {
	pipe  *os.File
	ended <-chan struct{}
}

func (d draining) Read(buffer []byte) (int, error) {
	select {
	case <-d.ended:
		_ = d.pipe.SetReadDeadline(time.Now().Add(strayTimeout)) // pipes have deadlines
	default:
	}
	return d.pipe.Read(buffer)
}

func readReport(r io.Reader, events chan<- Event) {
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadBytes('\n')
		text, encoded, marked := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(eventMark))
		if len(text) > 0 {
			events <- Event{Kind: Logged, Text: string(text)}
		}
		// An event that the worker's death cut short never happened.
		if event := (Event{}); marked && json.Unmarshal(encoded, &event) == nil {
			events <- event
		}
		if err != nil {
			return
		}
	}
}

func readOutput(r io.Reader, events chan<- Event) {
	const longestLine = 16 << 10 // longer ones are split: readers of the format stop at 64 KiB
	for lines := bufio.NewReaderSize(r, longestLine); ; {
		line, err := lines.ReadSlice('\n')
		if len(line) > 0 {
			events <- Event{Kind: Printed, Text: string(bytes.TrimSuffix(line, []byte("\n")))}
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

// A pipe is both ends of one.
type pipe struct{ r, w *os.File }

// openPipes opens all the pipes or none.
func openPipes(pipes ...*pipe) error {
	for i, p := range pipes {
		var err error
		if p.r, p.w, err = os.Pipe(); err != nil {
			for _, opened := range pipes[:i] {
				closeAll(opened.r, opened.w)
			}
			return err
		}
	}
	return nil
}

// closeAll closes pipes and other files that hold nothing to lose.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
