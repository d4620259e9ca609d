// Package pattern matches names as go test's -run, -bench and -skip flags do.
// The points of a sweep are no sub-benchmarks, since each of those would cost a
// garbage collection, so package testing never sees their names.
package pattern

import (
	"regexp"
	"strings"
)

// A Pattern is alternatives, each a regular expression for every level of a
// name. The empty pattern matches nothing.
type Pattern [][]*regexp.Regexp

// Parse splits text at each | and / that is outside brackets.
func Parse(text string) (Pattern, error) {
	if text == "" {
		return nil, nil
	}
	var (
		pattern          Pattern
		levels           []*regexp.Regexp
		start            int
		brackets, parens int
	)
	for i := 0; i <= len(text); i++ {
		c := byte('|')
		if i < len(text) {
			c = text[i]
		}
		switch {
		case c == '\\' && i+1 < len(text):
			i++
		case c == '[':
			brackets++
		case c == ']':
			brackets = max(brackets-1, 0)
		case c == '(' && brackets == 0:
			parens++
		case c == ')' && brackets == 0:
			parens--
		case i == len(text), (c == '/' || c == '|') && brackets == 0 && parens == 0:
			level, err := regexp.Compile(strings.ReplaceAll(text[start:i], " ", "_"))
			if err != nil {
				return nil, err
			}
			levels, start = append(levels, level), i+1
			if c == '|' {
				pattern, levels = append(pattern, levels), nil
			}
		}
	}
	return pattern, nil
}

// Enters reports whether the top-level name, or something below it, may match.
func (p Pattern) Enters(name string) bool {
	for _, alternative := range p {
		if alternative[0].MatchString(name) {
			return true
		}
	}
	return false
}

// Exactly returns the pattern for one test or benchmark and all below it.
func Exactly(name string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
}

// Only returns the pattern that enters one test or benchmark and runs nothing
// below it.
func Only(name string) string { return Exactly(name) + "/" + Nothing }

// Nothing matches no name.
const Nothing = "^$"
