package memory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// LayOut gets the arena ready for c's first op. Where the last point left it so,
// the cursor just goes on.
func (m *Manager) LayOut(c LoadedCase) {
	defer m.Tracer.Phase("lay out")()
	if content := describeContent(c.Case); m.OK(m.reserve(c.Case)) && (content == "" || content != m.Arena.content) {
		m.Arena.content = content
		m.FillArena(c)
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

// FillArena makes the last slot from the uploads, doubles it into the seeds, and copies
// those over the rest from the start. So the slots are written in the order in which
// they will be used, as if a rotation had just ended.
func (m *Manager) FillArena(c LoadedCase) {
	a := &m.Arena
	a.Cursor, a.Used = 0, 0
	last := a.Slots - 1
	m.Do(slices.Concat(m.Load(last, workload.Input, workload.InPlace, workload.State), a.Guard(last, FirstPoison), a.Poison(last, 0))...)
	if a.Slots == 1 {
		return // a single slot is reset before each op
	}
	items := m.Bind(c, c.Reset, last)
	replicate := func(to, from, count int) {
		for _, each := range a.Allocations {
			if each.Location == workload.OnDevice {
				items = append(items, CopyItem(each.Slots(to, count), each.Slots(from, count)))
			}
		}
	}
	for have := 1; have < a.Seeds; have *= 2 {
		count := min(have, a.Seeds-have)
		replicate(a.Slots-have-count, a.Slots-count, count)
	}
	firstSeed := a.Slots - a.Seeds
	for slot := 0; slot < firstSeed; slot += a.Seeds {
		replicate(slot, firstSeed, min(a.Seeds, firstSeed-slot))
	}
	m.Do(items...)
}

// Load returns the commands that give a slot's arrays of these roles their initial content.
func (m *Manager) Load(slot int, roles ...workload.Role) (items []device.QueueItem) {
	for _, a := range m.Arena.Allocations {
		if a.Initial.Bytes != nil && slices.Contains(roles, a.Role) {
			items = append(items, m.LoadPart(a.Data(slot), a.Initial, 0)...)
		}
	}
	return items
}

// LoadPart returns the commands that fill a region with data from offset on. One on the
// host needs none, and is filled at once.
func (m *Manager) LoadPart(region device.Region, data workload.Data, offset int64) []device.QueueItem {
	if dst, ok := hostBytes(region); ok {
		raw.Copy(dst, data.Bytes[offset:][:region.Size])
		return nil
	}
	return []device.QueueItem{CopyItem(region, Within(m.Uploaded(data), offset, region.Size))}
}

// Poison returns the commands that fill a slot's outputs with their poisons of this number.
func (a *Arena) Poison(slot, number int) (items []device.QueueItem) {
	for _, each := range a.Allocations {
		if each.Role == workload.Output {
			items = append(items, Fill(each.Data(slot), PoisonOf(each.Array, number))...)
		}
	}
	return items
}

// Guard returns the commands that fill a slot's guard bands with words made from seed.
func (a *Arena) Guard(slot int, seed uint32) (items []device.QueueItem) {
	for i, each := range a.Allocations {
		for _, band := range each.Guards(slot) {
			items = append(items, Fill(band, GuardWord(i, seed))...)
		}
	}
	return items
}

// Reset returns the untimed commands that make a slot ready for an op.
func (m *Manager) Reset(c LoadedCase, slot int) []device.QueueItem {
	return append(m.Load(slot, workload.InPlace), m.Bind(c, c.Reset, slot)...)
}

// Room returns how many of the next ops can be queued in one batch, refilling
// the arena first if that is none.
func (m *Manager) Room(c LoadedCase, ops int) int {
	a := &m.Arena
	if !a.refill {
		return ops
	}
	if a.Cursor == a.Slots {
		m.FillArena(c)
	}
	return min(ops, a.Slots-a.Cursor)
}

// Bind turns steps into commands on one slot.
func (m *Manager) Bind(c LoadedCase, steps []workload.Step, slot int) []device.QueueItem {
	locate := func(v workload.View) device.Region {
		return Within(m.Arena.Allocations[slices.Index(c.Arrays, v.Array)].Data(slot), v.Offset, v.Size)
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
			launch.Kernel, launch.Args = c.Kernels[step], lists.Map(step.Args, bindArg)
			items[i].Command = launch
		case workload.Copy:
			items[i].Command = device.Copy{Dst: region(step.Args[0]), Src: region(step.Args[1])}
		case workload.External:
			items[i].Command = device.External{Queue: step.Launcher.Launch, Buffers: lists.Map(step.Args, region)}
		}
	}
	return items
}

// Fill returns the commands that repeat word over a region, in step with the start of
// its buffer. One on the host needs none, and is filled at once.
func Fill(r device.Region, word uint32) (items []device.QueueItem) {
	if dst, ok := hostBytes(r); ok {
		chunk := raw.Pattern(word, r.Offset, min(r.Size, raw.ChunkLen))
		raw.Chunks(len(dst), func(lo, hi int) { copy(dst[lo:hi], chunk) })
		return nil
	}
	head := min(RoundUp(r.Offset, 4)-r.Offset, r.Size)
	words := (r.Size - head) / 4 * 4
	if words > 0 {
		items = append(items, device.QueueItem{Command: device.Fill{Dst: Within(r, head, words), Word: word}})
	}
	for _, part := range []device.Region{Within(r, 0, head), Within(r, head+words, r.Size-head-words)} {
		if part.Size > 0 {
			items = append(items, CopyItem(part, HostRegion(raw.Pattern(word, part.Offset, part.Size))))
		}
	}
	return items
}
