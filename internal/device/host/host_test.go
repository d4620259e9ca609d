package host

import (
	"fmt"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
	"github.com/kernmeter/kernmeter/internal/machine"
)

func goKernel(f devicetest.Fixture, bind device.HostFunc) device.Kernel {
	return f.Build(device.Source{Language: device.Go, Kernel: "test", Func: bind})
}

// Pools may be larger than the machine, as when it is shared.
func TestPoolDoesEveryItemOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 6).Draw(t, "size")
		pool := startPool(size)
		defer pool.stop()
		for _, items := range rapid.SliceOf(rapid.IntRange(1, 100)).Draw(t, "items") {
			maxShares := rapid.IntRange(1, items).Draw(t, "maxShares")
			want := min(size, maxShares)
			done := make([]int, items)
			var shares, lopsided atomic.Int32
			pool.run(job{items: items, maxShares: maxShares, work: func(first, end int) {
				shares.Add(1)
				if end-first != items/want && end-first != items/want+1 {
					lopsided.Add(1)
				}
				for i := first; i < end; i++ {
					done[i]++
				}
			}})
			if slices.Min(done) != 1 || slices.Max(done) != 1 || int(shares.Load()) != want || lopsided.Load() != 0 {
				t.Fatalf("%d shares (want %d), %d of them lopsided, did the items %v times", shares.Load(), want, lopsided.Load(), done)
			}
		}
	})
}

// Each share waits for all the others, so this ends only if they run at once.
func TestSharesRunAtOnce(t *testing.T) {
	const size = 3
	pool := startPool(size)
	defer pool.stop()
	arrived, all := atomic.Int32{}, make(chan struct{})
	pool.run(job{items: size, maxShares: size, work: func(int, int) {
		if arrived.Add(1) == size {
			close(all)
		}
		<-all
	}})
	if arrived.Load() != size {
		t.Errorf("%d shares ran, want %d", arrived.Load(), size)
	}
}

func TestArgumentsAreBoundBeforeAnyLaunch(t *testing.T) {
	f := devicetest.Open(t, open)
	var events []string
	kernel := goKernel(f, func(_, _ [3]int, args [][]byte) func(int, int) {
		events = append(events, fmt.Sprintf("bind %d arguments, the first of %d bytes in %d", len(args), len(args[0]), cap(args[0])))
		return func(int, int) { events = append(events, "run") }
	})
	region := device.Region{Buffer: f.Alloc(100).Buffer, Size: 40}
	launch := devicetest.Launch(kernel, 1, 1, device.Shared(8), device.Constant{Region: region}, device.Scalar{1})
	f.Do(launch, launch)
	const bind = "bind 2 arguments, the first of 40 bytes in 40"
	if want := []string{bind, bind, "run", "run"}; !slices.Equal(events, want) {
		t.Errorf("got %q, want %q", events, want)
	}
}

func TestBuffersArePageAligned(t *testing.T) {
	f := devicetest.Open(t, open)
	for size, align := range map[int]int{4: os.Getpagesize(), machine.HugePage + 4: machine.HugePage} {
		data := f.Alloc(size / 4).Buffer.(*buffer).data
		if address := uintptr(unsafe.Pointer(&data[0])); len(data) != size || address%uintptr(align) != 0 {
			t.Errorf("a buffer of %d bytes has %d at %#x", size, len(data), address)
		}
	}
}

func TestRefusals(t *testing.T) {
	f := devicetest.Open(t, open)
	kernel := goKernel(f, func(_, _ [3]int, _ [][]byte) func(int, int) { return func(int, int) {} })
	ours, theirs := f.Alloc(2), devicetest.Open(t, open).Alloc(2)
	onHost := device.Region{Buffer: new(make(device.Pageable, 8)), Size: 8}
	for mistake, command := range map[string]device.Command{
		"another device's buffer":  device.Copy{Dst: ours, Src: theirs},
		"a copy onto itself":       device.Copy{Dst: ours, Src: ours},
		"a copy within the host":   device.Copy{Dst: onHost, Src: onHost},
		"a pipe":                   devicetest.Launch(kernel, 1, 1, device.PipeArg{}),
		"no kernel":                devicetest.Launch(nil, 1, 1),
		"a side past the last one": device.Launch{Kernel: kernel, Dims: 1, Grid: [3]int{1, 2, 1}, Block: [3]int{1, 1, 1}},
		"a grid that overflows":    device.Launch{Kernel: kernel, Dims: 2, Grid: [3]int{math.MaxInt, 2, 1}, Block: [3]int{1, 1, 1}},
		"another library's work":   device.External{},
	} {
		if _, err := f.Device.Run(devicetest.Batch(device.PerStep, command)); err == nil {
			t.Errorf("%s gave no error", mistake)
		}
	}
}

// BenchmarkCopy is the evidence for minShareBytes: compare it with GOMAXPROCS=1.
func BenchmarkCopy(b *testing.B) {
	for size := minShareBytes; size <= 64*minShareBytes; size *= 2 {
		b.Run(fmt.Sprintf("bytes=%d", size), func(b *testing.B) {
			f := devicetest.Open(b, open)
			devicetest.Benchmark(b, f.Device, device.Copy{Dst: f.Alloc(size / 4), Src: f.Alloc(size / 4)}, 100)
		})
	}
}

// BenchmarkLaunch shows what the back end adds to a kernel's time.
func BenchmarkLaunch(b *testing.B) {
	for _, blocks := range []int{1, 1024} {
		b.Run(fmt.Sprintf("blocks=%d", blocks), func(b *testing.B) {
			f := devicetest.Open(b, open)
			empty := goKernel(f, func(_, _ [3]int, _ [][]byte) func(int, int) { return func(int, int) {} })
			devicetest.Benchmark(b, f.Device, devicetest.Launch(empty, blocks, 1), 100)
		})
	}
}
