package device

import (
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// MaxLanes keeps a mistaken lane number from making queues without end.
const MaxLanes = 16

// Check finds the mistakes in a batch that are the same on every back end.
func (b Batch) Check(info Info) error {
	for _, item := range b.Items {
		if item.Lane < 0 || item.Lane >= MaxLanes {
			return fmt.Errorf("lane %d is not between 0 and %d", item.Lane, MaxLanes-1)
		}
		if err := item.Command.check(info); err != nil {
			return err
		}
	}
	return nil
}

func (External) check(Info) error { return nil }

func (Call) check(Info) error { return nil }

// CheckBounds returns an error unless r is within a buffer of the given size.
func (r Region) CheckBounds(bufferSize int64) error {
	if r.Offset < 0 || r.Size <= 0 || r.Size > bufferSize-r.Offset {
		return fmt.Errorf("a region of %d bytes at offset %d is not part of its buffer of %d bytes", r.Size, r.Offset, bufferSize)
	}
	return nil
}

func (c Copy) check(Info) error {
	if c.Dst.Size != c.Src.Size {
		return fmt.Errorf("cannot copy %d bytes to a region of %d", c.Src.Size, c.Dst.Size)
	}
	dst, toHost := c.Dst.Buffer.(HostBuffer)
	src, fromHost := c.Src.Buffer.(HostBuffer)
	switch {
	case toHost && fromHost:
		return errors.New("neither end of the copy is on the device")
	case toHost:
		return c.Dst.CheckBounds(int64(len(dst.Bytes())))
	case fromHost:
		return c.Src.CheckBounds(int64(len(src.Bytes())))
	case c.Dst.Buffer == c.Src.Buffer && max(c.Dst.Offset, c.Src.Offset) < min(c.Dst.Offset, c.Src.Offset)+c.Src.Size:
		return errors.New("the copy's source and destination overlap")
	}
	return nil
}

func (f Fill) check(Info) error {
	if f.Dst.Offset%4 != 0 || f.Dst.Size%4 != 0 {
		return fmt.Errorf("cannot fill %d bytes at offset %d: both must be multiples of 4", f.Dst.Size, f.Dst.Offset)
	}
	return nil
}

func (l Launch) check(info Info) error {
	types := make([]ArgType, len(l.Args))
	for i, arg := range l.Args {
		types[i] = arg.argType()
	}
	return l.CheckFor(info, types)
}

// CheckFor is the one check of a launch: of its shape, of the device's limits and,
// unless Kernel is still nil, of that kernel's parameters and limits. Passing a limit
// is a [SkipError]. Args stand in for l.Args.
func (l Launch) CheckFor(info Info, args []ArgType) error {
	if err := l.checkShape(info); err != nil {
		return err
	}
	var shared int64
	for _, arg := range args {
		if arg.Kind == ParamShared {
			shared += arg.Size
		}
	}
	if l.Kernel != nil && shared <= info.MaxShared {
		if params, ok := l.Kernel.Params(); ok {
			inspector, _ := l.Kernel.(Inspector)
			if _, err := checkArgs(args, params, inspector, info.Traits); err != nil {
				return err
			}
		}
		threads := l.Block[0] * l.Block[1] * l.Block[2]
		usage, err := l.Kernel.Usage(threads, shared)
		switch {
		case err != nil:
			return err
		case usage.FixedBlock != [3]int{} && usage.FixedBlock != l.Block && !l.AutoBlock:
			return Skipf("the kernel requires blocks of %v threads", usage.FixedBlock)
		case usage.MaxBlock > 0 && threads > usage.MaxBlock:
			return Skipf("the block is past the limit of %d threads that the kernel has on this device", usage.MaxBlock)
		}
		shared = usage.Shared
	}
	if info.MaxShared > 0 && shared > info.MaxShared {
		return Skipf("shared memory is past this device's limit of %s per block", humanize.IBytes(uint64(info.MaxShared)))
	}
	return nil
}

// Warnings lists the arguments that pass [Launch.CheckFor], but look wrong.
func (l Launch) Warnings(info Info, args []ArgType) (warnings []string) {
	if params, ok := l.Kernel.Params(); ok {
		warnings, _ = checkArgs(args, params, nil, info.Traits)
	}
	return warnings
}

func (l Launch) checkShape(info Info) error {
	switch clustered := l.Cluster != [3]int{}; {
	case (l.Cooperative || clustered) && !info.Traits.GridGroups:
		return Skipf("only CUDA has cooperative launches and clusters")
	case (l.AutoBlock || l.Offset != [3]int{}) && !info.Traits.GlobalRanges:
		return Skipf("only OpenCL has global offsets, and blocks that the runtime chooses")
	case clustered && info.Before(90):
		return Skipf("clusters need compute capability 9.0")
	}
	threads := 1
	for dim, name := range "xyz" {
		grid, block := l.Grid[dim], l.Block[dim]
		switch maxBlock, maxGrid := info.MaxBlockDims[dim], info.MaxGrid[dim]; {
		case l.Dims < 1 || l.Dims > 3 || grid < 1 || block < 1 || dim >= l.Dims && (grid != 1 || block != 1):
			return fmt.Errorf("grid %v of blocks %v is no shape in %d dimensions", l.Grid, l.Block, l.Dims)
		case maxBlock > 0 && block > maxBlock:
			return Skipf("the block is past this device's limit of %d threads along %c", maxBlock, name)
		case maxGrid > 0 && int64(grid) > maxGrid:
			return Skipf("the grid is past this device's limit of %d blocks along %c", maxGrid, name)
		case grid > math.MaxInt/block/threads:
			return fmt.Errorf("grid %v of blocks %v has more threads than can be counted", l.Grid, l.Block)
		}
		threads *= grid * block
	}
	if l.Block[0]*l.Block[1]*l.Block[2] > info.MaxBlock {
		return Skipf("the block is past this device's limit of %d threads", info.MaxBlock)
	}
	return nil
}
