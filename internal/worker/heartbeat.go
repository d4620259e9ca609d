package worker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A heartbeat is a counter in memory that a worker shares with its supervisor. It
// is odd while a batch is on the device. A pipe would cost each batch a system
// call and wake the supervisor on a core that the kernel may be using, and a
// watchdog inside the worker would stop when the worker does.
type heartbeat []byte

const heartbeatBytes = 8

// newHeartbeatFile returns the file behind a heartbeat, already unlinked.
func newHeartbeatFile() (*os.File, error) {
	f, err := os.CreateTemp("", "kernmeter-heartbeat-")
	if err != nil {
		return nil, err
	}
	// Written, not truncated, so that a full disk shows here and not as SIGBUS.
	_, err = f.Write(make([]byte, heartbeatBytes))
	if err = errors.Join(err, os.Remove(f.Name())); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func mapHeartbeat(f *os.File) (heartbeat, error) {
	page, err := unix.Mmap(int(f.Fd()), 0, heartbeatBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("sharing the watchdog's memory: %w", err)
	}
	return page, nil
}

func (p heartbeat) count() uint64 { return binary.NativeEndian.Uint64(p) }

func (p heartbeat) beat(busy bool) {
	next := p.count()&^1 + 2
	if busy {
		next++
	}
	binary.NativeEndian.PutUint64(p, next)
}
