package search

import (
	"flag"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

var anyNumber = rapid.OneOf(
	rapid.Map(rapid.IntRange(-4, 64), func(n int) float64 { return float64(n) }),
	rapid.Float64(),
	rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.MaxFloat64, -math.MaxFloat64, math.SmallestNonzeroFloat64}),
)

var anyOutcome = rapid.Custom(func(t *rapid.T) Outcome {
	return Outcome{Cost: anyNumber.Draw(t, "cost"), Failed: rapid.IntRange(0, 4).Draw(t, "failed") == 4}
})

// anySpace returns a small space, and its valid points.
func anySpace(t *rapid.T) (space Space, size int64, valid []int64) {
	size = 1
	for range rapid.IntRange(0, 4).Draw(t, "dimensions") {
		dim := Dimension{Len: int(rapid.Int64Range(1, min(40, 120/size)).Draw(t, "len"))}
		if rapid.Bool().Draw(t, "numeric") {
			dim.Numbers = rapid.SliceOfN(anyNumber, dim.Len, dim.Len).Draw(t, "numbers")
		}
		space.Dimensions = append(space.Dimensions, dim)
		size *= int64(dim.Len)
	}
	share := rapid.SampledFrom([]float64{1, 0.7, 0.3, 0.02}).Draw(t, "share")
	space.Valid = func(index int64) bool {
		if index < 0 || index >= size {
			t.Fatalf("Valid(%d) in a space of %d", index, size)
		}
		return scatter(index, 0) < share
	}
	for index := range size {
		if space.Valid(index) {
			valid = append(valid, index)
		}
	}
	return space, size, valid
}

// In any order of calls and with any outcomes, Ask gives new valid points until the budget
// or the space is used up, and a twin with the same seed gives the same ones.
func TestAskKeepsItsPromises(t *testing.T) {
	check(t, func(t *rapid.T) {
		space, size, valid := anySpace(t)
		anyTry := rapid.Custom(func(t *rapid.T) Try {
			return Try{rapid.Int64Range(0, size-1).Draw(t, "index"), anyOutcome.Draw(t, "outcome")}
		})
		options := Options{
			Seed:    rapid.Uint64().Draw(t, "seed"),
			Budget:  rapid.SampledFrom([]int{0, 0, 1, 30, 100}).Draw(t, "budget"),
			Earlier: rapid.SliceOfN(anyTry, 0, 20).Draw(t, "earlier"),
		}
		s, twin := start(t, space, options), start(t, space, options)
		taken := map[int64]bool{}
		tell := func(index int64, outcome Outcome) {
			s.Tell(index, outcome)
			twin.Tell(index, outcome)
			taken[index] = true
		}
		var pending []int64
		for more := true; more; {
			n := rapid.IntRange(1, 8).Draw(t, "ask")
			points := s.Ask(n)
			if other := twin.Ask(n); !slices.Equal(points, other) {
				t.Fatalf("one seed gave %v and %v", points, other)
			}
			for _, index := range points {
				if taken[index] || !space.Valid(index) || options.Budget > 0 && len(taken) >= options.Budget {
					t.Fatalf("point %d is repeated, invalid or over budget, after %v", index, taken)
				}
				taken[index] = true
			}
			more, pending = len(points) == n, append(pending, points...)
			for range rapid.IntRange(0, len(pending)).Draw(t, "tell") {
				i := rapid.IntRange(0, len(pending)-1).Draw(t, "which")
				tell(pending[i], anyOutcome.Draw(t, "outcome"))
				pending = slices.Delete(pending, i, i+1)
			}
			for _, try := range rapid.SliceOfN(anyTry, 0, 1).Draw(t, "unasked") {
				tell(try.Index, try.Outcome)
			}
		}
		spent := options.Budget > 0 && len(taken) >= options.Budget
		if !spent && slices.ContainsFunc(valid, func(index int64) bool { return !taken[index] }) || s.Ask(1) != nil {
			t.Fatalf("ended after %v, of %v", taken, valid)
		}
		if n, exact := s.ValidPoints(); n != int64(len(valid)) || !exact {
			t.Fatalf("ValidPoints is %d, %v, want %d", n, exact, len(valid))
		}
	})
}

func TestASpaceThatFitsIsSweptInOrder(t *testing.T) {
	check(t, func(t *rapid.T) {
		space, _, valid := anySpace(t)
		s := start(t, space, Options{Budget: max(1, len(valid)) + rapid.IntRange(0, 2).Draw(t, "spare")})
		if got := s.Ask(1000); !slices.Equal(got, valid) {
			t.Fatalf("got %v, want %v", got, valid)
		}
	})
}

func TestFewValidPointsAmongManyAreAllFound(t *testing.T) {
	p := bowl(3, 150)
	want := []int64{0, 77, 2_000_000, 150*150*150 - 1}
	p.space.Valid = func(index int64) bool { return slices.Contains(want, index) }
	s := replay(t, p.space, Options{Budget: 50}, 1, p.measure)
	var got []int64
	for _, try := range s.Tries() {
		got = append(got, try.Index)
	}
	slices.Sort(got)
	if n, exact := s.ValidPoints(); !slices.Equal(got, want) || n != 4 || !exact {
		t.Errorf("tried %v, and ValidPoints is %d, %v", got, n, exact)
	}
}

func TestValidPointsAreEstimatedInALargeSpace(t *testing.T) {
	for _, share := range []float64{1, 0.25, 1e-4} {
		space := bowl(9, 10).space
		space.Valid = func(index int64) bool { return scatter(index, 0) < share }
		if n, exact := start(t, space, Options{}).ValidPoints(); exact || math.Abs(float64(n)/(share*1e9)-1) > 0.3 {
			t.Errorf("ValidPoints is %d, %v, want about %g", n, exact, share*1e9)
		}
	}
}

func TestSeedsDiffer(t *testing.T) {
	space := bowl(7, 10).space
	if a, b := start(t, space, Options{Seed: 1}).Ask(5), start(t, space, Options{Seed: 2}).Ask(5); slices.Equal(a, b) {
		t.Errorf("two seeds gave %v", a)
	}
}

func TestTellReplacesAnOutcome(t *testing.T) {
	s := start(t, bowl(2, 10).space, Options{})
	s.Tell(7, Outcome{Failed: true})
	s.Tell(3, Outcome{Cost: 2})
	s.Tell(7, Outcome{Cost: 1})
	if got, want := s.Tries(), []Try{{7, Outcome{Cost: 1}}, {3, Outcome{Cost: 2}}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	defer func() {
		if recover() == nil {
			t.Error("Tell took a point outside the space")
		}
	}()
	s.Tell(100, Outcome{Cost: 1})
}

func TestNewRefuses(t *testing.T) {
	small := bowl(2, 3).space
	for want, c := range map[string]struct {
		Space
		Options
	}{
		"dimension 1 has no values":   {Space: Space{Dimensions: []Dimension{{Len: 2}, {}}}},
		"has 3 values and 1 numbers":  {Space: Space{Dimensions: []Dimension{{3, []float64{1}}}}},
		"the axes have more than":     {Space: bowl(19, 10).space},
		"meets the constraints":       {Space: Space{bowl(9, 10).space.Dimensions, func(int64) bool { return false }}},
		"budget of -1 points":         {small, Options{Budget: -1}},
		"point 9 is outside a space ": {small, Options{Earlier: []Try{{Index: 9}}}},
	} {
		if _, err := New(c.Space, c.Options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
