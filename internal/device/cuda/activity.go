package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
)

// An activityTimer reads each command's start and end from CUPTI's records.
//
// They are off during untimed work, and between a library's batches. Once the serial method has
// been used, CUPTI 13.0 spoils a graph that is first launched while they are on: each of its
// launches then writes its start over another record's time. From one batch of our own to the next
// they stay on, since turning them on can hold up the first launch for a millisecond.
type activityTimer struct {
	*cupti
	subscriber  handle
	kinds       []int32 // of the records that are on
	usesLibrary bool    // a batch has had another library's commands
}

// preloadTimer starts CUPTI ahead of [Open], which reports what goes wrong.
func preloadTimer(name string) {
	if name == device.TimerEvents {
		return
	}
	var subscriber handle
	if c, err := loadCUPTI(); err == nil && c.subscribe(&subscriber, c.onCall, 0) == 0 {
		c.unsubscribe(subscriber)
	}
}

func startActivityTimer(d *cudaDevice) (*activityTimer, error) {
	c, err := loadCUPTI()
	if err != nil {
		return nil, err
	}
	t := &activityTimer{cupti: c}
	// CUPTI has one client, and only this call tells whether that is someone else.
	if err := c.check("cuptiSubscribe", c.subscribe(&t.subscriber, c.onCall, 0)); err != nil {
		return nil, fmt.Errorf("a profiler or memory checker may hold it (%w)", err)
	}
	if err := t.try(d); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

// try checks the records on one launch.
func (t *activityTimer) try(d *cudaDevice) error {
	if err := t.check("cuptiActivityRegisterCallbacks", t.register(t.onRequest, t.onComplete)); err != nil {
		return err
	}
	if err := t.check("cuptiEnableCallback", t.enableCall(1, t.subscriber, callbackDriver, markerCall)); err != nil {
		return err
	}
	g, err := newGate(d)
	if err != nil {
		return err
	}
	g.open()
	_, err = t.time([]command{g.command}, device.Batch{})
	return errors.Join(err, t.pause(), g.flag.Free())
}

// setKinds leaves only these kinds of record on.
func (t *activityTimer) setKinds(kinds ...int32) (err error) {
	if slices.Equal(kinds, t.kinds) {
		return nil
	}
	for _, kind := range slices.Backward(t.kinds) {
		err = cmp.Or(err, t.check("cuptiActivityDisable", t.disable(kind)))
	}
	t.kinds = nil
	for i := 0; i < len(kinds) && err == nil; i++ {
		if err = t.check("cuptiActivityEnable", t.enable(kinds[i])); err == nil {
			t.kinds = kinds[:i+1]
		}
	}
	return err
}

func (t *activityTimer) pause() error { return t.setKinds() }

func (t *activityTimer) time(commands []command, batch device.Batch) (device.Timing, error) {
	kernelKind := int32(activityConcurrentKernel)
	if batch.Serial {
		kernelKind = activitySerialKernel
	}
	if err := t.setKinds(activityCopy, activityFill, kernelKind); err != nil {
		return device.Timing{}, err
	}
	queued, queuing, err := t.queue(commands)
	err = wait(err)
	records, drainErr := t.drain()
	err = cmp.Or(err, drainErr)
	t.usesLibrary = t.usesLibrary || slices.ContainsFunc(commands, func(c command) bool { return c.kind == externalCommand })
	if t.usesLibrary {
		err = cmp.Or(err, t.pause())
	}
	if err != nil {
		return device.Timing{}, err
	}
	graphs := slices.ContainsFunc(records, func(r record) bool { return r.inGraph && queued.order(r.call) >= 0 })
	spans, err := queued.match(records)
	if err != nil {
		return device.Timing{}, err
	}
	var now int64
	err = t.check("cuptiGetTimestamp", t.timestamp(&now))
	offset := time.Now().UnixNano() - now
	for i := range spans {
		spans[i].Start += offset
		spans[i].End += offset
	}
	return device.Timing{Spans: spans, Queuing: queuing, HasGraphs: graphs}, err
}

// queue queues commands, and notes which correlation ids are each external one's.
func (t *activityTimer) queue(commands []command) (queued queuedBatch, queuing time.Duration, err error) {
	if queued.first, err = t.mark(); err != nil {
		return queued, 0, err
	}
	queued.commands = make([]queuedCommand, len(commands))
	for i, c := range commands {
		q := &queued.commands[i]
		if q.external = c.kind == externalCommand; q.external {
			if q.from, err = t.mark(); err != nil {
				return queued, 0, err
			}
		}
		took, err := queueAll(commands[i : i+1])
		if q.external && err == nil {
			q.to, err = t.mark()
			err = cmp.Or(err, t.check("cuptiGetTimestamp", t.timestamp(&q.returned)))
		}
		if err != nil {
			return queued, 0, err
		}
		queuing += took
	}
	return queued, queuing, nil
}

func (t *activityTimer) close() error {
	return errors.Join(t.pause(), t.check("cuptiUnsubscribe", t.unsubscribe(t.subscriber)))
}
