package toolkit

import (
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/signature"
)

// tensorMapType is the struct behind CUtensorMap, whose fields are the driver's business.
const tensorMapType = "CUtensorMap_st"

// hasLayout reports whether a parameter is of the user's own type, or points to one.
func hasLayout(p device.Param) bool {
	return p.Lanes == 0 && p.ElemSize > 0 && !strings.HasSuffix(p.Elem, "*") && p.Elem != tensorMapType
}

// addLayouts describes structs and enums from the PTX of a [layoutProbe].
func addLayouts(params []device.Param, ptx string) {
	all := debugEntries(ptx)
	for _, member := range all {
		number, found := strings.CutPrefix(member.name(), memberPrefix)
		i, err := strconv.Atoi(number)
		if !found || err != nil || i >= len(params) || !hasLayout(params[i]) {
			continue
		}
		p, t := &params[i], all.typeOf(member)
		if p.Pointer {
			t = all.typeOf(t)
		}
		numbers, ok := all.numbers(t, 0, "")
		switch {
		case !ok || t.integer(dwarf.AttrByteSize) != p.ElemSize:
		case t.Tag == dwarf.TagEnumerationType:
			p.Number, p.Lanes = numbers[0], 1
		default:
			p.Layout = &device.StructLayout{Numbers: numbers}
		}
	}
}

// A debugEntry is one of DWARF's, with those within it. Package dwarf's own types would leave
// out base classes.
type debugEntry struct {
	*dwarf.Entry
	children []*debugEntry
}

func (e *debugEntry) name() string {
	name, _ := e.Val(dwarf.AttrName).(string)
	return name
}

func (e *debugEntry) integer(attribute dwarf.Attr) int {
	const plusConstant = 0x23 // the one operation that a member's place needs
	switch value := e.Val(attribute).(type) {
	case int64:
		return int(value)
	case []byte:
		if len(value) > 1 && value[0] == plusConstant {
			offset, _ := binary.Uvarint(value[1:])
			return int(offset)
		}
	}
	return 0
}

type debugInfo map[dwarf.Offset]*debugEntry

// typeOf returns an entry's type, behind typedefs and qualifiers.
func (all debugInfo) typeOf(e *debugEntry) *debugEntry {
	for {
		offset, _ := e.Val(dwarf.AttrType).(dwarf.Offset)
		if e = all[offset]; e == nil {
			return &debugEntry{Entry: &dwarf.Entry{}}
		}
		if !slices.Contains([]dwarf.Tag{dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType}, e.Tag) {
			return e
		}
	}
}

func (all debugInfo) sizeOf(t *debugEntry) int {
	switch t.Tag {
	case dwarf.TagPointerType, dwarf.TagReferenceType:
		return 8
	case dwarf.TagArrayType:
		return elementsOf(t) * all.sizeOf(all.typeOf(t))
	}
	return t.integer(dwarf.AttrByteSize)
}

func elementsOf(array *debugEntry) int {
	count := 1
	for _, dimension := range array.children {
		if dimension.Val(dwarf.AttrUpperBound) != nil {
			count *= dimension.integer(dwarf.AttrUpperBound) + 1
		} else {
			count *= dimension.integer(dwarf.AttrCount)
		}
	}
	return count
}

// maxElements is the longest array whose numbers are listed.
const maxElements = 4096

// numbers lists those of a type that lies at an offset. It fails if some part is not described.
func (all debugInfo) numbers(t *debugEntry, offset int, path string) (numbers []device.StructNumber, ok bool) {
	const encodingFloat, encodingSigned, encodingSignedChar = 4, 5, 6
	n := device.StructNumber{Offset: offset, Size: all.sizeOf(t), Path: path}
	known, inTable := signature.Lookup(t.name(), device.CUDACpp)
	switch encoding := t.integer(dwarf.AttrEncoding); {
	case t.Tag == dwarf.TagPointerType, t.Tag == dwarf.TagReferenceType:
		n.Pointer, n.PointsTo = true, all.typeOf(t).name()
	case inTable && known.Lanes == 1 && known.Size() == n.Size:
		n.Format, n.Signed = known.Number.Format, known.Number.Signed
	case t.Tag == dwarf.TagBaseType && encoding != encodingFloat:
		n.Signed = encoding == encodingSigned || encoding == encodingSignedChar
	case t.Tag == dwarf.TagEnumerationType:
		base, ok := all.numbers(all.typeOf(t), 0, "")
		n.Signed = !ok || base[0].Signed
	case t.Tag == dwarf.TagArrayType && elementsOf(t) <= maxElements:
		element := all.typeOf(t)
		for i := range elementsOf(t) {
			part, ok := all.numbers(element, offset+i*all.sizeOf(element), fmt.Sprintf("%s[%d]", path, i))
			if numbers = append(numbers, part...); !ok {
				return nil, false
			}
		}
		return numbers, true
	case (t.Tag == dwarf.TagStructType || t.Tag == dwarf.TagClassType) && n.Size > 0 && t.name() != tensorMapType:
		return all.members(t, offset, path)
	default:
		n.Format = device.Bytes
	}
	return []device.StructNumber{n}, n.Size > 0
}

