package sass

import (
	"cmp"
	"debug/elf"
	"fmt"
	"maps"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
)

// A Count is how often a warp was seen at one instruction, for one reason.
type Count struct {
	Function string // a kernel, or a function that it calls
	Offset   uint64 // from the start of that
	Reason   string // as CUPTI names it, such as long_scoreboard
	Samples  int
}

// Evidence is what a card has told of one cubin's kernels.
type Evidence struct {
	Counts     []Count
	Accesses   []Access // may be missing
	AtomicLoad float64  // as in [device.LineRequest]
	TritonPTX  string   // empty unless Triton made the cubin
}

// A Recording is all that [Attribute] takes.
type Recording struct {
	Cubin []byte
	Evidence
}

// Attribute returns what the evidence says of each line of a cubin's functions.
func Attribute(image []byte, evidence Evidence) ([]device.LineSamples, error) {
	c, err := parse(image)
	if err == nil && evidence.TritonPTX != "" {
		err = c.addCalls(evidence.TritonPTX)
	}
	if err != nil {
		return nil, err
	}
	for _, count := range evidence.Counts {
		s, at, err := c.find(count.Function, count.Offset)
		if err != nil {
			return nil, err
		}
		s.samples = append(s.samples, sample{at, count.Reason, float64(count.Samples)})
	}
	for _, access := range evidence.Accesses {
		s, at, err := c.find(access.Function, access.Offset)
		if err != nil {
			return nil, err
		}
		s.wavefronts[at].add(access.Wavefronts)
		s.sectors[at].add(access.Sectors)
	}
	var lines []device.LineSamples
	for _, index := range slices.Sorted(maps.Keys(c.sections)) {
		lines = append(lines, c.sections[index].attribute(evidence.AtomicLoad)...)
	}
	return lines, nil
}

// find returns the section that a function is in, and the number there of one of its instructions.
func (c *cubin) find(function string, offset uint64) (s *section, at int, err error) {
	symbol, ok := c.functions[function]
	if !ok {
		return nil, 0, fmt.Errorf("the cubin has no function %s", function)
	}
	if c.sections[symbol.Section] == nil {
		if c.sections[symbol.Section], err = c.section(symbol.Section); err != nil {
			return nil, 0, err
		}
	}
	s = c.sections[symbol.Section]
	number := (symbol.Value + offset) / instructionBytes
	if number >= uint64(len(s.code)) {
		return nil, 0, fmt.Errorf("a sample lies past the end of %s", function)
	}
	return s, int(number), nil
}

// WithoutLines returns each function's samples, for code that has no line information.
func WithoutLines(counts []Count) []device.LineSamples {
	return lists.Map(lists.GroupBy(counts, func(c Count) string { return c.Function }), func(counts []Count) device.LineSamples {
		line := device.LineSamples{Function: counts[0].Function, Blamed: map[string]float64{}}
		for _, count := range counts {
			line.Raw += float64(count.Samples)
			line.Blamed[string(cmp.Or(stalls[count.Reason], record.StallOther))] += float64(count.Samples)
		}
		return line
	})
}

// A section is a kernel with the subroutines that are compiled into it.
type section struct {
	*flow
	kernel  string
	rows    []*row
	helpers []elf.Symbol // the subroutines without lines, such as the slow path of a division
	samples []sample

	wavefronts, sectors []Work // of each instruction
}

type sample struct {
	at     int
	reason string
	count  float64
}

func (c *cubin) section(index elf.SectionIndex) (*section, error) {
	text, err := c.file.Sections[index].Data()
	if err != nil {
		return nil, err
	}
	s := &section{flow: newFlow(text, c.capability), rows: c.rows[index]}
	s.wavefronts, s.sectors = make([]Work, len(s.code)), make([]Work, len(s.code))
	for _, symbol := range c.functions {
		switch {
		case symbol.Section != index:
		case symbol.Value == 0:
			s.kernel = symbol.Name
		case rowAt(s.rows, symbol.Value-1) == rowAt(s.rows, symbol.Value+symbol.Size-1): // the row before it only runs on
			s.helpers = append(s.helpers, symbol)
		}
	}
	return s, nil
}

// blame returns the samples at the instructions that cause them.
func (s *section) blame(atomicLoad float64) (charges []charge) {
	issued := make([]float64, len(s.code))
	for _, sample := range s.samples {
		if sample.reason == issuing {
			issued[sample.at] += sample.count
		}
	}
	s.estimateRuns(issued)
	for _, sample := range s.samples {
		s.divide(sample.at, s.causes(sample.at, sample.reason), sample.count, func(cause int, count float64) {
			charges = append(charges, charge{cause, stallOf(sample.reason, s.code[cause]), count})
		})
	}
	charges = chargeWaste(charges, s.wavefronts, record.StallShared)
	charges = chargeWaste(charges, s.sectors, record.StallQueue)
	return s.chargeAtomics(charges, atomicLoad)
}

func (s *section) attribute(atomicLoad float64) []device.LineSamples {
	firstLine := 0
	if len(s.rows) > 0 {
		firstLine = s.rows[0].frame.Line
	}
	var lines []device.LineSamples
	index := map[*row]int{}
	lineOf := func(r *row) *device.LineSamples {
		if _, known := index[r]; !known {
			index[r] = len(lines)
			lines = append(lines, device.LineSamples{Function: s.kernel, FirstLine: firstLine, Stack: r.stack(), Blamed: map[string]float64{}})
		}
		return &lines[index[r]]
	}
	for _, c := range s.blame(atomicLoad) {
		s.locate(c.at, c.samples, 0, func(r *row, count float64) { lineOf(r).Blamed[string(c.stall)] += count })
	}
	for _, sample := range s.samples {
		s.locate(sample.at, sample.count, 0, func(r *row, count float64) { lineOf(r).Raw += count })
	}
	return lines
}

// locate gives an instruction's samples to its row. Those of a helper go to the lines that call it.
func (s *section) locate(at int, samples float64, depth int, give func(r *row, samples float64)) {
	const deepest = 3
	address := uint64(at) * instructionBytes
	for _, helper := range s.helpers {
		if address-helper.Value >= helper.Size {
			continue
		}
		start := int(helper.Value / instructionBytes)
		if s.calls[start] == nil || depth == deepest {
			give(nil, samples)
		} else {
			s.divide(start, s.calls[start], samples, func(call int, samples float64) { s.locate(call, samples, depth+1, give) })
		}
		return
	}
	give(rowAt(s.rows, address), samples)
}
