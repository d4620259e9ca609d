package kernelfile

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
)

// texts returns a source's own text and then its headers'.
func texts(source device.Source) []string {
	all := []string{source.Text}
	for _, name := range slices.Sorted(maps.Keys(source.Headers)) {
		all = append(all, source.Headers[name])
	}
	return all
}

// protectMacros keeps a source from replacing a macro that an option sets. Compilers
// only warn of that, and the result would bear the name of a value that it never had.
//
// Each #define that would do so becomes an #error, so the compiler itself decides
// whether the line is reached. A source that uses a macro and then undefines it, or
// does so under a condition, is taken to mean it.
func protectMacros(source *device.Source, values map[string]string) {
	if len(values) == 0 {
		return
	}
	values = maps.Clone(values)
	for _, text := range texts(*source) {
		for d := range directives(text) {
			if name, _ := cutWord(d.rest); d.word == "undef" && values[name] != "" && !discards(text[:d.start], name) {
				delete(values, name)
			}
		}
	}
	source.Text = refuseDefines(source.Text, values)
	for name, text := range source.Headers {
		source.Headers[name] = refuseDefines(text, values)
	}
}

// discards reports whether an #undef that follows this text always drops a macro unused.
func discards(before, name string) bool {
	before = strings.TrimSuffix(strings.TrimSpace(code(before)), "#ifdef "+name)
	depth := 0
	for d := range directives(before) {
		switch d.word {
		case "if", "ifdef", "ifndef":
			depth++
		case "endif":
			depth--
		case "include":
			return false // which may use it
		}
	}
	return depth == 0 && !hasWord(before, name)
}

func refuseDefines(text string, values map[string]string) string {
	var out strings.Builder
	var previous directive
	done := 0
	for d := range directives(text) {
		name, body := cutWord(d.rest)
		value, given := values[name]
		guarded := previous.word == "ifndef" && indexWord(previous.rest, name) == 0
		if d.word == "define" && given && !guarded && !slices.Equal(strings.Fields(code(body)), strings.Fields(code(value))) {
			// The rest of the line stays, since a comment or a backslash may continue it.
			fmt.Fprintf(&out, "%s#error an axis or option sets %s, which this line would replace; put #ifndef %[2]s around it: %s %s",
				text[done:d.start], name, name, body)
			done = d.end
		}
		previous = d
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// CodeDigest stands in for a digest of compiled code, where a runtime's own binaries
// differ from build to build. It leaves out the value of a macro that the source
// never names, or only tests for with #ifdef.
func CodeDigest(source device.Source) string {
	var kept []string
	everything := ""
	for _, option := range source.Options {
		macro, ok := ParseMacro(option)
		if name, _ := cutWord(macro.Name); ok && !slices.ContainsFunc(source.Options, includesOutside) {
			if everything == "" {
				everything = code(strings.Join(texts(source), "\n"))
			}
			// Another macro's value may name it too.
			option = relevantPart(option, name, everything+"\n"+strings.ReplaceAll(strings.Join(source.Options, "\n"), "-D"+name, ""))
		}
		kept = append(kept, option)
	}
	source.Options = kept
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(source.Key())))
}

func includesOutside(option string) bool { return strings.HasPrefix(option, "-I") }

func relevantPart(option, name, text string) string {
	if strings.Contains(text, "##") { // the name may be put together from pieces
		for end := 1; end < len(name); end++ {
			if hasWord(text, name[:end]) {
				return option
			}
		}
	}
	for rest := text; ; {
		i := indexWord(rest, name)
		if i < 0 {
			return "-D" + name
		}
		before := strings.TrimRight(rest[:i], " \t(")
		if !slices.ContainsFunc([]string{"ifdef", "ifndef", "define", "defined", "undef"}, func(word string) bool { return strings.HasSuffix(before, word) }) {
			return option
		}
		rest = rest[i+len(name):]
	}
}
