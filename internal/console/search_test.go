package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/record"
)

func TestASearchClaimsOnlyAGainThatItHas(t *testing.T) {
	for want, tries := range map[string][]float64{
		"tried all 3 points; the best is 2.00× as good as the median candidate\n":              {9, 20, 30},
		"tried all 3 points; in its rounds the best did no better than the median candidate\n": {7, 8, 9},
		"tried all 1 point\n": {20},
	} {
		const stem = "BenchmarkA/dev=host/n=1"
		records := []record.Record{record.Search{Name: record.ParseName(stem), Points: int64(len(tries))}}
		for i, nanos := range tries {
			name := record.ParseName(fmt.Sprint(stem, "/k=", i))
			records = append(records, record.Try{Name: name, Outcome: record.TryTimed, Cost: record.Figure{Value: nanos, Unit: "ns/op"}})
		}
		winner := record.Sample{Name: record.ParseName(stem + "/k=0"), Ops: 1, Figures: []record.Figure{{Value: 10, Unit: "ns/op"}}}
		if out := shown(t, append(records, winner, record.End{})...); !strings.Contains(out, want) {
			t.Errorf("no %q in\n%s", want, out)
		}
	}
}
