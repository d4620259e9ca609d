package sourcetext

import (
	"strings"
	"testing"
)

func TestAStatementStartsAtItsOutermostParenthesis(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       int // for the last line
	}{
		{"k.h", "void f() {\n asm(\"mma {%0};\" // D :)\n \"{%1};\"\n : \"+f\"(d)\n : \"r\"(a));", 2},
		{"k.h", "#define F asm(\"x\" \\\n : \"r\"(a));", 1},
		{"k.cu", "x = f(a,\n g(b,\n c),\n d,", 1},
		{"k.cu", "f(a,\n b);\nx = 1;", 3},
		{"k.cu", "each([&](int i) {\n x = 1;", 2},
		{"k.cu", "if (a &&\n b)\n x = 1;", 3},
		{"k.py", "a = (n // 2) # (\nb = 1", 2},
		{"k.py", "a = 1\nb = tl.load(p,\n mask=m)", 2},
	} {
		text := strings.Split(c.text, "\n")
		if got := StatementStart(c.name, text, len(text)); got != c.want {
			t.Errorf("%s\nstarts at %d, want %d", c.text, got, c.want)
		}
	}
	if got := StatementStart("k.cu", []string{"f("}, 9); got != 9 {
		t.Errorf("a line past the end starts at %d", got)
	}
}
