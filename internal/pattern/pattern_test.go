package pattern

import (
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	const name = "BenchmarkHalve/dev=host/n=1024"
	for text, want := range map[string]bool{
		".":                   true,
		"Halve//n=1024$":      true,
		"Halve//n=102":        true,
		"Copy|Halve/host":     true,
		"(Copy|Halve)/[/h]os": true,
		`Halve/\/|Copy`:       false,
		"Halve/cuda|Copy":     false,
		"Halve/n=1024":        false,
		"Halve///":            false, // it asks for a level that the name lacks
		"":                    false,
		Exactly(name):         true,
		Exactly(name[:12]):    false,
		Only(name):            false,
	} {
		p, err := Parse(text)
		if got := p.Match(strings.Split(name, "/")); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestExactlyQuotes(t *testing.T) {
	levels := []string{"TestA", `(x|[y`, `a.b\`}
	p, err := Parse(Exactly(strings.Join(levels, "/")))
	if err != nil || !p.Match(levels) || p.Match([]string{"TestA", `(x|[y`, `a-b\`}) || !p.Enters("TestA") || p.Enters("TestAB") {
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
