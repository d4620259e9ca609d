package capture

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// An exit is how a program ended.
type exit struct {
	status int            // as a shell gives it: 128 and its number, after a signal
	signal syscall.Signal // that killed it, or 0
}

var passedOn = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

// runProgram runs a command on this process's own streams and in its process group, so that a
// terminal treats it as if it had been typed.
func runProgram(program *exec.Cmd) (exit, error) {
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, len(passedOn))
	for _, s := range passedOn {
		if !signal.Ignored(s) { // as under nohup; the program then ignores it too
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	w := startWitness()
	defer func() { w.dismiss() }()
	if err := program.Start(); err != nil {
		return exit{}, err
	}
	ended := make(chan error, 1)
	go func() { ended <- program.Wait() }()
	for {
		select {
		case s := <-signals:
			if w.wasSignalled() {
				w.dismiss()
				w = startWitness()
			} else {
				_ = program.Process.Signal(s) // it may just have ended
			}
		case err := <-ended:
			if _, failed := errors.AsType[*exec.ExitError](err); err != nil && !failed {
				return exit{}, err
			}
			if status, ok := program.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exit{128 + int(status.Signal()), status.Signal()}, nil
			}
			return exit{status: program.ProcessState.ExitCode()}, nil
		}
	}
}

// A witness is an idle process in this one's group. It tells a signal to the whole group, such
// as Ctrl-C, from one to this process alone. The program must not get the first kind twice, and
// would not otherwise get the second.
type witness struct {
	dismiss func()
	ended   chan struct{}
}

func startWitness() witness {
	w := witness{dismiss: func() {}, ended: make(chan struct{})}
	shell := exec.Command("/bin/sh", "-c", "trap exit QUIT; read -r line") //nolint:noctx // it ends with its input
	input, err := shell.StdinPipe()
	if err != nil || shell.Start() != nil {
		return w // and every signal is passed on
	}
	w.dismiss = func() { _ = input.Close() } // Wait may have closed it
	go func() {
		_ = shell.Wait() // only that it ends matters
		close(w.ended)
	}()
	return w
}

func (w witness) wasSignalled() bool {
	const timeToDie = 250 * time.Millisecond
	select {
	case <-w.ended:
		return true
	case <-time.After(timeToDie):
		return false
	}
}
