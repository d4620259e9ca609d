package record

import (
	"fmt"
	"math"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// linesKey starts a [LineProfile], whose lines and files follow it:
//
//	# lines: BenchmarkScale/dev=cuda0/cache=cold: 81920 samples
//	#   71.5% load.h:5 from scale.cu:19 in scale: memory 68.1, queue 3.4; raw 4.2
//	#   load.h is 3b18e512dba79e4c8300dd08aeb37f8e728b8dad
const linesKey = "lines"

// noPlace stands for code without line information.
const noPlace = "(no line)"

// maxProfileLines bounds what is read of one profile, far above what is written.
const maxProfileLines = 10_000

// roundShare keeps what the text does.
func roundShare(share float64) float64 { return math.Round(share*10) / 10 }

func (p LineProfile) text() string {
	text := []string{fmt.Sprintf("%s: %d samples", p.Name.Full, p.Samples)}
	for _, line := range p.Lines {
		places := []string{placeText(line.Place)}
		for _, caller := range line.Callers {
			places = append(places, placeText(caller))
		}
		var stalls []string
		for _, part := range line.Stalls {
			if roundShare(part.Share) > 0 {
				stalls = append(stalls, fmt.Sprintf(" %s %.1f", part.Stall, part.Share))
			}
		}
		text = append(text, fmt.Sprintf("%4.1f%% %s in %s:%s; raw %.1f", line.Share, strings.Join(places, " from "), escapeWord(line.Kernel), strings.Join(stalls, ","), line.Raw))
	}
	for _, file := range p.Files {
		if file.Digest != "" {
			text = append(text, escapeWord(file.Name)+" is "+file.Digest)
		}
	}
	return CommentText(linesKey, strings.Join(text, "\n"))
}

func placeText(p Place) string {
	if p.Line == 0 {
		return noPlace
	}
	return Place{escapeWord(p.File), p.Line}.String()
}

// escapeWord makes one word of a name, as a URL would.
func escapeWord(name string) string {
	var word strings.Builder
	for _, r := range name {
		if r == '%' || unicode.IsSpace(r) || !unicode.IsGraphic(r) {
			word.WriteString(url.PathEscape(string(r)))
		} else {
			word.WriteRune(r)
		}
	}
	return word.String()
}

func unescapeWord(word string) string {
	if name, err := url.PathUnescape(word); err == nil {
		return Printable(name)
	}
	return word
}

const sharePattern, placePattern = `\d{1,3}\.\d+`, `\S+:[1-9]\d{0,8}`

var (
	profileLine = regexp.MustCompile(`^(` + sharePattern + `)% (\(no line\)|` + placePattern + `(?: from ` + placePattern + `)*) in (\S*):((?: [a-z-]+ ` + sharePattern + `,?)*); raw (` + sharePattern + `)$`)
	profileFile = regexp.MustCompile(`^(\S+) is ([0-9a-f]{40})$`)
)

// startProfile passes over a comment that only happens to have the same key.
func (r *reader) startProfile(name, text string) {
	p := &LineProfile{Name: ParseName(name)}
	if _, err := fmt.Sscanf(text, "%d samples", &p.Samples); err == nil {
		r.profile, r.profileShare = p, 0
	}
}

// extendProfile reports whether a line belongs to the profile before it.
func (r *reader) extendProfile(text string) bool {
	text, belongs := strings.CutPrefix(text, "#   ")
	if !belongs {
		return false
	}
	p := r.profile
	text = strings.TrimSpace(text)
	line, file := profileLine.FindStringSubmatch(text), profileFile.FindStringSubmatch(text)
	switch {
	case len(p.Lines)+len(p.Files) == maxProfileLines:
		r.dropProfile("has more than the limit of %d", maxProfileLines)
	case line != nil:
		parsed := parseSourceLine(line)
		p.Lines, r.profileShare = append(p.Lines, parsed), r.profileShare+parsed.Share
		if !parsed.addsUp() {
			r.dropProfile("has a record with impossible shares: %.160s", text)
		} else if r.profileShare > 100+roundingError(len(p.Lines)) {
			r.dropProfile("has shares that add up to %.1f%% by this record: %.160s", r.profileShare, text)
		}
	case file != nil:
		p.Files = append(p.Files, SourceFile{unescapeWord(file[1]), file[2]})
	default:
		r.dropProfile("has a damaged record: %.160s", text)
	}
	return true
}

// dropProfile leaves out the whole profile, since without one record the next would be blamed.
func (r *reader) dropProfile(format string, args ...any) {
	r.warn(false, "source lines not used: %s %s", ShortName(r.profile.Name.Full), fmt.Sprintf(format, args...))
	r.profile = nil
}

// roundingError is more than rounding can add to a sum of this many shares.
func roundingError(shares int) float64 { return 0.05 * float64(shares+2) }

// addsUp reports whether the line's shares are possible, and its parts no more than the whole.
func (l SourceLine) addsUp() bool {
	var parts float64
	for _, part := range l.Stalls {
		parts += part.Share
	}
	return l.Share <= 100 && l.Raw <= 100 && parts <= l.Share+roundingError(len(l.Stalls))
}

// parseSourceLine takes a match of profileLine, which has checked every number.
func parseSourceLine(match []string) SourceLine {
	share := func(text string) float64 {
		value, _ := strconv.ParseFloat(strings.TrimSuffix(text, ","), 64)
		return value
	}
	line := SourceLine{Share: share(match[1]), Kernel: unescapeWord(match[3]), Raw: share(match[5])}
	if match[2] != noPlace {
		for i, text := range strings.Split(match[2], " from ") {
			colon := strings.LastIndexByte(text, ':')
			place := Place{File: unescapeWord(text[:colon])}
			place.Line, _ = strconv.Atoi(text[colon+1:])
			if i == 0 {
				line.Place = place
			} else {
				line.Callers = append(line.Callers, place)
			}
		}
	}
	for words := strings.Fields(match[4]); len(words) > 1; words = words[2:] {
		line.Stalls = append(line.Stalls, StallShare{Stall(words[0]), share(words[1])})
	}
	return line
}

func (r *reader) endProfile() {
	if r.profile != nil {
		r.emit(*r.profile)
		r.profile = nil
	}
}
