package toolkit

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// hiddenScope matches the namespaces that a compiler makes up for what is private to one file.
var hiddenScope = regexp.MustCompile(`(\(anonymous namespace\)|\b_INTERNAL_\w+|\b_GLOBAL__N_\w+)::`)

// Variables returns the symbols of a cubin's __constant__ and __device__ variables by their names in the
// source, such as totals::histogram. A name that several have is left out.
func Variables(image []byte) map[string]string {
	file, err := OpenCubin(image)
	if err != nil {
		return nil
	}
	symbols, _ := file.Symbols() // a cubin without any has no variables
	byName, seen := map[string]string{}, map[string]bool{}
	for _, symbol := range symbols {
		if symbol.Size == 0 || int(symbol.Section) >= len(file.Sections) {
			continue
		}
		if section := file.Sections[symbol.Section].Name; section != ".nv.constant3" && !strings.HasPrefix(section, ".nv.global") {
			continue
		}
		name := hiddenScope.ReplaceAllString(demangle.Filter(symbol.Name), "")
		if seen[name] {
			delete(byName, name)
		} else {
			byName[name], seen[name] = symbol.Name, true
		}
	}
	return byName
}
