package devicetest

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
)

// checkCopy copies in all three directions, at odd offsets and sizes.
func checkCopy(f Fixture) {
	for _, size := range []int64{1, 7, 4096, 1<<20 + 13} {
		n := int(size/4) + 8
		first, second := Random(n, 1), Random(n, 2)
		a, b := f.Upload(first), f.Upload(second)
		in := device.Pageable(Scalar(Random(n, 3)))
		out := make(device.Pageable, len(in))
		at := func(buffer device.Buffer, offset int64) device.Region {
			return device.Region{Buffer: buffer, Offset: offset, Size: size}
		}
		f.Do(
			device.Copy{Dst: at(a.Buffer, 3), Src: at(&in, 1)},
			device.Copy{Dst: at(b.Buffer, 9), Src: at(a.Buffer, 3)},
			device.Copy{Dst: at(&out, 5), Src: at(b.Buffer, 9)},
		)
		patched := func(data []byte, offset int) []byte {
			copy(data[offset:], in[1:][:size])
			return data
		}
		f.Expect(a, decode(patched(Scalar(first), 3)))
		f.Expect(b, decode(patched(Scalar(second), 9)))
		if !bytes.Equal(out, patched(make([]byte, len(out)), 5)) {
			f.Errorf("a download of %d bytes is wrong, or wrote beside its region", size)
		}
	}

	values := Random(200, 4)
	both := f.Upload(values)
	f.Do(device.Copy{Dst: part(both, 100, 100), Src: part(both, 0, 100)})
	f.Expect(both, slices.Repeat(values[:100], 2))
}

func checkFill(f Fixture) {
	const word = 0x01020304
	for n, first := range map[int]int{1: 3, 33: 3, 100_003: 3, 96: 32} {
		want := Random(first+n+2, 1)
		region := f.Upload(want)
		f.Do(device.Fill{Dst: part(region, first, n), Word: word})
		copy(want[first:], slices.Repeat([]int32{word}, n))
		f.Expect(region, want)
	}
}

// checkCompare has the harness's own kernel find one changed bit, wherever it is, and no other.
func checkCompare(f Fixture) {
	kernel, err := device.Build(f.Device, builtin.Source(f.Device.Info(), "compare"))
	f.must(err)
	for _, n := range []int{1, 17, 1024, 9001} {
		right := Random(n+1, 1)
		places := []int{0, n / 2, n - 1, n, min(1023, n-1), min(1024, n-1)} // n is past the run
		var copies, want []int32
		for i, at := range places {
			copies, want = append(copies, right...), append(want, int32(min(n-at, 1)))
			copies[i*(n+1)+at] ^= 1 << (5 * i)
		}
		verdicts := f.Upload(make([]int32, len(places)))
		pair := builtin.RegionPair{A: f.Upload(copies), B: f.Upload(right), Verdicts: verdicts, Size: 4 * int64(n), Stride: 4 * int64(n+1), Copies: len(places), Flag: 1}
		f.Do(pair.Launch(f.Device.Info(), kernel))
		f.Expect(verdicts, want)
	}
}

func checkSharing(f Fixture) {
	sharer, ok := f.Device.(device.Sharer)
	if info := f.Device.Info(); !ok || info.GPU || info.Checked {
		f.Skip("the device does not work in the host's memory")
	}
	const n = 1 << 18 // Go starts so large a slice on a page
	data := Scalar(Random(n, 1))
	shared, err := sharer.Share(data)
	f.must(err)
	data[5]++ // which a copy would miss
	copied := f.Alloc(n)
	f.Do(device.Copy{Dst: copied, Src: device.Region{Buffer: shared, Size: 4 * n}})
	f.must(shared.Free())
	var viewed []int32
	f.must(sharer.View(part(copied, 1, n-3), func(got []byte) error {
		viewed = decode(slices.Clone(got))
		return nil
	}))
	f.compare(viewed, decode(data)[1:n-2])
}

