package capture

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
)

// stretches returns short runs of bytes from all over an allocation's file. A file that cannot be read has
// none, and its draft will say why.
func stretches(file string, size int64) (all [][]byte) {
	const places, length, align = 257, 64, 8
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer f.Close()
	for i := range int64(places) {
		data := make([]byte, length)
		n, _ := f.ReadAt(data, size*i/places/align*align) // less, near the end
		all = append(all, data[:n])
	}
	return all
}

// A sample says how well a launch's data would show a wrong edit, in shares of its memory.
type sample struct {
	varied  float64 // is not one value over and over, after the launch
	changed float64 // changes by more than a little
}

func sampleLaunch(l *recorder.Launch) (all sample) {
	for memory, m := range l.Memory {
		s, weight := sampleMemory(l, memory), float64(m.Size)/float64(dataSize(l))
		all.varied, all.changed = all.varied+weight*s.varied, all.changed+weight*s.changed
	}
	return all
}

func sampleMemory(l *recorder.Launch, memory int) (s sample) {
	before, after := stretches(l.Before(memory), l.Memory[memory].Size), stretches(l.After(memory), l.Memory[memory].Size)
	for i, data := range after {
		if i < len(before) && changesMuch(before[i], data) {
			s.changed += 1 / float64(len(after))
		}
	}
	s.varied = variety(after)
	return s
}

// variety returns the share of stretches that are not one value over and over.
func variety(stretches [][]byte) (share float64) {
	const period = 8
	for _, data := range stretches {
		if len(data) > period && !bytes.Equal(data[:len(data)-period], data[period:]) {
			share += 1 / float64(len(stretches))
		}
	}
	return share
}

// changesMuch reports whether some word changes by about 1% as a float, or at all as a small integer.
func changesMuch(before, after []byte) bool {
	const smallInteger, percent = 1 << 23, 1 << 16
	for at := 0; at+wordSize <= min(len(before), len(after)); at += wordSize {
		a, b := binary.LittleEndian.Uint32(before[at:]), binary.LittleEndian.Uint32(after[at:])
		if a != b && (min(a, b) < smallInteger || max(a, b)-min(a, b) > percent) {
			return true
		}
	}
	return false
}

// holdsFloats reports whether bytes are plainly float32s: all of everyday sizes, and with more kinds of
// low byte than of high, which dark pixels do not have.
func holdsFloats(stretches [][]byte) bool {
	const leastKinds = 32
	low, high := map[byte]bool{}, map[byte]bool{}
	for _, data := range stretches {
		for at := 0; at+wordSize <= len(data); at += wordSize {
			size := math.Abs(float64(math.Float32frombits(binary.LittleEndian.Uint32(data[at:]))))
			if everyday := size > 1e-15 && size < 1e15; size != 0 && !everyday {
				return false
			}
			low[data[at]], high[data[at+wordSize-1]] = true, true
		}
	}
	return len(low) >= max(leastKinds, 4*len(high))
}
