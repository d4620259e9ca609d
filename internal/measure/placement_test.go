package measure

import "testing"

func TestASmallArrayLiesInOnePlaceWhateverRanBefore(t *testing.T) {
	m, d := newCountingMeter(t, nil, Options{Ops: 3, Counters: &CounterOptions{}})
	place := func(bytes int) *byte {
		d.arrayBytes, d.buffers = bytes, nil
		measureIncrements(t, m, d, false, "k")
		return d.buffers[0]
	}
	first := place(512)
	for _, before := range []int{4 << 20, 16 << 10, 2 << 20} {
		place(before)
		if now := place(512); now != first {
			t.Errorf("after an array of %d bytes it lies at %p, and at first at %p", before, now, first)
		}
	}
}