func checkPinned(f Fixture) {
	pinner, ok := f.Device.(device.Pinner)
	if !ok {
		f.Skip("the device does not pin memory")
	}
	const n = 5000
	pinned, err := pinner.AllocPinned(8 * n)
	f.must(err)
	if len(pinned.Bytes()) != 8*n {
		f.Fatalf("asked for %d pinned bytes and got %d", 8*n, len(pinned.Bytes()))
	}
	if !reflect.TypeOf(pinned).Comparable() {
		f.Errorf("a %T cannot be compared with another buffer", pinned)
	}
	values := Random(n, 1)
	copy(pinned.Bytes(), Scalar(values))
	host, onDevice := device.Region{Buffer: pinned}, f.Alloc(n)
	f.Do(device.Copy{Dst: onDevice, Src: part(host, 0, n)}, device.Copy{Dst: part(host, n, n), Src: onDevice})
	f.compare(decode(pinned.Bytes()), slices.Repeat(values, 2))
	f.must(pinned.Free())

	_, err = pinner.AllocPinned(4096) // left for Close
	f.must(err)
}

// checkAvailable tries several times, since other processes take and free
// memory too.
func checkAvailable(f Fixture) {
	size := min(64<<20, f.Device.Info().Memory/128)
	available := func() int64 {
		n, err := f.Device.Available()
		f.must(err)
		if memory := f.Device.Info().Memory; n <= 0 || n > memory {
			f.Fatalf("%d bytes of %d are available", n, memory)
		}
		return n
	}
	// Systems keep some free pages out of their count, so hold more each time.
	before := available()
	const tries = 32
	for range tries {
		f.Alloc(int(size / 4))
		now := available()
		if before-now >= size/2 {
			return
		}
		before = max(before, now)
	}
	f.Errorf("allocating %d bytes did not lower what is available", tries*size)
}

// checkMistakes wants an error for each, and a device that still works.
func checkMistakes(f Fixture) {
	info := f.Device.Info()
	for _, size := range []int64{0, -4, 1 << 60} {
		if _, err := f.Device.Alloc(size); err == nil {
			f.Errorf("allocated %d bytes", size)
		}
	}

	const n = 64
	values := Random(n, 1)
	a, b := f.Upload(values), f.Alloc(n)
	freed, err := f.Device.Alloc(a.Size)
	f.must(err)
	f.must(freed.Free())
	locate := f.builtin("locate")
	short := device.Region{Buffer: new(make(device.Pageable, 8)), Size: a.Size}
	for mistake, command := range map[string]device.Command{
		"a copy past its source's end":      device.Copy{Dst: b, Src: part(a, 1, n)},
		"a copy past its destination's end": device.Copy{Dst: part(b, 1, n), Src: a},
		"a copy from before its source":     device.Copy{Dst: b, Src: part(a, -1, n)},
		"a copy past the host's bytes":      device.Copy{Dst: short, Src: a},
		"a copy between unequal regions":    device.Copy{Dst: b, Src: part(a, 0, n-1)},
		"a copy from a freed buffer":        device.Copy{Dst: b, Src: device.Region{Buffer: freed, Size: a.Size}},
		"a fill past the end":               device.Fill{Dst: part(b, 1, n)},
		"a fill of half a word":             device.Fill{Dst: device.Region{Buffer: b.Buffer, Size: 6}},
		"an argument past the end":          Launch(locate, 1, 1, part(b, 0, n+1)),
		"an argument in the host's memory":  Launch(locate, 1, 1, pageable(values)),
		"an empty grid":                     Launch(locate, 0, 1, b),
		"a block that is too large":         Launch(locate, 1, 2*info.MaxBlock, f.Alloc(2*info.MaxBlock)),
	} {
		// The sound step before it may be queued already.
		if _, err := f.Device.Run(Batch(device.PerStep, device.Copy{Dst: b, Src: a}, command)); err == nil {
			f.Errorf("%s gave no error", mistake)
		}
	}
	f.Expect(a, values)
	checkScalars(f)
}
