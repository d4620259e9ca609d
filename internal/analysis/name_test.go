package analysis

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func named(t *testing.T, names string) []*Result {
	t.Helper()
	var text strings.Builder
	for name := range strings.FieldsSeq(names) {
		fmt.Fprintf(&text, "Benchmark%s 1 1 ns/op\n", name)
	}
	return read(t, text.String()).Points
}

func TestAxesOfNames(t *testing.T) {
	for names, want := range map[string]string{
		"A-8 B/n=1-8":                              "A[] B[{n 1}]",
		"A/fast/4KB-8":                             "A[{arg1 fast} {arg2 4KB}]",
		"A/tile-16 A/tile-32":                      "A[{arg1 tile-16}] A[{arg1 tile-32}]",
		"A/tile-16-8 A/tile-32-8":                  "A[{arg1 tile-16}] A[{arg1 tile-32}]",
		"A/tile-16 B/x C":                          "A[{arg1 tile-16}] B[{arg1 x}] C[]",
		"A/x A/x-2":                                "A[{arg1 x} {gomaxprocs 1}] A[{arg1 x} {gomaxprocs 2}]",
		"A-2 A-4":                                  "A[{gomaxprocs 2}] A[{gomaxprocs 4}]",
		"A/n=1-2 A/n=1-4 A/n=5-2 A/n=5-4":          "A[{n 1} {gomaxprocs 2}] A[{n 1} {gomaxprocs 4}] A[{n 5} {gomaxprocs 2}] A[{n 5} {gomaxprocs 4}]",
		"A/range=1-10 A/range=1-100":               "A[{range 1-10}] A[{range 1-100}]",
		"A/dev=host/shift=-3-1 A/dev=host/shift=3": "A[{dev host} {shift -3}] A[{dev host} {shift 3}]",
		"A/crc,n=4 A/shape=2,3":                    "A[{arg1 crc} {n 4}] A[{shape 2,3}]",
		"A/n=1/n=2/=3/.file=4":                     "A[{n 1} {n#2 2} {arg3 =3} {arg4 .file=4}]",
	} {
		var got []string
		for _, p := range named(t, names) {
			got = append(got, fmt.Sprint(p.Base, fmt.Sprint(p.Axes)))
		}
		check(t, names, strings.Join(got, " "), want)
	}
}

func TestAxisOrder(t *testing.T) {
	for values, want := range map[string]string{
		"1e5 20 4KB 64Ki 1M 0.5": "0.5 20 4KB 64Ki 1e5 1M",
		"1m 30s 5ms":             "5ms 30s 1m",
		"small huge medium":      "small huge medium",
		"8 auto 4":               "8 auto 4",
		"2000 1kB 1000":          "2000 1kB 1000", // two would share a position
		"NaN 2 1":                "NaN 2 1",
	} {
		axis := ValuesOf(named(t, "A/n="+strings.ReplaceAll(values, " ", " A/n=")), "n")
		check(t, values, strings.Join(axis.Values, " "), want)
		check(t, values+" is a scale", axis.IsScale(), values != want)
	}
}

func TestAbbreviate(t *testing.T) {
	for value, want := range map[string]string{
		"65536": "64Ki", "1024": "1Ki", "268435456": "256Mi", "2000000": "2M", "1000003": "1000003", "1000": "1000", "02048": "02048", "4KB": "4KB",
		"0.00060000000000000006": "0.0006", "0.29999999999999999": "0.3", "0.500000": "0.500000", "0.12345678901234567": "0.12345678901234567",
	} {
		check(t, value, Abbreviate("n", value), want)
	}
	check(t, "a block", Abbreviate(KeyBlock, "1024"), "1024")
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Uint64Range(0, 1<<20).Draw(t, "n") * rapid.SampledFrom([]uint64{1, 1000, 1024, 1e6, 1 << 30}).Draw(t, "factor")
		back, _ := parseSize(Abbreviate("n", strconv.FormatUint(n, 10)))
		check(t, "the value read back", back, float64(n))
	})
}

func TestAFamilyAlwaysHasATitle(t *testing.T) {
	check(t, "title", Families(mustLoad(t, folder(t, "run.txt", "Benchmark/n=1 1 1 ns/op\n"))[0].Runs[0].Points)[0].Title, "Benchmark")
}

func TestAxesInStepAreOneSize(t *testing.T) {
	for names, want := range map[string][]string{
		"A/64/64 A/512/512": {"arg1"},
		"A/dev=x/w=1/h=10 A/dev=x/w=2/h=20 A/dev=x/w=4/h=40":                  {"dev", "w"},
		"A/dev=x/w=1/h=10 A/dev=x/w=2/h=20 A/dev=x/w=4/h=40 A/dev=x/w=4/h=10": {"dev", "w", "h"},
	} {
		text := "Benchmark" + strings.ReplaceAll(names, " ", " 1 1 ns/op\nBenchmark") + " 1 1 ns/op\n"
		check(t, names, Families(mustLoad(t, folder(t, "run.txt", text))[0].Runs[0].Points)[0].Keys, want)
	}
}
