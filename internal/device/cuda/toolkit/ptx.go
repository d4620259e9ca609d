package toolkit

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
)

var (
	ptxComment = regexp.MustCompile(`//[^\n]*`)
	ptxEntry   = regexp.MustCompile(`\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?`)
	ptxParam   = regexp.MustCompile(`\.([bsuf])(\d+)\s[^\[]*(?:\[(\d+)\])?`)
)

// findEntry returns a kernel's name in PTX and its parameters. The driver tells
// their sizes only from CUDA 12.4 on, and never their types. A plain name also finds
// the one function that C++ mangled it into.
func findEntry(ptx, name string) (string, []device.Param, error) {
	var found [][]string
	for _, entry := range ptxEntry.FindAllStringSubmatch(ptxComment.ReplaceAllString(ptx, ""), -1) {
		if entry[1] == name {
			found = [][]string{entry}
			break
		}
		if strings.HasPrefix(entry[1], fmt.Sprintf("_Z%d%s", len(name), name)) {
			found = append(found, entry)
		}
	}
	if len(found) != 1 {
		return "", nil, device.ErrNoKernel
	}
	params := []device.Param{}
	for declaration := range strings.SplitSeq(found[0][2], ",") {
		if match := ptxParam.FindStringSubmatch(declaration); match != nil {
			params = append(params, parseParam(match[1], match[2], match[3]))
		}
	}
	return found[0][1], params, nil
}

func parseParam(class, bitsText, countText string) device.Param {
	bits, _ := strconv.Atoi(bitsText) // both are digits
	count, _ := strconv.Atoi(cmp.Or(countText, "1"))
	param := device.Param{Kind: device.ParamScalar, Size: bits / 8 * count}
	switch {
	case class == "f":
		param.Type = map[int]string{16: "half", 32: "float", 64: "double"}[bits]
	case param.Size == 8:
		param.Kind = device.ParamWord
	case class != "b":
		param.Type = map[int]string{8: "char", 16: "short", 32: "int"}[bits]
	}
	return param
}
