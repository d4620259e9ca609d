package sass

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"sort"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A row of the line table holds from its address up to the next row's.
type row struct {
	address uint64
	frame   device.Frame // the zero Frame ends a function
	caller  *row         // the call that was inlined, or nil
}

// rowAt returns the row of an address, or nil. Of the rows at one address, the last is the innermost.
func rowAt(rows []*row, address uint64) *row {
	after := sort.Search(len(rows), func(i int) bool { return rows[i].address > address })
	if after == 0 || rows[after-1].frame.File == nil {
		return nil
	}
	return rows[after-1]
}

// stack returns a row's line and the calls that lead to it.
func (r *row) stack() (frames []device.Frame) {
	for ; r != nil; r = r.caller {
		frames = append(frames, r.frame)
	}
	return frames
}

// readLineTable returns the rows of each section of code, by address. Package debug/dwarf cannot
// serve: it finds a table only through .debug_info, which -lineinfo does not write, and it skips
// NVIDIA's opcode for inlined calls.
func (c *cubin) readLineTable(name string) (map[elf.SectionIndex][]*row, error) {
	section := c.file.Section(name)
	if section == nil {
		return nil, nil
	}
	data, err := section.Data()
	if err != nil {
		return nil, err
	}
	t := &lineTable{cursor: cursor{data: data}, rows: map[elf.SectionIndex][]*row{}}
	if t.relocated, err = c.lineRelocations(name); err != nil {
		return nil, err
	}
	for t.at < len(data) && t.err == nil {
		t.readUnit()
	}
	for _, rows := range t.rows {
		// One function's end may be at the address of the next one's start.
		sort.SliceStable(rows, func(i, j int) bool {
			a, b := rows[i], rows[j]
			return a.address < b.address || a.address == b.address && a.frame.File == nil && b.frame.File != nil
		})
	}
	return t.rows, t.err
}

// lineRelocations returns what each address in the line table is relative to, by its offset there.
func (c *cubin) lineRelocations(table string) (map[int]elf.Symbol, error) {
	relocated := map[int]elf.Symbol{}
	for name, size := range map[string]int{".rel" + table: 16, ".rela" + table: 24} { //nolint:misspell // ELF's name
		section := c.file.Section(name)
		if section == nil {
			continue
		}
		entries, err := section.Data()
		if err != nil {
			return nil, err
		}
		for ; len(entries) >= size; entries = entries[size:] {
			index := int(elf.R_SYM64(le.Uint64(entries[8:]))) - 1 // Symbols leaves out the first
			if index < 0 || index >= len(c.symbols) {
				continue
			}
			symbol := c.symbols[index]
			if size > 16 {
				symbol.Value += le.Uint64(entries[16:])
			}
			relocated[int(le.Uint64(entries))] = symbol
		}
	}
	return relocated, nil
}

// A lineTable is the state of reading one, as section 6.2 of the DWARF standard has it.
type lineTable struct {
	cursor
	relocated map[int]elf.Symbol
	rows      map[elf.SectionIndex][]*row

	// From the unit's header.
	step, lineRange uint64
	lineBase        int
	operands        []byte // how many each standard opcode has
	files           []*device.LineFile

	sequence sequence
}

// A sequence is the rows of one function so far, and the registers for the next.
type sequence struct {
	numbered      []*row
	last          *row
	section       elf.SectionIndex
	address, file uint64
	line          int
	caller        *row
}

func (t *lineTable) readUnit() {
	end := int(le.Uint32(t.take(4))) + t.at
	version := le.Uint16(t.take(2))
	if t.err == nil && (version < 2 || version > 4) {
		t.err = fmt.Errorf("it has version %d of DWARF, and only 2 to 4 can be read", version)
	}
	program := int(le.Uint32(t.take(4))) + t.at
	t.step = uint64(t.byte())
	if version == 4 {
		t.byte() // operations per instruction
	}
	t.byte() // whether rows are statements
	t.lineBase, t.lineRange = int(int8(t.byte())), uint64(max(t.byte(), 1))
	t.operands = t.take(int(max(t.byte(), 1)) - 1)
	t.readFiles()
	t.sequence = sequence{file: 1, line: 1}
	for t.at = max(t.at, program); t.at < end && t.err == nil; {
		t.execute(t.byte())
	}
}

