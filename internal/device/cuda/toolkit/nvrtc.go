package toolkit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/dl"
)

// A handle is an nvrtcProgram.
type handle = uintptr

// nvrtc compiles device code alone, within this process.
type nvrtc struct {
	toolVersion
	path string

	getVersion     func(major, minor *int32) int32                                                    `c:"nvrtcVersion"`
	errorString    func(r int32) string                                                               `c:"nvrtcGetErrorString"`
	archCount      func(count *int32) int32                                                           `c:"nvrtcGetNumSupportedArchs"`
	archs          func(archs *int32) int32                                                           `c:"nvrtcGetSupportedArchs"`
	create         func(program *handle, text, name string, headers int32, texts, names **byte) int32 `c:"nvrtcCreateProgram"`
	destroy        func(program *handle) int32                                                        `c:"nvrtcDestroyProgram"`
	addName        func(program handle, name string) int32                                            `c:"nvrtcAddNameExpression"`
	compileProgram func(program handle, count int32, options **byte) int32                            `c:"nvrtcCompileProgram"`
	loweredName    func(program handle, name string, lowered **byte) int32                            `c:"nvrtcGetLoweredName"`

	logSize   func(program handle, size *int64) int32 `c:"nvrtcGetProgramLogSize"`
	log       func(program handle, into *byte) int32  `c:"nvrtcGetProgramLog"`
	ptxSize   func(program handle, size *int64) int32 `c:"nvrtcGetPTXSize"`
	ptx       func(program handle, into *byte) int32  `c:"nvrtcGetPTX"`
	cubinSize func(program handle, size *int64) int32 `c:"nvrtcGetCUBINSize"`
	cubin     func(program handle, into *byte) int32  `c:"nvrtcGetCUBIN"`
}

var openNVRTC = remembered(func(path string) (*nvrtc, error) {
	library, err := dl.Open(path)
	if err != nil {
		return nil, err
	}
	c := &nvrtc{}
	if err := library.BindAll(c); err != nil {
		return nil, err
	}
	var major, minor, count int32
	if err := cmp.Or(c.check("nvrtcVersion", c.getVersion(&major, &minor)), c.check("nvrtcGetNumSupportedArchs", c.archCount(&count))); err != nil {
		return nil, err
	}
	c.toolVersion = toolVersion{name: "NVRTC", major: int(major), minor: int(minor)}
	if filepath.IsAbs(path) {
		// It loads this by name, which the loader may not find beside it.
		_, _ = dl.Open(filepath.Join(filepath.Dir(path), fmt.Sprintf("libnvrtc-builtins.so.%d.%d", major, minor)))
		file, _ := filepath.EvalSymlinks(path) // libnvrtc.so.13.0.88
		if _, patch, ok := strings.Cut(filepath.Base(file), fmt.Sprintf(".so.%d.%d.", major, minor)); ok {
			c.patch = "." + patch
		}
	}
	known := make([]int32, max(count, 1))
	err = c.check("nvrtcGetSupportedArchs", c.archs(&known[0]))
	for _, capability := range known {
		c.capabilities = append(c.capabilities, int(capability))
	}
	c.path = path
	return c, err
})

func (c *nvrtc) about() toolVersion { return c.toolVersion }

func (c *nvrtc) check(call string, r int32) error {
	if r == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", call, c.errorString(r))
}

// retries are options to add where a log shows that they may help. Neither can be the
// rule, since a source that is written for NVRTC defines such names in its own way.
var retries = []struct {
	log    *regexp.Regexp
	option string
}{
	{regexp.MustCompile(`is undefined|must be a class or namespace|"std" has no member`), "--pre-include=" + prelude},
	{regexp.MustCompile(`int64_t|intptr_t|intmax_t|"ulong"`), "-DKERNMETER_LONG_LONG"},
}

// options returns all that a job's source is compiled with.
func (c *nvrtc) options(j *job, arch string) []string {
	options := append([]string{"-arch=" + arch}, j.options...)
	if c.major > 12 || c.major == 12 && c.minor >= 9 {
		// Its own cache would start the driver, and then store under a lock what the pool stores anyway.
		options = append(options, "--no-cache")
	}
	for _, folder := range slices.Concat(j.unit.Folders, includeFolders(c.path, c.toolVersion)) {
		options = append(options, "-I"+folder)
	}
	return options
}

// preprocess passes -E on to NVRTC's front end, since NVRTC has no such option of its own. That
// leaves the rest of it nothing to compile, so it reports a failure either way.
func (c *nvrtc) preprocess(j *job, text string) (expanded, log string, err error) {
	file := filepath.Join(j.dir, "source.cup")
	_, log, err = c.run(j.src, text, nil, append(c.options(j, j.arch), "-Xcudafe=-E", "-Xcudafe=--output="+file))
	if errorLine.MatchString(log) {
		return "", log, err
	}
	content, err := os.ReadFile(file)
	return string(content), log, err
}

func (c *nvrtc) compile(j *job, p probe) (made product, log string, err error) {
	once := func() {
		options := c.options(j, j.arch)
		if p.debug {
			options = append(c.options(j, virtual(j.arch)), "-G")
		}
		made, log, err = c.run(j.src, j.text+p.text, p.names, options)
	}
	once()
	for _, retry := range retries {
		if err != nil && retry.log.MatchString(log) && !needsNVCC.MatchString(errorLine.FindString(log)) && !slices.Contains(j.options, retry.option) {
			j.options = append(j.options, retry.option)
			once()
		}
	}
	return made, log, err
}

// run compiles once, and finds the mangled names of some expressions.
func (c *nvrtc) run(src device.Source, text string, names, options []string) (made product, log string, err error) {
	name := path.Join(os.DevNull, path.Base(src.File)) // in no folder, since NVRTC looks for headers beside it
	var headers, texts []string
	for name, text := range standardHeaders {
		headers, texts = append(headers, name), append(texts, text)
	}
	var program handle
	if err := c.check("nvrtcCreateProgram", c.create(&program, text, name, int32(len(headers)), cStrings(texts), cStrings(headers))); err != nil {
		return made, "", err
	}
	defer func() { err = errors.Join(err, c.check("nvrtcDestroyProgram", c.destroy(&program))) }()
	for _, name := range names {
		if err := c.check("nvrtcAddNameExpression", c.addName(program, name)); err != nil {
			return made, "", err
		}
	}
	if err := c.check("nvrtcCompileProgram", c.compileProgram(program, int32(len(options)), cStrings(options))); err != nil {
		log, logErr := c.fetch(program, c.logSize, c.log)
		return made, unix.ByteSliceToString(log), errors.Join(err, logErr)
	}
	ptx, ptxErr := c.fetch(program, c.ptxSize, c.ptx)
	made.ptx = unix.ByteSliceToString(ptx)
	made.cubin, err = c.fetch(program, c.cubinSize, c.cubin)
	for _, name := range names {
		var lowered *byte
		err = errors.Join(err, c.check("nvrtcGetLoweredName", c.loweredName(program, name, &lowered)))
		made.names = append(made.names, unix.BytePtrToString(lowered))
	}
	return made, "", errors.Join(ptxErr, err)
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
