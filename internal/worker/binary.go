package worker

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"github.com/kernmeter/kernmeter/internal/device/backends"
)

// An Executable starts each worker as a process of its own.
type Executable struct {
	path, dir string
	args      []string
	file      os.FileInfo

	mutex   sync.Mutex // parallel tests share an Executable
	standby map[backends.Runtime]*child
}

// A child is a worker that has not been given its job yet.
type child struct {
	*Process
	jobs *os.File
}

// NewExecutable returns a launcher of the program at an absolute path. Workers get args,
// and the present folder.
func NewExecutable(path string, args []string) (*Executable, error) {
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	return &Executable{path: path, dir: dir, args: args, file: file, standby: map[backends.Runtime]*child{}}, nil
}

// Start implements [Starter].
func (b *Executable) Start(job Job) (*Process, error) {
	if now, err := os.Stat(b.path); err != nil || !os.SameFile(now, b.file) || !now.ModTime().Equal(b.file.ModTime()) {
		return nil, fmt.Errorf("%s was rebuilt or removed during the run, so later samples would be of other code", b.path)
	}
	c := b.takeStandby(job)
	if c == nil {
		var err error
		if c, err = b.spawn(); err != nil {
			return nil, fmt.Errorf("starting a worker: %w", err)
		}
	}
	// Neither error matters: a worker that is already dead says so by ending.
	go func() { _ = json.NewEncoder(c.jobs).Encode(job) }()
	if job.Standby {
		b.startStandby(job.Devices[0].Runtime)
	}
	return c.Process, nil
}

// spawn starts a worker, with more variables in its environment.
func (b *Executable) spawn(env ...string) (*child, error) {
	heartbeatFile, err := newHeartbeatFile()
	if err != nil {
		return nil, err
	}
	var jobs, report, output pipe
	if err := openPipes(&jobs, &report, &output); err != nil {
		closeAll(heartbeatFile)
		return nil, err
	}
	defer closeAll(jobs.r, report.w, output.w)

	cmd := exec.Command(b.path, b.args...)
	cmd.Dir = b.dir
	// A race must fail its own point, and a clean exit must not take a second.
	cmd.Env = append(os.Environ(), envWorker+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1 "+os.Getenv("GORACE"))
	cmd.Env = append(cmd.Env, env...)
	cmd.Stdout, cmd.Stderr = output.w, output.w
	cmd.ExtraFiles = []*os.File{jobFD - 3: jobs.r, reportFD - 3: report.w, heartbeatFD - 3: heartbeatFile}
	cmd.SysProcAttr = dieWithParent()
	exited, err := startTied(cmd)
	if err != nil {
		closeAll(jobs.w, report.r, output.r, heartbeatFile)
		return nil, err
	}
	p := &Process{isolated: true, heartbeat: heartbeatFile, kill: func() { _ = cmd.Process.Kill() }}
	p.listen(report.r, output.r, func() exit {
		defer closeAll(jobs.w, heartbeatFile)
		return <-exited
	})
	return &child{p, jobs.w}, nil
}

// startTied starts cmd from a thread that lives as long as it does, since the
// parent whose death Linux signals is the thread and not the process.
func startTied(cmd *exec.Cmd) (<-chan exit, error) {
	started, exited := make(chan error), make(chan exit, 1)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err != nil {
			return
		}
		_ = cmd.Wait() // its state says more than the error
		ended := exit{status: cmd.ProcessState.ExitCode()}
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			ended.signal = status.Signal()
		}
		exited <- ended
	}()
	return exited, <-started
}
