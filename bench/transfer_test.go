package bench

import (
	"testing"

	"github.com/kernmeter/kernmeter/harness"
	"github.com/kernmeter/kernmeter/kernels/halve"
)

func memoryAxis() *harness.Values[string] { return choice("mem", "pageable", "pinned") }

// onHost moves an array to the kind of host memory that the mem axis names.
func onHost(mem string, a *harness.Array[int32]) *harness.Array[int32] {
	if mem == "pinned" {
		return a.Pinned()
	}
	return a.Pageable()
}

func BenchmarkTransfer(b *testing.B) {
	dir, mem, n := choice("dir", "upload", "download", "both"), memoryAxis(), sizeAxis()
	canOverlap := func(p harness.Point) bool { return dir.At(p) != "both" || mem.At(p) == "pinned" }
	harness.Sweep(b, dir, mem, n).WithoutCacheAxis().Where(canOverlap).Run(func(p harness.Point) harness.Case {
		if p.Device().API == harness.Host {
			p.Skipf("the host has no other memory to transfer to")
		}
		data := randomData(p, n.At(p))
		upload := harness.Copy(harness.Out(data), onHost(mem.At(p), harness.In(data)))
		download := harness.Copy(onHost(mem.At(p), harness.Out(data)), harness.In(data))
		switch dir.At(p) {
		case "upload":
			return upload
		case "download":
			return download
		}
		// No round trip can be quicker. The bytes are those of one direction, as for that.
		return harness.Sequence(upload, download.Lane(1)).Elapsed().Bytes(4 * n.At(p))
	})
}

// With pinned memory a round trip goes in chunks, each in the next of three lanes,
// so that an upload, a halving and a download overlap. The first upload and the last
// download overlap with nothing, so chunks are many; but each call costs microseconds.
const (
	roundTripLanes = 3
	maxChunks      = 32
	minChunk       = 1 << 18
	roundTripBlock = 256
)

// BenchmarkRoundTrip is the whole of the halving program: is the device worth the trip?
func BenchmarkRoundTrip(b *testing.B) {
	mem, n := memoryAxis(), harness.Axis("n", gpuSizes()...)
	if testing.Short() {
		n = sizeAxis()
	}
	// The host keeps up with a GPU's sizes, where it has memory to spare for the six
	// copies of the data that the harness holds.
	affordable := func(p harness.Point) bool {
		d := p.Device()
		return d.GPU || n.Replaced(p) || n.At(p) <= largestOnCPU || d.API == harness.Host && 6*4*int64(n.At(p)) <= d.Memory/20
	}
	harness.Sweep(b, mem, n).WithoutCacheAxis().Where(affordable).Run(func(p harness.Point) harness.Case {
		return roundTrip(p, mem.At(p), n.At(p)).Elapsed().Bytes(4 * n.At(p))
	})
}

func roundTrip(p harness.Point, mem string, n int) harness.Case {
	isHost := p.Device().API == harness.Host
	if isHost && mem == "pinned" {
		p.Skipf("the host has no other memory to transfer to")
	}
	data, want := halve.Data(p, n)
	in, out := harness.In(data), harness.Out(want)
	if isHost {
		return halve.Launch(p, "tuned", in, out, n, roundTripBlock)
	}
	in, out = onHost(mem, in), onHost(mem, out)
	deviceIn, deviceOut := harness.Blank[int32](n), harness.Blank[int32](n)
	chunk := n
	if mem == "pinned" {
		chunk = (n/maxChunks/minChunk + 1) * minChunk
	}
	var chunks []harness.Case
	for lo := 0; lo < n; lo += chunk {
		hi := min(lo+chunk, n)
		chunks = append(chunks, harness.Sequence(
			harness.Copy(deviceIn.Slice(lo, hi), in.Slice(lo, hi)),
			halve.Launch(p, "tuned", deviceIn.Slice(lo, hi), deviceOut.Slice(lo, hi), hi-lo, roundTripBlock),
			harness.Copy(out.Slice(lo, hi), deviceOut.Slice(lo, hi)),
		).Lane(len(chunks)%roundTripLanes))
	}
	return harness.Sequence(chunks...)
}
