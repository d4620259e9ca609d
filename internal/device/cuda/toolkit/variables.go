package toolkit

import (
	"bytes"
	"debug/elf"
	"regexp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// A Variable is a __constant__ or __device__ variable of a cubin.
type Variable struct {
	Symbol string
	// Name is as a source would write it, such as totals::histogram, if no other variable has that name.
	// Otherwise it is the symbol.
	Name string

	initial   []byte // nil for zeros
	relocated bool   // the loader writes an address into it
}

// IsInitial reports whether the variable holds these bytes when its module has just been loaded.
// That is taken on trust where the loader gives it an address, which differs from load to load.
func (v Variable) IsInitial(content []byte) bool {
	if v.initial == nil {
		return bytes.Count(content, []byte{0}) == len(content)
	}
	return v.relocated || bytes.Equal(content, v.initial)
}

// hiddenScope matches the namespaces that a compiler makes up for what is private to one file.
var hiddenScope = regexp.MustCompile(`(\(anonymous namespace\)|\b_INTERNAL_\w+|\b_GLOBAL__N_\w+)::`)

// Variables lists those of a cubin. Anything else has none.
func Variables(image []byte) (variables []Variable) {
	file, err := openCubin(image)
	if err != nil {
		return nil
	}
	symbols, _ := file.Symbols() // a cubin without any has no variables
	named, contents := map[string]int{}, map[*elf.Section][]byte{}
	for _, symbol := range symbols {
		if symbol.Size == 0 || int(symbol.Section) >= len(file.Sections) {
			continue
		}
		section := file.Sections[symbol.Section]
		if section.Name != ".nv.constant3" && !strings.HasPrefix(section.Name, ".nv.global") {
			continue
		}
		if contents[section] == nil {
			contents[section], _ = section.Data() // a section of zeros has none
		}
		v := Variable{Symbol: symbol.Name, Name: hiddenScope.ReplaceAllString(demangle.Filter(symbol.Name), "")}
		if data := contents[section]; symbol.Value < uint64(len(data)) && symbol.Size <= uint64(len(data))-symbol.Value {
			v.initial = data[symbol.Value:][:symbol.Size]
			v.relocated = slices.ContainsFunc(relocations(file, section), func(at uint64) bool { return at-symbol.Value < symbol.Size })
		}
		variables = append(variables, v)
		named[v.Name]++
	}
	for i, v := range variables {
		if named[v.Name] > 1 {
			variables[i].Name = v.Symbol
		}
	}
	return variables
}

// relocations returns the offsets in a section that the loader fills in.
func relocations(file *elf.File, section *elf.Section) (offsets []uint64) {
	for prefix, size := range map[string]int{".rel": 16, ".rela": 24} {
		if table := file.Section(prefix + section.Name); table != nil {
			entries, _ := table.Data() // the driver would refuse one that is cut short
			for ; len(entries) >= size; entries = entries[size:] {
				offsets = append(offsets, le.Uint64(entries))
			}
		}
	}
	return offsets
}
