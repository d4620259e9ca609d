package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/dl"
)

// A command is a call that queues work, with its arguments made ready beforehand.
type command struct {
	kind   commandKind
	stream handle
	queue  func() error
	// Of a [device.Call], which may use any stream.
	function device.Function
	waits    bool // for the device, before it is queued
}

type commandKind int

const (
	launchCommand commandKind = iota
	memoryCommand
	pageableCommand // the call may wait for the device
	externalCommand // any number of launches
)

func (d *cudaDevice) Run(batch device.Batch) (timing device.Timing, err error) {
	if err := batch.Check(d.info); err != nil {
		return device.Timing{}, err
	}
	defer dl.FlushC() // a kernel's printf goes through C's buffer
	err = d.inContext(func() (err error) {
		defer func() { err = cmp.Or(err, d.freeTextures()) }()
		d.copies.beginBatch()
		var commands []command
		ends := make([]int, len(batch.Items)) // a step is timed by its last launch, or else its only command
		for i, step := range batch.Items {
			prepared, err := d.prepare(step)
			if err != nil {
				return err
			}
			ends[i] = len(commands)
			for at, c := range prepared {
				if c.kind == launchCommand {
					ends[i] = len(commands) + at
				}
			}
			commands = append(commands, prepared...)
		}
		if err := d.uploadCopies(); err != nil {
			return err
		}
		separateCalls(commands)
		if batch.Detail == device.Untimed || len(commands) == 0 {
			if err := d.timer.pause(); err != nil {
				return err
			}
			return wait(queueUntimed(commands))
		}
		inFunctions := timeFunctions(commands)
		if timing, err = d.timer.time(commands, batch); err != nil {
			return err
		}
		timing.Queuing = cmp.Or(*inFunctions, timing.Queuing)
		for i, end := range ends {
			timing.Spans[i] = timing.Spans[end]
		}
		timing.Spans = timing.Spans[:len(ends)]
		return collect(commands)
	})
	return timing, err
}

// queueAll returns the host's time in the calls that queue the commands.
func queueAll(commands []command) (queuing time.Duration, err error) {
	for _, c := range commands {
		if c.waits {
			if err := wait(nil); err != nil {
				return 0, err
			}
		}
		start := time.Now()
		if err := c.queue(); err != nil {
			return 0, err
		}
		queuing += time.Since(start)
	}
	return queuing, nil
}

// wait lets the device finish, even if queuing failed half way, since what was
// queued may use the host's memory. A fault on the device is the better cause.
func wait(queuing error) error {
	switch r := cu.contextSync(); r {
	case success:
		return queuing
	case launchFailed:
		return fmt.Errorf("running on the device: %w; a kernel may have trapped, as grid.sync() does unless the launch is cooperative", r)
	default:
		return r.of("running on the device")
	}
}

func (d *cudaDevice) prepare(step device.QueueItem) ([]command, error) {
	stream, err := d.stream(step.Lane)
	if err != nil {
		return nil, err
	}
	prepared := command{kind: memoryCommand, stream: stream}
	switch c := step.Command.(type) {
	case device.Launch:
		return d.prepareLaunch(c, stream)
	case device.Copy:
		prepared, err = d.prepareCopy(c, stream)
	case device.Fill:
		var dst handle
		dst, err = d.address(c.Dst)
		prepared.queue = func() error { return cu.fillWords(dst, c.Word, c.Dst.Size/4, stream).of("cuMemsetD32Async") }
	case device.External:
		var addresses []uintptr
		addresses, err = d.addresses(c.Buffers)
		prepared.kind, prepared.queue = externalCommand, func() error { return c.Queue(stream, addresses) }
	case device.Call:
		var addresses []uintptr
		if addresses, err = d.addresses(c.Buffers); err == nil {
			prepared.kind, prepared.function = externalCommand, c.Function
			prepared.queue, err = c.Function.Bind(addresses)
		}
	default:
		err = fmt.Errorf("cannot run a %T", c)
	}
	return []command{prepared}, err
}

func (d *cudaDevice) addresses(regions []device.Region) (addresses []uintptr, err error) {
	addresses = make([]uintptr, len(regions))
	for i := 0; i < len(regions) && err == nil; i++ {
		addresses[i], err = d.address(regions[i])
	}
	return addresses, err
}

func (d *cudaDevice) prepareCopy(c device.Copy, stream handle) (command, error) {
	prepared, size := command{kind: memoryCommand, stream: stream}, c.Src.Size
	for _, b := range []device.Buffer{c.Src.Buffer, c.Dst.Buffer} {
		if _, ok := b.(*device.Pageable); ok {
			prepared.kind = pageableCommand
		}
	}
	dst, dstErr := d.address(c.Dst)
	src, srcErr := d.address(c.Src)
	if b, ok := c.Src.Buffer.(device.HostBuffer); ok {
		host := &b.Bytes()[c.Src.Offset]
		srcErr = nil
		prepared.queue = func() error { return cu.copyToDevice(dst, host, size, stream).of("cuMemcpyHtoDAsync") }
	} else if b, ok := c.Dst.Buffer.(device.HostBuffer); ok {
		host := &b.Bytes()[c.Dst.Offset]
		dstErr = nil
		prepared.queue = func() error { return cu.copyToHost(host, src, size, stream).of("cuMemcpyDtoHAsync") }
	} else {
		prepared.queue = func() error { return cu.copyOnDevice(dst, src, size, stream).of("cuMemcpyDtoDAsync") }
	}
	return prepared, errors.Join(dstErr, srcErr)
}
