// Package toolkit finds CUDA toolkits and compiles with them. It needs no card and
// no driver.
package toolkit

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/dl"
	"github.com/kernmeter/kernmeter/internal/machine"
)

// The environment variables that override what would be found.
const (
	NVRTCVariable    = "KERNMETER_NVRTC"    // the library's path
	NVCCVariable     = "KERNMETER_NVCC"     // the program's path
	compilerVariable = "KERNMETER_COMPILER" // nvrtc or nvcc
)

const (
	oldestMajor, newestMajor = 12, 15
	// CUDA 13 has dropped the cards before this compute capability.
	oldestFor13 = 75
)

// majorFor returns the newest major version of CUDA that serves a driver and a card, either
// of which may be 0 for any.
func majorFor(driver, capability int) int {
	switch {
	case capability != 0 && capability < oldestFor13:
		return 12
	case driver != 0:
		return driver / 1000
	}
	return newestMajor
}

// fetchCompilers says how to get compilers that serve a target.
func fetchCompilers(target device.Target) string {
	tool := "nvcc"
	if majorFor(target.Driver, capabilityOf(target.Arch)) <= 12 {
		tool = "nvcc12"
	}
	return "fetch nvcc and NVRTC with `scripts/with.sh " + tool + " true` in kernmeter's repository"
}

// install says how to get a part of the toolkit, by its name among pip's packages.
func install(major int, parts ...string) string {
	toolkit, suffix := "the CUDA toolkit", ""
	if major <= 12 {
		toolkit, suffix = "a CUDA 12 toolkit", "-cu12"
	}
	return fmt.Sprintf("install %s and set CUDA_HOME to it, or run `pip install nvidia-cuda-%s`", toolkit, strings.Join(parts, suffix+" nvidia-cuda-")+suffix)
}

var libraryFolders = []string{"lib64", "lib", "lib/*-linux-gnu", "extras/CUPTI/lib64"}

// systemRoots are patterns for where a system keeps its toolkits.
var systemRoots = []string{"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/usr"}

