package cuda

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/profiler"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
)

type cudaDevice struct {
	card
	toolkit.Compiler
	context  handle
	streams  []handle // one per lane
	kernels  map[*kernel]bool
	buffers  map[*buffer]bool
	timer    timer
	copies   valueCopies
	chip     *profiler.Chip               // nil until counters are read
	sampled  map[[sha256.Size]byte]handle // copies of other libraries' modules, by their cubins' digests
	textures map[textureKey]handle        // of the batch in hand
}

// cuptiTick is the step of the card's clock in CUPTI's records.
const cuptiTick = 32 * time.Nanosecond

// A timer queues commands and says how long each took.
type timer interface {
	// time returns a span for each command, as the batch's Detail and Serial ask.
	time(commands []command, batch device.Batch) (device.Timing, error)
	// pause ends all recording until the next timed batch. CUPTI's adds code to every block, which counters would count.
	pause() error
	close() error
}

// Open opens a card on its primary context, which other CUDA libraries share.
// The timer is CUPTI where a trial launch shows that it works, and events
// otherwise, unless timerName forces one.
func Open(ordinal int, timerName string) (device.Device, error) {
	if !slices.Contains([]string{"", device.TimerCUPTI, device.TimerEvents}, timerName) {
		return nil, fmt.Errorf("no timer %q; there is: %s, %s", timerName, device.TimerCUPTI, device.TimerEvents)
	}
	c, err := describe(ordinal)
	if err != nil {
		return nil, err
	}
	d := &cudaDevice{card: c, buffers: map[*buffer]bool{}, kernels: map[*kernel]bool{}, sampled: map[[sha256.Size]byte]handle{}}
	if err := cu.contextRetain(&d.context, d.id).of("cuDevicePrimaryCtxRetain"); err != nil {
		return nil, err
	}
	if err := d.inContext(func() error { return d.startTimer(timerName) }); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *cudaDevice) startTimer(name string) error {
	if name != device.TimerEvents {
		activity, err := startActivityTimer(d)
		if err == nil {
			d.timer, d.info.Timer, d.info.Tick = activity, device.TimerCUPTI, cuptiTick
			return nil
		}
		if name == device.TimerCUPTI {
			return fmt.Errorf("-timer cupti: %w", err)
		}
		d.info.Notes = append(d.info.Notes, fmt.Sprintf("timing by events, since CUPTI cannot be used: %v", err))
	}
	events, err := startEventTimer(d)
	if err == nil {
		d.timer, d.info.Timer = events, device.TimerEvents
		d.info.Tick, err = events.measureTick()
	}
	return err
}

func (d *cudaDevice) Info() device.Info { return d.info }

// inContext calls f with the device's context current. A context belongs to a
// thread, and a goroutine to none.
func (d *cudaDevice) inContext(f func() error) error {
	if d.context == 0 {
		return errors.New("the device is closed")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.contextSet(d.context).of("cuCtxSetCurrent"); err != nil {
		return err
	}
	return f()
}

func (d *cudaDevice) stream(lane int) (handle, error) {
	for len(d.streams) <= lane {
		// A blocking stream keeps its order with the default one, on which another
		// library may launch.
		var stream handle
		if err := cu.streamCreate(&stream, 0).of("cuStreamCreate"); err != nil {
			return 0, err
		}
		d.streams = append(d.streams, stream)
	}
	return d.streams[lane], nil
}

func (d *cudaDevice) Close() error {
	if d.context == 0 {
		return nil
	}
	err := d.inContext(func() error {
		// After a fault every call fails alike, and releasing the context frees it all.
		faulted := cu.contextSync() != success
		var errs []error
		if d.timer != nil {
			errs = append(errs, d.timer.close())
		}
		for b := range d.buffers {
			errs = append(errs, b.Free())
		}
		for k := range d.kernels {
			errs = append(errs, k.Free())
		}
		for _, stream := range d.streams {
			errs = append(errs, cu.streamDestroy(stream).of("cuStreamDestroy"))
		}
		if faulted {
			errs = nil
		}
		return errors.Join(errs...)
	})
	d.context = 0
	return errors.Join(err, cu.contextRelease(d.id).of("cuDevicePrimaryCtxRelease"))
}
