package devicetest

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A Fixture works a device with int32 data, and fails its test on any error.
// Back ends use it for the tests of their own features.
type Fixture struct {
	testing.TB
	Device device.Device
}

func (f Fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Build builds a kernel.
func (f Fixture) Build(s device.Source) device.Kernel {
	f.Helper()
	kernel, err := device.Build(f.Device, s)
	f.must(err)
	return kernel
}

// builtin builds one of the check's own kernels.
func (f Fixture) builtin(name string) device.Kernel {
	f.Helper()
	return f.Build(source(f.Device.Info().API, name))
}

// Alloc returns all of a new buffer of n elements, which is freed when the test ends.
func (f Fixture) Alloc(n int) device.Region {
	f.Helper()
	buffer, err := f.Device.Alloc(4 * int64(n))
	f.must(err)
	f.Cleanup(func() { f.must(buffer.Free()) })
	return device.Region{Buffer: buffer, Size: 4 * int64(n)}
}

// Upload returns all of a new buffer that holds values.
func (f Fixture) Upload(values []int32) device.Region {
	f.Helper()
	region := f.Alloc(len(values))
	f.Do(device.Copy{Dst: region, Src: pageable(values)})
	return region
}

// Download returns what a region holds.
func (f Fixture) Download(region device.Region) []int32 {
	f.Helper()
	data := make([]byte, region.Size)
	f.Do(device.Copy{Dst: device.HostRegion(data), Src: region})
	return decode(data)
}

// Do runs commands as one untimed batch.
func (f Fixture) Do(commands ...device.Command) {
	f.Helper()
	f.Time(Batch(device.Untimed, commands...))
}

// Time runs a batch.
func (f Fixture) Time(batch device.Batch) device.Timing {
	f.Helper()
	timing, err := f.Device.Run(batch)
	f.must(err)
	return timing
}

// Expect fails the test unless a region holds want.
func (f Fixture) Expect(region device.Region, want []int32) {
	f.Helper()
	f.compare(f.Download(region), want)
}

func (f Fixture) compare(got, want []int32) {
	f.Helper()
	if len(got) != len(want) {
		f.Fatalf("got %d elements, want %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			f.Fatalf("element %d of %d is %d, want %d", i, len(want), got[i], want[i])
		}
	}
}

// Batch returns commands as a batch of one lane.
func Batch(detail device.Detail, commands ...device.Command) device.Batch {
	batch := device.Batch{Detail: detail}
	for _, command := range commands {
		batch.Items = append(batch.Items, device.QueueItem{Command: command})
	}
	return batch
}

// Launch returns a launch in one dimension.
func Launch(kernel device.Kernel, grid, block int, args ...device.Arg) device.Launch {
	return device.Launch{Kernel: kernel, Dims: 1, Grid: [3]int{grid, 1, 1}, Block: [3]int{block, 1, 1}, Args: args}
}

// Scalar returns the bytes of a value of fixed size.
func Scalar(value any) device.Scalar {
	data, err := binary.Append(nil, le, value)
	if err != nil {
		panic(err)
	}
	return data
}

// Random returns n values, which are the same for the same seed.
func Random(n int, seed uint64) []int32 {
	source := rand.NewPCG(seed, 0)
	values := make([]int32, n)
	for i := range values {
		values[i] = int32(source.Uint64())
	}
	return values
}

// part returns n elements of a region, from the one at first.
func part(r device.Region, first, n int) device.Region {
	return device.Region{Buffer: r.Buffer, Offset: r.Offset + 4*int64(first), Size: 4 * int64(n)}
}

func pageable(values []int32) device.Region {
	return device.HostRegion(Scalar(values))
}

func decode(data []byte) []int32 {
	values := make([]int32, len(data)/4)
	for i := range values {
		values[i] = load(data, i)
	}
	return values
}
