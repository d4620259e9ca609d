package pattern

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestExactlyQuotes(t *testing.T) {
	levels := []string{"TestA", `(x|[y`, `a.b\`}
	p, err := Parse(Exactly(strings.Join(levels, "/")))
	if err != nil || len(p) != 1 || !slices.EqualFunc(p[0], levels, (*regexp.Regexp).MatchString) || p[0][2].MatchString(`a-b\`) || !p.Enters("TestA") || p.Enters("TestAB") {
		t.Errorf("%v, %v", p, err)
	}
}

func TestBadPatterns(t *testing.T) {
	for _, text := range []string{"(", "a/[", `a\`, "a|*"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
