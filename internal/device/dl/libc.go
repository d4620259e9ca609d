package dl

import (
	"sync"
	"syscall"

	"github.com/ebitengine/purego"
)

// A sigaction holds C's struct of that name, which is only stored and handed
// back. It takes 152 bytes on Linux and 16 on macOS.
type sigaction [32]uint64

type libcAPI struct {
	fflush    func(stream uintptr) int32
	sigaction func(signal int32, set, old *sigaction) int32
}

// libc is the C library, which purego has already linked into the process.
var libc = sync.OnceValue(func() *libcAPI {
	var c libcAPI
	purego.RegisterLibFunc(&c.fflush, purego.RTLD_DEFAULT, "fflush")
	purego.RegisterLibFunc(&c.sigaction, purego.RTLD_DEFAULT, "sigaction")
	return &c
})

// FlushC writes out what C's stdio has buffered. A kernel's printf ends up
// there, and Go exits without flushing it.
func FlushC() { libc().fflush(0) }

// goSignals are those that Go's runtime or os/signal must see. SIGFPE is not
// among them: Go checks its own divisions, and a CPU runtime needs that signal
// to let a kernel divide by zero, as OpenCL allows.
var goSignals = [...]syscall.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGILL, syscall.SIGTRAP,
	syscall.SIGABRT, syscall.SIGBUS, syscall.SIGSEGV, syscall.SIGPIPE, syscall.SIGTERM,
	syscall.SIGURG, syscall.SIGPROF, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGSYS,
	syscall.SIGXCPU, syscall.SIGXFSZ,
}

// SaveSignals notes the process's signal handlers and returns a function that
// puts them back. Runtimes built on LLVM install their own, which then see Go's
// faults and interrupts before Go does, or in its place. Around their calls:
//
//	defer dl.SaveSignals()()
func SaveSignals() (restore func()) {
	c := libc()
	// sigaction fails only for a signal that cannot be caught, and these all can.
	saved := new([len(goSignals)]sigaction)
	for i, signal := range goSignals {
		c.sigaction(int32(signal), nil, &saved[i])
	}
	return func() {
		for i, signal := range goSignals {
			c.sigaction(int32(signal), &saved[i], nil)
		}
	}
}
