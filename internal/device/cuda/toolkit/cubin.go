package toolkit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/kernmeter/kernmeter/internal/device"
)

var le = binary.LittleEndian

// describeMachineCode finds a kernel in a .cubin or .fatbin file. The driver tells the
// same only from CUDA 12.4 on, and only with a card.
func describeMachineCode(source device.Source, target device.Target) (device.Binary, error) {
	image := []byte(source.Text)
	entries, err := entriesOf(image, target.Arch)
	if errors.Is(err, errNoCode) {
		return device.Binary{}, fmt.Errorf("%s: %w", source.File, err)
	}
	if err != nil {
		return device.Binary{}, fmt.Errorf("%s is no cubin or fat binary, or is cut short: %w", source.File, err)
	}
	found, err := findEntry(entries, source.Kernel, source, nil)
	addTypes(found.params, found.name, "")
	return device.Binary{Image: image, Entry: found.name, Params: found.params, Code: codeDigest(image, found.name)}, err
}

const fatMagic = 0xBA55ED50

func entriesOf(image []byte, arch string) ([]entry, error) {
	if len(image) < 16 || le.Uint32(image) != fatMagic {
		return cubinEntries(image)
	}
	member, err := fatMember(image, arch)
	if err != nil || bytes.HasPrefix(member, []byte(elf.ELFMAG)) {
		entries, elfErr := cubinEntries(member)
		return entries, cmp.Or(err, elfErr)
	}
	return ptxEntries(string(member)), nil
}

// fatMember returns a fat binary's code that a card of an architecture would run.
func fatMember(image []byte, arch string) ([]byte, error) {
	const (
		headerBytes = 64
		withLZ4     = 0x2000
		withZstd    = 0x8000
		largest     = 1 << 30
	)
	start, size := uint64(le.Uint16(image[6:])), le.Uint64(image[8:])
	if start > uint64(len(image)) || size > uint64(len(image))-start {
		return nil, errors.New("it is shorter than its header says")
	}
	var header, payload []byte
	var held []string
	best := 0
	for rest := image[start:][:size]; len(rest) >= headerBytes; {
		start, size := uint64(le.Uint32(rest[4:])), le.Uint64(rest[8:])
		if start < headerBytes || start > uint64(len(rest)) || size > uint64(len(rest))-start {
			return nil, errors.New("a member is shorter than its header says")
		}
		name, rank := rankMember(rest, capabilityOf(arch))
		if held = append(held, name); rank > best {
			header, payload, best = rest, rest[start:][:size], rank
		}
		rest = rest[start+size:]
	}
	if header == nil && held != nil {
		return nil, fmt.Errorf("%w %s; it has %s", errNoCode, arch, strings.Join(held, ", "))
	}
	if header == nil || le.Uint64(header[56:]) > largest {
		return nil, errors.New("it has no member that can be read")
	}
	packed, whole := payload[:min(len(payload), int(le.Uint32(header[16:])))], make([]byte, le.Uint64(header[56:]))
	switch flags := le.Uint64(header[40:]); {
	case flags&withLZ4 != 0:
		_, err := lz4.UncompressBlock(packed, whole)
		return whole, err
	case flags&withZstd != 0:
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(largest))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		return decoder.DecodeAll(packed, whole[:0])
	}
	return payload, nil
}

var errNoCode = errors.New("it holds no code for")

// rankMember names a member of a fat binary, and ranks it as the driver does: machine code of the
// card's own major version first, then PTX, and of each the newest. One that the card cannot run gets 0.
func rankMember(header []byte, capability int) (name string, rank int) {
	const (
		kindPTX        = 1
		archSpecific   = 0x100000 // the suffix a
		familySpecific = 0x200000 // the suffix f
	)
	own, flags, isPTX := int(le.Uint32(header[28:])), le.Uint64(header[40:]), le.Uint16(header) == kindPTX
	name, rank = fmt.Sprint("sm_", own), 1000+own
	if isPTX {
		name, rank = virtual(name), own
	}
	runs := own <= capability && (own/10 == capability/10 || isPTX && flags&familySpecific == 0)
	if flags&archSpecific != 0 {
		name, runs = name+"a", own == capability
	}
	if !runs {
		return name, 0
	}
	return name, rank
}

// OpenCubin gets past the toolkit's version, which stands where ELF's own should.
func OpenCubin(image []byte) (*elf.File, error) {
	const versionAt = 20
	if image = bytes.Clone(image); len(image) >= versionAt+4 {
		le.PutUint32(image[versionAt:], uint32(elf.EV_CURRENT))
	}
	return elf.NewFile(bytes.NewReader(image))
}

func cubinEntries(image []byte) ([]entry, error) {
	file, err := OpenCubin(image)
	if err != nil {
		return nil, err
	}
	symbols, err := file.Symbols()
	var entries []entry
	for _, symbol := range symbols {
		const isKernel = 0x10
		if info := file.Section(".nv.info." + symbol.Name); info != nil && symbol.Other&isKernel != 0 {
			records, err := info.Data()
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry{symbol.Name, cubinParams(records)})
		}
	}
	return entries, err
}

// cubinParams reads the sizes of a kernel's parameters from its attributes.
func cubinParams(records []byte) []device.Param {
	const (
		sized      = 4    // the format of a record that has a length and then its value
		param      = 0x17 // the kind of one that describes a parameter
		largeParam = 0x45 // the same, where they take more than 4 KiB together
	)
	sizes := map[int]int{}
	for len(records) >= 4 {
		format, kind, length := records[0], records[1], 0
		if format == sized {
			length = min(int(le.Uint16(records[2:])), len(records)-4)
		}
		switch value := records[4:][:length]; {
		case length < 12:
		case kind == param:
			sizes[int(le.Uint16(value[4:]))] = int(le.Uint32(value[8:]) >> 18)
		case kind == largeParam:
			sizes[int(le.Uint16(value[4:]))] = int(le.Uint16(value[8:]))
		}
		records = records[4+length:]
	}
	params := make([]device.Param, len(sizes))
	for i := range params {
		params[i] = parseParam("b", "8", fmt.Sprint(sizes[i]))
	}
	return params
}

// codeDigest covers what an image does on the card, and not its notes of how it was made.
func codeDigest(image []byte, entry string) string {
	hash := sha256.New()
	name, params := Readable(entry) // an anonymous namespace is mangled anew each time
	fmt.Fprint(hash, name, params)
	file, err := OpenCubin(image)
	if err != nil {
		hash.Write(ptxComment.ReplaceAll(image, nil))
		return fmt.Sprintf("%.8x", hash.Sum(nil))
	}
	for _, section := range file.Sections {
		relocates := strings.HasPrefix(section.Name, ".rel") && !strings.Contains(section.Name, "debug") // which says whose address is taken
		if section.Flags&elf.SHF_ALLOC != 0 || relocates || strings.HasPrefix(section.Name, ".nv.info") {
			data, _ := section.Data() // shared memory has only a size
			fmt.Fprintf(hash, "%d %s", section.Size, data)
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}
