package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A queuedBatch is what was noted while a batch was queued, to match CUPTI's records with it.
type queuedBatch struct {
	first    uint32 // a correlation id from just before the batch
	commands []queuedCommand
}

// A queuedCommand is one call to the driver, or if it is external, all those between two ids.
type queuedCommand struct {
	external bool
	from, to uint32
	returned int64 // on CUPTI's clock
}

var (
	errNoWork       = device.FunctionError{Err: errors.New("a call put no work on the card: it may return an earlier result, or leave its work for later")}
	errLateWork     = device.FunctionError{Err: errors.New("work was put on the card after the call had returned, as by a thread that ends later")}
	errSpoiledGraph = errors.New("CUPTI's times are wrong for a CUDA graph that was first launched while it was being timed; launch it once beforehand, or try -timer events")
)

// order places an id among the batch's, though ids wrap around. An earlier one is negative.
func (b queuedBatch) order(id uint32) int32 { return int32(id - b.first) }

// match gives each command the records of its calls. A missing or empty record is an error,
// since passing over it would make a mean too small.
func (b queuedBatch) match(records []record) ([]device.Span, error) {
	// Other code in the process may have used the card before the batch.
	records = slices.DeleteFunc(records, func(r record) bool { return b.order(r.call) < 0 })
	slices.SortFunc(records, func(x, y record) int { return cmp.Compare(b.order(x.call), b.order(y.call)) })
	for _, r := range records {
		if r.start == 0 || r.end < r.start {
			return nil, fmt.Errorf("CUPTI gave a record that starts at %d and ends at %d; try -timer events", r.start, r.end)
		}
	}
	if slices.ContainsFunc(records, func(r record) bool { return r.inGraph }) && outlastsLaterLaunch(records) {
		return nil, errSpoiledGraph
	}
	takeUpTo := func(id uint32) (taken []record) {
		count := 0
		for count < len(records) && b.order(records[count].call) <= b.order(id) {
			count++
		}
		taken, records = records[:count], records[count:]
		return taken
	}

	spans := make([]device.Span, len(b.commands))
	for i, c := range b.commands {
		switch {
		case c.external && len(takeUpTo(c.from)) > 0:
			return nil, errLateWork
		case c.external:
			own := takeUpTo(c.to)
			if len(own) == 0 {
				return nil, errNoWork
			}
			spans[i] = busySpan(own, c.returned)
		case len(records) == 0:
			return nil, fmt.Errorf("CUPTI has records of only %d of %d commands; try -timer events", i, len(b.commands))
		default:
			spans[i] = wholeSpan(takeUpTo(records[0].call)) // the driver may split one copy into several records
		}
	}
	if len(records) > 0 {
		return nil, errLateWork
	}
	return spans, nil
}

// outlastsLaterLaunch reports whether a kernel seems to end after one that was queued behind it
// in its stream. The records are in the order of their calls.
func outlastsLaterLaunch(records []record) bool {
	earlier, latest := map[uint32]int64{}, map[uint32]int64{} // each stream's last end: before this call, and with it
	for i, r := range records {
		if i > 0 && r.call != records[i-1].call {
			maps.Copy(earlier, latest)
		}
		if r.stream != 0 && r.end < earlier[r.stream] {
			return true
		}
		latest[r.stream] = max(latest[r.stream], r.end)
	}
	return false
}

// wholeSpan lasts from the first start to the last end.
func wholeSpan(records []record) device.Span {
	span := device.Span{Start: records[0].start, End: records[0].end}
	for _, r := range records {
		span.Start, span.End = min(span.Start, r.start), max(span.End, r.end)
	}
	return span
}

// busySpan starts with the first record, and lasts as long as any of them was running, so
// streams that overlap count once. Once data has gone to the host, the host may be doing the
// work. So from then on all the time counts, until the card is done and the call has returned.
func busySpan(records []record, returned int64) device.Span {
	slices.SortFunc(records, func(x, y record) int { return cmp.Compare(x.start, y.start) })
	var busy, counted int64
	for _, r := range records {
		if r.toHost {
			r.end = max(wholeSpan(records).End, returned)
		}
		busy += max(r.end-max(r.start, counted), 0)
		counted = max(counted, r.end)
		if r.toHost {
			break
		}
	}
	return device.Span{Start: records[0].start, End: records[0].start + busy}
}