// chosenRoots are the toolkits that the user has named.
func chosenRoots() []string {
	return slices.DeleteFunc([]string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH")}, func(root string) bool { return root == "" })
}

// roots lists where a toolkit or a part of one may be, the user's choice first.
func roots() []string {
	found := append(chosenRoots(), os.Getenv("CONDA_PREFIX"))
	for _, name := range []string{os.Getenv(NVCCVariable), "nvcc"} {
		if nvcc, err := exec.LookPath(name); err == nil {
			nvcc, _ = filepath.EvalSymlinks(nvcc) // LookPath has just found it
			found = append(found, filepath.Dir(filepath.Dir(nvcc)))
		}
	}
	for _, pattern := range systemRoots {
		matches, _ := filepath.Glob(pattern) // the patterns are sound
		slices.Reverse(matches)
		found = append(found, matches...)
	}
	// pip has CUDA 13 in nvidia/cu13, and each part of CUDA 12 in a folder such as nvidia/cuda_nvrtc.
	found = append(found, find(activePython().packages, "cu[0-9][0-9]", "nvidia")...)
	found = append(found, find(activePython().packages, "cuda_*", "nvidia")...)
	if cache := machine.CacheDir(); cache != "" {
		found = append(found, filepath.Join(cache, "nvcc"), filepath.Join(cache, "nvcc12"))
	}
	return slices.DeleteFunc(found, func(root string) bool { return root == "" })
}

// find returns the files that match a pattern in some folders of some toolkits, each once.
func find(roots []string, pattern string, folders ...string) (paths []string) {
	seen := map[string]bool{}
	for _, root := range roots {
		for _, folder := range folders {
			matches, _ := fs.Glob(os.DirFS(root), folder+"/"+pattern) // the patterns are sound
			for _, match := range slices.Backward(matches) {
				path := filepath.Join(root, match)
				if target, err := filepath.EvalSymlinks(path); err == nil && !seen[target] {
					seen[target] = true
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}

// libraries lists where a library of the toolkit may be: in the toolkits, and then on
// the loader's own path.
func libraries(name string) []string {
	paths := find(roots(), name+".so.[1-9][0-9]", libraryFolders...)
	for major := newestMajor; major >= oldestMajor; major-- {
		paths = append(paths, fmt.Sprintf("%s.so.%d", name, major))
	}
	return paths
}

func nvrtcPaths() []string {
	if path := os.Getenv(NVRTCVariable); path != "" {
		return []string{path}
	}
	return libraries("libnvrtc")
}

func nvccPaths() []string {
	if path := os.Getenv(NVCCVariable); path != "" {
		return []string{path}
	}
	return find(roots(), "nvcc", "bin")
}

// OpenCUPTI loads a CUPTI that serves a driver, which is as in [device.Target], and a card's
// compute capability, or 0 for any.
func OpenCUPTI(driver, capability int) (*dl.Library, error) {
	// A second copy would contend with the one that a framework has brought into the process.
	if path := dl.LoadedPath("libcupti"); path != "" {
		return dl.Open(path)
	}
	paths, err := CUPTIPaths(driver, capability)
	for _, path := range paths {
		if library, openErr := dl.Open(path); openErr == nil {
			return library, nil
		}
	}
	return nil, err
}

// CUPTIPaths lists the libraries to try, and says what is wrong if none loads. That of the user's
// own toolkit comes first, and then the newest, since an older one may not know the card.
func CUPTIPaths(driver, capability int) (paths []string, otherwise error) {
	majorOf := func(path string) int {
		major, _ := strconv.Atoi(path[len(path)-2:]) // all end in two digits
		return major
	}
	others := libraries("libcupti")
	slices.SortStableFunc(others, func(a, b string) int { return majorOf(b) - majorOf(a) })
	newest := majorFor(driver, capability)
	why := "it is not installed"
	for _, path := range append(find(chosenRoots(), "libcupti.so.[1-9][0-9]", libraryFolders...), others...) {
		switch major := majorOf(path); {
		case major >= oldestMajor && major <= newest:
			paths = append(paths, path)
		case filepath.IsAbs(path):
			why = fmt.Sprintf("%s is of CUDA %d, which does not serve this card and driver", path, major)
		}
	}
	return paths, errors.New(why + "; " + install(newest, "cupti"))
}

// checkDriver returns an error if a driver would refuse what a toolkit makes.
func checkDriver(what string, major, driver int) error {
	if driver == 0 || major <= driver/1000 {
		return nil
	}
	advice := "update the driver"
	if driver/1000 >= oldestMajor {
		advice += fmt.Sprintf(", or install a CUDA %d toolkit", driver/1000)
	}
	return fmt.Errorf("%s is of CUDA %d, and the driver supports only CUDA %d.%d; %s", what, major, driver/1000, driver%1000/10, advice)
}

// TargetFor returns what to compile for, given a card's compute capability, such as 90.
// From Hopper on, a card's own features need the suffix a.
func TargetFor(capability, driver int) device.Target {
	arch := fmt.Sprint("sm_", capability)
	if capability >= 90 {
		arch += "a"
	}
	return device.Target{Arch: arch, Driver: driver, Tools: tools()}
}

var archName = regexp.MustCompile(`^(?:sm|compute)_(\d{2,3})[af]?$`)

// TargetNamed returns an architecture, such as sm_90a, as a target for any driver.
func TargetNamed(arch string) (device.Target, error) {
	if !archName.MatchString(arch) {
		return device.Target{}, fmt.Errorf("%q is not the name of an architecture, such as sm_80 or sm_90a", arch)
	}
	return device.Target{Arch: arch, Tools: tools()}, nil
}

func capabilityOf(arch string) (capability int) {
	if match := archName.FindStringSubmatch(arch); match != nil {
		capability, _ = strconv.Atoi(match[1]) // it is digits
	}
	return capability
}

// virtual returns the architecture of the PTX from which one's machine code is made.
func virtual(arch string) string { return strings.Replace(arch, "sm_", "compute_", 1) }

// tools identifies the installed compilers without starting any.
func tools() string {
	hash := sha256.New()
	fmt.Fprintln(hash, sizeTemplate, signatureTemplate, standardHeaders, activePython())
	paths := slices.Concat(nvrtcPaths(), nvccPaths(), toolkitHeaders(roots()), []string{"/etc/ld.so.cache"})
	for _, name := range []string{"g++", "gcc"} {
		path, _ := exec.LookPath(name) // nvcc may have its own
		paths = append(paths, path)
	}
	for _, path := range paths {
		fmt.Fprint(hash, machine.FileStamp(path))
	}
	for _, name := range []string{compilerVariable, "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH", "LD_LIBRARY_PATH"} {
		fmt.Fprintf(hash, "%s=%s\n", name, os.Getenv(name))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// toolkitHeaders finds one header in each toolkit that has any.
func toolkitHeaders(roots []string) []string {
	return find(roots, "cuda_fp16.h", "include", "targets/*-linux/include")
}

var headersVersion = regexp.MustCompile(`#define\s+CUDA_VERSION\s+(\d+)`)

// includeFolders returns the toolkit's headers for an NVRTC: those of its own version if there are
// any, and else of its major version, since another's may not compile. Its own toolkit's come first.
func includeFolders(library string, v toolVersion) []string {
	places := roots()
	if filepath.IsAbs(library) {
		root := filepath.Dir(filepath.Dir(library))
		places = slices.Insert(places, 0, root, filepath.Join(root, "..", "cuda_runtime")) // which pip has beside it
	}
	best := ""
	for _, header := range toolkitHeaders(places) {
		folder, version := filepath.Dir(header), 1000*v.major+10*v.minor // for headers that do not tell
		content, _ := os.ReadFile(filepath.Join(folder, "cuda.h"))
		if match := headersVersion.FindSubmatch(content); match != nil {
			version, _ = strconv.Atoi(string(match[1])) // it is digits
		}
		if version == 1000*v.major+10*v.minor {
			best = folder
			break
		}
		if version/1000 == v.major {
			best = cmp.Or(best, folder)
		}
	}
	if best == "" {
		return nil
	}
	folders := []string{best, filepath.Join(best, "cccl")}
	if wheel := filepath.Dir(best); filepath.Base(wheel) == "cuda_runtime" {
		folders = append(folders, filepath.Join(wheel, "../cuda_cccl/include"), filepath.Join(wheel, "../cuda_nvcc/include"))
	}
	return folders
}

// A toolVersion says what a tool is.
type toolVersion struct {
	name         string
	major, minor int
	patch        string // such as .88; may be empty
	capabilities []int  // of the cards that it compiles for
}

func (v toolVersion) String() string {
	return fmt.Sprintf("%s %d.%d%s", v.name, v.major, v.minor, v.patch)
}

// A pick is a tool and the architecture to give it.
type pick struct {
	tool
	arch string
}

// choose takes the first tool that knows the target. Its machine code loads on any
// driver of its major version, where its PTX may be too new; so only a card that no
// tool knows gets PTX.
func choose[T tool](name string, paths []string, open func(path string) (T, error), target device.Target) (pick, error) {
	capability := capabilityOf(target.Arch)
	var older pick
	var why error
	for _, path := range paths {
		t, err := open(path)
		if err != nil {
			if filepath.IsAbs(path) { // the rest are guesses
				why = cmp.Or(why, err)
			}
			continue
		}
		v := t.about()
		nearest := v.nearestBelow(capability)
		switch err := checkDriver(v.String(), v.major, target.Driver); {
		case err != nil:
			why = cmp.Or(why, fmt.Errorf("%w; or %s", err, fetchCompilers(target)))
		case slices.Contains(v.capabilities, capability):
			return pick{t, target.Arch}, nil
		case nearest != 0 && target.Driver != 0:
			older = cmp.Or(older, pick{t, fmt.Sprint("compute_", nearest)})
		default:
			why = cmp.Or(why, fmt.Errorf("%v does not compile for %s; install a toolkit that does, and set CUDA_HOME to it; or %s", v, target.Arch, fetchCompilers(target)))
		}
	}
	if older.tool != nil {
		return older, nil
	}
	advice := "install the CUDA toolkit and set CUDA_HOME to it"
	if name == "NVRTC" {
		advice = install(majorFor(target.Driver, capability), "nvrtc", "runtime")
	}
	return pick{}, cmp.Or(why, fmt.Errorf("there is no %s to compile CUDA C++; %s; or %s", name, advice, fetchCompilers(target)))
}

// embedded are the capabilities of Jetson boards, whose PTX is no stand-in for a card's.
var embedded = []int{53, 62, 72, 87, 101, 110}

// nearestBelow returns the capability whose PTX a newer card runs best, or 0.
func (v toolVersion) nearestBelow(capability int) (nearest int) {
	for _, known := range v.capabilities {
		if known < capability && !slices.Contains(embedded, known) {
			nearest = max(nearest, known)
		}
	}
	return nearest
}

// remembered opens each path once.
func remembered[T any](open func(path string) (T, error)) func(string) (T, error) {
	var opened sync.Map
	return func(path string) (T, error) {
		once, _ := opened.LoadOrStore(path, sync.OnceValues(func() (T, error) { return open(path) }))
		return once.(func() (T, error))()
	}
}
