package measure

import (
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// comparison compares a region of the arena with another there, an upload or an accepted output.
func (m *Meter) comparison(a, b device.Region, flag uint32) builtin.RegionPair {
	whole := func(r device.Region) device.Region {
		for _, each := range m.arena.allocations {
			if each.Location == workload.OnDevice && each.buffer == r.Buffer {
				return device.Region{Buffer: r.Buffer, Size: each.capacity}
			}
		}
		if r.Buffer == m.accepted.Buffer {
			return m.accepted
		}
		return r
	}
	return builtin.RegionPair{A: whole(a), AOffset: a.Offset, B: whole(b), BOffset: b.Offset, Size: a.Size, Flag: flag}
}

// compare runs the pending work and then some comparisons, of this many copies each. For each
// copy it returns the flags of the comparisons that found a difference.
func (m *Meter) compare(copies int, comparisons []builtin.RegionPair) ([]uint32, error) {
	flags := make([]uint32, copies)
	if len(comparisons) == 0 {
		return flags, m.flush()
	}
	kernel, err := m.builtinKernel("compare")
	if err != nil {
		return nil, err
	}
	if err := m.grow(&m.flags, roundUp(4*int64(copies), 4096)); err != nil {
		return nil, err
	}
	used := within(m.flags, 0, 4*int64(copies))
	m.enqueue(fill(used, 0)...)
	for _, c := range comparisons {
		c.Copies, c.Verdicts = copies, m.flags
		m.enqueue(device.QueueItem{Command: c.Launch(m.Info, kernel)})
	}
	m.enqueue(copyItem(device.HostRegion(raw.As[byte](flags)), used))
	return flags, m.flush()
}

// Holds reports whether a region of the device's memory, which starts on a word, holds data. It is
// for a front end that makes a case. Data with an ID, which the case will need there anyway, is
// compared on the device.
func (m *Meter) Holds(region device.Region, data workload.Data) (bool, error) {
	if region.Size != int64(len(data.Bytes)) {
		return false, nil
	}
	onDevice := data.ID != 0 && region.Size >= worthBuilding && region.Size%4 == 0
	if onDevice && m.needsUpload(data) {
		available, err := m.device.Available()
		if err != nil {
			return false, err
		}
		onDevice = region.Size <= available/2
	}
	if !onDevice {
		got, err := m.read(region)
		return err == nil && raw.Equal(got, data.Bytes), err
	}
	uploaded, err := m.uploaded(data)
	if err != nil {
		return false, err
	}
	flags, err := m.compare(1, []builtin.RegionPair{{A: region, B: uploaded, Size: region.Size, Flag: 1}})
	return err == nil && flags[0] == 0, err
}

// maxComparisons is how many flags a word has.
const maxComparisons = 32

// sameAsAccepted runs the pending work, and returns those of a slot's arrays that the device
// finds equal to a content that is known to be right. Poison is as in [slotCheck].
func (m *Meter) sameAsAccepted(c *builtCase, slot int, arrays []allocation, poison *int) (map[*workload.Array]bool, error) {
	var comparisons []builtin.RegionPair
	flagOf, rightContent := map[*workload.Array]uint32{}, map[*workload.Array]device.Region{}
	shareOf := map[*workload.Array]float64{}
	for _, a := range arrays {
		right, known := c.accepted[a.Array]
		if !known && c.comparesOnDevice(a.Array) {
			exact, err := m.uploaded(a.Exact())
			if err != nil {
				return nil, err
			}
			right, known = exact, true
		}
		if !known && isResult(a.Array) && c.worthComparing(a.Array) {
			var earlier passedOutput
			earlier, known = m.passed[ruleOf(a.Array)]
			right, shareOf[a.Array] = earlier.region, earlier.worstShare
		}
		// An accepted output that is only partly written holds the first poison in its other elements.
		otherPoison := a.Written != nil && poison != nil && poisonOf(a.Array, *poison) != firstPoison
		if known && !otherPoison && len(comparisons) < maxComparisons {
			flagOf[a.Array], rightContent[a.Array] = 1<<len(comparisons), right
			comparisons = append(comparisons, m.comparison(a.data(slot), right, flagOf[a.Array]))
		}
	}
	flags, err := m.compare(1, comparisons)
	if err != nil {
		return nil, err
	}
	same := map[*workload.Array]bool{}
	for a, flag := range flagOf {
		if flags[0]&flag == 0 {
			same[a], c.accepted[a] = true, rightContent[a]
			if a.WorstShare != nil {
				*a.WorstShare = max(*a.WorstShare, shareOf[a])
			}
		}
	}
	return same, nil
}
