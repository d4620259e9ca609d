// Package sass turns samples of a kernel's program counter into the cost of its source lines.
//
// A sample says where a warp waited, which is seldom where the wait was caused. So this package
// reads enough of NVIDIA's machine code, from Volta on, to follow each wait back to the instruction
// that it is for. It reads the cubin's line table too, with the calls that were inlined. It needs
// no card and no toolkit.
package sass

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
)

var le = binary.LittleEndian

// A cubin is a module's machine code and line table.
type cubin struct {
	file       *elf.File
	symbols    []elf.Symbol
	rows       map[elf.SectionIndex][]*row
	capability int // as 90 for sm_90
	functions  map[string]elf.Symbol
	sections   map[elf.SectionIndex]*section // those that have been decoded
}

// parse reads a cubin, which need not have line information.
func parse(image []byte) (*cubin, error) {
	file, err := toolkit.OpenCubin(image)
	if err != nil {
		return nil, fmt.Errorf("reading a cubin: %w", err)
	}
	c := &cubin{file: file, functions: map[string]elf.Symbol{}, sections: map[elf.SectionIndex]*section{}}
	if c.symbols, err = file.Symbols(); err != nil {
		return nil, fmt.Errorf("reading a cubin's symbols: %w", err)
	}
	if c.rows, err = c.readLineTable(".debug_line"); err != nil {
		return nil, fmt.Errorf("reading a cubin's line table: %w", err)
	}
	for _, symbol := range c.symbols {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && symbol.Section != elf.SHN_UNDEF && int(symbol.Section) < len(file.Sections) {
			c.functions[symbol.Name] = symbol
		}
	}
	c.capability = capabilityOf(image, file)
	return c, nil
}

// HasLines reports whether a cubin has a line table.
func HasLines(image []byte) bool {
	file, err := toolkit.OpenCubin(image)
	return err == nil && file.Section(".debug_line") != nil
}

// SameCode reports whether two builds of a kernel have the same instructions. Of PTX, which
// only the driver makes instructions of, it reports true.
func SameCode(a, b device.Binary) bool { return bytes.Equal(Code(a), Code(b)) }

// Code returns a kernel's instructions, or nil for PTX.
func Code(build device.Binary) (code []byte) {
	if file, err := toolkit.OpenCubin(build.Image); err == nil && file.Section(".text."+build.Entry) != nil {
		code, _ = file.Section(".text." + build.Entry).Data() // the driver would refuse one that is cut short
	}
	return code
}

// capabilityOf reads the ELF header's flags, whose layout changed with version 8 of the ABI.
func capabilityOf(image []byte, file *elf.File) int {
	const flagsAt = 48
	if file.ABIVersion >= 8 {
		return int(image[flagsAt+1])
	}
	return int(image[flagsAt])
}
