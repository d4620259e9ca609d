package measure

import (
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// Most kernels give the same bytes each time, and most choices of one kernel do too. So an output that has
// passed is kept on the device, and later ones that equal it need not be read back.

// A passedOutput is one that the last point has left in [memory.accepted].
type passedOutput struct {
	region     device.Region
	worstShare float64 // see [workload.Array]
}

// ruleOf returns a text that is equal for arrays in which the same contents pass, or "" if that cannot be told.
func ruleOf(a *workload.Array) string {
	if a.Want.ID == 0 || a.Written != nil || a.Checks != nil {
		return ""
	}
	rule := fmt.Appendf(nil, "%d %s %d %d %#v", a.Want.ID, a.Element.Name, a.Element.Key(), a.Unordered, a.Tolerance)
	for _, r := range a.Rounding { // what is measured only ever grows
		rule = fmt.Appendf(rule, " %v %v %v %v %p", r.Relative, r.Floor, r.Weight, r.MeanShare, r.Measured)
	}
	return string(rule)
}

// keepAccepted copies the outputs of a slot that has just passed, where there is room. Those that
// equal their upload need no copy.
func (m *Meter) keepAccepted(c *builtCase, slot int) error {
	var outputs []allocation
	var bytes int64
	for _, a := range m.arena.allocations {
		right, known := c.accepted[a.Array]
		if (!known || right.Buffer == m.accepted.Buffer) && isResult(a.Array) && c.worthComparing(a.Array) {
			outputs, bytes = append(outputs, a), bytes+a.Size()
		}
	}
	if m.sharer(bytes) != nil && bytes > mostAcceptedOnCPU {
		return nil
	}
	if bytes > m.accepted.Size {
		available, err := m.device.Available()
		if err != nil || bytes > min(available/2, m.Info.MaxAlloc) {
			return err
		}
		if err := m.grow(&m.accepted, bytes); err != nil {
			return err
		}
	}
	m.passed = map[string]passedOutput{}
	for _, a := range outputs {
		bytes -= a.Size()
		kept := passedOutput{region: within(m.accepted, bytes, a.Size())}
		if a.WorstShare != nil {
			kept.worstShare = *a.WorstShare
		}
		if rule := ruleOf(a.Array); rule != "" {
			m.passed[rule] = kept
		}
		c.accepted[a.Array] = kept.region
		m.enqueue(copyItem(kept.region, a.data(slot)))
	}
	return nil
}
