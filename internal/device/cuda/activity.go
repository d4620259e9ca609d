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
	queuing, err := queueAll(commands)
	err = wait(err)
	records, drainErr := t.drain()
	if err = cmp.Or(err, drainErr); err != nil {
		return device.Timing{}, err
	}
	spans, err := matchRecords(commands, records)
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
	return device.Timing{Spans: spans, Queuing: queuing}, err
}

// matchRecords gives each command the records of its calls. A missing or empty
// record is an error, since passing over it would make a mean too small.
func matchRecords(commands []command, records []record) ([]device.Span, error) {
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.call, b.call) })
	var calls []record // the driver may split one copy into several records
	for _, r := range records {
		if r.start == 0 || r.end < r.start {
			return nil, fmt.Errorf("CUPTI gave a record that starts at %d and ends at %d; try -timer events", r.start, r.end)
		}
		if last := len(calls) - 1; last >= 0 && calls[last].call == r.call {
			calls[last].start, calls[last].end = min(calls[last].start, r.start), max(calls[last].end, r.end)
		} else {
			calls = append(calls, r)
		}
	}
	// Another library's op may be any number of calls, but the same number each time.
	externals, perExternal := 0, 1
	for _, c := range commands {
		if c.kind == externalCommand {
			externals++
		}
	}
	own := len(commands) - externals
	if externals > 0 {
		perExternal = max((len(calls)-own)/externals, 1)
	}
	if len(calls) != own+externals*perExternal {
		return nil, fmt.Errorf("CUPTI has records of %d calls for %d commands; try -timer events", len(calls), len(commands))
	}
	spans := make([]device.Span, len(commands))
	for i, c := range commands {
		count := 1
		if c.kind == externalCommand {
			count = perExternal
		}
		spans[i] = device.Span{Start: calls[0].start, End: calls[0].start}
		for _, call := range calls[:count] {
			spans[i].End += call.end - call.start
		}
		calls = calls[count:]
	}
	return spans, nil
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
