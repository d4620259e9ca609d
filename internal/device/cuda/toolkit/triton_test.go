package toolkit

import (
	"os"
	"testing"
	"testing/fstest"
)

func TestTritonsPTXIsThatOfTheSameCubin(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("TRITON_CACHE_DIR", cache)
	if err := os.CopyFS(cache, fstest.MapFS{
		"A/rows.cubin": {Data: []byte("4 warps")}, "A/rows.ptx": {Data: []byte("first")},
		"B/rows.cubin": {Data: []byte("8 warps")}, "B/rows.ptx": {Data: []byte("second")},
	}); err != nil {
		t.Fatal(err)
	}
	if found, absent := TritonPTX("rows", []byte("8 warps")), TritonPTX("rows", []byte("2 warps")); found != "second" || absent != "" {
		t.Errorf("got %q and %q", found, absent)
	}
}
