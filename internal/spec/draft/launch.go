package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
)

// A shape is a launch as a spec writes it.
type shape struct {
	perBlock bool     // extent counts blocks, and not threads
	extent   []string // an expression for each dimension
}

func (s shape) line() string {
	key := "threads"
	if s.perBlock {
		key = "grid"
	}
	return key + " = " + tomlfile.QuoteList(s.extent)
}

// blockChoices are the sides of a block to try.
func blockChoices(s shape) []int { return [][]int{{64, 128, 256}, {8, 16}, {4, 8}}[len(s.extent)-1] }

const (
	blockID  = `blockIdx\.D|get_group_id\(N\)`
	globalID = `get_global_id\(N\)|(threadIdx\.D\+)?(blockIdx\.D\*[\w.]+|[\w.]+\*blockIdx\.D)(\+threadIdx\.D)?`
)

// idPattern matches a whole expression that is an id along one dimension.
func idPattern(id, suffix string, dim int) *regexp.Regexp {
	id = strings.NewReplacer("D", "xyz"[dim:dim+1], "N", strconv.Itoa(dim)).Replace(id)
	return regexp.MustCompile(`^(\(\w+\))?\(*(` + id + `)\)*` + suffix + `$`)
}

// idDims is the number of dimensions in which the kernel asks for an id.
func (t tokens) idDims() int {
	dims := 1
	for dim, name := range []string{"x", "y", "z"} {
		if regexp.MustCompile(fmt.Sprintf(`(block|thread)Idx\.%s|get_(global|group)_id\(%d`, name, dim)).MatchString(t.String()) {
			dims = dim + 1
		}
	}
	return dims
}

// launchShape guesses a launch from what the kernel compares its ids with. Axes gives an expression
// for each name that is a size, and sizes lists the axes.
func (t tokens) launchShape(axes map[string]string, sizes []string) shape {
	dims := min(t.idDims(), len(sizes))
	s := shape{extent: make([]string, dims)}
	for dim := range dims {
		if bound, found := t.boundOfID(idPattern(globalID, "", dim), axes); found {
			s.extent[dim] = bound
		} else if bound, _ := t.boundOfID(idPattern(globalID, `(/32|>>5|/warpSize|/WARP_SIZE)`, dim), axes); bound != "" {
			s.extent[dim] = bound + " * 32"
		} else if bound, found := t.boundOfID(idPattern(blockID, "", dim), axes); found && dims == 1 && len(sizes) > 1 {
			s.perBlock, s.extent[dim] = true, bound
		}
	}
	unused := slices.DeleteFunc(slices.Clone(sizes), func(size string) bool { return slices.Contains(s.extent, size) })
	for dim := range s.extent {
		switch {
		case s.extent[dim] != "":
		case dims == 1 && !s.perBlock:
			s.extent[dim] = usualCount(sizes)
		case len(unused) == 0: // a square's other side
			s.extent[dim] = sizes[0]
		default:
			s.extent[dim], unused = unused[0], unused[1:]
		}
	}
	return s
}

// boundOfID finds a variable that holds an id, and returns the product of sizes that it is compared with, if any.
func (t tokens) boundOfID(id *regexp.Regexp, axes map[string]string) (bound string, found bool) {
	for _, a := range t.assignments() {
		if a.variable() == "" || !id.MatchString(a.value.String()) {
			continue
		}
		found = true
		if bound = t.boundOf(a.variable(), axes); bound != "" {
			break
		}
	}
	return bound, found
}

// boundOf returns the product of sizes that a variable is compared with, if any.
func (t tokens) boundOf(variable string, axes map[string]string) string {
	for i, word := range t {
		if word == variable && slices.Contains([]string{"<", ">="}, t.at(i+1)) {
			rest := t[i+2:]
			if bound := productOfSizes(rest[:rest.end(";", "&&", "||", "?", ",", "-")], axes); bound != "" {
				return bound
			}
		}
	}
	return ""
}

// productOfSizes rewrites rows * cols with the axes' names. It returns "" for any other expression.
func productOfSizes(expression tokens, axes map[string]string) string {
	var factors []string
	for i, word := range expression {
		switch {
		case i%2 == 0 && axes[word] != "":
			factors = append(factors, axes[word])
		case i%2 == 0 || word != "*":
			return ""
		}
	}
	return strings.Join(factors, " * ")
}

var (
	requiredBlock = regexp.MustCompile(`reqd_work_group_size\((\w+),(\w+),`)
	blockOffset   = regexp.MustCompile(`blockIdx\.\w\*blockDim\.\w|blockDim\.\w\*blockIdx\.\w`) // which is OpenCL's global id
	asksForBlock  = regexp.MustCompile(`blockDim|get_local_size`)
	sharedArray   = regexp.MustCompile(`(?:__shared__|local)\w+\[(\w+)\](?:\[(\w+)(?:\+1)?\])?;`)
)

// fixedBlock returns the block that a kernel is written for, if it seems to take only one. It says
// so, or it has shared memory of that size and never asks for the block's.
func (c code) fixedBlock(dims int) (block []string) {
	match := requiredBlock.FindStringSubmatch(c.head.String())
	if body := c.body.String(); match == nil && !asksForBlock.MatchString(blockOffset.ReplaceAllString(body, "")) {
		match = sharedArray.FindStringSubmatch(body)
	}
	if match == nil || dims > 2 || dims == 1 && match[2] != "" && match[2] != "1" {
		return nil
	}
	threads := 1
	for _, size := range match[1 : 1+dims] {
		if macro := regexp.MustCompile(`\b` + size + `\s*[= ]\s*\(?(\d+)\)?\s*[;\n]`).FindStringSubmatch(c.all); macro != nil && identifier.MatchString(size) {
			size = macro[1]
		}
		n, _ := strconv.Atoi(size) // 0 if it is no number
		block, threads = append(block, size), threads*n
	}
	const fewest, most = 64, 1024 // a smaller array has one entry for each warp
	if threads < fewest || threads > most || threads&(threads-1) != 0 {
		return nil
	}
	return block
}

// hostLaunch returns the first launch of a kernel in the file's own code, after the
// declarations of the names that it uses.
func (c code) hostLaunch(kernel string) (lines []string) {
	at := regexp.MustCompile(`\b` + regexp.QuoteMeta(kernel) + `\s*(?:<[^;(){}]*>\s*)?<<<([^;]*?)>>>`).FindStringSubmatchIndex(c.all)
	if at == nil {
		return nil
	}
	const most = 4
	for _, name := range tokenize(c.all[at[2]:at[3]]) {
		if !identifier.MatchString(name) {
			continue
		}
		declaration := regexp.MustCompile(`\b(?:dim3|int|unsigned|auto|size_t)\s+` + regexp.QuoteMeta(name) + `\s*[=({][^;]*`)
		if found := declaration.FindAllString(c.all[:at[0]], -1); found != nil && len(lines) < most && !slices.Contains(lines, found[len(found)-1]) {
			lines = append(lines, found[len(found)-1])
		}
	}
	return append(lines, c.all[at[0]:at[1]])
}
