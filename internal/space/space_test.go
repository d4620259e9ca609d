package space

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/perf/benchfmt"
	"pgregory.net/rapid"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/pattern"
)

var gpu = device.Info{ID: "cuda0", GPU: true}

func axis[T any](name string, values ...T) Axis {
	a := Axis{Name: name, Type: reflect.TypeFor[T]()}
	for _, v := range values {
		a.Default = append(a.Default, v)
	}
	return a
}

func anyValue(a Axis) Axis {
	a.Valid = func(any) error { return nil }
	return a
}

// expand returns each point's name from the first axis on.
func expand(flags string, dimensions ...[]Axis) ([]string, error) {
	overrides := Overrides{}
	for text := range strings.FieldsSeq(flags) {
		if err := overrides.Set(text); err != nil {
			return nil, err
		}
	}
	l, err := Space{Dimensions: dimensions}.Layout("BenchmarkX", gpu, overrides)
	if err != nil {
		return nil, err
	}
	indexes, err := l.List(l.Keeps(Filter{}), MaxPoints)
	var names []string
	for _, index := range indexes {
		names = append(names, strings.TrimPrefix(l.Name(index), "BenchmarkX/dev=cuda0/"))
	}
	for _, refusal := range l.Refused {
		err = errors.Join(err, errors.New(refusal.Why))
	}
	return names, err
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		axis       Axis
		flag, want string
	}{
		{axis("n", 1), "n=1000,64Ki,2^20,1e3Ki,1.5Gi,010", "n=1000 n=65536 n=1048576 n=1024000 n=1610612736 n=10"},
		{axis("n", 1), "n=1..1Ki:400,5..5:7,3..80:x3", "n=1 n=401 n=801 n=5 n=3 n=9 n=27"},
		{axis("n", 1), "n=1Ki..4Ki,3..13", "n=1024 n=2048 n=4096 n=3 n=6 n=12"},
		{axis("n", 1), "n=2 n=1 other=x", "n=2 n=1"},
		{axis[uint64]("n", 1), "n=18446744073709551615", "n=18446744073709551615"},
		{axis("wait", time.Second), "", "wait=1000000000"},
		{axis[float32]("a", 0.1, 1e-7, 1e10), "", "a=0.1 a=0.0000001 a=10000000000"},
		{axis[float32]("a", 1), "a=0.1,0,0.25..1", "a=0.1 a=0 a=0.25 a=0.5 a=1"},
		{axis("kind", "a"), "kind=1..2,tile-16,é", "kind=1..2 kind=tile-16-1 kind=é"},
		{anyValue(axis("d", 1)), "d=-1,0", "d=-1-1 d=0"},
	} {
		names, err := expand(c.flag, []Axis{c.axis})
		if got := strings.Join(names, " "); err != nil || got != c.want {
			t.Errorf("-axis %s: got %q, %v; want %q", c.flag, got, err, c.want)
		}
	}
}

func TestBadValues(t *testing.T) {
	onCPU, macro := axis("n", 1), axis("n", 1)
	onCPU.OnCPU, macro.Macro = []any{0}, "A B"
	for _, c := range []struct {
		axis       Axis
		flag, want string
	}{
		{axis("n", 1), "n=0", "n=0: it must be 1 or more"},
		{axis("n", 1), "n=abc", `"abc": want a number`},
		{axis("n", 1), "n=64K", `"64K": want a number such as 1000, 64Ki`},
		{axis("n", 1), "n=1.5", "whole number"},
		{axis("n", 1), "n=2^63", "does not fit"},
		{axis("n", 1), "n=1e999999999", "want a number"},
		{axis[uint8]("n", 1), "n=1..256", `does not fit in "uint8"`},
		{axis[uint8]("n", 1), "n=-1", "does not fit"},
		{axis("n", 1), "n=0..8", "starts above 0"},
		{axis("n", 1), "n=8..1", "at or below its end"},
		{axis("n", 1), "n=1..8:0", "step must be above 0"},
		{axis("n", 1), "n=1..8:x1", "a whole number from 2 on"},
		{axis("n", 1), "n=1..8:", "want a number"},
		{axis("n", 1), "n=1..1Ti:1", "more than 1000000 values"},
		{axis("n", 1), "n=1..", "want a number"},
		{axis("n", 1), "n=1Ki,1024", "n=1024 is there twice"},
		{axis("n", 1), "n=1,,2", "is empty"},
		{axis("n", 1), "=1", "want NAME=VALUES"},
		{axis[float32]("a", 1), "a=1e39", "finite"},
		{axis("a", math.NaN()), "", "finite"},
		{axis("s", "a b"), "", `s="a b": a value is part of a name`},
		{axis("s", ""), "", `s="": a value`},
		{axis("s", "a"), "s=a/b", `s="a/b"`},
		{axis("s", "a"), "s=a=b", `s="a=b"`},
		{axis[int]("n"), "", "no values"},
		{axis("a/b", 1), "", "a name starts with a letter"},
		{axis("dev", 1), "", "uses that name itself"},
		{onCPU, "", "OnCPU: bad value n=0"},
		{macro, "", "not the name of a macro"},
	} {
		if _, err := expand(c.flag, []Axis{c.axis}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v with -axis %q: got %v, want %q", c.axis.Default, c.flag, err, c.want)
		}
	}
}

