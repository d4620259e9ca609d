package worker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A pulse is a counter in memory that a worker shares with its supervisor. It
// is odd while a batch is on the device. A pipe would cost each batch a system
// call and wake the supervisor on a core that the kernel may be using, and a
// watchdog inside the worker would stop when the worker does.
type pulse []byte

const pulseBytes = 8

// newPulseFile returns the file behind a pulse, already unlinked.
func newPulseFile() (*os.File, error) {
	f, err := os.CreateTemp("", "kernmeter-pulse-")
	if err != nil {
		return nil, err
	}
	// Written, not truncated, so that a full disk shows here and not as SIGBUS.
	_, err = f.Write(make([]byte, pulseBytes))
	if err = errors.Join(err, os.Remove(f.Name())); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func mapPulse(f *os.File) (pulse, error) {
	page, err := unix.Mmap(int(f.Fd()), 0, pulseBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("sharing the watchdog's memory: %w", err)
	}
	return page, nil
}

func (p pulse) count() uint64 { return binary.NativeEndian.Uint64(p) }

func (p pulse) beat(busy bool) {
	next := p.count()&^1 + 2
	if busy {
		next++
	}
	binary.NativeEndian.PutUint64(p, next)
}
