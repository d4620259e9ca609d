package measure

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
)

// firstPoison fills outputs for the first verification, and its complement for the
// second, so that no element passes both without being written.
const firstPoison uint32 = 0xDEADBEEF

// extremePoisons are the ends of the ranges of integers, and the largest float. One
// of them shows up a maximum or minimum that leans on what its output held before,
// and that would be timed with the answer already in place. Such outputs are small.
var extremePoisons = []uint32{0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0, 0x7F7FFFFF}

const smallOutput = 16 << 10

// guardWord differs from buffer to buffer, or a kernel that runs off the end of them
// all could copy one guard band onto another unseen. As floats the words are of like
// size, so that adding one changes another. Sign and order turn with the poison.
func guardWord(buffer int, poison uint32) uint32 {
	scale := (uint32(buffer) ^ poison>>30) % 4
	return poison&(1<<31) | (0x48+scale)<<24 | (uint32(buffer+1)*0x9E3779B1^poison)>>8
}

// verifyAgain checks the slot of the last op, with other poisons. A kernel that is
// right only once, through a counter that it leaves behind or a pipe that jams, would
// otherwise be timed doing nothing. Transfers are spared, since comparing on the host
// costs more than they do.
func (m *Meter) verifyAgain(j *job) error {
	if len(j.Buffers) == 0 || j.has((*Buffer).onHost) {
		return nil
	}
	poisons := []uint32{^firstPoison}
	if !m.info.Checked && j.has(func(b *Buffer) bool { return b.Role == Output && b.Verify != nil && b.Size <= smallOutput }) {
		poisons = append(poisons, extremePoisons...)
	}
	for _, poison := range poisons {
		if _, err := m.verify(j, m.arena.cursor-1, poison); err != nil {
			return fmt.Errorf("%w; an earlier launch passed, so the result depends on what the buffers held before", err)
		}
	}
	return nil
}

// verify runs one op in a slot and checks every buffer and guard band. It returns how
// long the op took on the host's clock.
func (m *Meter) verify(j *job, slot int, poison uint32) (time.Duration, error) {
	defer m.tracer.phase("verify")()
	var steps []device.QueueItem
	for i, b := range j.Buffers {
		if b.Space == NativePipe {
			continue
		}
		steps = append(steps, paintGuards(m.arena.racks[i], slot, guardWord(i, poison))...)
		if b.Role == Output {
			steps = append(steps, paint(m.arena.racks[i].data(slot), poison)...)
		}
	}
	reset, err := m.reset(j, slot)
	if err != nil {
		return 0, err
	}
	if err := m.do(append(steps, reset...)...); err != nil {
		return 0, err
	}
	start := time.Now()
	if _, err := m.run(device.Batch{Items: m.bind(j, j.Steps, slot)}); err != nil {
		return 0, err
	}
	took := time.Since(start)
	if err := m.checkGuards(j, slot, poison); err != nil {
		return 0, err
	}
	// A changed input explains a wrong output, so inputs come first.
	for _, inputs := range []bool{true, false} {
		for i, b := range j.Buffers {
			if b.Verify != nil && (b.Role == Input) == inputs {
				if err := m.checkBuffer(b, m.arena.racks[i].data(slot), poison); err != nil {
					return 0, err
				}
			}
		}
	}
	if m.arena.slots == 1 {
		return took, nil
	}
	if reset, err = m.reset(j, slot); err != nil {
		return 0, err
	}
	return took, m.do(reset...)
}

func (m *Meter) checkGuards(j *job, slot int, poison uint32) error {
	type band struct {
		name   string
		before bool
		region device.Region
		got    []byte
		word   uint32
	}
	var bands []band
	var reads []device.QueueItem
	for i, b := range j.Buffers {
		before, _, after := m.arena.racks[i].bands(slot)
		for _, region := range []device.Region{after, before} {
			if region.Size == 0 {
				continue
			}
			got, onHost := hostBytes(region)
			if !onHost {
				got = make([]byte, region.Size)
				reads = append(reads, copyStep(hostRegion(got), region))
			}
			bands = append(bands, band{b.Name, region.Offset < after.Offset, region, got, guardWord(i, poison)})
		}
	}
	if err := m.do(reads...); err != nil {
		return err
	}
	for _, band := range bands {
		want := pattern(band.word, band.region.Offset, band.region.Size)
		for i := range want {
			if band.got[i] == want[i] {
				continue
			}
			m.spoiled = true
			if band.before {
				return fmt.Errorf("wrote %d bytes before the start of %s, into its guard band", len(want)-i, band.name)
			}
			return fmt.Errorf("wrote past the end of %s, at byte %d of its guard band", band.name, i)
		}
	}
	return nil
}

func (m *Meter) checkBuffer(b *Buffer, region device.Region, poison uint32) error {
	got, onHost := hostBytes(region)
	if !onHost {
		if comparesOnDevice(b) {
			if same, err := m.sameOnDevice(region, b.Exact); same || err != nil {
				return err
			}
		}
		if int64(cap(m.staging)) < region.Size {
			m.staging = raw.As[byte](make([]uint64, ceilDiv(region.Size, 8)))
		}
		got = m.staging[:region.Size]
		if err := m.do(copyStep(hostRegion(got), region)); err != nil {
			return err
		}
	}
	if b.Exact.Bytes != nil && sameOnHost(got, b.Exact.Bytes) {
		return nil
	}
	return b.Verify(got, poison)
}

func sameOnHost(a, b []byte) bool {
	var differs atomic.Bool
	raw.Chunks(len(a), func(lo, hi int) {
		if !bytes.Equal(a[lo:hi], b[lo:hi]) {
			differs.Store(true)
		}
	})
	return !differs.Load()
}
