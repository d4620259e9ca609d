package measure

import (
	"fmt"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// firstPoison fills outputs for the first verification, and its complement for the
// second, so that no element passes both without being written.
const firstPoison uint32 = 0xDEADBEEF

// extremePoisons are the ends of the ranges of integers, and the largest float. One
// of them shows up a maximum or minimum that leans on what its output held before,
// and that would be timed with the answer already in place. Such outputs are small.
var extremePoisons = []uint32{0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0, 0x7F7FFFFF}

const smallOutput = 16 << 10

// guardWord differs from array to array, or a kernel that runs off the end of them
// all could copy one guard band onto another unseen. As floats the words are of like
// size, so that adding one changes another. Sign and order turn with the poison.
func guardWord(array int, poison uint32) uint32 {
	scale := (uint32(array) ^ poison>>30) % 4
	return poison&(1<<31) | (0x48+scale)<<24 | (uint32(array+1)*0x9E3779B1^poison)>>8
}

// verifyAgain checks the slot of the last op, with other poisons. A kernel that is
// right only once, through a counter that it leaves behind or a pipe that jams, would
// otherwise be timed doing nothing. Transfers are spared, since comparing on the host
// costs more than they do.
func (m *Meter) verifyAgain(c *builtCase) {
	if m.err != nil || len(c.Arrays) == 0 || c.Has((*workload.Array).OnHost) {
		return
	}
	poisons := []uint32{^firstPoison}
	if !m.info.Checked && c.Has(func(a *workload.Array) bool {
		return a.Role == workload.Output && a.Verified() && a.Size() <= smallOutput
	}) {
		poisons = append(poisons, extremePoisons...)
	}
	for _, poison := range poisons {
		m.verify(c, m.arena.cursor-1, poison)
	}
	if m.err != nil {
		m.err = fmt.Errorf("%w; an earlier launch passed, so the result depends on what the buffers held before", m.err)
	}
}

// verify runs one op in a slot and checks every array and guard band. It returns how
// long the op took on the host's clock.
func (m *Meter) verify(c *builtCase, slot int, poison uint32) time.Duration {
	defer m.tracer.phase("verify")()
	m.do(append(m.arena.poison(slot, poison), m.reset(c, slot)...)...)
	start := time.Now()
	m.run(device.Batch{Items: m.bind(c, c.Steps, slot)})
	took := time.Since(start)
	m.checkGuards(slot, poison)
	// A changed input explains a wrong output, so inputs come first.
	for _, inputs := range []bool{true, false} {
		for _, a := range m.arena.allocations {
			if a.Verified() && (a.Role == workload.Input) == inputs {
				m.checkArray(a, slot, poison)
			}
		}
	}
	if m.arena.slots > 1 {
		m.do(m.reset(c, slot)...)
	}
	return took
}

func (m *Meter) checkGuards(slot int, poison uint32) {
	var reads []device.QueueItem
	bands := make([][2][]byte, len(m.arena.allocations))
	for i, a := range m.arena.allocations {
		for side, band := range a.guards(slot) {
			got, onHost := hostBytes(band)
			if !onHost && band.Size > 0 {
				got = make([]byte, band.Size)
				reads = append(reads, copyItem(hostRegion(got), band))
			}
			bands[i][side] = got
		}
	}
	m.do(reads...)
	for i, a := range m.arena.allocations {
		for side, band := range a.guards(slot) {
			for at, want := range raw.Pattern(guardWord(i, poison), band.Offset, band.Size) {
				switch {
				case m.err != nil || bands[i][side][at] == want:
				case side == 0:
					m.corrupted, m.err = true, fmt.Errorf("wrote past the end of %s, at byte %d of its guard band", a.Name, at)
				default:
					m.corrupted, m.err = true, fmt.Errorf("wrote %d bytes before the start of %s, into its guard band", band.Size-int64(at), a.Name)
				}
			}
		}
	}
}

func (m *Meter) checkArray(a allocation, slot int, poison uint32) {
	region := a.data(slot)
	got, onHost := hostBytes(region)
	if !onHost {
		if m.err != nil || comparesOnDevice(a.Array) && m.sameOnDevice(region, a.Exact()) {
			return
		}
		if int64(cap(m.staging)) < region.Size {
			m.staging = raw.Make(region.Size)
		}
		got = m.staging[:region.Size]
		m.do(copyItem(hostRegion(got), region))
	}
	if m.err == nil {
		m.err = a.Verify(got, poison)
	}
}
