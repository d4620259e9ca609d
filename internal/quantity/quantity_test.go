package quantity

import (
	"math"
	"testing"
)

func TestText(t *testing.T) {
	for _, tc := range [][2]string{
		{Format(1.8305e-6, "sec/op"), "1.83 µs"},
		{Format(0.25e-9, "sec/op"), "0.250 ns"},
		{Format(999.7e-9, "write-sec/op"), "1.00 µs"},
		{Format(9.996e-3, "sec/op"), "10.0 ms"},
		{Format(3.0234e12, "B/s"), "3,023 GB/s"},
		{Format(249e9, "packets/s"), "249 G packets/s"},
		{Format(12, "packets/s"), "12.0 packets/s"},
		{Format(7.158e12, "FLOP/s"), "7.16 TFLOP/s"},
		{Format(40418, "B/op"), "40.4 kB"},
		{Format(90.21, "%peak"), "90.2%"},
		{Format(-1500, "drift"), "-1.50k"},
		{Format(0, "allocs/op"), "0"},
		{Format(1e-30, "x"), "1e-30"},
		{PrefixFor(1, "sec/op").Digits(2.15549, 4), "2.155"},
		{PrefixFor(3e12, "B/s").Round(3e12), "3,000 GB/s"},
		{PrefixFor(1e-6, "sec/op").Round(3 * 0.1e-6), "0.3 µs"},
		{Change(0.042), "+4.20%"},
		{Change(-0.5), "-50.00%"},
		{Change(math.Inf(1)), "from 0"},
		{Times(2.308), "2.31×"},
		{Count(1, "point"), "1 point"},
		{Count(1200, "point"), "1,200 points"},
	} {
		if tc[0] != tc[1] {
			t.Errorf("got %q, want %q", tc[0], tc[1])
		}
	}
}
