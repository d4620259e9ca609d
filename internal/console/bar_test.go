package console

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rivo/uniseg"

	"github.com/kernmeter/kernmeter/internal/record"
)

func TestOpenEndedRoundsPromiseNoEnd(t *testing.T) {
	line := render(record.Progress{Done: 300, Total: 303, Left: time.Second, OpenEnded: true}, 80)
	if !strings.HasPrefix(line, "300 samples; taking more until") || strings.Contains(line, "left") {
		t.Errorf("got %q", line)
	}
}

func TestRenderFitsOneRow(t *testing.T) {
	status := record.Progress{Done: 30, Total: 60, Left: 90 * time.Second, Point: "BenchmarkHalve/dev=cuda0/kernel=shared/cache=cold/n=65536/block=128"}
	whole := regexp.MustCompile(`^50% .* 30/60, 1m30s left  .*/block=128$`)
	for width := 1; width < 130; width++ {
		line := render(status, width)
		if uniseg.StringWidth(line) >= width || strings.ContainsAny(line, "\r\n") {
			t.Errorf("%q does not fit %d columns", line, width)
		}
		if width >= 60 && !whole.MatchString(line) {
			t.Errorf("at %d columns: %q", width, line)
		}
	}
}
