package cuda

import (
	"errors"
	"slices"
	"testing"
)

func TestRecordsAreSwitchedOnlyWhenTheirKindsChange(t *testing.T) {
	var calls []int32 // a kind that is turned off is negative
	timer := activityTimer{cupti: &cupti{
		enable:  func(kind int32) int32 { calls = append(calls, kind); return 0 },
		disable: func(kind int32) int32 { calls = append(calls, -kind); return 0 },
	}}
	err := errors.Join(timer.pause(), timer.setKinds(1, 10), timer.setKinds(1, 10), timer.setKinds(1, 3), timer.pause(), timer.pause())
	if want := []int32{1, 10, -10, -1, 1, 3, -3, -1}; err != nil || !slices.Equal(calls, want) {
		t.Errorf("got %v, %v; want %v", calls, err, want)
	}
}
