package measure

import (
	"maps"
	"math"
	"testing"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
)

func TestRoofline(t *testing.T) {
	// In the op's microsecond the card moves 1,000 bytes, and does 1,000 operations of FP32 or 10,000 of BF16.
	kernel := func(moved float64, figures counter.Readings, work ...device.Work) countedLaunch {
		values := counter.Readings{counter.DRAMRead: moved, counter.ActiveThreads: 32}
		maps.Copy(values, figures)
		return countedLaunch{KernelCounters: device.KernelCounters{Values: values, Work: work}}
	}
	fp32 := device.Work{Kind: counter.FP32, Operations: 400, PerCycle: 1}
	bf16 := device.Work{Kind: counter.Tensor("bf16"), Operations: 5000, PerCycle: 10}
	for name, c := range map[string]struct {
		bytes, flops float64
		launches     []countedLaunch
		share        float64
		kind         counter.Arithmetic
	}{
		"wasted traffic is no progress": {100, 0, []countedLaunch{kernel(900, nil)}, 10, ""},
		"bytes that are skipped":        {900, 0, []countedLaunch{kernel(100, nil)}, 10, ""},
		"bytes that are not stated":     {0, 0, []countedLaunch{kernel(300, nil)}, 30, ""},
		"bytes from the cache":          {900, 0, []countedLaunch{kernel(1, counter.Readings{counter.L2Busy: 80})}, 0, ""},
		"counted products":              {100, 0, []countedLaunch{kernel(100, nil, bf16)}, 50, bf16.Kind},
		"products of padding":           {100, 2000, []countedLaunch{kernel(100, nil, bf16)}, 20, bf16.Kind},
		"products that are skipped":     {100, 10000, []countedLaunch{kernel(100, nil, bf16)}, 50, bf16.Kind},
		"idle threads":                  {10, 0, []countedLaunch{kernel(10, counter.Readings{counter.ActiveThreads: 8}, fp32)}, 10, counter.FP32},
		"multiplied integers":           {10, 0, []countedLaunch{kernel(10, counter.Readings{counter.IntegerBusy: 90}, fp32)}, 1, ""},
		"two kernels":                   {100, 0, []countedLaunch{kernel(50, nil, fp32), kernel(50, nil, bf16)}, 90, bf16.Kind},
		"no counters":                   {100, 100, []countedLaunch{{}}, 0, ""},
	} {
		got := roofline{nanos: 1000, bytes: c.bytes, flops: c.flops, bandwidth: 1e9, hertz: 1e9}.shares(c.launches)
		if math.Abs(got[counter.Roofline]-c.share) > 1e-9 {
			t.Errorf("%s: %v, want %g%% of the roofline", name, got, c.share)
		}
		for _, kind := range counter.Arithmetics {
			if _, has := got[kind.Peak()]; has != (kind == c.kind) {
				t.Errorf("%s: %v, want the peak of %q", name, got, c.kind)
			}
		}
	}
}

func TestAColdGatherIsNotFromTheCache(t *testing.T) {
	gather := countedLaunch{KernelCounters: device.KernelCounters{Values: counter.Readings{counter.DRAMRead: 100, counter.L2Busy: 80}}}
	if got := (roofline{nanos: 1000, bytes: 900, bandwidth: 1e9, cold: true}).shares([]countedLaunch{gather}); got[counter.Roofline] != 10 {
		t.Errorf("got %v, want 10%% of the roofline", got)
	}
}