func TestDimensions(t *testing.T) {
	pair, last := []Axis{axis("w", 1, 2), axis("h", 3, 4)}, []Axis{axis("k", "a", "b")}
	names, err := expand("", pair, last)
	if diff := cmp.Diff([]string{"w=1/h=3/k=a", "w=1/h=3/k=b", "w=2/h=4/k=a", "w=2/h=4/k=b"}, names); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := expand("w=5", pair); err == nil || !strings.Contains(err.Error(), "not 1 and 2") {
		t.Errorf("axes in step of two lengths: %v", err)
	}
	if _, err := expand("", last, last); err == nil || !strings.Contains(err.Error(), "two axes are named k") {
		t.Errorf("one axis twice: %v", err)
	}
	// Their product is past any integer.
	var huge [][]Axis
	for _, name := range "abcdefghijklmnopqrstuvwxyz" {
		huge = append(huge, []Axis{axis(string(name), 1, 2, 3, 4, 5, 6, 7, 8)})
	}
	if _, err := expand("", huge...); err == nil || !strings.Contains(err.Error(), "more than 2^63") {
		t.Errorf("8^26 points: %v", err)
	}
	if _, err := expand("", huge[:11]...); err == nil || !strings.Contains(err.Error(), "the limit is 2^30") {
		t.Errorf("8^11 points: %v", err)
	}
	if _, err := expand("", huge[:7]...); !errors.Is(err, ErrTooMany) {
		t.Errorf("8^7 points: %v", err)
	}
}

func TestValuesThatDoNotSuitAreLeftOut(t *testing.T) {
	if names, err := expand("n=1,x,3", []Axis{axis("n", 1)}); !slices.Equal(names, []string{"n=1", "n=3"}) || err == nil {
		t.Errorf("got %q, %v", names, err)
	}
	// Dropping one value of each would pair 2 with 3.
	if names, err := expand("w=0,2 h=3,0", []Axis{axis("w", 1), axis("h", 1)}); names != nil || err == nil {
		t.Errorf("axes in step gave %q, %v", names, err)
	}
}

func TestTheLimitAppliesAfterWhereAndTheFilter(t *testing.T) {
	values := make([]int, 101)
	for i := range values {
		values[i] = i + 1
	}
	s := Space{Dimensions: [][]Axis{{axis("a", values...)}, {axis("b", values...)}, {axis("c", values...)}}}
	list := func(bench, skip string) (names []string) {
		t.Helper()
		match, _ := pattern.Parse(bench)
		skipped, _ := pattern.Parse(skip)
		l, _ := s.Layout("BenchmarkX", gpu, nil)
		indexes, err := l.List(l.Keeps(Filter{match, skipped}), MaxPoints)
		if err != nil {
			t.Fatal(err)
		}
		for _, index := range indexes {
			names = append(names, strings.TrimPrefix(l.Name(index), "BenchmarkX/dev=cuda0/"))
		}
		return names
	}
	got := list("X//a=7$/b=8$/c=10|X/host|X/////toolong|Y", "X////c=100")
	if diff := cmp.Diff([]string{"a=7/b=8/c=10", "a=7/b=8/c=101"}, got); diff != "" {
		t.Error(diff)
	}
	s.Where = func(p Point) bool { return p.Value("a").(int)+p.Value("b").(int)+p.Value("c").(int) <= 4 }
	if diff := cmp.Diff([]string{"a=1/b=1/c=1", "a=1/b=1/c=2", "a=1/b=2/c=1", "a=2/b=1/c=1"}, list("", "")); diff != "" {
		t.Error(diff)
	}
}

