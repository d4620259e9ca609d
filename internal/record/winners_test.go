package record

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestHeaderCompilesWhateverTheNames(t *testing.T) {
	choice := Settings{{Axis: "k", Text: "1", InC: "1"}, {Axis: "K", Text: "-2", InC: "-2"}, {Axis: "größe", Text: "a+b", Word: true, InC: `"a+b"`}}
	winners := []Winner{{Benchmark: "2D/f32", Device: "cuda0", Model: "*/ card \\\n#error ??/", Choice: choice, Nanos: 12.345678, Tried: 1, Of: 2}}
	const check = `_Static_assert(BEST_2D_F32_K == 1 && 1-BEST_2D_F32_CUDA0_K__2 == 3 && sizeof BEST_2D_F32_GR_E == 4, "");`
	compiler := exec.CommandContext(t.Context(), "cc", "-fsyntax-only", "-Wall", "-Werror", "-xc", "-")
	compiler.Stdin = strings.NewReader(winnersHeader(winners, true) + check)
	if output, err := compiler.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("%s\n%s", output, winnersHeader(winners, true))
	}
	const want = `[{"benchmark":"2D/f32","device":"cuda0","model":"*/ card \\\n#error ??/","conditions":{},"choice":{"k":1,"K":-2,"größe":"a+b"},"ns":12.346,"tried":1,"of":2}]` + "\n"
	if got := winnersJSON(winners); got != want {
		t.Error(got)
	}
}

func TestANegativeConditionHasItsOwnMacro(t *testing.T) {
	at := func(shift, best string) Winner {
		return Winner{Benchmark: "A", Device: "host", Conditions: Settings{{Axis: "shift", Text: shift}}, Choice: Settings{{Axis: "k", InC: best}}}
	}
	header := winnersHeader([]Winner{at("-1", "8"), at("1", "16")}, true)
	if !strings.Contains(header, "#define A_HOST_SHIFT_MINUS_1_K 8\n") || !strings.Contains(header, "#define A_HOST_SHIFT_1_K 16\n") {
		t.Error(header)
	}
}

func TestJSONGivesValuesTheirTypes(t *testing.T) {
	var text strings.Builder
	err := NewJSON(&text).Write(Verified{ParseName("BenchmarkA/dev=host/a=false/b=true/c=-0.5/d=007/e=truer")})
	if want := `{"a":false,"b":true,"c":-0.5,"d":"007","e":"truer"}`; err != nil || !strings.Contains(text.String(), want) {
		t.Error(err, &text)
	}
}

func TestWinnersReplaceOnlyWinners(t *testing.T) {
	for name, other := range map[string]string{"gemm.h": "#define TILE 16\n", "package.json": "{}"} {
		path := filepath.Join(t.TempDir(), name)
		if err := errors.Join(PrepareWinners(path, ""), WriteWinners(path, []Winner{{}}, true), PrepareWinners(path, ""), os.WriteFile(path, []byte(other), 0o600)); err != nil {
			t.Fatal(err)
		}
		if err := PrepareWinners(path, ""); err == nil || !strings.Contains(err.Error(), "will not overwrite") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
