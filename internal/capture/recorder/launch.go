package recorder

import (
	"fmt"
	"path/filepath"
	"time"
)

// A Launch is one recorded launch: the library's launch.json.
type Launch struct {
	Folder string        `json:"-"`
	Time   time.Duration `json:"-"` // on the device; 0 if it is not known

	Device string `json:"device"` // its model
	Driver string `json:"driver"` // its version, where several runtimes may have one device
	// Either Threads or Grid is given. Block is empty if the runtime chose it.
	Threads     []int `json:"threads"`
	Grid        []int `json:"grid"`
	Block       []int `json:"block"`
	Offset      []int `json:"offset"` // the first thread's global id
	Cluster     []int `json:"cluster"`
	Cooperative bool  `json:"cooperative"`
	Shared      int   `json:"shared"` // bytes of dynamic shared memory

	Code   Code     `json:"code"`
	Params []Param  `json:"params"`
	Memory []Memory `json:"memory"`

	CUDA
}

// Code is what a launch ran. A digest is that of km_save_code, and 0 stands for none.
type Code struct {
	Binary  uint64      `json:"binary"`
	Sources []uint64    `json:"sources"` // several, if they were linked
	Headers [][2]uint64 `json:"headers"` // the name and the text of those that were given in memory
	Options string      `json:"options"` // for the compiler, as one line
	Folder  string      `json:"folder"`  // the program's working directory when it built the source
}

// A Param is the value of one parameter. Name and Type are empty unless the runtime tells them.
type Param struct {
	Name     string    `json:"name"`
	Type     string    `json:"type"`
	Bytes    []byte    `json:"bytes"`
	Pointers []Pointer `json:"pointers"` // within Bytes
	Local    int       `json:"local"`    // bytes of OpenCL's local memory, in place of Bytes
	Sampler  *Sampler  `json:"sampler"`  // likewise
	// Variable, if set, is that of a module which takes the value in place of a parameter.
	Variable string `json:"-"`
}

// A Pointer is 8 bytes of a parameter that point into an allocation.
type Pointer struct {
	At     int   `json:"at"`     // in the parameter's bytes
	Memory int   `json:"memory"` // an index of [Launch.Memory]
	Offset int64 `json:"offset"` // in bytes
	Size   int64 `json:"size"`   // of the part that it may reach, as of a sub-buffer; 0 for all the rest

	TensorMap *TensorMap `json:"tensor_map"` // if it is the start of one that the driver made
}

// Memory is one allocation that a launch could reach.
type Memory struct {
	Size     int64  `json:"size"`
	Changed  bool   `json:"changed"`  // by the launch
	Variable string `json:"variable"` // its name, if it is a module's variable
	Constant bool   `json:"constant"`
	Image    *Image `json:"image"`   // if it is one of OpenCL's
	Address  int64  `json:"address"` // in the program, if it is CUDA's
	Slack    int64  `json:"slack"`   // so many of its bytes may be an allocator's, and no part of the program's array
	Managed  bool   `json:"managed"`
}

// An Image has its format in OpenCL's own constants.
type Image struct {
	Dims  int    `json:"dims"`
	Sizes [3]int `json:"sizes"`
	Order uint32 `json:"order"`
	Type  uint32 `json:"type"`
}

// A Sampler has its modes in OpenCL's own constants.
type Sampler struct {
	Normalized uint32 `json:"normalized"`
	Addressing uint32 `json:"addressing"`
	Filter     uint32 `json:"filter"`
}

// Before returns the file with an allocation's bytes as the launch found them.
func (l *Launch) Before(memory int) string {
	return filepath.Join(l.Folder, fmt.Sprintf("%d.before", memory))
}

// After returns the file with an allocation's bytes as the launch left them.
func (l *Launch) After(memory int) string {
	if !l.Memory[memory].Changed {
		return l.Before(memory)
	}
	return filepath.Join(l.Folder, fmt.Sprintf("%d.after", memory))
}
