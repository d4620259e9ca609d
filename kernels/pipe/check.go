package pipe

import (
	"fmt"
	"math/bits"
)

// payloadInverse undoes payloadFactor, modulo 2^32.
const payloadInverse = 0x0E8B2F51

// wordNumber returns which word of all the packets has this payload. For an empty
// read it gives more than any queue holds.
func wordNumber(payload uint32) int { return int((payload - firstPayload) * payloadInverse) }

// packetID returns the number of the packet that has these words, if it is whole.
func packetID(packet []uint32) (id int, whole bool) {
	first := wordNumber(packet[0])
	for w, payload := range packet[1:] {
		if wordNumber(payload) != first+1+w {
			return 0, false
		}
	}
	// A division costs more than all the rest, for the smallest packet.
	if len(packet) == 1 {
		return first, true
	}
	return first / len(packet), first%len(packet) == 0
}

// checkDelivery makes sure that got holds each of its own number of packets once.
func checkDelivery(got []uint32, words int) error {
	count := len(got) / words
	seen := make(bitSet, (count+63)/64)
	for i := 0; i < count; {
		packet := got[i*words:][:words]
		id, whole := packetID(packet)
		switch {
		case whole && id < count:
		case packet[0] == empty:
			return fmt.Errorf("a packet was lost: read %d of %d found the queue empty", i, count)
		default:
			return fmt.Errorf("read %d is corrupt: no packet that was sent begins %#x", i, packet[:min(words, 4)])
		}
		// Most packets follow the one that was sent before them, and a run is far quicker to check.
		run := min(wordsInOrder(got[i*words:])/words, count-id)
		if again := seen.add(id, id+run); again >= 0 {
			return fmt.Errorf("packet %d arrived twice, the second time as read %d", again, i+again-id)
		}
		i += run
	}
	return nil
}

// wordsInOrder returns how many of the first words were sent one after another.
func wordsInOrder(got []uint32) int {
	next := got[0]
	for i, payload := range got {
		if payload != next {
			return i
		}
		next += payloadFactor
	}
	return len(got)
}

type bitSet []uint64

// add adds the numbers from first up to end. It returns the first that was there already, or else -1.
func (s bitSet) add(first, end int) int {
	for first < end {
		word, bit := first/64, first%64
		count := min(end-first, 64-bit)
		added := ^uint64(0) >> (64 - count) << bit
		if again := s[word] & added; again != 0 {
			return 64*word + bits.TrailingZeros64(again)
		}
		s[word] |= added
		first += count
	}
	return -1
}
