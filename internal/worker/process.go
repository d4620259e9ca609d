package worker

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// A Launcher starts workers.
type Launcher interface {
	Start(Job) (*Process, error)
}

// A Process is a running worker.
type Process struct {
	// Events must be drained. It is closed once the worker has ended and all
	// that it wrote has been delivered.
	Events <-chan Event
	// Isolated says that the worker is a process of its own, which Kill ends.
	Isolated bool

	kill  func()
	pulse *os.File // nil where there is no watchdog
	exit  Exit
}

// An Exit is how a worker ended.
type Exit struct {
	Status int
	Signal syscall.Signal // 0 unless one killed it
}

// Kill ends an isolated worker at once.
func (p *Process) Kill() { p.kill() }

// Exit is known once Events is closed.
func (p *Process) Exit() Exit { return p.exit }

// Batch identifies the batch that is on the device, if one is.
func (p *Process) Batch() (id uint64, busy bool) {
	if p.pulse == nil {
		return 0, false
	}
	count := make(pulse, pulseBytes)
	if _, err := p.pulse.ReadAt(count, 0); err != nil {
		return 0, false // the worker has ended
	}
	id = count.count()
	return id, id%2 == 1
}

// listen delivers what comes on a worker's pipes until wait has returned and
// both are dry.
func (p *Process) listen(report, output *os.File, wait func() Exit) {
	events := make(chan Event, 64)
	p.Events = events
	ended := make(chan struct{})
	var readers sync.WaitGroup
	readers.Go(func() { readReport(draining{report, ended}, events) })
	readers.Go(func() { readOutput(draining{output, ended}, events) })
	go func() {
		p.exit = wait()
		close(ended)
		for _, pipe := range []*os.File{report, output} {
			_ = pipe.SetReadDeadline(time.Now().Add(strayPatience)) // pipes have deadlines
		}
		readers.Wait()
		closeAll(report, output)
		close(events)
	}()
}

// strayPatience is how long to wait on a pipe whose worker has ended: a process
// that it started may hold the other end for good.
const strayPatience = 500 * time.Millisecond

// A draining pipe gives all that was written to it, however late it is read.
type draining struct {
	pipe  *os.File
	ended <-chan struct{}
}

func (d draining) Read(buffer []byte) (int, error) {
	select {
	case <-d.ended:
		_ = d.pipe.SetReadDeadline(time.Now().Add(strayPatience)) // pipes have deadlines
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
