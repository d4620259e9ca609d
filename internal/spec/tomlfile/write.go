package tomlfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/lists"
)

// OneLine makes a text fit to stand in a comment.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return r == ' ' || !strconv.IsPrint(r) }), " ")
}

// Quote writes a TOML string, which has fewer escapes than Go's.
func Quote(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case !strconv.IsPrint(r):
			fmt.Fprintf(&out, `\U%08X`, r)
		default:
			out.WriteRune(r)
		}
	}
	return `"` + out.String() + `"`
}

// QuoteList writes a list of strings.
func QuoteList(texts []string) string {
	return "[" + strings.Join(lists.Map(texts, Quote), ", ") + "]"
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

// Key writes a key, in quotes if it needs them.
func Key(name string) string {
	if bareKey.MatchString(name) {
		return name
	}
	return Quote(name)
}
