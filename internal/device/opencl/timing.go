package opencl

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
)

// spans reads a finished batch's timestamps, and moves them to the host's clock.
//
// Not every runtime can relate the two clocks. But each command was stamped as
// queued just after the host read its own clock, and the closest such pair
// gives the offset to within microseconds.
func (d *clDevice) spans(calls []call, origin time.Time) ([]device.Span, error) {
	spans := make([]device.Span, len(calls))
	offset := int64(math.MinInt64)
	for i, c := range calls {
		if !c.timed {
			continue
		}
		span, err := d.timestamps(c.event)
		if err == nil {
			err = checkTimestamps(span, d.info.Tick)
		}
		if err != nil {
			return nil, fmt.Errorf("timing step %d of %d: %w", i+1, len(calls), err)
		}
		offset = max(offset, origin.UnixNano()+int64(c.queued)-span.Queued)
		spans[i] = span
	}
	for i, c := range calls {
		if c.timed {
			spans[i] = shift(spans[i], offset)
		}
	}
	return spans, nil
}

func (d *clDevice) timestamps(event handle) (device.Span, error) {
	var span device.Span
	read := func(name uint32, into *int64) status { return d.cl.getEventProfilingInfo(event, name, 8, into, nil) }
	s := cmp.Or(
		read(clProfilingCommandQueued, &span.Queued),
		read(clProfilingCommandSubmit, &span.Submitted),
		read(clProfilingCommandStart, &span.Start),
		read(clProfilingCommandEnd, &span.End),
	)
	return span, s.of("clGetEventProfilingInfo")
}

// checkTimestamps refuses what would make a mean too small. Only a coarse timer
// can truly show a command that ends as it starts.
func checkTimestamps(span device.Span, tick time.Duration) error {
	switch {
	case span.Queued == 0 || span.Start == 0 || span.End == 0:
		return fmt.Errorf("the runtime left a timestamp at zero: queued %d, start %d, end %d", span.Queued, span.Start, span.End)
	case span.End < span.Start || (span.End == span.Start && tick <= time.Nanosecond):
		return fmt.Errorf("the runtime's timestamps do not advance: start %d, end %d", span.Start, span.End)
	}
	return nil
}

// shift moves a span by offset. A GPU stamps the start and the end on another
// clock than the earlier stages, which are held to their order here.
func shift(span device.Span, offset int64) device.Span {
	queued := min(span.Queued, span.Start)
	submitted := min(max(span.Submitted, queued), span.Start)
	return device.Span{Queued: queued + offset, Submitted: submitted + offset, Start: span.Start + offset, End: span.End + offset}
}
