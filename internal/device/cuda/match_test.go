package cuda

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
)

func TestMatchRecords(t *testing.T) {
	own := queuedCommand{}
	external := func(from, to uint32) queuedCommand { return queuedCommand{external: true, from: from, to: to} }
	ran := func(call uint32, start, end int64) record { return record{call: call, start: start, end: end} }
	download := record{call: 3, start: 30, end: 35, toHost: true}
	node := func(call, stream uint32, start, end int64) record {
		return record{call: call, stream: stream, start: start, end: end, inGraph: true}
	}
	type commands = []queuedCommand
	for name, test := range map[string]struct {
		first    uint32
		commands commands
		records  []record
		want     []int64
		wantErr  string
	}{
		"out of order": {commands: commands{own, own}, records: []record{ran(8, 30, 35), ran(7, 10, 20)}, want: []int64{10, 5}},
		"a split copy": {commands: commands{own}, records: []record{ran(7, 10, 20), ran(7, 25, 40)}, want: []int64{30}},
		"a library's launches add up": {
			commands: commands{external(1, 4), own}, records: []record{ran(2, 10, 20), ran(3, 50, 55), ran(5, 60, 61)}, want: []int64{15, 1},
		},
		"ops of three launches, two and one": {
			commands: commands{external(1, 5), external(6, 9), external(10, 12)},
			records:  []record{ran(2, 10, 20), ran(3, 30, 40), ran(4, 50, 60), ran(7, 100, 600), ran(8, 700, 1200), ran(11, 2000, 2010)},
			want:     []int64{30, 1000, 10},
		},
		"a graph's nodes share an id": {commands: commands{external(1, 3)}, records: []record{ran(2, 40, 45), ran(2, 10, 20)}, want: []int64{15}},
		"a graph's branches overlap": {
			commands: commands{external(1, 3), external(4, 6)}, records: []record{node(2, 7, 10, 40), node(2, 7, 15, 20), node(5, 7, 50, 60)}, want: []int64{30, 10},
		},
		"graphs in two streams overlap": {commands: commands{external(1, 4)}, records: []record{node(2, 7, 10, 40), node(3, 8, 15, 20)}, want: []int64{30}},
		"a node ends when a later launch of its graph starts": {
			commands: commands{external(1, 5)}, records: []record{node(2, 7, 10, 49), node(3, 7, 30, 40), node(4, 7, 50, 60)}, wantErr: "times are wrong",
		},
		"streams overlap": {
			commands: commands{external(1, 5)}, records: []record{ran(2, 10, 30), ran(3, 15, 20), ran(4, 25, 50)}, want: []int64{40},
		},
		"work on the host between two copies": {
			commands: commands{external(1, 5)}, records: []record{ran(2, 10, 20), download, ran(4, 900, 930)}, want: []int64{910},
		},
		"work on the host until the call returns": {
			commands: commands{{external: true, from: 1, to: 5, returned: 530}}, records: []record{download}, want: []int64{500},
		},
		"work before the batch": {first: 5, commands: commands{own}, records: []record{ran(3, 0, 0), ran(4, 1, 2), ran(6, 10, 20)}, want: []int64{10}},
		"ids wrap around": {
			first: math.MaxUint32 - 2, commands: commands{own, own}, records: []record{ran(1, 30, 35), ran(math.MaxUint32, 10, 20)}, want: []int64{10, 5},
		},
		"dropped":                     {commands: commands{own, own}, records: []record{ran(7, 10, 20)}, wantErr: "only 1 of 2"},
		"zero":                        {commands: commands{own}, records: []record{ran(7, 0, 0)}, wantErr: "starts at 0"},
		"a library that does nothing": {commands: commands{external(1, 2), external(3, 6)}, records: []record{ran(4, 1, 2), ran(5, 3, 4)}, wantErr: "no work"},
		"work between two calls":      {commands: commands{external(1, 3), external(5, 7)}, records: []record{ran(2, 1, 2), ran(4, 3, 4), ran(6, 5, 6)}, wantErr: "had returned"},
		"work after the last call":    {commands: commands{external(1, 3)}, records: []record{ran(2, 1, 2), ran(4, 3, 4)}, wantErr: "had returned"},
	} {
		spans, err := queuedBatch{test.first, test.commands}.match(test.records)
		if test.wantErr != "" {
			if err == nil || !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("%s: got the error %v, want %q", name, err, test.wantErr)
			}
			continue
		}
		if got := lists.Map(spans, func(s device.Span) int64 { return s.End - s.Start }); err != nil || !cmp.Equal(got, test.want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, test.want)
		}
	}
}
