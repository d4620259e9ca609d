package project

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// sameMeaning are the names that types in several packages may have, because each stands
// for one thing: as the user writes it and as the engine holds it, or once for each back end.
const sameMeaning = `API Argument Array Axis BFloat16 Case Compiler Device Dimension Launch Launcher Options Pipe
	Point Reference Sample Space TensorMap Texture Try View api buffer gate handle kernel starter status`

func TestNoTwoTypesShareAName(t *testing.T) {
	declaration, packages := regexp.MustCompile(`(?m)^type (\w+)`), map[string]string{}
	eachSource(t, func(file, text string) {
		for _, m := range declaration.FindAllStringSubmatch(text, -1) {
			if other, taken := packages[m[1]]; taken && !slices.Contains(strings.Fields(sameMeaning), m[1]) {
				t.Errorf("%s is a type in both %s and %s", m[1], other, path.Dir(file))
			}
			packages[m[1]] = path.Dir(file)
		}
	})
}
