package measure

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// layOut gets the arena ready for c's first op. Where the last point left it so,
// the cursor just goes on.
func (m *Meter) layOut(c *builtCase) {
	defer m.tracer.phase("lay out")()
	if content := describeContent(c.Case); m.ok(m.reserve(c.Case)) && (content == "" || content != m.arena.content) {
		m.arena.content = content
		m.fillArena(c)
	}
}

// describeContent returns a text that is equal for cases whose slots start out
// equal, or "" if c leaves them in a state of its own.
func describeContent(c workload.Case) string {
	if c.Reset != nil {
		return ""
	}
	var text strings.Builder
	for _, a := range c.Arrays {
		if a.Role == workload.State || a.Role != workload.Output && a.Initial.ID == 0 {
			return ""
		}
		fmt.Fprintln(&text, a.Size(), a.Location, a.Role, a.Initial.ID)
	}
	return text.String()
}

// fillArena makes the last slot from the uploads, doubles it into the seeds, and copies
// those over the rest from the start. So the slots are written in the order in which
// they will be used, as if a rotation had just ended.
func (m *Meter) fillArena(c *builtCase) {
	a := &m.arena
	a.cursor, a.used = 0, 0
	last := a.slots - 1
	m.do(slices.Concat(m.load(last, workload.Input, workload.InPlace, workload.State), a.guard(last, firstPoison), a.poison(last, 0))...)
	if a.slots == 1 {
		return // a single slot is reset before each op
	}
	items := m.bind(c, c.Reset, last)
	replicate := func(to, from, count int) {
		for _, each := range a.allocations {
			if each.Location == workload.OnDevice {
				items = append(items, copyItem(each.slots(to, count), each.slots(from, count)))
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
	m.do(items...)
}

// load returns the commands that give a slot's arrays of these roles their initial content.
func (m *Meter) load(slot int, roles ...workload.Role) (items []device.QueueItem) {
	for _, a := range m.arena.allocations {
		if a.Initial.Bytes != nil && slices.Contains(roles, a.Role) {
			items = append(items, m.loadPart(a.data(slot), a.Initial, 0)...)
		}
	}
	return items
}

// loadPart returns the commands that fill a region with data from offset on. One on the
// host needs none, and is filled at once.
func (m *Meter) loadPart(region device.Region, data workload.Data, offset int64) []device.QueueItem {
	if dst, ok := hostBytes(region); ok {
		raw.Copy(dst, data.Bytes[offset:][:region.Size])
		return nil
	}
	return []device.QueueItem{copyItem(region, within(m.uploaded(data), offset, region.Size))}
}

// poison returns the commands that fill a slot's outputs with their poisons of this number.
func (a *arena) poison(slot, number int) (items []device.QueueItem) {
	for _, each := range a.allocations {
		if each.Role == workload.Output {
			items = append(items, fill(each.data(slot), poisonOf(each.Array, number))...)
		}
	}
	return items
}

// guard returns the commands that fill a slot's guard bands with words made from seed.
func (a *arena) guard(slot int, seed uint32) (items []device.QueueItem) {
	for i, each := range a.allocations {
		for _, band := range each.guards(slot) {
			items = append(items, fill(band, guardWord(i, seed))...)
		}
	}
	return items
}

// reset returns the untimed commands that make a slot ready for an op.
func (m *Meter) reset(c *builtCase, slot int) []device.QueueItem {
	return append(m.load(slot, workload.InPlace), m.bind(c, c.Reset, slot)...)
}

// room returns how many of the next ops can be queued in one batch, refilling
// the arena first if that is none.
func (m *Meter) room(c *builtCase, ops int) int {
	a := &m.arena
	if !a.refill {
		return ops
	}
	if a.cursor == a.slots {
		m.fillArena(c)
	}
	return min(ops, a.slots-a.cursor)
}

// bind turns steps into commands on one slot.
func (m *Meter) bind(c *builtCase, steps []workload.Step, slot int) []device.QueueItem {
	locate := func(v workload.View) device.Region {
		return within(m.arena.allocations[slices.Index(c.Arrays, v.Array)].data(slot), v.Offset, v.Size)
	}
	region := func(arg workload.Argument) device.Region { return locate(arg.View) }
	bindArg := func(arg workload.Argument) device.Arg { return arg.Bind(locate) }
	items := make([]device.QueueItem, len(steps))
	for i := range steps {
		step := &steps[i]
		items[i].Lane = step.Lane
		switch step.Kind {
		case workload.Launch:
			launch := step.Shape
			launch.Kernel, launch.Args = c.kernels[step], each(step.Args, bindArg)
			items[i].Command = launch
		case workload.Copy:
			items[i].Command = device.Copy{Dst: region(step.Args[0]), Src: region(step.Args[1])}
		case workload.External:
			items[i].Command = device.External{Queue: step.Launcher.Launch, Buffers: each(step.Args, region)}
		}
	}
	return items
}

// fill returns the commands that repeat word over a region, in step with the start of
// its buffer. One on the host needs none, and is filled at once.
func fill(r device.Region, word uint32) (items []device.QueueItem) {
	if dst, ok := hostBytes(r); ok {
		chunk := raw.Pattern(word, r.Offset, min(r.Size, raw.ChunkLen))
		raw.Chunks(len(dst), func(lo, hi int) { copy(dst[lo:hi], chunk) })
		return nil
	}
	head := min(roundUp(r.Offset, 4)-r.Offset, r.Size)
	words := (r.Size - head) / 4 * 4
	if words > 0 {
		items = append(items, device.QueueItem{Command: device.Fill{Dst: within(r, head, words), Word: word}})
	}
	for _, part := range []device.Region{within(r, 0, head), within(r, head+words, r.Size-head-words)} {
		if part.Size > 0 {
			items = append(items, copyItem(part, hostRegion(raw.Pattern(word, part.Offset, part.Size))))
		}
	}
	return items
}
