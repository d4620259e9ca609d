package worker

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

func TestOnlyHarmlessPointsAreDescribedEarly(t *testing.T) {
	library := workload.Case{Steps: []workload.Step{{Kind: workload.External}}}
	for name, test := range map[string]struct {
		sweep Sweep
		c     workload.Case
		took  time.Duration
		early bool
	}{
		"kept data":            {sweep: Sweep{OnHost: true}, early: true},
		"slow work besides":    {sweep: Sweep{OnHost: true}, took: time.Hour},
		"a library's launch":   {sweep: Sweep{OnHost: true}, c: library},
		"a case that compiles": {},
	} {
		workload.Forget()
		workload.Random(dtype.Uint8, 1<<20, 1)
		if data := dataOf(test.sweep, Request{}, test.c, test.took); data == nil || data.Early != test.early {
			t.Errorf("%s: got %+v", name, data)
		}
	}
}

func TestDataIsMadeEarlyForTheSweepInHand(t *testing.T) {
	var described []any
	last := make(chan struct{})
	axis := space.Axis{Name: "n", Type: reflect.TypeFor[int](), Default: []any{1, 2, 3, 4, 5}}
	sweep := Sweep{Space: space.Space{Dimensions: [][]space.Axis{{axis}}}, Case: func(p space.Point) (workload.Case, error) {
		if described = append(described, p.Value("n")); p.Value("n") == 4 {
			close(last)
		}
		panic("left to the point's own turn")
	}}
	id := SweepID{Benchmark: "BenchmarkA"}
	s := &Server{Job: Job{Devices: []backends.Ref{onHost}, Data: []PointData{
		{Sweep: id, Index: 0, Early: true}, {Sweep: id, Index: 1}, {Index: 2, Early: true}, {Sweep: id, Index: 3, Early: true},
		{Sweep: id, Index: 4, Early: true, Sizes: []int64{workload.StoreBudget() + 1}},
	}}}
	stop := s.makeDataEarly(id, sweep)
	select {
	case <-last:
	case <-time.After(20 * time.Second):
	}
	if stop(); !slices.Equal(described, []any{1, 4}) {
		t.Errorf("the points %v were described", described)
	}
}
