package cuda

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kernmeter/kernmeter/internal/device"
)

func TestMatchRecords(t *testing.T) {
	own, external := command{kind: launchCommand}, command{kind: externalCommand}
	for name, test := range map[string]struct {
		commands []command
		records  []record
		want     []device.Span
		wantErr  string
	}{
		"out of order": {commands: []command{own, own}, records: []record{{8, 30, 35}, {7, 10, 20}}, want: []device.Span{{Start: 10, End: 20}, {Start: 30, End: 35}}},
		"a split copy": {commands: []command{own}, records: []record{{7, 10, 20}, {7, 25, 40}}, want: []device.Span{{Start: 10, End: 40}}},
		"a library's two launches add up": {
			commands: []command{external, own}, records: []record{{1, 10, 20}, {2, 50, 55}, {3, 60, 61}},
			want: []device.Span{{Start: 10, End: 25}, {Start: 60, End: 61}},
		},
		"dropped":                     {commands: []command{own, own}, records: []record{{7, 10, 20}}, wantErr: "1 calls for 2"},
		"zero":                        {commands: []command{own}, records: []record{{7, 0, 0}}, wantErr: "starts at 0"},
		"a library that does nothing": {commands: []command{external}, wantErr: "0 calls for 1"},
	} {
		got, err := matchRecords(test.commands, test.records)
		if (err == nil) != (test.wantErr == "") || err != nil && !strings.Contains(err.Error(), test.wantErr) || !cmp.Equal(got, test.want) {
			t.Errorf("%s: got %v, %v; want %v, %q", name, got, err, test.want, test.wantErr)
		}
	}
}
