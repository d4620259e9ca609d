package measure

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// layOut gets the arena ready for c's first op. Where the last point left it so,
// the cursor just goes on.
func (m *memory) layOut(c *builtCase) error {
	defer m.tracer.phase("lay out")()
	if err := m.reserve(c); err != nil {
		return err
	}
	for i, a := range m.arena.allocations {
		if a.Initial.Bytes == nil || a.OnHost() {
			continue
		}
		initial, err := m.uploaded(a.Initial)
		if err != nil {
			return err
		}
		m.arena.allocations[i].initial = initial
	}
	content := describeContent(c.Case)
	// The last point's checks have left a GPU's cache with no dirty lines, and small ops would read 6% quicker
	// until they had written as much again. Past a batch's worth of slots, the warm-up does not get that far.
	longRotation := m.Info.GPU && m.arena.slots > maxBatchSteps
	if content != "" && content == m.arena.content && !longRotation {
		return nil
	}
	m.arena.content = content
	return m.fillArena(c)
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
func (m *memory) fillArena(c *builtCase) error {
	a := &m.arena
	a.cursor, a.used = 0, 0
	last := a.slots - 1
	contents := a.load(last, workload.Input, workload.InPlace, workload.State)
	if err := m.do(slices.Concat(contents, a.fillGuards(last, firstPoison), a.poison(last, 0))...); err != nil {
		return err
	}
	if a.slots == 1 {
		return nil // a single slot is reset before each op
	}
	items := a.bind(c, c.Reset, last)
	replicate := func(to, from, count int) {
		for _, each := range a.allocations {
			if each.Location == workload.OnDevice {
				items = append(items, copyItem(each.copies(to, count), each.copies(from, count)))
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
	return m.do(items...)
}

// load returns the commands that give a slot's arrays of these roles their initial content.
func (a *arena) load(slot int, roles ...workload.Role) (items []device.QueueItem) {
	for _, each := range a.allocations {
		if each.Initial.Bytes != nil && slices.Contains(roles, each.Role) {
			items = append(items, each.loadPart(each.data(slot), 0)...)
		}
	}
	return items
}

// loadPart returns the commands that fill a region with the array's initial content from offset
// on. A region on the host needs none, and is filled at once.
func (a allocation) loadPart(region device.Region, offset int64) []device.QueueItem {
	if dst, ok := hostBytes(region); ok {
		raw.Copy(dst, a.Initial.Bytes[offset:][:region.Size])
		return nil
	}
	return []device.QueueItem{copyItem(region, within(a.initial, offset, region.Size))}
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

// fillGuards returns the commands that fill a slot's guard bands with words made from seed.
func (a *arena) fillGuards(slot int, seed uint32) (items []device.QueueItem) {
	for i, each := range a.allocations {
		for _, band := range each.guards(slot) {
			items = append(items, fill(band, guardWord(i, seed))...)
		}
	}
	return items
}

// reset returns the untimed commands that make a slot ready for an op.
func (a *arena) reset(c *builtCase, slot int) []device.QueueItem {
	return append(a.load(slot, workload.InPlace), a.bind(c, c.Reset, slot)...)
}

// room returns how many of the next ops can be queued in one batch, refilling
// the arena first if that is none.
func (m *memory) room(c *builtCase, ops int) (int, error) {
	a := &m.arena
	if !a.refill {
		return ops, nil
	}
	if a.cursor == a.slots {
		if err := m.fillArena(c); err != nil {
			return 0, err
		}
	}
	return min(ops, a.slots-a.cursor), nil
}

// nextSlot returns the slot for a single op.
func (m *memory) nextSlot(c *builtCase) (int, error) {
	if _, err := m.room(c, 1); err != nil {
		return 0, err
	}
	return m.arena.advance(), nil
}

// bind turns steps into commands on one slot.
func (a *arena) bind(c *builtCase, steps []workload.Step, slot int) []device.QueueItem {
	locate := func(v workload.View) device.Region {
		return within(a.allocations[slices.Index(c.Arrays, v.Array)].data(slot), v.Offset, v.Size)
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
			launch.Kernel, launch.Args = c.kernels[step], lists.Map(step.Args, bindArg)
			items[i].Command = launch
		case workload.Copy:
			items[i].Command = device.Copy{Dst: region(step.Args[0]), Src: region(step.Args[1])}
		case workload.External:
			if buffers := lists.Map(step.Args, region); step.Function != nil {
				items[i].Command = device.Call{Function: step.Function, Buffers: buffers}
			} else {
				items[i].Command = device.External{Queue: step.Launcher.Launch, Buffers: buffers}
			}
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
			items = append(items, copyItem(part, device.HostRegion(raw.Pattern(word, part.Offset, part.Size))))
		}
	}
	return items
}
