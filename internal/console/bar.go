package console

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rivo/uniseg"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/quantity"
	"github.com/kernmeter/kernmeter/internal/record"
)

// A screen is standard output with, on a terminal, a progress bar below it.
type screen struct {
	out    io.Writer
	tty    *os.File // nil if there is no bar
	inline bool     // the bar goes through out
	drawn  string
}

// newScreen returns a screen on out, which ends up where from says. Without bar it
// only passes text on.
func newScreen(out io.Writer, from origin.Origin, bar bool) *screen {
	c := &screen{out: out}
	// go test copies output to the terminal a little later, so a bar drawn there
	// directly would cut into its lines: it travels with them instead. Behind a
	// pipe, as with tee, nothing can keep the two in order.
	c.inline = from.Stdout == origin.Terminal
	aside := from.Stdout == origin.File && from.Stderr == origin.Terminal
	if bar && (c.inline || aside) && os.Getenv("TERM") != "dumb" {
		c.tty, _ = os.OpenFile("/dev/tty", os.O_WRONLY, 0) // no terminal, no bar
	}
	return c
}

// erase clears the cursor's row and goes back to its start.
const erase = "\r\x1b[2K"

// Print writes whole lines above the bar.
func (c *screen) Print(text string) error {
	if c.inline && c.drawn != "" {
		if _, ok := c.width(); !ok {
			c.drawn = ""
		} else {
			text = erase + text + c.drawn
		}
	}
	_, err := io.WriteString(c.out, text)
	return err
}

// show redraws the bar.
func (c *screen) show(s record.Progress) {
	if width, ok := c.width(); ok {
		c.draw(render(s, width))
	}
}

// showConstraints draws their progress in the bar's place, and reports whether it could.
func (c *screen) showConstraints(s record.ConstraintProgress) bool {
	width, ok := c.width()
	if ok {
		c.draw(fit(constraintStatus(s), s.Name, width))
	}
	return ok
}

func constraintStatus(s record.ConstraintProgress) string {
	if s.Total == 0 {
		return "testing constraints, " + quantity.Count(int(s.Tested), "combination") + " so far"
	}
	return fmt.Sprintf("testing constraints, %d%% of %s%s", 100*s.Tested/s.Total, quantity.Count(int(s.Total), "combination"), timeLeft(s.Left))
}

func timeLeft(left time.Duration) string {
	if left <= 0 {
		return ""
	}
	return fmt.Sprintf(", %v left", max(left.Round(time.Second), time.Second))
}

// Close removes the bar for good.
func (c *screen) Close() {
	if _, ok := c.width(); ok {
		c.draw("")
	}
	if c.tty != nil {
		_ = c.tty.Close() // nothing is buffered
	}
	c.tty, c.drawn = nil, ""
}

func (c *screen) draw(line string) {
	if line == c.drawn {
		return
	}
	c.drawn = line
	to := io.Writer(c.tty)
	if c.inline {
		to = c.out
	}
	_, _ = io.WriteString(to, erase+line) // a bar is not worth a run
}

// width reports false unless the run has a terminal and is in its foreground.
func (c *screen) width() (int, bool) {
	if c.tty == nil {
		return 0, false
	}
	fd := int(c.tty.Fd())
	if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err != nil || group != unix.Getpgrp() {
		return 0, false
	}
	if width, _, err := term.GetSize(fd); err == nil && width > 0 {
		return width, true
	}
	return 80, true
}

// render returns the bar for a terminal of this width.
func render(s record.Progress, width int) string {
	if s.OpenEnded {
		return fit(quantity.Count(s.Done, "sample")+"; taking more until the close cases are decided", s.Point, width)
	}
	bar := progressbar.NewOptions(max(s.Total, 1),
		progressbar.OptionSetWriter(io.Discard),
		progressbar.OptionSetWidth(10),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionSetElapsedTime(false),
		progressbar.OptionSetRenderBlankState(true))
	// The library draws nothing for a finished bar, and fails only past its end.
	_ = bar.Set(min(s.Done, max(s.Total-1, 0)))
	line := fmt.Sprintf("%s %d/%d", strings.TrimSpace(bar.String()), s.Done, s.Total)
	if s.Tried > 0 {
		line = strings.TrimSpace(bar.String()) + " " + strconv.Itoa(s.Tried) + " tried"
	}
	if s.Best.Value > 0 {
		line += ", best " + figure(s.Best)
	}
	return fit(line+timeLeft(s.Left), s.Point, width)
}

// fit puts a line and a name into less than one row, since a row that wraps cannot be erased.
func fit(line, name string, width int) string {
	// A name's end says the most about where the sweep is.
	for cut := range name {
		point := name[cut:]
		if cut > 0 {
			point = "…" + point
		}
		if whole := line + "  " + point; uniseg.StringWidth(whole) < width {
			return whole
		}
	}
	marks := []rune(line)
	return string(marks[:min(len(marks), width-1)])
}
