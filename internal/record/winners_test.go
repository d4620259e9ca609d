package record

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
)

func TestHeaderCompilesWhateverTheNames(t *testing.T) {
	choice := Settings{{Axis: "k", Text: "1", InC: "1"}, {Axis: "K", Text: "-2", InC: "-2"}, {Axis: "größe", Text: "a+b", Word: true, InC: `"a+b"`}}
	winners := []Winner{{Benchmark: "2D/f32", Device: "cuda0", Model: "*/ card \\\n#error ??/", Choice: choice, Nanos: 12.345678, Tried: 1, Of: 2}}
	const check = `_Static_assert(BEST_2D_F32_K == 1 && 1-BEST_2D_F32_CUDA0_K__2 == 3 && sizeof BEST_2D_F32_GR_E == 4, "");`
	compiler := exec.CommandContext(t.Context(), "cc", "-fsyntax-only", "-Wall", "-Werror", "-xc", "-")
	compiler.Stdin = strings.NewReader(WinnersHeader(winners) + check)
	if output, err := compiler.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("%s\n%s", output, WinnersHeader(winners))
	}
	const want = `[{"benchmark":"2D/f32","device":"cuda0","model":"*/ card \\\n#error ??/","conditions":{},"choice":{"k":1,"K":-2,"größe":"a+b"},"ns":12.346,"tried":1,"of":2}]` + "\n"
	if got := WinnersJSON(winners); got != want {
		t.Error(got)
	}
}
