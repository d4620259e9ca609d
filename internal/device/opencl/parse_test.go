package opencl

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
)

func TestScalarSize(t *testing.T) {
	for name, want := range map[string]int{
		"char": 1, "ushort": 2, "unsigned int": 4, "ulong": 8, "float3": 16, "double16": 128,
		"real": 0, "int5": 0, "struct point": 0,
	} {
		if got := scalarSize(name); got != want {
			t.Errorf("%s has %d bytes, want %d", name, got, want)
		}
	}
}

func TestCheckTimestamps(t *testing.T) {
	for _, c := range []struct {
		queued, start, end int64
		tick               time.Duration
		ok                 bool
	}{
		{1, 2, 3, 1, true},
		{1, 2, 2, 1000, true},
		{1, 2, 2, 1, false},
		{1, 3, 2, 1000, false},
		{0, 2, 3, 1, false},
		{1, 0, 3, 1, false},
		{1, 0, 0, 1000, false},
	} {
		if err := checkTimestamps(device.Span{Queued: c.queued, Start: c.start, End: c.end}, c.tick); (err == nil) != c.ok {
			t.Errorf("%+v gives the error %v", c, err)
		}
	}
}

func TestShiftKeepsTheDurationAndOrdersTheStages(t *testing.T) {
	got := shift(device.Span{Queued: 12, Submitted: 15, Start: 10, End: 30}, 100)
	if want := (device.Span{Queued: 110, Submitted: 110, Start: 110, End: 130}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOptions(t *testing.T) {
	u, err := newUnit(sourceOf("k", "text", "-DA", "-D B=unsigned int", "-DC=", "-I/my headers", "-I/plain", "-cl-std=CL2.0"))
	if err != nil {
		t.Fatal(err)
	}
	if want := "#define A 1\n#define B unsigned int\n#define C \n#line 1 \"test.cl\"\ntext\n"; u.text != want {
		t.Errorf("the text is %q, want %q", u.text, want)
	}
	if want := `-cl-kernel-arg-info -I "/my headers" -I/plain -cl-std=CL2.0`; u.options != want {
		t.Errorf("the options are %q, want %q", u.options, want)
	}
	_, err = newUnit(sourceOf("k", "text", "-DA=1\n2"))
	expectError(t, err, "one line")
}

func TestTidyLog(t *testing.T) {
	plain, stored := unit{file: "k/a.cl", defines: 2}, unit{file: "k/a.cl", defines: 2, folder: "/c d/1"}
	for _, c := range []struct {
		unit      unit
		log, want string
	}{
		{plain, "<kernel>:10:5: error\n<kernel>:2:9: note", "k/a.cl:7:5: error\n<options>:2:9: note"},
		{plain, "k/a.cl:7:5: error", "k/a.cl:7:5: error"},
		{stored, "In file included from /c d/1/" + mainName + ":2:\n/c d/1/b.h:3:1: error", "In file included from k/a.cl:1:\nk/b.h:3:1: error"},
	} {
		if got := c.unit.tidyLog(c.log); got != c.want {
			t.Errorf("%q became %q, want %q", c.log, got, c.want)
		}
	}
}

func TestStoredHeaders(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("TMPDIR", t.TempDir())
	store := func(name, text string) (unit, error) {
		source := sourceOf("k", `#include "a.h"`)
		source.Headers = map[string]string{name: text}
		return newUnit(source)
	}
	mustStore := func(text string) unit {
		t.Helper()
		u, err := store("a.h", text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(filepath.Join(u.folder, "a.h")); err != nil || string(got) != text || !strings.Contains(u.text, u.folder) {
			t.Fatalf("%+v has the header %q (%v), want %q", u, got, err, text)
		}
		return u
	}
	first, same, changed := mustStore("1"), mustStore("1"), mustStore("2")
	if same.text != first.text || changed.text == first.text {
		t.Errorf("a program's text must change with its headers, and only then: %q, %q, %q", first.text, same.text, changed.text)
	}
	if err := os.WriteFile(filepath.Join(first.folder, "a.h"), []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	mustStore("1")

	_, err := store("/a.h", "1")
	expectError(t, err, "/a.h")
}

func TestStatusNames(t *testing.T) {
	for s, want := range map[status]string{
		-1: "CL_DEVICE_NOT_FOUND", -19: "CL_KERNEL_ARG_INFO_NOT_AVAILABLE", -20: "OpenCL error -20", -54: "CL_INVALID_WORK_GROUP_SIZE",
		-72: "CL_MAX_SIZE_RESTRICTION_EXCEEDED", -73: "OpenCL error -73", -1001: "CL_PLATFORM_NOT_FOUND_KHR",
	} {
		if s.Error() != want {
			t.Errorf("%d is %q, want %q", s, s.Error(), want)
		}
	}
}
