package draft

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/signature"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// definition finds an enum or a struct that has no braces inside it, under its tag or a typedef's
// name. It returns what follows a colon in its head, and its body.
func (c code) definition(keyword, name string) (base, body string, found bool) {
	name = name[strings.LastIndexAny(name, ": ")+1:]
	pattern := regexp.MustCompile(`\b` + keyword + `\b(?:\s+(?:class|struct)\b)?\s*(\w*)\s*(?::([^{};]+))?\{([^{}]*)\}\s*(\w*)`)
	for _, match := range pattern.FindAllStringSubmatch(c.all, -1) {
		if name != "" && (match[1] == name || match[4] == name) {
			return strings.TrimSpace(match[2]), match[3], true
		}
	}
	return "", "", false
}

// element returns a type that is built in, or the integer behind an enum.
func (d *drafter) element(name string) (e dtype.Element, inC string, known bool) {
	if base, _, isEnum := d.code.definition("enum", name); isEnum {
		name = cmp.Or(base, "int")
	}
	e, known = spec.ElementInC(name, &d.on)
	return e, name, known
}

// members returns those of a struct, if it has only numbers, vectors and pointers to them.
func (d *drafter) members(name string) (members []device.Param) {
	base, body, _ := d.code.definition("struct", name)
	if _, _, builtIn := d.element(name); builtIn || base != "" || strings.ContainsAny(body, "[(#") {
		return nil
	}
	for statement := range strings.SplitSeq(body, ";") {
		shared := "" // the type in "float x, *y"
		for _, declarator := range signature.SplitList(statement) {
			member := signature.ParseParam(shared+declarator, d.on.Traits.Languages[0])
			if _, _, known := d.element(member.Elem); !known || member.Name == "" {
				return nil
			}
			shared = member.Elem + " "
			members = append(members, member)
		}
	}
	return members
}

func hasPointer(members []device.Param) bool {
	return slices.ContainsFunc(members, func(p device.Param) bool { return p.Pointer })
}

// structType writes the type key of an array of structs.
func (d *drafter) structType(members []device.Param) string {
	var fields []string
	for _, member := range members {
		_, inC, _ := d.element(member.Elem)
		fields = append(fields, tomlfile.Key(member.Name)+" = "+tomlfile.Quote(inC))
	}
	return "{ " + strings.Join(fields, ", ") + " }"
}

// structValue writes the fields of one struct, and adds a line for each array that it points to.
func (d *drafter) structValue(owner string, members []device.Param) string {
	var fields []string
	for _, member := range members {
		e, inC, _ := d.element(member.Elem)
		value := d.sample(member.Name, e)
		switch {
		case member.Pointer:
			array := owner + "_" + member.Name
			d.add("", "%s = { %s }", tomlfile.Key(array), d.arrayKeys(d.memberArray(owner, member), e, tomlfile.Quote(inC)))
			fields = append(fields, tomlfile.Key(member.Name)+" = "+tomlfile.Quote(array))
			continue
		case inC != member.Elem:
			value = "0"
		case isSize(e) && (member.Name == "n" || d.code.bounds(tokens{owner, "." + member.Name}) || d.code.bounds(tokens{owner, "->", member.Name})):
			value = tomlfile.Quote(usualCount(d.sizes))
		}
		fields = append(fields, fmt.Sprintf("%s = { value = %s, type = %s }", tomlfile.Key(member.Name), value, tomlfile.Quote(inC)))
	}
	return "{ fields = { " + strings.Join(fields, ", ") + " } }"
}

func isSize(e dtype.Element) bool { return !e.Float && e.Fields == nil && e.Size >= 4 }

// memberArray guesses what the kernel does with the array that a struct points to.
func (d *drafter) memberArray(owner string, member device.Param) *array {
	name := owner + "_" + member.Name
	body := tokenize(regexp.MustCompile(`\b`+regexp.QuoteMeta(owner)+` (\.|-> )`+regexp.QuoteMeta(member.Name)+`\b`).
		ReplaceAllLiteralString(strings.Join(d.code.body, " "), name))
	member.Name = name
	return &array{role: guessRole(body, member), index: true, count: usualCount(d.sizes)}
}
