package recorder

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Kernel is all that the program's processes recorded of one kernel.
type Kernel struct {
	API  string // "cuda" or "opencl"
	Name string // as the binary has it
	Code uint64 // tells apart kernels of one name

	Launches int64
	Total    time.Duration // on the device
	Shapes   []ShapeTotal  // the one with the most time first
	Recorded []*Launch     // each process's oldest first
	Refused  string        // why some launch was not recorded

	times [timeBuckets]total
}

// A Shape is that of a launch. Block is all 0 if the runtime chose it.
type Shape struct {
	Threads, Block [3]uint64
	Shared         uint64
}

// A ShapeTotal sums a kernel's launches of one shape.
type ShapeTotal struct {
	Shape
	Launches int64
	Total    time.Duration
}

const timeBuckets = 512

// MaxShapes is how many shapes of a kernel are told apart in one process.
const MaxShapes = 32

type total struct {
	Launches int64
	Time     time.Duration
}

// statistics is the library's struct km_statistics.
type statistics struct {
	Started  int64
	Finished total
	Times    [timeBuckets]total
	Shapes   [MaxShapes]struct {
		Shape Shape
		Total total
	}
	Recorded [64]time.Duration
}

// Typical returns the time of the launch in which the kernel's total time passes its half, from
// the shortest launch up. Many tiny launches would drag a plain median away from where the time goes.
func (k *Kernel) Typical() time.Duration {
	// A launch that was the first, or was interrupted, may outweigh all the others of its shape.
	const fewest, shareOfOutliers = 4, 500
	var outliers int64
	if len(k.Shapes) > 0 && k.Shapes[0].Launches >= fewest {
		outliers = 1 + k.Shapes[0].Launches/shareOfOutliers
	}
	times := k.times
	var all, sum time.Duration
	for i, bucket := range slices.Backward(times[:]) {
		if left := min(outliers, bucket.Launches); left > 0 {
			times[i] = total{bucket.Launches - left, bucket.Time / time.Duration(bucket.Launches) * time.Duration(bucket.Launches-left)}
			outliers -= left
		}
		all += times[i].Time
	}
	for _, bucket := range times {
		if sum += bucket.Time; bucket.Launches > 0 && 2*sum >= all {
			return bucket.Time / time.Duration(bucket.Launches)
		}
	}
	return 0
}

// Kernels returns the kernels that were launched, the one with the most time first.
func (s *Session) Kernels() ([]*Kernel, error) {
	folders, err := fs.Glob(os.DirFS(s.Folder), "kernel-*")
	if err != nil {
		return nil, err
	}
	byIdentity := map[string]*Kernel{}
	for _, name := range folders {
		folder := filepath.Join(s.Folder, name)
		identity, err := os.ReadFile(filepath.Join(folder, "name"))
		if errors.Is(err, fs.ErrNotExist) { // the process ended as it made the folder
			continue
		}
		parts := strings.SplitN(string(identity), "\n", 3)
		if err != nil || len(parts) != 3 {
			return nil, errors.Join(fmt.Errorf("%s has no kernel's name", folder), err)
		}
		k := byIdentity[string(identity)]
		if k == nil {
			k = &Kernel{API: parts[0], Name: parts[2]}
			k.Code, _ = strconv.ParseUint(parts[1], 10, 64) // the library printed it
			byIdentity[string(identity)] = k
		}
		if err := k.add(folder); err != nil {
			return nil, fmt.Errorf("reading what was recorded of %s: %w", k.Name, err)
		}
	}
	kernels := slices.DeleteFunc(slices.Collect(maps.Values(byIdentity)), func(k *Kernel) bool { return k.Launches == 0 })
	slices.SortFunc(kernels, func(a, b *Kernel) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Code, b.Code))
	})
	return kernels, nil
}

// add reads what one process recorded.
func (k *Kernel) add(folder string) error {
	data, err := os.ReadFile(filepath.Join(folder, "statistics"))
	if err != nil {
		return err
	}
	var s statistics
	if _, err := binary.Decode(data, binary.NativeEndian, &s); err != nil {
		return err
	}
	k.count(&s)
	refused, _ := os.ReadFile(filepath.Join(folder, "refused")) // mostly there is none
	k.Refused = cmp.Or(string(refused), k.Refused)
	for number, ns := range s.Recorded {
		launch := &Launch{Folder: filepath.Join(folder, strconv.Itoa(number)), Time: ns}
		text, err := os.ReadFile(filepath.Join(launch.Folder, "launch.json"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err = cmp.Or(err, json.Unmarshal(text, launch)); err != nil {
			return err
		}
		k.Recorded = append(k.Recorded, launch)
	}
	return nil
}

func (k *Kernel) count(s *statistics) {
	k.Launches += max(s.Started, s.Finished.Launches)
	k.Total += s.Finished.Time
	for i, bucket := range s.Times {
		k.times[i].Launches += bucket.Launches
		k.times[i].Time += bucket.Time
	}
	for _, seen := range s.Shapes {
		if seen.Total.Launches == 0 {
			break
		}
		at := slices.IndexFunc(k.Shapes, func(known ShapeTotal) bool { return known.Shape == seen.Shape })
		if at < 0 {
			at, k.Shapes = len(k.Shapes), append(k.Shapes, ShapeTotal{Shape: seen.Shape})
		}
		k.Shapes[at].Launches += seen.Total.Launches
		k.Shapes[at].Total += seen.Total.Time
	}
	slices.SortStableFunc(k.Shapes, func(a, b ShapeTotal) int { return cmp.Compare(b.Total, a.Total) })
}
