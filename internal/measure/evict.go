package measure

import (
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// Data of an op's own that is under this share of its arrays can hardly change its time.
	negligibleOwnData = 1.0 / 64
	// evictionParts is how many times an eviction turns from reading to writing.
	evictionParts = 16
)

// eviction returns the commands that go before each timed op, if it has data that cannot be
// rotated: its own, images, which are filled just before each batch, or variables. Other memory is then run
// through the cache. It is written in the proportion that the op writes, and so leaves the op
// as many dirty lines as a rotation would.
func (m *Meter) eviction(c *builtCase) (items []device.QueueItem, err error) {
	footprint := c.Footprint()
	hasOwnData := float64(c.OwnBytes) > negligibleOwnData*float64(footprint) && footprint < m.coldBytes()
	hasVariables := slices.ContainsFunc(c.Steps, func(s workload.Step) bool {
		return float64(s.VariableBytes()) > negligibleOwnData*float64(footprint)
	})
	if !c.Cold || c.keepsCache || m.Info.Checked || !hasOwnData && !hasVariables && !c.UsesImages() {
		return nil, nil
	}
	compare, err := m.builtinKernel("compare")
	if err != nil {
		return nil, err
	}
	const page = 4096
	part := roundUp(m.coldBytes()/evictionParts, page)
	if err := m.grow(&m.evictor, evictionParts*part); err != nil {
		return nil, err
	}
	var written int64
	for _, a := range c.Arrays {
		if a.Role != workload.Input {
			written += a.Size()
		}
	}
	toWrite := min(roundUp(int64(float64(part)*float64(written)/float64(footprint+c.OwnBytes)), page), part-page)
	for at := int64(0); at < m.evictor.Size; at += part {
		read := builtin.RegionPair{A: m.evictor, B: m.evictor, Verdicts: m.evictor, AOffset: at + toWrite, BOffset: at + toWrite, Size: part - toWrite, Copies: 1}
		items = append(items, device.QueueItem{Command: read.Launch(m.Info, compare)})
		items = append(items, fill(within(m.evictor, at, toWrite), firstPoison)...)
	}
	return items, nil
}

// placeEviction returns what must go before an op. A launch fills its variables first, so if the op
// starts with one that has any, the eviction goes within that.
func placeEviction(c *builtCase, op, eviction []device.QueueItem) []device.QueueItem {
	launch, ok := op[0].Command.(device.Launch)
	if !ok || c.Steps[0].VariableBytes() == 0 || c.Elapsed {
		return eviction
	}
	launch.Untimed = eviction
	op[0].Command = launch
	return nil
}
