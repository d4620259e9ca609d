package workload

import (
	"bytes"
	"slices"
	"testing"

	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

func TestALaterWorkerFindsItsMemoryReady(t *testing.T) {
	t.Cleanup(Forget)
	describe := func() []byte {
		Random(dtype.Int32, 10, 1)
		return Random(dtype.Int32, worthPreparing/4, 1)
	}
	Made()
	want := describe()
	sizes, _ := Made()
	describe()
	if again, _ := Made(); !slices.Equal(sizes, []int64{worthPreparing}) || again != nil {
		t.Fatalf("the sizes made are %v, or data was made twice", sizes)
	}
	Forget()
	PrepareMemory(sizes)
	prepared := &store.spare[0][0]
	if got := describe(); &got[0] != prepared || !bytes.Equal(got, want) || len(store.spare) > 0 {
		t.Error("the prepared memory was not handed out once, with the same values")
	}
}
