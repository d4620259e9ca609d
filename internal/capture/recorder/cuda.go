package recorder

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device/cuda"
)

// CUDA is what only a CUDA launch has.
type CUDA struct {
	// Variables are those of its module that were not, or did not stay, as they had been loaded.
	Variables []Variable `json:"variables"`
	// InGraph says that its memory is as its graph left it, both before and after.
	InGraph bool `json:"in_graph"`
	// Joined asks for allocations that lie end to end to be replayed as one.
	Joined bool `json:"-"`

	// These are no proof that it cannot be replayed, but they are the likely cause if it cannot.
	HoldsPointers   bool `json:"holds_pointers"`    // an array has an address in it
	TakesTexture    bool `json:"takes_texture"`     // an argument has the value of a texture or a surface
	TakesHostMemory bool `json:"takes_host_memory"` // a struct has an address in the host's pinned memory
	InPool          bool `json:"in_pool"`           // only parts of an allocation were kept
}

// A Variable is a __constant__ or __device__ one.
type Variable struct {
	Symbol   string    `json:"symbol"`
	Memory   int       `json:"memory"` // an index of [Launch.Memory]
	Constant bool      `json:"constant"`
	Pointers []Pointer `json:"pointers"`
}

// A TensorMap has what cuTensorMapEncodeTiled was given, in CUDA's own constants.
type TensorMap struct {
	Type           int32 `json:"type"`
	Interleave     int   `json:"interleave"`
	Swizzle        int   `json:"swizzle"`
	Promotion      int   `json:"promotion"`
	Fill           int   `json:"fill"`
	Dims           []int `json:"dims"`
	Strides        []int `json:"strides"`
	Box            []int `json:"box"`
	ElementStrides []int `json:"element_strides"`
}

// cudaEnvironment has the driver load the library, and tells that where CUPTI is.
func (s *Session) cudaEnvironment() []string {
	paths, otherwise := cuda.CUPTIPaths()
	return []string{
		"CUDA_INJECTION64_PATH=" + s.library,
		"KERNMETER_CAPTURE_CUPTI=" + strings.Join(paths, "\n"),
		"KERNMETER_CAPTURE_NO_CUPTI=" + otherwise.Error(),
	}
}

// Regrouped returns the launch with one allocation for each group of its own, which are laid end to
// end. Any that is in no group must have no pointer to it.
func (l *Launch) Regrouped(groups [][]int) (_ *Launch, err error) {
	next := *l
	if next.Folder, err = os.MkdirTemp(l.Folder, "regrouped-"); err != nil {
		return nil, err
	}
	next.Memory = make([]Memory, len(groups))
	starts := make([]Pointer, len(l.Memory)) // where each allocation has gone
	for index, group := range groups {
		whole := &next.Memory[index]
		*whole = l.Memory[group[0]]
		whole.Size, whole.Slack = 0, 0
		var before, after []string
		for _, part := range group {
			starts[part] = Pointer{Memory: index, Offset: whole.Size}
			whole.Size += l.Memory[part].Size
			whole.Slack += l.Memory[part].Slack
			whole.Changed = whole.Changed || l.Memory[part].Changed
			before, after = append(before, l.Before(part)), append(after, l.After(part))
		}
		if err = concatenate(next.Before(index), before); err == nil && whole.Changed {
			err = concatenate(next.After(index), after)
		}
		if err != nil {
			return nil, err
		}
	}
	next.Params = slices.Clone(l.Params)
	for i := range next.Params {
		pointers := slices.Clone(next.Params[i].Pointers)
		for j, p := range pointers {
			pointers[j].Memory, pointers[j].Offset = starts[p.Memory].Memory, starts[p.Memory].Offset+p.Offset
		}
		next.Params[i].Pointers = pointers
	}
	return &next, nil
}

func concatenate(path string, parts []string) error {
	if len(parts) == 1 && os.Link(parts[0], path) == nil {
		return nil
	}
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for _, part := range parts {
		from, err := os.Open(part)
		if err == nil {
			_, err = io.Copy(to, from)
			err = errors.Join(err, from.Close())
		}
		if err != nil {
			return errors.Join(err, to.Close())
		}
	}
	return to.Close()
}
