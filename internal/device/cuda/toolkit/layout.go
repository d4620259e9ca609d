package toolkit

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
)

var (
	paramLoad = regexp.MustCompile(`\bld\.param\S*\.([bfu](?:32|64))\s+\{?(%\w+)[^\[]*\[[\w$]+_param_(\d+)(?:\+(\d+))?\]`)
	toGlobal  = regexp.MustCompile(`\bcvta\.to\.global\.u64\s+%\w+,\s*(%\w+)`)
)

// addLayouts notes where a kernel loads floats and pointers from the structs that it
// takes by value. Nothing else tells their fields, and any other load may be of a
// float that is only moved.
func addLayouts(params []device.Param, entry, ptx string) {
	_, body, _ := strings.Cut(ptx, ".entry "+entry+"(")
	body, _, _ = strings.Cut(body, "\n}")
	add := func(p *device.Param, n device.StructNumber) {
		p.Layout = cmp.Or(p.Layout, &device.StructLayout{})
		p.Layout.Numbers = append(p.Layout.Numbers, n)
	}
	addresses := map[string]bool{} // registers
	for _, match := range toGlobal.FindAllStringSubmatch(body, -1) {
		addresses[match[1]] = true
	}
	for line := range strings.Lines(body) {
		if !strings.Contains(line, "["+entry+"_param_") {
			continue
		}
		match := paramLoad.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		index, _ := strconv.Atoi(match[3]) // both are digits
		offset, _ := strconv.Atoi(cmp.Or(match[4], "0"))
		switch format := map[string]device.Format{"f32": device.Float, "f64": device.Double}[match[1]]; {
		case index >= len(params) || params[index].Type != "":
		case format != device.Integer:
			add(&params[index], device.StructNumber{Offset: offset, Size: format.Size(), Format: format})
		case addresses[match[2]] && params[index].Kind == device.ParamScalar:
			add(&params[index], device.StructNumber{Offset: offset, Size: 8, Pointer: true})
		}
	}
}
