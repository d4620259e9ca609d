package worker

import (
	"encoding/json"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device/backends"
)

// A GPU's driver is slow to load, so the worker of the next round does that during this one, and
// that of the first while the devices are listed. It stands by without a context, and so puts
// neither work nor memory on the card.

// A preload is what a worker on standby knows of its job.
type preload struct {
	Runtime backends.Runtime
	Timer   string
}

// startStandby starts the worker that is to follow a job on its runtime, unless there is one.
func (b *Executable) startStandby(after Job) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	r := after.Runtime
	if after.Task != Probe {
		r = after.Devices[0].Runtime
	}
	if b.standby[r] != nil {
		return
	}
	if encoded, err := json.Marshal(preload{r, after.Timer}); err == nil {
		b.standby[r], _ = connect(b.spawner(Wrapper{Env: []string{envStandby + "=" + string(encoded)}})) // the job will try again, and report it
	}
	if waiting := b.standby[r]; waiting != nil {
		waiting.environment = os.Environ()
	}
}

// takeStandby returns the worker that is waiting for this job, or nil.
func (b *Executable) takeStandby(job Job) *Process {
	if job.Task != Answer || job.Wrapper.Command != nil || job.Wrapper.Env != nil {
		return nil
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	r := job.Devices[0].Runtime
	waiting := b.standby[r]
	delete(b.standby, r)
	if waiting != nil && !slices.Equal(waiting.environment, os.Environ()) { // as after a test's Setenv
		close(waiting.messages)
		return nil
	}
	return waiting
}

// A worker stands by before main, so that the user's code, such as TestMain, never runs
// while another worker measures.
func init() {
	var known preload
	if json.Unmarshal([]byte(os.Getenv(envStandby)), &known) != nil {
		return
	}
	_ = os.Unsetenv(envStandby) // the name is valid
	backends.Preload(known.Runtime, known.Timer)
	job := []unix.PollFd{{Fd: requestFD, Events: unix.POLLIN}}
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll(job, -1)
	}
	if job[0].Revents&unix.POLLHUP != 0 { // the supervisor is gone
		os.Exit(1)
	}
}
