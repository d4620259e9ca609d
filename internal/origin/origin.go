// Package origin finds where a run came from: the folder and terminal of the
// command that the user typed, and the commit of the code.
//
// Under go test a test binary runs in its package's folder and writes to a
// pipe, so those of the go command count and not its own.
package origin

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"time"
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

// Find looks at this process, or at the go command above it.
func Find() Origin {
	o := Origin{Dir: "."}
	if dir, err := os.Getwd(); err == nil {
		o.Dir = dir
	}
	// The go command always sets this flag, and people never do.
	f := flag.Lookup("test.paniconexit0")
	o.GoTest = f != nil && f.Value.String() == "true"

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

// WatchParent calls gone if go test is killed, which would leave this process
// running. A binary that was started by hand may outlive its shell.
func (o Origin) WatchParent(ctx context.Context, gone func()) {
	if !o.GoTest {
		return
	}
	parent := os.Getppid()
	go func() {
		ticks := time.Tick(200 * time.Millisecond)
		for os.Getppid() == parent {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
		gone()
	}()
}
