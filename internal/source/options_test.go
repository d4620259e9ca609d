package source

import (
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
)

func TestOptionsMeanWhatTheyDoOnACommandLine(t *testing.T) {
	for given, want := range map[string]string{ // a | parts the strings
		"-DA=1 -DB=2":                      "-DA=1|-DB=2",
		" -DA\t-cl-mad-enable  -w ":        "-DA|-cl-mad-enable|-w",
		"-D|A=1|-D B=2 -U C|":              "-DA=1|-DB=2|-UC",
		"--define-macro=A=1 -isystem /inc": "-DA=1|-I/inc",
		"-DT=unsigned int -DE=(3 -Ix) -O3": "-DT=unsigned int|-DE=(3 -Ix)|-O3",
		"-DE=a - 1 -b -DN=-1":              "-DE=a - 1 -b|-DN=-1",
		`-DS="x -DY" -I "my dir"`:          `-DS="x -DY"|-Imy dir`,
		"-Xptxas -O1 -maxrregcount 32":     "-Xptxas=-O1|-maxrregcount=32",
		"-include x.h -std=c++17":          "-include=x.h|-std=c++17",
	} {
		if got, err := SplitOptions(strings.Split(given, "|")); err != nil || strings.Join(got, "|") != want {
			t.Errorf("%q became %q (%v), want %s", given, got, err, want)
		}
	}
	for option, want := range map[string]string{"-DA=1\n2": "one line", "-DA=1 -DA=2": "two values", "-DA=1 -DA": "", "-DA B": "the form", "-D": "the form"} {
		_, err := Find(mapFS(map[string]string{"k.cl": ""}), "k", []string{option}, opencl)
		wantError(t, option, err, want)
	}
}

func TestCodeDigestLeavesOutValuesThatNothingReads(t *testing.T) {
	for text, matters := range map[string]bool{
		"x = TILE_M;": true, "#if TILE_M\n#endif": true, "#define C(a, b) a##b\nC(TILE_, M)": true,
		"x = TILE; // TILE_M": false, "#ifndef TILE_M\n#define TILE_M 1\n#endif": false, "#if defined(TILE_M)\n#endif": false,
	} {
		digest := func(option string) string { return CodeDigest(device.Source{Text: text, Options: []string{option}}) }
		if (digest("-DTILE_M=1") != digest("-DTILE_M=2")) != matters {
			t.Errorf("%q: whether the value matters is not %v", text, matters)
		}
	}
}
