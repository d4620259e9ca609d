package analysis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/lists"
)

func TestSizesInNames(t *testing.T) {
	for names, want := range map[string]string{
		"Sum_Table_1KB-4 Sum_Table_1MB-4 Sum_Plain_1KB-4 Sum_Plain_1MB-4": "Sum: variant size; 1KB 1MB",
		"DecodeFast1e4 DecodeFast1e6 DecodeBest1e4 DecodeBest1e6":         "Decode: variant size; 1e4 1e6",
		"HashLong8K HashLong8Bytes":                                       "HashLong: size; 8Bytes 8K",
		"Sum_4096_Table Sum_512_Table":                                    "Sum_Table: size; 512 4096",
		"Sort10 Sort100000":                                               "Sort: size; 10 100000",
		"Blur_1920x1080 Blur_640x480":                                     "Blur: size; 640x480 1920x1080",
		"A/zeroes-50k A/zeroes-5k":                                        "A: arg1 size; 5k 50k",
		"Gemm/naive/256x256 Gemm/naive/64x64":                             "Gemm: arg1 arg2; 64x64 256x256",
		"A/n=2^20 A/n=2^8":                                                "A: n; 2^8 2^20",
		"SHA1 SHA256 SHA512":                                              "Benchmarks: .name; ",
		"Copy_1KB Other":                                                  "Benchmarks: .name; ",
		"A/tile-16 A/tile-32":                                             "A: arg1; ",
		"A/0x10 A/0x20":                                                   "A: arg1; ",
	} {
		input := &Input{Runs: []*Run{named(t, names)[0].Run}}
		input.label()
		check(t, names, lists.Map(Families(input.Current()), func(f *Family) string {
			return fmt.Sprintf("%s: %s; %s", f.Title, strings.Join(f.Keys, " "), strings.Join(ValuesOf(f.Points, f.Size).Values, " "))
		}), []string{want})
	}
}

func TestAQueryTakesASizeInAnyForm(t *testing.T) {
	for query, want := range map[string]string{
		"/n:256Mi": "A/n=268435456 B/n=256Mi", "/n:2^28": "A/n=268435456 B/n=256Mi", `/n:"268435456" .name:B`: "B/n=256Mi",
		"/n:(1Ki OR 2^28) .name:A": "A/n=1024 A/n=268435456", "-/n:2^28": "A/n=1024", "(/n:1Ki)": "A/n=1024",
		"/n:/^2/": "A/n=268435456 B/n=256Mi", "/n:256M": "", ".fullname:/A.n=1/ /n:1Ki": "A/n=1024",
	} {
		run := named(t, "A/n=1024 A/n=268435456 B/n=256Mi")[0].Run
		parsed, err := ParseQuery(query, run.Points)
		if err != nil {
			t.Fatalf("%s: %v", query, err)
		}
		parsed.Apply(run)
		check(t, query, strings.Join(lists.Map(run.Points, func(p *Result) string { return p.Name }), " "), want)
	}
}
