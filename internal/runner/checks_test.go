package runner

import (
	"slices"
	"testing"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/worker"
)

func TestTheLongChecksAreMadeOnceForColdAndHot(t *testing.T) {
	sweep := &plannedSweep{columns: []space.Column{
		{Name: space.CacheAxis, Texts: []string{"cold", "hot"}, Stride: 3}, {Name: "n", Texts: []string{"1", "2", "3"}, Stride: 1},
	}}
	d := &deviceRun{buildRun: &buildRun{run: &Runner{options: &Options{}}}, points: lists.Map([]space.Index{0, 1, 3, 4, 5}, sweep.point)}
	picker := d.withChecks(&listPicker{kind: worker.Measure, points: d.points})
	var long []bool
	for range d.points {
		p, request, err := picker.pick(t.Context(), &session{})
		if err != nil {
			t.Fatal(err)
		}
		long, p.samples, p.dropped = append(long, request.LongChecks), 1, p.index == 1
	}
	// The second size has failed when cold, and the third is only hot.
	if want := []bool{true, true, false, true, true}; !slices.Equal(long, want) {
		t.Errorf("the long checks were asked for %v, want %v", long, want)
	}
}
