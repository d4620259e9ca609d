package worker

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"github.com/kernmeter/kernmeter/internal/pattern"
)

// A Binary starts each worker as a process of its own.
type Binary struct {
	path, dir string
	args      []string
	file      os.FileInfo
}

// NewBinary returns a launcher of the test binary at an absolute path. Workers
// get args, so that the user's own flags reach them, and the present folder.
func NewBinary(path string, args []string) (*Binary, error) {
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	// Should the binary turn out to know nothing of workers, it runs nothing.
	args = slices.Concat(args, []string{"-test.run=" + pattern.Nothing, "-test.bench="})
	return &Binary{path: path, dir: dir, args: args, file: file}, nil
}

// Path returns the binary's file.
func (b *Binary) Path() string { return b.path }

// Start implements [Launcher].
func (b *Binary) Start(job Job) (*Process, error) {
	if now, err := os.Stat(b.path); err != nil || !os.SameFile(now, b.file) || !now.ModTime().Equal(b.file.ModTime()) {
		return nil, fmt.Errorf("%s was rebuilt or removed during the run, so later samples would be of other code", b.path)
	}
	pulseFile, err := newPulseFile()
	if err != nil {
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	var jobs, report, output pipe
	if err := openPipes(&jobs, &report, &output); err != nil {
		closeAll(pulseFile)
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	defer closeAll(jobs.r, report.w, output.w)

	cmd := exec.Command(b.path, b.args...)
	cmd.Dir = b.dir
	// A race must fail its own point, and a clean exit must not take a second.
	cmd.Env = append(os.Environ(), envWorker+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1 "+os.Getenv("GORACE"))
	cmd.Stdout, cmd.Stderr = output.w, output.w
	cmd.ExtraFiles = []*os.File{jobFD - 3: jobs.r, reportFD - 3: report.w, pulseFD - 3: pulseFile}
	cmd.SysProcAttr = dieWithParent()
	exit, err := startTied(cmd)
	if err != nil {
		closeAll(jobs.w, report.r, output.r, pulseFile)
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	// Neither error matters: a worker that is already dead says so by ending.
	go func() { _ = json.NewEncoder(jobs.w).Encode(job) }()
	p := &Process{Isolated: true, pulse: pulseFile, kill: func() { _ = cmd.Process.Kill() }}
	p.listen(report.r, output.r, func() Exit {
		defer closeAll(jobs.w, pulseFile)
		return <-exit
	})
	return p, nil
}

// startTied starts cmd from a thread that lives as long as it does, since the
// parent whose death Linux signals is the thread and not the process.
func startTied(cmd *exec.Cmd) (<-chan Exit, error) {
	started, exit := make(chan error), make(chan Exit, 1)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err != nil {
			return
		}
		_ = cmd.Wait() // its state says more than the error
		ended := Exit{Status: cmd.ProcessState.ExitCode()}
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			ended.Signal = status.Signal()
		}
		exit <- ended
	}()
	return exit, <-started
}
