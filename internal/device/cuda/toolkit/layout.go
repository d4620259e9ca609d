package toolkit

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
)

var floatLoad = regexp.MustCompile(`\bld\.param\S*\.f(32|64)\s[^\[]*\[[\w$]+_param_(\d+)(?:\+(\d+))?\]`)

// addLayouts notes where a kernel loads floats from the structs that it takes by value.
// Nothing else tells their fields, and an integer load may be a float that is only moved.
func addLayouts(params []device.Param, entry, ptx string) {
	place := "[" + entry + "_param_"
	for line := range strings.Lines(ptx) {
		if !strings.Contains(line, place) {
			continue
		}
		match := floatLoad.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		index, _ := strconv.Atoi(match[2]) // both are digits
		offset, _ := strconv.Atoi(cmp.Or(match[3], "0"))
		if index >= len(params) || params[index].Type != "" {
			continue
		}
		format := map[string]device.Format{"32": device.Float, "64": device.Double}[match[1]]
		layout := cmp.Or(params[index].Layout, &device.Layout{})
		layout.Numbers = append(layout.Numbers, device.Number{Offset: offset, Size: format.Size(), Format: format})
		params[index].Layout = layout
	}
}
