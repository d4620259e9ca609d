package halve

import (
	"embed"
	"fmt"
	"math"
	"slices"

	"github.com/kernmeter/kernmeter/harness"
)

//go:generate go run ../../internal/tools/genptx tiles.cu

//go:embed tiles.cu tiles.ptx
var tileSources embed.FS

// tileBlocks are the block sizes that tiles.ptx holds.
var tileBlocks = []int{32, 64, 128, 256, 512, 1024}

const (
	vectorBytes = 16
	maxVectors  = 4
	// A multiprocessor starts a block about this often, in seconds. A block must read
	// enough to keep the memory busy meanwhile, and minTileBytes where its speed is unknown.
	blockInterval = 80e-9
	minTileBytes  = 1024
	// The memory stays busy while this many seconds of its traffic are asked for at once.
	queueTime = 1e-6
)

// A tiling is how the tuned kernel divides its work on a GPU.
type tiling struct {
	vectors int // per thread
	blocks  int
	hint    cacheHint
	lead    int // how many tiles ahead a block prefetches
}

// A cacheHint is what a block tells the L2 cache, as in tiles.cu.
type cacheHint int

const (
	noHint            cacheHint = iota
	prefetchWithLoads           // it asks for a later block's tile
	prefetchAfterStores
	evictInput // its input is the first to go
)

func tilingFor(d harness.Device, n, block int, cold bool) tiling {
	resident := vectorBytes * d.Units * d.ThreadsPerUnit // the bytes in flight, at one vector per thread
	fits := 4*n <= maxVectors*resident
	leastTile := max(minTileBytes, int(d.PeakBandwidth/2*blockInterval)/d.Units)

	// In a long launch more than one vector only slows the memory. One that can be resident at
	// once reads all before it writes, and is quickest with a block for every other multiprocessor.
	s := tiling{vectors: 1}
	tile := func() int { return vectorBytes * s.vectors * block }
	for s.vectors < maxVectors && (tile() < leastTile || fits && 4*n > tile()*d.Units/2) {
		s.vectors *= 2
	}
	s.blocks = ceilDiv(4*n, tile())
	switch {
	case fits && cold:
		// New lines then replace the input's clean ones, so the reads do not wait for write-backs.
		// A hot input would be dropped before its next use.
		s.hint = evictInput
	case fits:
	case d.PeakBandwidth*queueTime <= float64(resident):
		// A little ahead puts the requests in better order. Further, and the cache drops tiles before use.
		s.hint, s.lead = prefetchWithLoads, resident/12/tile()
	default:
		// The threads cannot keep this memory busy, least of all in large blocks, which leave long gaps as they end.
		s.hint, s.lead = prefetchAfterStores, max(resident/2/tile(), 3*d.Units)
	}
	return s
}

func tunedOnGPU(d harness.Device, in, out harness.Memory, n, block int, cold bool) harness.Case {
	s := tilingFor(d, n, block, cold)
	launch := harness.Launch(Sources, fmt.Sprint("halve_tuned", s.vectors))
	switch {
	case d.API != harness.CUDA:
		launch = launch.Args(in, out, uint64(n))
	case n%(4*s.vectors*block) == 0 && slices.Contains(tileBlocks, block) && n/4 <= math.MaxUint32:
		launch = harness.Launch(tileSources, fmt.Sprintf("halve_tiles<%d, %d, %d>", block, s.vectors, s.hint)).
			Args(in, out, uint32(s.lead), uint32(max(s.blocks-s.lead, 0)))
	case s.hint == noHint, s.hint == evictInput:
		launch = launch.Args(in, out, uint64(n), uint32(s.blocks)) // past the end, so none is asked for
	default:
		launch = launch.Args(in, out, uint64(n), uint32(s.lead))
	}
	return launch.Grid(s.blocks).Block(block)
}