// fillerName matches the fields that a Go struct or a spec may well give as padding.
var fillerName = regexp.MustCompile(`(?i)^_*(pad(ding)?|unused|reserved|dummy|)_?\d*_?$`)

func (all debugInfo) members(t *debugEntry, offset int, path string) (numbers []device.StructNumber, ok bool) {
	for _, member := range t.children {
		if member.Tag != dwarf.TagMember && member.Tag != dwarf.TagInheritance || member.Val(dwarf.AttrDeclaration) != nil {
			continue // a function, a type or a static member
		}
		name, memberType := path, all.typeOf(member)
		if member.name() != "" && !strings.HasPrefix(member.name(), "__b_") { // as the compiler calls a base class
			name += "." + member.name()
		}
		at, size := offset+member.integer(dwarf.AttrDataMemberLoc), all.sizeOf(memberType)
		if member.Val(dwarf.AttrDataBitOffset) != nil {
			at = offset + member.integer(dwarf.AttrDataBitOffset)/8/max(size, 1)*size
		}
		part, ok := all.numbers(memberType, at, name)
		switch {
		case !ok:
			return nil, false
		case member.Val(dwarf.AttrBitSize) != nil, member.name() != "" && fillerName.MatchString(member.name()):
			part = []device.StructNumber{{Offset: at, Size: size, Format: device.Bytes, Path: name}}
		}
		numbers = append(numbers, part...)
	}
	return numbers, true
}

// debugEntries reads the DWARF that PTX carries. It returns what it could read.
func debugEntries(ptx string) debugInfo {
	all := debugInfo{}
	sections := assemble(ptx)
	data, err := dwarf.New(sections[".debug_abbrev"], nil, nil, sections[".debug_info"], nil, nil, nil, sections[".debug_str"])
	if err != nil {
		return all
	}
	parents := []*debugEntry{{}}
	for reader := data.Reader(); ; {
		next, err := reader.Next()
		if next == nil || err != nil {
			return all
		}
		if next.Tag == 0 { // which ends a list of children
			parents = parents[:max(len(parents)-1, 1)]
			continue
		}
		e, parent := &debugEntry{Entry: next}, parents[len(parents)-1]
		all[e.Offset], parent.children = e, append(parent.children, e)
		if e.Children {
			parents = append(parents, e)
		}
	}
}

// assemble turns the debug sections of PTX into bytes. The address of code or of a section is 0.
func assemble(ptx string) map[string][]byte {
	_, text, _ := strings.Cut(ptx, ".section")
	var sections map[string][]byte
	labels := map[string]uint64{}
	for range 2 { // a label may be used before its place is known
		sections = map[string][]byte{}
		section := ""
		for line := range strings.Lines(".section" + text) {
			line, _, _ = strings.Cut(line, "//")
			words := strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' || r == ',' })
			if len(words) == 0 {
				continue
			}
			bits, err := strconv.Atoi(strings.TrimPrefix(words[0], ".b"))
			switch {
			case words[0] == ".section" && len(words) > 1:
				section = words[1]
			case strings.HasSuffix(words[0], ":"):
				labels[strings.TrimSuffix(words[0], ":")] = uint64(len(sections[section]))
			case err == nil && bits <= 64:
				for _, word := range words[1:] {
					sections[section] = append(sections[section], le.AppendUint64(nil, valueOf(word, labels))[:bits/8]...)
				}
			}
		}
	}
	return sections
}

// valueOf reads a number, a label, or the distance between two labels.
func valueOf(word string, labels map[string]uint64) uint64 {
	if value, err := strconv.ParseInt(word, 0, 64); err == nil {
		return uint64(value)
	}
	end, start, _ := strings.Cut(word, "-")
	return labels[end] - labels[start]
}
