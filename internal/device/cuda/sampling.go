package cuda

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/profiler"
	"github.com/kernmeter/kernmeter/internal/device/cuda/sass"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
)

const (
	// wantedSamples is the most to plan for at one period. The card's buffer holds over twice as many.
	wantedSamples = 384 << 10
	// minPeriod is the power of two of cycles between a multiprocessor's samples. At 6, an H200 drops 40% of them.
	minPeriod = 8
	// maxSamplingTime is the host's at one period, since it may need far longer for an op than the card does.
	maxSamplingTime = 30 * time.Millisecond
	// maxRepeatedTime is the longest op that is sampled at more than one period, and whose accesses are counted.
	maxRepeatedTime = 50 * time.Millisecond
)

// periodSteps are added to the shortest period. A regular kernel can fall into step with any one
// period, and then shares are off by up to 40 points, however many samples there are.
var periodSteps = []int{0, 2, 3}

var givesLines = regexp.MustCompile(`^(-lineinfo|--generate-line-info|-G|--device-debug)$`)

func (d *cudaDevice) WithLines(source device.Source) device.Source {
	canHaveLines := source.Language == device.CUDACpp || source.Language == device.PTX && strings.Contains(source.Text, ".loc")
	if canHaveLines && !slices.ContainsFunc(source.Options, givesLines.MatchString) {
		source.Options = append(slices.Clip(source.Options), "-lineinfo")
	}
	return source
}

func (d *cudaDevice) SameCode(a, b device.Binary) bool { return sass.SameCode(a, b) }

func (d *cudaDevice) SampleLines(request device.LineRequest) (lines []device.LineSamples, err error) {
	err = d.withProfiler(func() (err error) {
		lines, err = d.sampleLines(request)
		return err
	})
	return lines, err
}

func (d *cudaDevice) sampleLines(request device.LineRequest) ([]device.LineSamples, error) {
	watch, err := d.watchLaunches()
	if err != nil {
		return nil, err
	}
	counts, err := d.sampleAtPeriods(request, watch)
	if err = cmp.Or(err, watch.close()); err != nil {
		return nil, err
	}
	launched, withLines := map[uint64]bool{}, map[uint64][]byte{}
	for _, cubin := range watch.cubins() {
		checksum, err := d.chip.Checksum(cubin)
		if err != nil {
			return nil, err
		}
		if launched[checksum] = true; counts[checksum] != nil && sass.HasLines(cubin) {
			withLines[checksum] = cubin
		}
	}
	// CUPTI goes on naming a module that a library has unloaded, for the code that takes its place.
	maps.DeleteFunc(counts, func(checksum uint64, _ []sass.Count) bool { return !launched[checksum] })
	var accesses map[uint64][]sass.Access
	if len(withLines) > 0 {
		if accesses, err = d.countAccesses(request); err != nil {
			request.Warn("bank conflicts and scattered accesses may be charged to the lines beside them: " + err.Error())
		}
	}
	var lines []device.LineSamples
	for _, checksum := range slices.Sorted(maps.Keys(counts)) {
		if withLines[checksum] == nil {
			lines = append(lines, sass.WithoutLines(counts[checksum])...)
			continue
		}
		evidence := sass.Evidence{Counts: counts[checksum], Accesses: accesses[checksum], AtomicLoad: request.AtomicLoad}
		evidence.TritonPTX = toolkit.TritonPTX(counts[checksum][0].Function, withLines[checksum])
		found, err := sass.Attribute(withLines[checksum], evidence)
		err = cmp.Or(err, keepEvidence(withLines[checksum], evidence))
		if err != nil {
			return nil, fmt.Errorf("%w: %w", device.ErrOpNotSampled, err)
		}
		lines = append(lines, found...)
	}
	return lines, nil
}

func (d *cudaDevice) countAccesses(request device.LineRequest) (map[uint64][]sass.Access, error) {
	if request.OpTime > maxRepeatedTime {
		return nil, fmt.Errorf("accesses are not counted in an op of over %v", maxRepeatedTime)
	}
	return d.chip.CountAccesses(int(d.id), d.context, func() { request.Run() })
}

// sampleAtPeriods returns the samples of the periods that agree.
func (d *cudaDevice) sampleAtPeriods(request device.LineRequest, watch *launchWatch) (sass.Counts, error) {
	const cyclesPerNanosecond = 2
	cycles := uint64(max(request.OpTime+request.BetweenOps, 1)) * cyclesPerNanosecond * uint64(d.info.Units)
	var runs []sass.Counts
	for _, step := range periodSteps {
		period := max(bits.Len64(cycles/wantedSamples), minPeriod) + step
		ops := int(max(wantedSamples<<period/cycles, 1))
		counts, err := d.samplePCs(request, watch, period, ops)
		if errors.Is(err, profiler.ErrTooManySamples) { // from the resets, say
			counts, err = d.samplePCs(request, watch, period+3, max(ops/8, 1))
		}
		if err != nil {
			return nil, err
		}
		if runs = append(runs, counts); request.OpTime > maxRepeatedTime || !slices.ContainsFunc(watch.cubins(), sass.HasLines) {
			break
		}
	}
	return sass.Agreeing(runs), nil
}

func (d *cudaDevice) samplePCs(request device.LineRequest, watch *launchWatch, period, ops int) (sass.Counts, error) {
	var copyErr error
	counts, err := d.chip.SamplePCs(d.context, period, func() {
		if !request.Load() {
			return
		}
		for start, first := time.Now(), true; ops > 0 && time.Since(start) < maxSamplingTime; first = false {
			if copyErr = watch.copyVariables(); copyErr != nil || !request.Run() {
				return
			}
			copied := false
			if first {
				if copied, copyErr = watch.copyForeignKernels(); copyErr != nil {
					return
				}
			}
			if copied { // so that op went unseen
				start = time.Now()
			} else {
				ops--
			}
		}
	})
	if copyErr != nil {
		return nil, fmt.Errorf("%w: %w", device.ErrOpNotSampled, copyErr)
	}
	return counts, err
}

// keepEvidence writes a cubin with its samples to the folder that KERNMETER_SAMPLES names, if any,
// so that blame can be tested and debugged without a card.
func keepEvidence(cubin []byte, evidence sass.Evidence) error {
	folder := os.Getenv("KERNMETER_SAMPLES")
	if folder == "" {
		return nil
	}
	text, err := json.Marshal(sass.Recording{Cubin: cubin, Evidence: evidence})
	return cmp.Or(err, os.WriteFile(filepath.Join(folder, fmt.Sprint(time.Now().UnixMicro(), ".json")), text, 0o600))
}
