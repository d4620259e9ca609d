package dtype

import (
	"math/rand/v2"
	"testing"

	"github.com/kernmeter/kernmeter/internal/raw"
)

func TestRandomValuesAreThoseOfTheStandardGenerator(t *testing.T) {
	ours, standard := rand.NewPCG(7, 1<<40), rand.NewPCG(7, 1<<40)
	for _, n := range []int{0, 1, drawnAtOnce, 2*drawnAtOnce + 3} {
		values := make([]uint64, n)
		Uint64.Random(raw.As[byte](values), ours)
		for i, got := range values {
			if want := standard.Uint64(); got != want {
				t.Fatalf("value %d of %d is %#x, want %#x", i, n, got, want)
			}
		}
	}
}

func BenchmarkRandom(b *testing.B) {
	for _, e := range []Element{Int32, Float32, BFloat16} {
		b.Run(e.Name, func(b *testing.B) {
			data, source := raw.Make(1<<20), rand.NewPCG(1, 0)
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				e.Random(data, source)
			}
		})
	}
}
