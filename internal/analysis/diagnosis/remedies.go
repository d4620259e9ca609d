package diagnosis

import "github.com/kernmeter/kernmeter/internal/counter"

// A remedy is a change that a diagnosis advises.
type remedy struct {
	advice string
	// signs are how the figures of a version that has made the change differ. Any one is enough.
	// They are causes and never symptoms: any slow version has a less busy resource.
	signs []sign
	// name says what such a version has, as in "fewer spills".
	name string
}

// A sign is a figure that has risen to at least factor times its value, or with a factor under 1, fallen to it.
type sign struct {
	unit   string
	factor float64
}

func rises(unit string) sign  { return sign{unit, 1.3} }
func falls(unit string) sign  { return sign{unit, 1 / 1.3} }
func halves(unit string) sign { return sign{unit, 0.5} }

func advise(advice, name string, signs ...sign) remedy { return remedy{advice, signs, name} }

// The launch's shape.
var (
	moreWork      = advise("give each launch more work, or fuse it with its neighbours", "")
	fewerBlocks   = advise("use fewer blocks that each do more", "fewer blocks", falls(counter.Blocks))
	moreBlocks    = advise("split the work into more blocks", "more blocks", rises(counter.Blocks))
	moreThreads   = advise("spread the work over more threads", "more threads", rises(threadsPerUnit))
	smallerBlocks = advise("use smaller blocks", "smaller blocks", falls(counter.Block))
	evenWork      = advise("share the work more evenly among the blocks", "")
	morePerThread = advise("give each thread 8 or more elements, and combine those in registers first", "more work for each thread", falls(counter.Warps))
	wholeWarps    = advise("make the block a multiple of 32 threads", "fuller warps", rises(counter.ActiveThreads))
)

func moreResident(advice string) remedy {
	return advise(advice, "higher occupancy", sign{counter.MaxOccupancy, 1.2})
}

// Memory.
var (
	fewerBytes    = advise("move fewer bytes, by smaller types, reuse or fusing kernels", "less traffic to memory", falls(counter.DRAMRead))
	fuse          = advise("fuse them into one kernel", "fewer stores", falls(counter.StoreSectors))
	readOnce      = advise("move each byte once, by keeping it in registers or shared memory, by fusing kernels, or by an order of blocks that finds it in the cache", "less traffic to memory", falls(counter.DRAMRead))
	widerLoads    = advise("keep more bytes in flight, by loads of 16 bytes or several independent ones per thread", "wider loads", rises(usedPerLoad))
	moreLoads     = advise("keep more bytes in flight, by several independent loads per thread", "more work for each thread", falls(counter.Warps))
	moreStages    = advise("keep more bytes in flight, by more stages of asynchronous copies", "more shared memory for stages", sign{counter.Shared, 1.2})
	fewerAccesses = advise("make fewer and wider accesses, of 16 bytes if they can be", "wider loads", rises(usedPerLoad))
	reuseInBlock  = advise("reuse data in shared memory or registers, by computing more results per block", "less traffic to L2", falls(counter.L2Bytes))
	largerTiles   = advise("use larger tiles, so that each value that is fetched serves more products", "larger tiles", falls(counter.Warps), falls(counter.L2Bytes))
	reuseLoads    = advise("load each value once and reuse it in registers, by computing more results per thread", "fewer loads", falls(counter.LoadSectors))
	moreReuse     = advise("compute a larger tile of results in each thread or warp, so that each loaded value serves many", "fewer loads", falls(counter.LoadSectors))
	reuseShared   = advise("reuse each value in registers, by computing more results per thread, or load 16 bytes at a time", "less use of shared memory", falls(counter.Wavefronts))
)

// Waste.
var (
	fewerGlobalAtomics = advise("combine more values within each block first, in registers or shared memory, or spread them over more addresses", "less contention", halves(atomicTime))
	fewerSharedAtomics = advise("combine values within each warp first, or give each warp a copy of its own", "less contention", halves(counter.AtomicWavefronts))
	fewerSpills        = advise("allow more registers, keep fewer values alive, and index arrays only by constants", "fewer spills", halves(counter.LocalSectors))
	fewerConflicts     = advise("pad each row by an element or swizzle the index, so that a warp's threads reach different banks", "fewer conflicts", halves(counter.Conflicts))
	sameBranches       = advise("group the work so that a warp's threads take the same branches and loop equally long", "fuller warps", rises(counter.ActiveThreads))
	fewerBarriers      = advise("share the work between barriers more evenly, or use fewer of them", "")
	independentWork    = advise("give each thread several independent chains of work, as by unrolling, or each block more warps", "larger blocks", rises(counter.Block))
)

func coalesce(a access) remedy {
	return advise("have neighbouring threads access neighbouring addresses, by another layout or order of the data, or through a tile in shared memory",
		"better coalesced "+a.name, halves(a.sectors))
}

// Arithmetic.
var (
	fasterProducts    = advise("use wgmma on Hopper, or tcgen05.mma on Blackwell, as cuBLAS, CUTLASS and Triton do", "faster matrix instructions", rises(counter.TensorRate))
	fullerProducts    = advise("use the largest shapes of the matrix instructions, and multiply no padding", "")
	overlapProducts   = advise("overlap the products with the other work, by warps that take turns or by more resident warps", "higher occupancy", rises(counter.Occupancy))
	feedProducts      = advise("keep the tensor cores fed across barriers, by more stages or by warps that take turns", "more shared memory for stages", sign{counter.Shared, 1.2})
	fuseWithProducts  = advise("fuse the op's other kernels into this one", "fewer kernels", falls(counter.Kernels))
	fewerProducts     = advise("do fewer products, or use a narrower type", "")
	halfToTensor      = advise("do less arithmetic, or move matrix products to the tensor cores", "")
	lessFP32          = advise("do less arithmetic, or move it to half precision, or matrix products to the tensor cores", "")
	lessFP64          = advise("use single precision where it will do, and look for constants that lack their f", "")
	fewerSpecial      = advise("call fewer: each division, root, exponential and conversion takes one, so multiply by reciprocals and move what repeats out of loops", "")
	fewerIntegers     = runFewer("run fewer of them, and move those that repeat out of loops")
	cheaperFunctions  = runFewer("divisions, remainders and exact functions such as powf and sinf take dozens each, so work them out once, divide by constants, or where less accuracy will do, use fast intrinsics such as __powf")
	fewerInstructions = runFewer("run fewer, by moving what repeats out of loops, unrolling, wider accesses or more results per thread")
)

func runFewer(advice string) remedy {
	return advise(advice, "fewer instructions", sign{counter.Instructions, 1 / 1.15})
}
