package harness

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/space"
)

// laidOut returns the names, from the first axis on, and the points of a sweep
// that is not run.
func laidOut(g *Grid, dev device.Info, overrides space.Overrides) ([]string, []Point, error) {
	g.ran = true
	layout, err := g.space().Layout("BenchmarkX", dev, overrides)
	if err != nil {
		return nil, nil, err
	}
	if layout.Refused != nil {
		return nil, nil, errors.New(layout.Refused[0].Why)
	}
	var names []string
	var points []Point
	for i := range layout.Len() {
		names, points = append(names, strings.TrimPrefix(layout.Name(i), "BenchmarkX/dev=/")), append(points, newPoint(layout.At(i)))
	}
	return names, points, nil
}

func TestSweepNames(t *testing.T) {
	n := Axis("n", 1, 2).OnCPU(3)
	for _, c := range []struct {
		grid      *Grid
		cpu       bool
		overrides space.Overrides
		want      string
	}{
		{grid: Sweep(t), want: "cache=cold"},
		{grid: Sweep(t, n), want: "cache=cold/n=1 cache=cold/n=2"},
		{grid: Sweep(t, n), cpu: true, want: "cache=cold/n=3"},
		{grid: Sweep(t, n), cpu: true, overrides: space.Overrides{"n": {"9"}, "cache": {"hot"}}, want: "cache=hot/n=9"},
		{grid: Sweep(t, n, Cache()), want: "n=1/cache=cold n=1/cache=hot n=2/cache=cold n=2/cache=hot"},
		{grid: Sweep(t, InStep(n, InStep(Cache()))), want: "n=1/cache=cold n=2/cache=hot"},
		{grid: Sweep(t, n).WithoutCacheAxis().Unverified(), want: "n=1/verified=no n=2/verified=no"},
	} {
		names, points, err := laidOut(c.grid, device.Info{GPU: !c.cpu}, c.overrides)
		if got := strings.Join(names, " "); err != nil || got != c.want {
			t.Errorf("got %q, %v; want %q", got, err, c.want)
		}
		for i, p := range points {
			if p.cold != strings.Contains(names[i], "cache=cold") || p.unverified != strings.Contains(names[i], "verified=no") {
				t.Errorf("%s is the point %+v", names[i], p)
			}
		}
	}
}

func TestAxesKeepTheirTypes(t *testing.T) {
	type layout string
	tile, scale, order := Axis[int32]("tile", 8).Define("TILE"), Axis[float32]("scale", 1).Define("SCALE"), Axis[layout]("order", "row")
	_, points, err := laidOut(Sweep(t, tile, scale, order), device.Info{}, space.Overrides{"tile": {"16"}, "scale": {"2"}, "order": {"column"}})
	if err != nil {
		t.Fatal(err)
	}
	p := points[0]
	if tile.At(p) != 16 || scale.At(p) != 2 || order.At(p) != "column" || !cmp.Equal(p.defines, []string{"-DTILE=16", "-DSCALE=2.0"}) {
		t.Errorf("got %+v", p)
	}
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "no axis other") {
			t.Errorf("an axis that is not in the sweep gave %s", got)
		}
	}()
	Axis("other", 1).At(p)
}

func TestAxisRules(t *testing.T) {
	even := func(n int) error {
		if n%2 != 0 {
			return errors.New("it is odd")
		}
		return nil
	}
	if _, _, err := laidOut(Sweep(t, Axis("n", 0, -2).Valid(even)), device.Info{}, nil); err != nil {
		t.Errorf("Valid did not replace the rule for integers: %v", err)
	}
	for want, d := range map[string]Dimension{
		"n=3: it is odd":               Axis("n", 2, 3).Valid(even),
		"cache=warm: want cold or hot": Cache("warm"),
		"use harness.Cache":            Axis("cache", "cold"),
		"both define M":                InStep(Axis("a", 1).Define("M"), Axis("b", 1).Define("M")),
		"InStep was given no axes":     InStep(),
	} {
		if _, _, err := laidOut(Sweep(t, d), device.Info{}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// The kernel is right only if each point is compiled with its own value, and the
// test fails if a point that Where rules out is built.
func TestSweepDefinesAndFilters(t *testing.T) {
	sources := Files{
		"k.cl": `__kernel void k(__global int *out) { out[0] = STEP; }`,
		"k.cu": `__global__ void k(int *out) { out[0] = STEP; }`,
	}
	step := Axis[int32]("step", 1, 2, 3, 4).Define("STEP")
	Sweep(t, step).
		Where(func(p Point) bool { return step.At(p) != 2 }).
		Where(func(p Point) bool { return step.At(p) != 3 }).
		Run(func(p Point) Case {
			if step.At(p) == 2 || step.At(p) == 3 {
				t.Fatal("this point was ruled out")
			}
			return Launch(sources, "k").Threads(1).Block(1).Args(Out([]int32{step.At(p)})).
				Host(func(_ Blocks, out []int32) { out[0] = step.At(p) })
		})
}
