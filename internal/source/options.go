package source

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// spellings are the other names of the options that this package reads.
var spellings = map[string]string{
	"-D": "-D", "--define-macro": "-D", "-U": "-U", "--undefine-macro": "-U",
	"-I": "-I", "--include-path": "-I", "-isystem": "-I", "--system-include": "-I",
	"-include": preInclude, "--pre-include": preInclude,
}

const preInclude = "-include="

// optionStart matches the space before an option, which a minus sign in a macro's
// value, as in "a -b" or "a - 1", does not look like.
var optionStart = regexp.MustCompile(`^\s+-(?:[DUIG]|O\d|[gw](?:\s|$)|-[a-z]|[A-Za-z][\w-])`)

// SplitOptions makes one string of each option, however they were grouped: "-DA -DB"
// is two, and "-I" with "dir" is one. Any other space stays, as in "-DT=unsigned int",
// and so do the quotes in a macro's value.
func SplitOptions(given []string) ([]string, error) {
	var parts, options []string
	for _, text := range given {
		if strings.ContainsAny(text, "\r\n\x00") {
			return nil, fmt.Errorf("the option %q is not one line of text", text)
		}
		parts = append(parts, splitAtOptions(strings.TrimSpace(text))...)
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	for len(parts) > 0 {
		option := parts[0]
		parts = parts[1:]
		// What -Xptxas and its like pass on looks like an option itself.
		passesOn := strings.HasPrefix(option, "-X") || strings.HasSuffix(option, "-options")
		if len(parts) > 0 && !strings.ContainsAny(option, "= \t") && (passesOn || !strings.HasPrefix(parts[0], "-")) {
			option, parts = option+" "+parts[0], parts[1:]
		}
		options = append(options, joinValue(option))
	}
	return options, nil
}

func splitAtOptions(text string) (parts []string) {
	start, depth := 0, 0
	var quote byte
	for i := range len(text) {
		switch c := text[i]; {
		case quote != 0:
			if c == quote && text[i-1] != '\\' {
				quote = 0
			}
		case (c == '"' || c == '\'') && strings.IndexByte(text[i+1:], c) >= 0:
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case (c == ' ' || c == '\t') && depth <= 0 && optionStart.MatchString(text[i:]):
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

// joinValue writes an option and its value as one word: -Idir, or -name=value.
func joinValue(option string) string {
	name, value := option, ""
	if i := strings.IndexAny(option, "= \t"); i >= 0 {
		name, value = option[:i], strings.TrimSpace(option[i+1:])
	}
	short, known := spellings[name]
	if !known && len(option) > 2 && spellings[option[:2]] != "" {
		short, known, value = option[:2], true, option[2:]
	}
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		value = value[1:last]
	}
	switch {
	case known:
		return short + value
	case value == "":
		return option
	}
	return name + "=" + value
}

// A Macro is what a -D option defines.
type Macro struct {
	Name  string // with its parameters, if it has any
	Value string
}

// ParseMacro reads an option such as -DTILE=16.
func ParseMacro(option string) (_ Macro, ok bool) {
	definition, ok := strings.CutPrefix(option, "-D")
	name, value, valued := strings.Cut(strings.TrimSpace(definition), "=")
	if !valued {
		value = "1"
	}
	return Macro{name, value}, ok
}

// word is the macro's name without its parameters.
func (m Macro) word() string {
	name, _ := cutWord(m.Name)
	return name
}

// Line is the directive that defines the macro.
func (m Macro) Line() string { return "#define " + m.Name + " " + m.Value + "\n" }

var macroName = regexp.MustCompile(`^[\pL_$][\pL\pN_$]*(\(.*\))?$`)

// macrosOf returns the macros that options define, by their names.
func macrosOf(options []string) (map[string]Macro, error) {
	values := map[string]Macro{}
	for _, option := range options {
		if name, ok := strings.CutPrefix(option, "-U"); ok {
			delete(values, name)
		}
		macro, ok := ParseMacro(option)
		switch earlier, twice := values[macro.word()]; {
		case !ok:
		case !macroName.MatchString(macro.Name):
			return nil, fmt.Errorf("the option %q does not have the form -DNAME=value", option)
		case twice && earlier != macro:
			return nil, fmt.Errorf("the macro %s is given two values, %s and %s, and only one of them could be measured",
				macro.Name, cmp.Or(earlier.Value, `""`), cmp.Or(macro.Value, `""`))
		default:
			values[macro.word()] = macro
		}
	}
	return values, nil
}

// IsPreInclude reports whether an option names a header to read before the source.
func IsPreInclude(option string) bool { return strings.HasPrefix(option, preInclude) }
