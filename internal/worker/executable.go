package worker

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/kernmeter/kernmeter/internal/device/backends"
)

// An Executable starts each worker as a process of its own.
type Executable struct {
	// Dir is the folder that it runs in.
	Dir string
	// Fork, if set, starts the workers that run under no tool, in a quicker way than running the program.
	Fork Spawner

	path string
	args []string
	file os.FileInfo

	mutex   sync.Mutex // parallel tests share an Executable
	standby map[backends.Runtime]*Process
}

// NewExecutable returns a starter of the program at an absolute path. Workers get args,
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
	return &Executable{path: path, Dir: dir, args: args, file: file, standby: map[backends.Runtime]*Process{}}, nil
}

func (b *Executable) checkUnchanged() error {
	now, err := os.Stat(b.path)
	if err != nil || !os.SameFile(now, b.file) || !now.ModTime().Equal(b.file.ModTime()) {
		return fmt.Errorf("%s was rebuilt or removed during the run, so later samples would be of other code", b.path)
	}
	return nil
}

// Start implements [Starter].
func (b *Executable) Start(job Job) (p *Process, err error) {
	if err := b.checkUnchanged(); err != nil {
		return nil, err
	}
	if p = b.takeStandby(job); p != nil {
		p.messages <- job
	} else if p, err = Launch(job, b.spawner(job.Wrapper)); err != nil {
		return nil, err
	}
	if job.Standby {
		b.startStandby(job)
	}
	return p, nil
}

func (b *Executable) spawner(wrapper Wrapper) Spawner {
	return func(files Files) (Child, error) {
		if b.Fork != nil && wrapper.Command == nil {
			files.Env = slices.Concat(files.Env, wrapper.Env)
			return b.Fork(files)
		}
		words := slices.Concat(wrapper.Command, []string{b.path}, b.args)
		cmd := exec.Command(words[0], words[1:]...)
		// A race must fail its own point, and a clean exit must not take a second.
		race := "GORACE=atexit_sleep_ms=0 halt_on_error=1 " + os.Getenv("GORACE")
		cmd.Env = slices.Concat(os.Environ(), []string{race}, files.Env, wrapper.Env)
		cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = b.Dir, files.Output, files.Output, files.Extra
		return StartTied(cmd)
	}
}

// Run runs the program as its user would, and not as a worker, with more arguments after its
// own. It returns all that the program printed. Cancelling asks the program to stop, and waits.
func (b *Executable) Run(ctx context.Context, more ...string) (output string, exit Exit, err error) {
	if err := b.checkUnchanged(); err != nil {
		return "", exit, err
	}
	var printed bytes.Buffer
	cmd := exec.CommandContext(ctx, b.path, slices.Concat(b.args, more)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.Dir, &printed, &printed
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, killTimeout
	child, err := StartTied(cmd)
	if err == nil {
		exit = child.Wait()
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return printed.String(), exit, err
}

// StartTied starts a process that ends if this one does. It starts it from a thread that lives
// as long as cmd, since the parent whose death Linux signals is the thread and not the process.
func StartTied(cmd *exec.Cmd) (Child, error) {
	cmd.SysProcAttr = dieWithParent()
	started, exited := make(chan error), make(chan Exit, 1)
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
		exited <- ended
	}()
	return Child{Kill: func() { _ = cmd.Process.Kill() }, Wait: func() Exit { return <-exited }}, <-started
}
