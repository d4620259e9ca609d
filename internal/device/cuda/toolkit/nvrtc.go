package toolkit

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/dl"
	"github.com/kernmeter/kernmeter/internal/kernelfile"
)

// A handle is an nvrtcProgram.
type handle = uintptr

type nvrtc struct {
	errorString func(r int32) string                                                               `c:"nvrtcGetErrorString"`
	archCount   func(count *int32) int32                                                           `c:"nvrtcGetNumSupportedArchs"`
	archs       func(archs *int32) int32                                                           `c:"nvrtcGetSupportedArchs"`
	create      func(program *handle, text, name string, headers int32, texts, names **byte) int32 `c:"nvrtcCreateProgram"`
	destroy     func(program *handle) int32                                                        `c:"nvrtcDestroyProgram"`
	addName     func(program handle, name string) int32                                            `c:"nvrtcAddNameExpression"`
	compile     func(program handle, count int32, options **byte) int32                            `c:"nvrtcCompileProgram"`
	loweredName func(program handle, name string, lowered **byte) int32                            `c:"nvrtcGetLoweredName"`

	logSize   func(program handle, size *int64) int32 `c:"nvrtcGetProgramLogSize"`
	log       func(program handle, into *byte) int32  `c:"nvrtcGetProgramLog"`
	ptxSize   func(program handle, size *int64) int32 `c:"nvrtcGetPTXSize"`
	ptx       func(program handle, into *byte) int32  `c:"nvrtcGetPTX"`
	cubinSize func(program handle, size *int64) int32 `c:"nvrtcGetCUBINSize"`
	cubin     func(program handle, into *byte) int32  `c:"nvrtcGetCUBIN"`
}

// CompilerVariable names an NVRTC library to use in place of the toolkit's.
const CompilerVariable = "KERNMETER_NVRTC"

// openNVRTC loads the NVRTC that [CompilerVariable] names, or else the toolkit's.
func openNVRTC(driver int) (*nvrtc, error) {
	open := func() (*dl.Library, error) { return Open("libnvrtc", driver) }
	if path := os.Getenv(CompilerVariable); path != "" {
		open = func() (*dl.Library, error) { return dl.Open(path) }
	}
	library, err := open()
	if err != nil {
		return nil, err
	}
	c := &nvrtc{}
	return c, library.BindAll(c)
}

func (c *nvrtc) check(call string, r int32) error {
	if r == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", call, c.errorString(r))
}

// target returns the architecture to compile for. Machine code loads on any
// driver of the compiler's major version, where its PTX may be too new; only a
// card that the compiler does not know gets PTX.
func (c *nvrtc) target(arch string) (string, error) {
	var count int32
	if err := c.check("nvrtcGetNumSupportedArchs", c.archCount(&count)); err != nil {
		return "", err
	}
	known := make([]int32, count)
	if err := c.check("nvrtcGetSupportedArchs", c.archs(&known[0])); err != nil {
		return "", err
	}
	number, _ := strconv.Atoi(strings.TrimPrefix(arch, "sm_")) // 0 for a virtual one
	if newest := int(slices.Max(known)); number > newest {
		return fmt.Sprintf("compute_%d", newest), nil
	}
	return arch, nil
}

// build returns a source's PTX, and its machine code unless arch is virtual. With no
// source.Kernel it compiles what the file instantiates itself.
func (c *nvrtc) build(source device.Source, arch string) (ptx string, binary device.Binary, err error) {
	if arch, err = c.target(arch); err != nil {
		return "", binary, err
	}
	options := slices.Concat(source.Options, toolkitIncludes())
	if !slices.ContainsFunc(options, func(o string) bool {
		return strings.HasPrefix(o, "-arch") || strings.HasPrefix(o, "--gpu-architecture")
	}) {
		options = append(options, "-arch="+arch)
	}
	folder, remove, err := kernelfile.Store(source.Headers)
	if err != nil {
		return "", binary, err
	}
	defer remove()
	if folder != "" {
		options = slices.Insert(options, 0, "-I"+folder)
	}
	var names, texts []string
	for name, text := range standardHeaders {
		names, texts = append(names, name), append(texts, text)
	}
	var program handle
	if err := c.check("nvrtcCreateProgram", c.create(&program, source.Text, source.File, int32(len(names)), cStrings(texts), cStrings(names))); err != nil {
		return "", binary, err
	}
	defer func() { err = errors.Join(err, c.check("nvrtcDestroyProgram", c.destroy(&program))) }()
	if source.Kernel != "" {
		if err := c.check("nvrtcAddNameExpression", c.addName(program, source.Kernel)); err != nil {
			return "", binary, err
		}
	}
	if err := c.check("compiling "+source.File, c.compile(program, int32(len(options)), cStrings(options))); err != nil {
		log, logErr := c.fetch(program, c.logSize, c.log)
		text := strings.TrimSpace(unix.ByteSliceToString(log))
		if folder != "" {
			dir, _ := path.Split(source.File)
			text = strings.ReplaceAll(text, folder+"/", dir)
		}
		return "", binary, errors.Join(Explain(err, text), logErr)
	}
	return c.products(program, source)
}

// Explain puts the log's first error on the first line, where a FAIL line shows it.
func Explain(err error, log string) error {
	for line := range strings.Lines(log) {
		// NVRTC looks the kernel's name up in a file of its own, after the user's.
		if strings.HasPrefix(line, "__nv_name_map") && (strings.Contains(line, "is undefined") || strings.Contains(line, "has no member")) {
			return device.ErrNoKernel
		}
		if strings.Contains(line, "error") {
			return fmt.Errorf("%w: %s\n%s", err, strings.TrimSpace(line), log)
		}
	}
	return fmt.Errorf("%w\n%s", err, log)
}

func (c *nvrtc) products(program handle, source device.Source) (string, device.Binary, error) {
	ptx, ptxErr := c.fetch(program, c.ptxSize, c.ptx)
	cubin, err := c.fetch(program, c.cubinSize, c.cubin)
	var entry *byte
	if source.Kernel != "" && err == nil {
		err = c.check("nvrtcGetLoweredName", c.loweredName(program, source.Kernel, &entry))
	}
	return unix.ByteSliceToString(ptx), device.Binary{Image: cubin, Entry: unix.BytePtrToString(entry)}, errors.Join(ptxErr, err)
}

func (c *nvrtc) fetch(program handle, sizeOf func(handle, *int64) int32, get func(handle, *byte) int32) ([]byte, error) {
	var size int64
	if err := c.check("sizing NVRTC's output", sizeOf(program, &size)); err != nil || size == 0 {
		return nil, err
	}
	bytes := make([]byte, size)
	return bytes, c.check("fetching NVRTC's output", get(program, &bytes[0]))
}

// cStrings returns a C array of C strings, for the length of one call.
func cStrings(texts []string) **byte {
	pointers := make([]*byte, len(texts)+1)
	for i, text := range texts {
		pointers[i] = &append([]byte(text), 0)[0]
	}
	return &pointers[0]
}
