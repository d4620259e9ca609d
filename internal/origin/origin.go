// Package origin finds where a run came from: the folder and terminal of the
// command that the user typed, and the commit of the code.
//
// Under go test a test binary runs in its package's folder and writes to a
// pipe, so those of the go command count and not its own.
package origin

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An Origin is the command that the user typed.
type Origin struct {
	Dir            string
	GoTest         bool // the go command has just built and started this binary
	Stdout, Stderr Stream
}

// A Stream is where output ends up.
type Stream int

// The kinds of stream.
const (
	Elsewhere Stream = iota // a pipe, or unknown
	Terminal
	File
)

// Find looks at this process or, under go test, at the go command above it.
func Find(goTest bool) Origin {
	o := Origin{Dir: ".", GoTest: goTest}
	if dir, err := os.Getwd(); err == nil {
		o.Dir = dir
	}
	pid := os.Getpid()
	if o.GoTest {
		if pid = goCommand(); pid == 0 {
			return o
		}
		if dir := workingDir(pid); dir != "" {
			o.Dir = dir
		}
	}
	o.Stdout, o.Stderr = classify(openFile(pid, 1)), classify(openFile(pid, 2))
	return o
}

// goCommand returns the id of the go command, which go test -exec puts a little
// further up, or 0.
func goCommand() int {
	const farthest = 4
	pid := os.Getppid()
	for range farthest {
		name, parent := process(pid)
		if name == "go" {
			return pid
		}
		if pid = parent; pid <= 1 {
			break
		}
	}
	return 0
}

func classify(path string) Stream {
	if strings.HasPrefix(path, "/dev/pts/") || strings.HasPrefix(path, "/dev/tty") {
		return Terminal
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return File
	}
	return Elsewhere
}

// Abs starts a relative path where the user typed it. An empty one stays empty.
func (o Origin) Abs(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(o.Dir, path)
}

// Rel shortens a path for the user, if it lies below the user's folder.
func (o Origin) Rel(path string) string {
	short, err := filepath.Rel(o.Dir, path)
	if err != nil || !filepath.IsLocal(short) {
		return path
	}
	if strings.HasPrefix(short, "-") {
		return "./" + short
	}
	return short
}

// An InterruptError is why a run stopped early at the user's wish.
type InterruptError struct {
	Signal syscall.Signal
	why    string
}

func (e InterruptError) Error() string { return e.why }

// Interruptible returns a context that ends with an [InterruptError] on a signal, or if
// go test is killed, which would leave this process running. A binary that was started
// by hand may outlive its shell.
func (o Origin) Interruptible() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		defer signal.Stop(signals) // a second signal is not waited on
		for parent, ticks := os.Getppid(), time.Tick(200*time.Millisecond); ctx.Err() == nil; {
			select {
			case s := <-signals:
				number, _ := s.(syscall.Signal)
				cancel(InterruptError{number, "interrupted by " + unix.SignalName(number)})
			case <-ticks:
				if o.GoTest && os.Getppid() != parent {
					cancel(InterruptError{syscall.SIGHUP, "interrupted: go test is gone"})
				}
			case <-ctx.Done():
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// StdoutFolder returns the folder of the file that standard output goes to, or "".
func StdoutFolder() string {
	if path := openFile(os.Getpid(), 1); classify(path) == File {
		return filepath.Dir(path)
	}
	return ""
}
