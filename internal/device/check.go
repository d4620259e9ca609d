package device

import (
	"errors"
	"fmt"
)

// CheckBounds returns an error unless r is within a buffer of the given size.
func (r Region) CheckBounds(bufferSize int64) error {
	if r.Offset < 0 || r.Size <= 0 || r.Size > bufferSize-r.Offset {
		return fmt.Errorf("a region of %d bytes at offset %d is not part of its buffer of %d bytes", r.Size, r.Offset, bufferSize)
	}
	return nil
}

// Check returns an error unless the two sides are of one size and apart.
func (c Copy) Check() error {
	if c.Dst.Size != c.Src.Size {
		return fmt.Errorf("cannot copy %d bytes to a region of %d", c.Src.Size, c.Dst.Size)
	}
	_, toHost := c.Dst.Buffer.(HostBuffer)
	_, fromHost := c.Src.Buffer.(HostBuffer)
	switch {
	case toHost && fromHost:
		return errors.New("neither side of the copy is on the device")
	case toHost || fromHost:
		return nil
	case c.Dst.Buffer == c.Src.Buffer && max(c.Dst.Offset, c.Src.Offset) < min(c.Dst.Offset, c.Src.Offset)+c.Src.Size:
		return errors.New("the two sides of the copy overlap")
	}
	return nil
}

// Check returns an error unless the region is of whole words.
func (f Fill) Check() error {
	if f.Dst.Offset%4 != 0 || f.Dst.Size%4 != 0 {
		return fmt.Errorf("cannot fill %d bytes at offset %d: both must be multiples of 4", f.Dst.Size, f.Dst.Offset)
	}
	return nil
}

// Check returns an error unless the grid and the block have a possible shape.
func (l Launch) Check() error {
	if l.Dims < 1 || l.Dims > 3 {
		return fmt.Errorf("a launch has 1 to 3 dimensions, not %d", l.Dims)
	}
	for side := range 3 {
		grid, block := l.Grid[side], l.Block[side]
		if grid < 1 || block < 1 || (side >= l.Dims && (grid != 1 || block != 1)) {
			return fmt.Errorf("grid %v of blocks %v is no shape in %d dimensions", l.Grid, l.Block, l.Dims)
		}
	}
	return nil
}
