package harness

import (
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/measure"
)

// checkVerified refuses a case that a kernel which does nothing would pass.
func (r *resolver) checkVerified() error {
	if r.point.unverified || len(r.buffers) == 0 {
		return nil
	}
	const mend = "or call Unverified on the sweep"
	for _, b := range r.resolved.Buffers {
		if b.Role == measure.InPlace && b.Verify == nil {
			return fmt.Errorf("nothing says what %s should hold: give it Equal, Near or Check, %s", b.Name, mend)
		}
	}
	for a := range r.buffers {
		if a.showsWork {
			return nil
		}
	}
	return fmt.Errorf("nothing checks that the kernel does anything: give it an output that must change, %s", mend)
}

// checkLanes refuses a race that verification would catch only by luck.
func checkLanes(steps []measure.Step) error {
	for i, first := range steps {
		for _, second := range steps[:i] {
			if first.Lane == second.Lane {
				continue
			}
			for _, v := range viewsOf(first) {
				overlaps := func(w measure.View) bool {
					return v.Buffer == w.Buffer && v.Offset < w.Offset+w.Size && w.Offset < v.Offset+v.Size
				}
				if v.Buffer.Role != measure.Input && slices.ContainsFunc(viewsOf(second), overlaps) {
					return fmt.Errorf("lanes %d and %d share elements of %s, and nothing orders them: give each a Slice of its own",
						second.Lane, first.Lane, v.Buffer.Name)
				}
			}
		}
	}
	return nil
}

// viewsOf returns the memory that a step is given, each part once.
func viewsOf(s measure.Step) (views []measure.View) {
	switch {
	case s.Copy != nil:
		return []measure.View{s.Copy.Dst, s.Copy.Src}
	case s.External != nil:
		return s.External.Buffers
	}
	for _, arg := range s.Launch.Args {
		if arg.View.Buffer != nil && !slices.Contains(views, arg.View) {
			views = append(views, arg.View)
		}
	}
	return views
}

// bytesMoved is the default for [Case.Bytes]: the device's memory that each step is given.
func bytesMoved(steps []measure.Step) (bytes int64) {
	for _, s := range steps {
		for _, v := range viewsOf(s) {
			switch {
			case v.Buffer.Space == measure.Pageable, v.Buffer.Space == measure.Pinned:
			case v.Buffer.Role == measure.InPlace && s.Copy == nil:
				bytes += 2 * v.Size
			default:
				bytes += v.Size
			}
		}
	}
	return bytes
}
