package worker

import (
	"fmt"
	"os"
	"reflect"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// InProcess runs each worker inside the supervisor, one at a time, so that a
// debugger or a vendor's profiler sees the whole run. While a worker runs, file
// descriptor 1 is a pipe: the supervisor must write to a [DupStdout].
type InProcess struct {
	M     *testing.M // not yet run
	Build Build
}

// DupStdout returns a standard output that no in-process worker takes over.
func DupStdout() (*os.File, error) {
	fd, err := unix.FcntlInt(uintptr(syscall.Stdout), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("duplicating standard output: %w", err)
	}
	return os.NewFile(uintptr(fd), "stdout"), nil
}

// Start implements [Launcher].
func (l InProcess) Start(job Job) (*Process, error) {
	stdout, err := DupStdout()
	if err != nil {
		return nil, err
	}
	var report, output pipe
	if err := openPipes(&report, &output); err != nil {
		closeAll(stdout)
		return nil, err
	}
	// Standard error stays as it is, or a crash would take its own trace with it.
	if err := unix.Dup2(int(output.w.Fd()), syscall.Stdout); err != nil {
		closeAll(stdout, report.r, report.w, output.r, output.w)
		return nil, fmt.Errorf("redirecting standard output: %w", err)
	}
	p := &Process{kill: func() {}}
	p.listen(report.r, output.r, func() Exit {
		defer closeAll(stdout, report.w, output.w)
		defer func() { _ = unix.Dup2(int(stdout.Fd()), syscall.Stdout) }() // both are open
		s := newServer(report.w)
		s.job = job
		s.emit(Event{Kind: Hello, Build: l.Build})
		return Exit{Status: s.serve(Unused(l.M))}
	})
	return p, nil
}

// Unused copies m, which writes its profiles and coverage after its first run only.
func Unused(m *testing.M) *testing.M {
	fresh := new(testing.M)
	reflect.ValueOf(fresh).Elem().Set(reflect.ValueOf(m).Elem())
	return fresh
}