// Whatever the values, x/perf reads back from a name what went into it.
func TestNamesSurviveTheFormat(t *testing.T) {
	if f := flag.Lookup("rapid.seed"); f.Value.String() == f.DefValue {
		_ = f.Value.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		axes := []Axis{
			axis("s", rapid.StringMatching(`[a1é_.+-]{1,5}`).Draw(t, "string")),
			anyValue(axis("i", rapid.Int().Draw(t, "integer"))),
			axis("f", rapid.Float64Range(-1e9, 1e9).Draw(t, "float")),
		}
		l, err := Space{Dimensions: [][]Axis{rapid.Permutation(axes).Draw(t, "order")}}.Layout("BenchmarkX/y", gpu, nil)
		if err != nil {
			t.Fatal(err)
		}
		levels := []string{"y", "dev=cuda0"}
		for _, c := range l.Columns {
			levels = append(levels, c.Name+"="+c.Text(0))
		}
		_, parts := benchfmt.Name(l.Name(0)).Parts()
		var read []string
		for _, part := range parts {
			if level, ok := strings.CutPrefix(string(part), "/"); ok {
				read = append(read, level)
			}
		}
		if !slices.Equal(read, levels) {
			t.Fatalf("%q was read as %q", levels, read)
		}
	})
}

func TestPatternsMatchLevelByLevel(t *testing.T) {
	const name = "BenchmarkHalve/dev=host/n=1024"
	l, _ := Space{Dimensions: [][]Axis{{axis("n", 1024)}}}.Layout("BenchmarkHalve", device.Info{ID: "host"}, nil)
	for text, want := range map[string]bool{
		".":                        true,
		"Halve//n=1024$":           true,
		"Halve//n=102":             true,
		"Copy|Halve/host":          true,
		"(Copy|Halve)/[/h]os":      true,
		`Halve/\/|Copy`:            false,
		"Halve/cuda|Copy":          false,
		"Halve/n=1024":             false,
		"Halve///":                 false, // it asks for a level that the name lacks
		"":                         false,
		pattern.Exactly(name):      true,
		pattern.Exactly(name[:12]): false,
		pattern.Only(name):         false,
	} {
		p, err := pattern.Parse(text)
		if got := l.matcher(p, nil)(0); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

// Whatever the axes, each index is one set of conditions and one choice, and its values find it again.
func TestConditionsAndChoicesMakeUpTheSpace(t *testing.T) {
	if f := flag.Lookup("rapid.seed"); f.Value.String() == f.DefValue {
		_ = f.Value.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		var s Space
		for d := range rapid.IntRange(0, 4).Draw(t, "dimensions") {
			var axes []Axis
			values := []int{5, 3, 9}[:rapid.IntRange(1, 3).Draw(t, "values")]
			for a := range rapid.IntRange(1, 2).Draw(t, "axes in step") {
				axes = append(axes, axis(fmt.Sprint("a", d, "-", a), values...))
				axes[a].Tunable = rapid.Bool().Draw(t, "tunable")
			}
			s.Dimensions = append(s.Dimensions, axes)
		}
		l, err := s.Layout("BenchmarkX", gpu, nil)
		if err != nil {
			t.Fatal(err)
		}
		conditions, choices := Split(l.Columns)
		if Index(conditions.Len()*choices.Len()) != l.Len() {
			t.Fatalf("%d sets of conditions and %d choices make %d points", conditions.Len(), choices.Len(), l.Len())
		}
		for index := range l.Len() {
			var texts []string
			for _, c := range l.Columns {
				if texts = append(texts, c.Text(index)); choices.Varies(&c) && !c.Tunable {
					t.Fatalf("the condition %s would be searched", c.Name)
				}
			}
			found, ok := Find(l.Columns, texts)
			if sum := conditions.Offset(conditions.Number(index)) + choices.Offset(choices.Number(index)); sum != index || found != index || !ok {
				t.Fatalf("%s is %d, but its parts add up to %d, and it is found at %d", l.Name(index), index, sum, found)
			}
		}
	})
}

func TestMacrosTakeSwitchesAndAnyInteger(t *testing.T) {
	offset, fused := axis("offset", 0, -2), axis("fused", false, true)
	offset.Macro, fused.Macro = "OFFSET", "FUSED"
	l, err := Space{Dimensions: [][]Axis{{offset}, {fused}}}.Layout("BenchmarkX", gpu, Overrides{"fused": {"true"}})
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(l.Name(0), l.At(0).Defines(), l.At(1).Defines()); got != "BenchmarkX/dev=cuda0/offset=0/fused=true[-DOFFSET=0 -DFUSED=1] [-DOFFSET=-2 -DFUSED=1]" {
		t.Error(got)
	}
}
