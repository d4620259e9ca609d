package dtype

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

// drawnAtOnce numbers stay in a core's nearest cache.
const drawnAtOnce = 512

// drawInto has convert turn the source's next numbers into values, a run at a time.
func drawInto[T any](values []T, source *rand.PCG, convert func(values []T, drawn []uint64)) {
	drawn := make([]uint64, min(len(values), drawnAtOnce))
	for len(values) > 0 {
		drawn = drawn[:min(len(values), len(drawn))]
		draw(drawn, source)
		convert(values[:len(drawn)], drawn)
		values = values[len(drawn):]
	}
}

// draw gives what calls of source.Uint64 would. It keeps the state of that generator, PCG-DXSM,
// in registers, which is over twice as quick.
func draw(numbers []uint64, source *rand.PCG) {
	const (
		multiplierHigh, multiplierLow = 2549297995355413924, 4865540595714422341
		incrementHigh, incrementLow   = 6364136223846793005, 1442695040888963407
		mixer                         = 0xda942042e4dd58b5
	)
	state, _ := source.AppendBinary(make([]byte, 0, 20)) // it never fails
	state = state[len(state)-16:]
	high, low := binary.BigEndian.Uint64(state), binary.BigEndian.Uint64(state[8:])
	for i := range numbers {
		productHigh, productLow := bits.Mul64(low, multiplierLow)
		productHigh += high*multiplierLow + low*multiplierHigh
		var carry uint64
		low, carry = bits.Add64(productLow, incrementLow, 0)
		high, _ = bits.Add64(productHigh, incrementHigh, carry)
		mixed := (high ^ high>>32) * mixer
		numbers[i] = (mixed ^ mixed>>48) * (low | 1)
	}
	source.Seed(high, low)
}
