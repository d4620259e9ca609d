package sass

import (
	"maps"
	"slices"
)

// SourceFiles lists the files in a cubin's line information, the one that defines a kernel first.
// It returns nil if that kernel has none.
func SourceFiles(image []byte, kernel string) (files []string) {
	c, err := parse(image)
	if err != nil {
		return nil
	}
	symbol := c.functions[kernel]
	stack := rowAt(c.rows[symbol.Section], symbol.Value).stack()
	if stack == nil {
		return nil
	}
	own, others := stack[len(stack)-1].File.Path, map[string]bool{}
	for _, rows := range c.rows {
		for _, r := range rows {
			if r.frame.File != nil && r.frame.File.Path != own {
				others[r.frame.File.Path] = true
			}
		}
	}
	return append([]string{own}, slices.Sorted(maps.Keys(others))...)
}
