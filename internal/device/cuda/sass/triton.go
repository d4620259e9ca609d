package sass

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
)

// Triton leaves inlined calls out of the line table, so the time in tl.sum would stay in its own
// library. They are in the comments of its PTX, and a second table gives each instruction's line there:
//
//	.loc 2 191 40 // standard.py:191:40 @[ softmax.py:10:31 ]
var (
	ptxLocation = regexp.MustCompile(`^\s*\.loc\s+\d+\s+(\d+)\s`)
	ptxCall     = regexp.MustCompile(`@\[ (.+?):(\d+)(?::\d+)? `)
)

// A ptxPlace is a source line that some PTX comes from, and the matches of ptxCall there.
type ptxPlace struct {
	line   int
	calls  [][]string
	caller *row // made of those
}

// placesOf returns the place of each line of PTX, from 1. It is nil before the first.
func placesOf(ptx string) []*ptxPlace {
	places := []*ptxPlace{nil}
	for line := range strings.Lines(ptx) {
		place := places[len(places)-1]
		if m := ptxLocation.FindStringSubmatch(line); m != nil {
			place = &ptxPlace{calls: ptxCall.FindAllStringSubmatch(line, -1)}
			place.line, _ = strconv.Atoi(m[1]) // only digits
		}
		places = append(places, place)
	}
	return places
}

// addCalls gives the rows that lack them the callers that the cubin's PTX names.
func (c *cubin) addCalls(ptx string) error {
	ptxRows, err := c.readLineTable(".nv_debug_line_sass")
	if err != nil {
		return err
	}
	places := placesOf(ptx)
	for index, rows := range c.rows {
		files := map[string]*device.LineFile{} // by their base names
		for _, r := range rows {
			if r.frame.File != nil {
				files[path.Base(r.frame.File.Path)] = r.frame.File
			}
		}
		var called []*row
		for address := uint64(0); int(index) < len(c.file.Sections) && address < c.file.Sections[index].Size; address += instructionBytes {
			r, inPTX := rowAt(rows, address), rowAt(ptxRows[index], address)
			if r == nil {
				called = append(called, &row{address: address})
				continue
			}
			caller := r.caller
			if inPTX != nil && caller == nil && uint(inPTX.frame.Line) < uint(len(places)) {
				caller = places[inPTX.frame.Line].callersOf(r.frame.Line, files)
			}
			if last := len(called) - 1; last < 0 || called[last].frame != r.frame || called[last].caller != caller {
				called = append(called, &row{address, r.frame, caller})
			}
		}
		c.rows[index] = called
	}
	return nil
}

// callersOf returns the calls that lead to a line, unless the two tables disagree on that line.
func (p *ptxPlace) callersOf(line int, files map[string]*device.LineFile) *row {
	if p == nil || p.line != line {
		return nil
	}
	for _, call := range slices.Backward(p.calls) {
		if file := files[path.Base(call[1])]; file != nil {
			p.caller = &row{frame: device.Frame{File: file}, caller: p.caller}
			p.caller.frame.Line, _ = strconv.Atoi(call[2]) // only digits
		}
	}
	p.calls = nil
	return p.caller
}
