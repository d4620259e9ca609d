package measure

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
)

// layOut gets the arena ready for j's first op. Where the last point left it so,
// the cursor just goes on.
func (m *Meter) layOut(j *job) error {
	defer m.tracer.phase("lay out")()
	if err := m.reserve(j.Case); err != nil {
		return err
	}
	content := describeContent(j.Case)
	if content != "" && content == m.arena.content {
		return nil
	}
	if err := m.fill(j); err != nil {
		return err
	}
	m.arena.content = content
	return nil
}

// describeContent returns a text that is equal for cases whose slots start out
// equal, or "" if c leaves them in a state of its own.
func describeContent(c Case) string {
	if c.Reset != nil {
		return ""
	}
	var text strings.Builder
	for _, b := range c.Buffers {
		if b.Role == State || b.Role != Output && b.Initial.ID == 0 {
			return ""
		}
		fmt.Fprintln(&text, b.Size, b.Space, b.Role, b.Initial.ID)
	}
	return text.String()
}

// fill makes the last slot from the masters, doubles it into the seeds, and
// copies those over the rest from the start. So the slots are written in the order
// in which they will be used, as if a lap had just ended.
func (m *Meter) fill(j *job) error {
	a := &m.arena
	a.cursor = 0
	last := a.slots - 1
	var steps []device.QueueItem
	for i, b := range j.Buffers {
		if b.Space == NativePipe {
			continue
		}
		steps = append(steps, paintGuards(a.racks[i], last, guardWord(i, firstPoison))...)
		if b.Role == Output {
			steps = append(steps, paint(a.racks[i].data(last), firstPoison)...)
			continue
		}
		load, err := m.load(b, a.racks[i].data(last))
		if err != nil {
			return err
		}
		steps = append(steps, load...)
	}
	if err := m.do(steps...); err != nil {
		return err
	}
	if a.slots == 1 {
		return nil // a single slot is reset before each op
	}
	steps = m.bind(j, j.Reset, last)
	replicate := func(to, from, count int) {
		for _, r := range a.racks {
			if r.space == OnDevice {
				steps = append(steps, copyStep(r.slots(to, count), r.slots(from, count)))
			}
		}
	}
	for have := 1; have < a.seeds; have *= 2 {
		count := min(have, a.seeds-have)
		replicate(a.slots-have-count, a.slots-count, count)
	}
	firstSeed := a.slots - a.seeds
	for slot := 0; slot < firstSeed; slot += a.seeds {
		replicate(slot, firstSeed, min(a.seeds, firstSeed-slot))
	}
	return m.do(steps...)
}

// load returns the steps that put b's initial content in a region. On the host it
// needs none, and copies at once.
func (m *Meter) load(b *Buffer, region device.Region) ([]device.QueueItem, error) {
	if dst, ok := hostBytes(region); ok {
		raw.Copy(dst, b.Initial.Bytes)
		return nil, nil
	}
	master, err := m.master(b.Initial)
	return []device.QueueItem{copyStep(region, master)}, err
}

// reset returns the untimed steps that make a slot ready for an op.
func (m *Meter) reset(j *job, slot int) ([]device.QueueItem, error) {
	var steps []device.QueueItem
	for i, b := range j.Buffers {
		if b.Role == InPlace {
			load, err := m.load(b, m.arena.racks[i].data(slot))
			if err != nil {
				return nil, err
			}
			steps = append(steps, load...)
		}
	}
	return append(steps, m.bind(j, j.Reset, slot)...), nil
}

// advance returns the slot for the next op, and moves the cursor.
func (a *arena) advance() int {
	slot := a.cursor % a.slots
	a.cursor = slot + 1
	return slot
}

// room returns how many of the next ops can be queued in one batch, refilling
// the arena first if that is none.
func (m *Meter) room(j *job, ops int) (int, error) {
	a := &m.arena
	if !a.refill {
		return ops, nil
	}
	if a.cursor == a.slots {
		if err := m.fill(j); err != nil {
			return 0, err
		}
	}
	return min(ops, a.slots-a.cursor), nil
}

// bind turns steps into commands on one slot.
func (m *Meter) bind(j *job, steps []Step, slot int) []device.QueueItem {
	rackOf := func(v View) rack { return m.arena.racks[slices.Index(j.Buffers, v.Buffer)] }
	region := func(v View) device.Region {
		data := rackOf(v).data(slot)
		return device.Region{Buffer: data.Buffer, Offset: data.Offset + v.Offset, Size: v.Size}
	}
	bindArg := func(arg Arg) device.Arg {
		switch {
		case arg.Scalar != nil:
			return device.Scalar(arg.Scalar)
		case arg.Shared > 0:
			return device.Shared(arg.Shared)
		case arg.Symbol != "":
			return device.Constant{Symbol: arg.Symbol, Region: region(arg.View)}
		case arg.View.Buffer.Space == NativePipe:
			return device.PipeArg{Pipe: rackOf(arg.View).pipe}
		}
		return region(arg.View)
	}
	bound := make([]device.QueueItem, len(steps))
	for i, step := range steps {
		bound[i].Lane = step.Lane
		switch l := step.Launch; {
		case l != nil:
			bound[i].Command = device.Launch{
				Kernel: j.kernels[l], Dims: l.Dims, Grid: l.Grid, Block: l.Block, Args: each(l.Args, bindArg),
			}
		case step.Copy != nil:
			bound[i].Command = device.Copy{Dst: region(step.Copy.Dst), Src: region(step.Copy.Src)}
		default:
			bound[i].Command = device.External{Queue: step.External.Queue, Buffers: each(step.External.Buffers, region)}
		}
	}
	return bound
}

func each[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = convert(v)
	}
	return to
}

func paintGuards(r rack, slot int, word uint32) []device.QueueItem {
	before, _, after := r.bands(slot)
	return append(paint(before, word), paint(after, word)...)
}

// paint returns the steps that repeat word over a region, in step with the
// buffer's start. On the host it needs none, and paints at once.
func paint(r device.Region, word uint32) []device.QueueItem {
	if dst, ok := hostBytes(r); ok {
		chunk := pattern(word, r.Offset, min(r.Size, raw.ChunkLen))
		raw.Chunks(len(dst), func(lo, hi int) { copy(dst[lo:hi], chunk) })
		return nil
	}
	var steps []device.QueueItem
	end := r.Offset + r.Size
	wordsStart := min(roundUp(r.Offset, 4), end)
	wordsEnd := max(end/4*4, wordsStart)
	for i, edges := range [][2]int64{{r.Offset, wordsStart}, {wordsStart, wordsEnd}, {wordsEnd, end}} {
		part := device.Region{Buffer: r.Buffer, Offset: edges[0], Size: edges[1] - edges[0]}
		switch {
		case part.Size == 0:
		case i == 1:
			steps = append(steps, device.QueueItem{Command: device.Fill{Dst: part, Word: word}})
		default:
			steps = append(steps, copyStep(part, hostRegion(pattern(word, part.Offset, part.Size))))
		}
	}
	return steps
}

// pattern returns what paint leaves in size bytes at offset.
func pattern(word uint32, offset, size int64) []byte {
	phase := offset % 4
	return slices.Repeat(binary.LittleEndian.AppendUint32(nil, word), int(size/4+2))[phase : phase+size]
}
