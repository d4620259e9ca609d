package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/bits"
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
	// wantedSamples is the most to plan for. The card's buffer holds three times as many.
	wantedSamples = 768 << 10
	// minPeriod is the power of two of cycles between a multiprocessor's samples. Every launch is sampled
	// at the same moments, so many launches cannot make up for a long period.
	minPeriod = 8
	// maxSamplingTime is the host's, which may need far longer for an op than the card does.
	maxSamplingTime = 80 * time.Millisecond
	// maxAccessesTime is the longest op whose accesses are counted, by code that is added to each.
	maxAccessesTime = 50 * time.Millisecond
)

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
	err = d.inContext(func() (err error) {
		if d.chip == nil {
			if d.chip, err = openChip(int(d.id), d.context); err != nil {
				return err
			}
		}
		lines, err = d.sampleLines(request)
		return err
	})
	return lines, err
}

func (d *cudaDevice) sampleLines(request device.LineRequest) ([]device.LineSamples, error) {
	period, ops := d.planSampling(request.OpTime + request.BetweenOps)
	counts, cubins, err := d.samplePCs(request, period, ops)
	if errors.Is(err, profiler.ErrTooManySamples) { // from the resets, say
		counts, cubins, err = d.samplePCs(request, period+3, max(ops/8, 1))
	}
	if err != nil {
		return nil, err
	}
	withLines := map[uint64][]byte{}
	for _, cubin := range cubins {
		checksum, err := d.chip.Checksum(cubin)
		if err != nil {
			return nil, err
		}
		if counts[checksum] != nil && sass.HasLines(cubin) {
			withLines[checksum] = cubin
		}
	}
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
		if err != nil {
			return nil, fmt.Errorf("%w: %w", device.ErrOpNotSampled, err)
		}
		lines = append(lines, found...)
	}
	return lines, nil
}

func (d *cudaDevice) countAccesses(request device.LineRequest) (map[uint64][]sass.Access, error) {
	if request.OpTime > maxAccessesTime {
		return nil, fmt.Errorf("accesses are not counted in an op of over %v", maxAccessesTime)
	}
	return d.chip.CountAccesses(int(d.id), d.context, func() { request.Run() })
}

// planSampling returns the shortest period that the buffer has room for, and how many ops fill that room.
func (d *cudaDevice) planSampling(opTime time.Duration) (period, ops int) {
	const cyclesPerNanosecond = 2
	cycles := uint64(max(opTime, 1)) * cyclesPerNanosecond * uint64(d.info.Units)
	period = max(bits.Len64(cycles/wantedSamples), minPeriod)
	return period, int(max(wantedSamples<<period/cycles, 1))
}

// samplePCs returns the samples by their cubins' checksums, and the cubins that were launched.
func (d *cudaDevice) samplePCs(request device.LineRequest, period, ops int) (counts map[uint64][]sass.Count, cubins [][]byte, err error) {
	watch, err := d.watchLaunches()
	if err != nil {
		return nil, nil, err
	}
	var copyErr error
	counts, err = d.chip.SamplePCs(d.context, period, func() {
		if !request.Load() || !request.Run() {
			return
		}
		var copied bool
		copied, copyErr = watch.copyForeignKernels()
		left := ops - 1
		if copied { // so the first op went unseen
			left = ops
		}
		for start := time.Now(); left > 0 && copyErr == nil && time.Since(start) < maxSamplingTime; left-- {
			if copyErr = watch.copyVariables(); copyErr == nil && !request.Run() {
				return
			}
		}
	})
	if copyErr != nil {
		copyErr = fmt.Errorf("%w: %w", device.ErrOpNotSampled, copyErr)
	}
	cubins, closeErr := watch.close()
	return counts, cubins, cmp.Or(err, copyErr, closeErr)
}
