package npy

import (
	"encoding/binary"
	"fmt"
)

// HeaderSize is the length of every header that [Header] returns, so that one can replace another.
const HeaderSize = 128

// Header returns what stands before an array's data in a .npy file. The shape has at most four sizes.
func Header(t Descr, shape ...int) []byte {
	var sizes []byte
	for _, size := range shape {
		sizes = fmt.Append(sizes, size, ",")
	}
	const length = HeaderSize - len(magic) - 4
	text := fmt.Sprintf("{'descr': '<%c%d', 'fortran_order': False, 'shape': (%s)}", t.Kind, t.Size, sizes)
	return fmt.Appendf(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(length)), "%-*s\n", length-1, text)
}
