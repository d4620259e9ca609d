package pipe

import (
	"sync/atomic"

	"github.com/kernmeter/kernmeter/harness"
)

// As in packet.h.
const (
	payloadFactor = 0x9E3779B1
	firstPayload  = 12345
	empty         = 0xFFFFFFFF

	heldCounter    = 0
	writtenCounter = 64
	readCounter    = 128
	counterWords   = 192
)

// A hostRing is the queue of ring.cu, which explains it.
type hostRing struct {
	ring, counters          []uint32
	capacity, places, words uint32
}

func (r hostRing) write(refused []uint32, first, packets uint32) {
	if int32(atomic.AddUint32(&r.counters[heldCounter], packets)) > int32(r.capacity) {
		atomic.AddUint32(&r.counters[heldCounter], -packets)
		atomic.AddUint32(&refused[0], packets)
		return
	}
	parts := r.take(writtenCounter, packets)
	fillPackets(parts[0], first*r.words)
	fillPackets(parts[1], first*r.words+uint32(len(parts[0])))
}

// fillPackets writes the payloads of the words numbered from first.
func fillPackets(words []uint32, first uint32) {
	payload := first*payloadFactor + firstPayload
	for i := range words {
		words[i] = payload
		payload += payloadFactor
	}
}

func (r hostRing) read(out []uint32, first, packets uint32) {
	out = out[first*r.words:][:packets*r.words]
	if int32(atomic.AddUint32(&r.counters[heldCounter], -packets)) < 0 {
		atomic.AddUint32(&r.counters[heldCounter], packets)
		for i := range out {
			out[i] = empty
		}
		return
	}
	parts := r.take(readCounter, packets)
	copy(out[copy(out, parts[0]):], parts[1])
}

// take moves a counter on, and returns the words that it passed: up to the ring's
// end, and from its start.
func (r hostRing) take(counter int, packets uint32) [2][]uint32 {
	place := (atomic.AddUint32(&r.counters[counter], packets) - packets) & (r.places - 1)
	beforeEnd := min(packets, r.places-place)
	return [2][]uint32{r.ring[place*r.words:][:beforeEnd*r.words], r.ring[:(packets-beforeEnd)*r.words]}
}

func writeItemsOnHost(b harness.Blocks, ring, counters []uint32, capacity, places, words uint32, refused []uint32, first, _ uint32) {
	r := hostRing{ring, counters, capacity, places, words}
	for i, end := b.Threads(); i < end; i++ {
		r.write(refused, first+uint32(i), 1)
	}
}

func readItemsOnHost(b harness.Blocks, ring, counters []uint32, places, words uint32, out []uint32, _ uint32) {
	r := hostRing{ring: ring, counters: counters, places: places, words: words}
	for i, end := b.Threads(); i < end; i++ {
		r.read(out, uint32(i), 1)
	}
}

func writeGroupsOnHost(b harness.Blocks, ring, counters []uint32, capacity, places, words uint32, refused []uint32, first, count, share uint32) {
	r := hostRing{ring, counters, capacity, places, words}
	for group := b.First; group < b.End; group++ {
		start := uint32(group) * share
		r.write(refused, first+start, min(share, count-start))
	}
}

func readGroupsOnHost(b harness.Blocks, ring, counters []uint32, places, words uint32, out []uint32, count, share uint32) {
	r := hostRing{ring: ring, counters: counters, places: places, words: words}
	for group := b.First; group < b.End; group++ {
		start := uint32(group) * share
		r.read(out, start, min(share, count-start))
	}
}
