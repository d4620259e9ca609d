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
type activityTimer struct {
	*cupti
	subscriber handle
	kernelKind int32 // which of the two kinds of kernel record is on
	ignored    int   // batches whose records have not been drained yet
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
	t := &activityTimer{cupti: c, kernelKind: activityConcurrentKernel}
	// CUPTI has one client, and only this call tells whether that is someone else.
	if err := c.check("cuptiSubscribe", c.subscribe(&t.subscriber, c.onCall, 0)); err != nil {
		return nil, fmt.Errorf("a profiler or memory checker may hold it (%w)", err)
	}
	if err := t.try(d); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

// try turns the records on, and checks them on one launch.
func (t *activityTimer) try(d *cudaDevice) error {
	if err := t.check("cuptiActivityRegisterCallbacks", t.register(t.onRequest, t.onComplete)); err != nil {
		return err
	}
	if err := t.check("cuptiEnableCallback", t.enableCall(1, t.subscriber, callbackDriver, markerCall)); err != nil {
		return err
	}
	for _, kind := range t.kinds() {
		if err := t.check("cuptiActivityEnable", t.enable(kind)); err != nil {
			return err
		}
	}
	g, err := newGate(d)
	if err != nil {
		return err
	}
	g.open()
	_, err = t.time([]command{g.command}, device.Batch{})
	return errors.Join(err, g.flag.Free())
}

func (t *activityTimer) kinds() []int32 { return []int32{activityCopy, activityFill, t.kernelKind} }

func (t *activityTimer) setSerial(serial bool) error {
	old := t.kernelKind
	if t.kernelKind = activityConcurrentKernel; serial {
		t.kernelKind = activitySerialKernel
	}
	if t.kernelKind == old {
		return nil
	}
	return errors.Join(t.check("cuptiActivityDisable", t.disable(old)), t.check("cuptiActivityEnable", t.enable(t.kernelKind)))
}

func (t *activityTimer) time(commands []command, batch device.Batch) (device.Timing, error) {
	if err := cmp.Or(t.discard(), t.setSerial(batch.Serial)); err != nil {
		return device.Timing{}, err
	}
	queued, queuing, err := t.queue(commands)
	err = wait(err)
	records, drainErr := t.drain()
	if err = cmp.Or(err, drainErr); err != nil {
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

// ignore lets the records of some untimed batches gather, since draining them costs more
// than a small batch does.
func (t *activityTimer) ignore() error {
	const most = 32
	if t.ignored++; t.ignored < most {
		return nil
	}
	return t.discard()
}

func (t *activityTimer) discard() (err error) {
	if t.ignored > 0 {
		t.ignored = 0
		_, err = t.drain()
	}
	return err
}

func (t *activityTimer) close() error {
	var errs []error
	for _, kind := range t.kinds() {
		errs = append(errs, t.check("cuptiActivityDisable", t.disable(kind)))
	}
	return errors.Join(append(errs, t.discard(), t.check("cuptiUnsubscribe", t.unsubscribe(t.subscriber)))...)
}
