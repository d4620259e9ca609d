package devicetest

import (
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
)

const block = 32 // threads; every device allows as many

// affine returns a launch of that kernel, which multiplies by a and adds a constant.
func (f Fixture) affine(in, out device.Region, a int8) device.Launch {
	return affineOf(f.builtin("affine"), in, out, a)
}

func affineOf(kernel device.Kernel, in, out device.Region, a int8) device.Launch {
	n := int(in.Size / 4)
	return Launch(kernel, (n+block-1)/block, block, in, out,
		Scalar(a), Scalar(int64(70_000)<<32|5), Scalar(int16(-300)), Scalar(float32(12.5)), Scalar(int32(n)))
}

// affined is what that launch computes.
func affined(values []int32, a int8) []int32 {
	out := make([]int32, len(values))
	for i, v := range values {
		out[i] = v*int32(a) + 70_000 - 300 + 12
	}
	return out
}

func checkScalars(f Fixture) {
	for _, n := range []int{1, block, 1003} {
		values := Random(n, 1)
		out := f.Alloc(n)
		f.Do(f.affine(f.Upload(values), out, -3))
		f.Expect(out, affined(values, -3))
	}
}

// checkRegions launches on many parts of one buffer, as a cold sample does. Each
// launch has its own scalars, and the gaps between the parts must stay as they are.
func checkRegions(f Fixture) {
	const parts, n = 20, 50
	align := int(f.Device.Info().Align)
	stride := (4*n/align + 1) * align / 4
	want := Random(2*parts*stride, 1)
	arena := f.Upload(want)
	var launches []device.Command
	for i := range parts {
		in, out := 2*i*stride, (2*i+1)*stride
		launches = append(launches, f.affine(part(arena, in, n), part(arena, out, n), int8(i)))
		copy(want[out:], affined(want[in:][:n], int8(i)))
	}
	f.Time(Batch(device.Pooled, launches...))
	f.Expect(arena, want)

	// A part and its whole see each other's writes within a batch.
	in, out := part(arena, stride, n), part(arena, 0, n)
	result := f.Alloc(n)
	f.Do(device.Fill{Dst: arena, Word: 9}, f.affine(in, out, 2), device.Copy{Dst: result, Src: out})
	f.Expect(result, affined(slices.Repeat([]int32{9}, n), 2))
}

func checkDimensions(f Fixture) {
	for _, launch := range []device.Launch{
		{Dims: 1, Grid: [3]int{7, 1, 1}, Block: [3]int{5, 1, 1}},
		{Dims: 2, Grid: [3]int{3, 5, 1}, Block: [3]int{8, 4, 1}},
		{Dims: 3, Grid: [3]int{5, 3, 7}, Block: [3]int{4, 2, 3}},
	} {
		grid, block := launch.Grid, launch.Block
		var want []int32
		for z := range grid[2] * block[2] {
			for y := range grid[1] * block[1] {
				for x := range grid[0] * block[0] {
					thread := (z%block[2]*block[1]+y%block[1])*block[0] + x%block[0]
					want = append(want, int32(thread<<24|z<<16|y<<8|x))
				}
			}
		}
		out := f.Upload(Random(len(want), 1))
		launch.Kernel, launch.Args = f.builtin("locate"), []device.Arg{out}
		f.Do(launch)
		f.Expect(out, want)
	}
}

// checkShared also launches the largest block that the kernel claims to allow.
func checkShared(f Fixture) {
	reverse := f.builtin("reverse")
	usage, err := reverse.Usage(block, 4*block)
	f.must(err)
	for _, threads := range []int{block, min(usage.MaxBlock, f.Device.Info().MaxBlockDims[0], 1024)} {
		const blocks = 3
		want := Random(blocks*threads, 1)
		in, out := f.Upload(want), f.Alloc(len(want))
		f.Do(Launch(reverse, blocks, threads, in, out, device.Shared(4*threads)))
		for chunk := range slices.Chunk(want, threads) {
			slices.Reverse(chunk)
		}
		f.Expect(out, want)
	}
}

// checkConstant gives each launch of a batch its own table.
func checkConstant(f Fixture) {
	tables := [][]int32{Random(16, 1), Random(16, 2)}
	outs := []device.Region{f.Alloc(2 * block), f.Alloc(2 * block)}
	var launches []device.Command
	for i, table := range tables {
		launches = append(launches, Launch(f.builtin("lookup"), 2, block, outs[i], device.Constant{Symbol: "table", Region: f.Upload(table)}))
	}
	f.Time(Batch(device.PerStep, launches...))
	for i, table := range tables {
		f.Expect(outs[i], slices.Repeat(table, 2*block/16))
	}
}

// checkOrder runs a long chain, in which each launch needs the one before, and
// none may run twice.
func checkOrder(f Fixture) {
	kernel := f.builtin("affine")
	for _, detail := range []device.Detail{device.Untimed, device.Pooled, device.PerStep} {
		want := Random(2*block, 1)
		from, to := f.Upload(want), f.Alloc(len(want))
		var chain []device.Command
		for i := range 300 {
			a := int8(2*i + 1) // odd, so that no bit of the input is lost
			chain = append(chain, affineOf(kernel, from, to, a))
			want = affined(want, a)
			from, to = to, from
		}
		f.Time(Batch(detail, chain...))
		f.Expect(from, want)
	}
}

// checkLanes runs a round trip in chunks, which take turns at three lanes.
func checkLanes(f Fixture) {
	const chunks, lanes = 7, 3
	n := max(int(f.Device.Info().Align), 1024)
	values := Random(chunks*n, 1)
	source, result := pageable(values), pageable(make([]int32, len(values)))
	in, out := f.Alloc(len(values)), f.Alloc(len(values))
	batch := device.Batch{Detail: device.PerStep}
	for i := range chunks {
		of := func(r device.Region) device.Region { return part(r, i*n, n) }
		for _, command := range []device.Command{
			device.Copy{Dst: of(in), Src: of(source)},
			f.affine(of(in), of(out), 5),
			device.Copy{Dst: of(result), Src: of(out)},
		} {
			batch.Items = append(batch.Items, device.QueueItem{Command: command, Lane: i % lanes})
		}
	}
	f.timeAndCheck(batch)
	f.compare(decode(*result.Buffer.(*device.Pageable)), affined(values, 5))
	f.Expect(out, affined(values, 5))
}