func (t *lineTable) readFiles() {
	folders := []string{""}
	for folder := t.text(); folder != ""; folder = t.text() {
		folders = append(folders, folder)
	}
	t.files = []*device.LineFile{{}} // the table of lines in PTX lists no file
	for name := t.text(); name != ""; name = t.text() {
		if folder := t.unsigned(); folder < uint64(len(folders)) && !path.IsAbs(name) {
			name = path.Join(folders[folder], name)
		}
		t.files = append(t.files, &device.LineFile{Path: name, Modified: int64(t.unsigned()), Size: int64(t.unsigned())})
	}
}

// DWARF's opcodes, standard and extended.
const (
	lineExtended       = 0
	lineCopy           = 1
	lineAdvanceAddress = 2
	lineAdvanceLine    = 3
	lineSetFile        = 4
	lineConstAdvance   = 8
	lineFixedAdvance   = 9

	lineEndSequence = 1
	lineSetAddress  = 2
	lineInlinedCall = 0x90 // NVIDIA's. Its first operand is the caller's row in the sequence, from 1.
)

func (t *lineTable) execute(opcode byte) {
	s, firstSpecial := &t.sequence, uint64(len(t.operands)+1)
	if special := uint64(opcode) - firstSpecial; uint64(opcode) >= firstSpecial {
		s.address += special / t.lineRange * t.step
		s.line += t.lineBase + int(special%t.lineRange)
		t.addRow()
		return
	}
	switch opcode {
	case lineExtended:
		t.executeExtended()
	case lineCopy:
		t.addRow()
	case lineAdvanceAddress:
		s.address += t.unsigned() * t.step
		t.addImpliedRow()
	case lineAdvanceLine:
		s.line += int(t.signed())
	case lineSetFile:
		s.file = t.unsigned()
	case lineConstAdvance:
		s.address += (255 - firstSpecial) / t.lineRange * t.step
	case lineFixedAdvance:
		s.address += uint64(le.Uint16(t.take(2)))
	default:
		for range t.operands[opcode-1] {
			t.unsigned()
		}
	}
}

func (t *lineTable) executeExtended() {
	s := &t.sequence
	length := int(min(t.unsigned(), uint64(len(t.data))))
	end := t.at + length
	switch t.byte() {
	case lineEndSequence:
		t.rows[s.section] = append(t.rows[s.section], &row{address: s.address})
		*s = sequence{file: 1, line: 1}
	case lineSetAddress:
		base := t.relocated[t.at]
		s.section, s.address = base.Section, base.Value+le.Uint64(t.take(8))
	case lineInlinedCall:
		s.caller = nil
		if number := t.unsigned(); number > 0 && number <= uint64(len(s.numbered)) {
			s.caller = s.numbered[number-1]
		}
	}
	t.at = max(t.at, end)
}

func (t *lineTable) addRow() {
	s := &t.sequence
	file := t.files[0]
	if s.file < uint64(len(t.files)) {
		file = t.files[s.file]
	}
	s.last = &row{s.address, device.Frame{File: file, Line: s.line}, s.caller}
	s.numbered, t.rows[s.section] = append(s.numbered, s.last), append(t.rows[s.section], s.last)
}

// addImpliedRow follows an advance of the address. Where only the caller changes, as between two
// calls of one intrinsic, ptxas sets the caller and the address but writes no row.
func (t *lineTable) addImpliedRow() {
	if s := &t.sequence; s.last != nil && s.last.caller != s.caller && !bytes.HasPrefix(t.rest(), []byte{lineCopy}) {
		s.last = &row{s.address, s.last.frame, s.caller}
		t.rows[s.section] = append(t.rows[s.section], s.last)
	}
}

// A cursor reads DWARF's encodings. Past the end it gives zeros, and has an error.
type cursor struct {
	data []byte
	at   int
	err  error
}

func (c *cursor) take(count int) []byte {
	if c.at+count > len(c.data) {
		c.at, c.err = len(c.data), errors.New("it is cut short")
		return make([]byte, count)
	}
	c.at += count
	return c.data[c.at-count : c.at]
}

func (c *cursor) byte() byte { return c.take(1)[0] }

func (c *cursor) rest() []byte { return c.data[min(c.at, len(c.data)):] }

func (c *cursor) text() string {
	text := c.take(max(bytes.IndexByte(c.rest(), 0), 0))
	c.byte()
	return string(text)
}

func (c *cursor) unsigned() uint64 {
	value, size := binary.Uvarint(c.rest())
	c.take(max(size, 1))
	return value
}

func (c *cursor) signed() int64 {
	start := c.at
	value := c.unsigned()
	unused := max(64-7*(c.at-start), 0)
	return int64(value<<unused) >> unused
}
