package pipe

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// forEachImpl runs a test on the ring and on native pipes.
func forEachImpl(t *testing.T, test func(t *testing.T, native bool)) {
	t.Run("ring", func(t *testing.T) { test(t, false) })
	t.Run("native", func(t *testing.T) { test(t, true) })
}

// TestNativePipesAreTested keeps CI from passing with every native test skipped.
func TestNativePipesAreTested(t *testing.T) {
	if !slices.Contains(strings.Split(os.Getenv("KERNMETER_REQUIRE"), ","), "pipes") {
		t.Skip("KERNMETER_REQUIRE does not name pipes")
	}
	output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^TestOnePacket$/native").CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: TestOnePacket/native") {
		t.Errorf("no device ran a native pipe: %v\n%s", err, output)
	}
}

// A producer sends 12345 through a pipe of 1,024 ints, and a consumer stores it, or -1
// if there is nothing.
func TestOnePacket(t *testing.T) {
	forEachImpl(t, func(t *testing.T, native bool) {
		sent := harness.Axis("sent", "one", "none")
		harness.Sweep(t, sent).WithoutCacheAxis().Run(func(p harness.Point) harness.Case {
			q := newQueue(p, Config{Native: native, PacketBytes: 4, Packets: 1024, Block: 1}, 0)
			if sent.At(p) == "none" {
				return q.read(harness.Out([]uint32{1<<32 - 1}), 1)
			}
			refused := harness.InOut([]uint32{0}).Equal([]uint32{0})
			return harness.Sequence(q.write(refused, 0, 1), q.read(harness.Out([]uint32{12345}), 1))
		})
	})
}

func TestEveryPacketArrives(t *testing.T) {
	forEachImpl(t, func(t *testing.T, native bool) {
		mode := harness.Axis("mode", "item", "group")
		shapes := []Config{
			{PacketBytes: 4, Packets: 1, Block: 64},
			{PacketBytes: 4, Packets: 1024, Block: 64},
			{PacketBytes: 4, Packets: 5001, Block: 32},
			{PacketBytes: 12, Packets: 777, Block: 7},
			{PacketBytes: 64, Packets: 300, Block: 64},
			{PacketBytes: 512, Packets: 33, Block: 16},
			{PacketBytes: 1024, Packets: 70, Block: 16},
		}
		shape := harness.Axis("shape", 1, 2, 3, 4, 5, 6, 7)
		harness.Sweep(t, mode, shape).WithoutCacheAxis().Run(func(p harness.Point) harness.Case {
			c := shapes[shape.At(p)-1]
			c.Native, c.Group = native, mode.At(p) == "group"
			return Case(p, c)
		})
	})
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	const packets, words = 100, 3
	for _, test := range []struct {
		name  string
		plant func(got []uint32)
		want  string
	}{
		{"none", func([]uint32) {}, ""},
		{"loss", func(got []uint32) { copy(got[30:], []uint32{empty, empty, empty}) }, "a packet was lost: read 10"},
		{"duplication", func(got []uint32) { copy(got[30:33], got[60:]) }, "packet 79 arrived twice, the second time as read 20"},
		{"a run past the last packet", func(got []uint32) { copy(got[123:], packetOf(packets, words)) }, "read 41 is corrupt"},
		{"a flipped bit", func(got []uint32) { got[32] ^= 1 << 17 }, "read 10 is corrupt"},
		{"two packets torn", func(got []uint32) { got[31], got[61] = got[61], got[31] }, "read 10 is corrupt"},
		{"a packet never sent", func(got []uint32) { copy(got[30:], packetOf(packets, words)) }, "read 10 is corrupt"},
		{"words out of step", func(got []uint32) { copy(got[30:], packetOf(0, 4)[1:]) }, "read 10 is corrupt"},
	} {
		// Any order will do. Runs are checked in another way than single packets.
		for _, inRuns := range []bool{false, true} {
			var got []uint32
			for read := range packets {
				id := packets - 1 - read
				if inRuns {
					id = (read + 59) % packets
				}
				got = append(got, packetOf(id, words)...)
			}
			test.plant(got)
			err := checkDelivery(got, words)
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("%s, in runs: %t: got %v, want %q", test.name, inRuns, err, test.want)
			}
		}
	}
}

func packetOf(id, words int) (packet []uint32) {
	for w := range words {
		packet = append(packet, uint32(id*words+w)*payloadFactor+firstPayload)
	}
	return packet
}

func TestEmptyIsNoPacket(t *testing.T) {
	if number := wordNumber(empty); number < maxBytes/4 {
		t.Errorf("an empty read looks like word %d of the packets", number)
	}
}
