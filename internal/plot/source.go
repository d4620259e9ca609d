package plot

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/compare"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/quantity"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/sourcetext"
)

const (
	// maxSourceBytes bounds the source text in one page. Files past it are shown as line numbers.
	maxSourceBytes = 32 << 20
	// maxSourceRows are listed in the overview. The source view has every point.
	maxSourceRows = 30
)

// sourceData is what the page's source view shows.
type sourceData struct {
	Files    []fileData    `json:"files"`
	Profiles []profileData `json:"profiles"`

	finder   *sourcetext.Finder
	files    map[record.SourceFile]int
	profiles map[*analysis.Result]int
	bytes    int
}

type fileData struct {
	Name   string   `json:"name"`
	Digest string   `json:"digest"`
	Text   []string `json:"text"` // nil if no file with that digest was found
	// Statements are those that start before the sampled line, by that line.
	Statements map[int]statementData `json:"statements"`
}

type statementData struct {
	Start int    `json:"start"`
	Code  string `json:"code"`
}

type profileData struct {
	Benchmark int        `json:"benchmark"` // into pageData.Benchmarks
	Point     int        `json:"point"`
	Samples   int        `json:"samples"`
	Lines     []lineData `json:"lines"`
}

type lineData struct {
	Kernel string                   `json:"kernel"`
	Stack  [][2]int                 `json:"stack"` // a file and a line, and then its callers'; nil without line information
	Share  float64                  `json:"share"`
	Raw    float64                  `json:"raw"`
	Stalls map[record.Stall]float64 `json:"stalls"`
}

// addSource adds the lines of every point that has some.
func (d *pageData) addSource(finder *sourcetext.Finder) {
	s := &sourceData{finder: finder, files: map[record.SourceFile]int{}, profiles: map[*analysis.Result]int{}}
	for i, b := range d.Benchmarks {
		for j, p := range b.family.Points {
			if p.Metric(analysis.UnitTime) == nil || p.Lines.Ranked() == nil {
				continue
			}
			s.profiles[p] = len(s.Profiles)
			s.Profiles = append(s.Profiles, profileData{i, j, p.Lines.Samples, lists.Map(p.Lines.Lines, func(l record.SourceLine) lineData { return s.line(p.Lines, l) })})
		}
	}
	if s.Profiles != nil {
		d.Source = s
	}
}

func (s *sourceData) line(profile record.LineProfile, l record.SourceLine) lineData {
	line := lineData{Kernel: l.Kernel, Share: l.Share, Raw: l.Raw, Stalls: map[record.Stall]float64{}}
	for _, part := range l.Stalls {
		line.Stalls[part.Stall] = part.Share
	}
	for _, place := range l.Stack() {
		file := s.file(profile.File(place.File))
		line.Stack = append(line.Stack, [2]int{file, place.Line})
		if statement := s.Files[file].statement(place.Line); statement.Start < place.Line {
			s.Files[file].Statements[place.Line] = statement
		}
	}
	return line
}

func (s *sourceData) file(file record.SourceFile) int {
	if _, known := s.files[file]; !known {
		data := fileData{Name: file.Name, Digest: file.Digest, Statements: map[int]statementData{}}
		if text := s.finder.Text(file); text != "" && s.bytes+len(text) <= maxSourceBytes {
			s.bytes += len(text)
			data.Text = strings.Split(strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), "\n")
		}
		s.files[file], s.Files = len(s.Files), append(s.Files, data)
	}
	return s.files[file]
}

// statement returns a line's statement from its start, cut to fit a table. It has no code if the text lacks that line.
func (f fileData) statement(line int) statementData {
	const longest = 120
	if line > len(f.Text) {
		return statementData{Start: line}
	}
	start := sourcetext.StatementStart(f.Name, f.Text, line)
	code := []rune(strings.Join(lists.Map(f.Text[start-1:line], strings.TrimSpace), " "))
	if len(code) > longest {
		code = append(code[:longest], '…')
	}
	return statementData{start, string(code)}
}

func (s *sourceData) code(p *analysis.Result, place record.Place) string {
	file := s.file(p.Lines.File(place.File))
	return s.Files[file].statement(place.Line).Code
}

func (s *sourceData) has(p *analysis.Result) bool {
	_, ok := s.profiles[p]
	return ok
}

// A sourcePair is two points to show side by side.
type sourcePair struct {
	title         string
	before, after *analysis.Result
}

// addSourceTables gives the overview each point's costliest line, and the pairs worth a look.
func (p *page) addSourceTables(s *sourceData, r *report) {
	if s == nil {
		return
	}
	titles := map[*analysis.Result]string{}
	var points []*analysis.Result
	for _, f := range r.Judged {
		for _, point := range lists.Where(f.Points, s.has) {
			titles[point], points = f.Title+": "+point.Describe(analysis.Without(f.Keys, analysis.KeyFile)), append(points, point)
		}
	}
	link := func(p *analysis.Result) string { return fmt.Sprint("#source?of=", s.profiles[p]) }
	name := column{Name: "point", Verbatim: true}

	pairs := lists.Where(sourcePairs(r, titles), func(pair sourcePair) bool { return s.has(pair.before) && s.has(pair.after) })
	pairs = pairs[:min(len(pairs), maxSourceRows)]
	moved := newTable("Where the time moved", []column{name, {Name: "before", Numeric: true}, {Name: "after", Numeric: true}}, pairs, func(pair sourcePair) []string {
		return []string{pair.title, measured(pair.before, analysis.UnitTime), measured(pair.after, analysis.UnitTime)}
	})
	moved.Links = lists.Map(pairs, func(pair sourcePair) string { return fmt.Sprint(link(pair.after), "&beside=", s.profiles[pair.before]) })

	title := "The costliest line of each point"
	if len(points) > maxSourceRows {
		title, points = fmt.Sprintf("The costliest line of the first %d points; Source has all %d", maxSourceRows, len(points)), points[:maxSourceRows]
	}
	columns := []column{name, {Name: "line"}, {Name: "share", Numeric: true, Share: true}, {Name: "mostly"}, {Name: "code", Verbatim: true}}
	top := newTable(title, columns, points, func(p *analysis.Result) []string {
		line, stall := p.Lines.Ranked()[0], ""
		if line.Stalls != nil {
			stall = string(line.Stalls[0].Stall)
		}
		return []string{titles[p], line.String(), fmt.Sprint(math.Round(line.Share), quantity.Percent), stall, s.code(p, line.Place)}
	})
	top.Links = lists.Map(points, link)
	p.HasSource, p.SourceTables = true, lists.Where([]table{top.withoutEmptyColumns(), moved}, func(t table) bool { return len(t.Rows) > 0 })
}

// sourcePairs returns the two versions of each point, the largest change first, and then each
// winner with the slowest choice.
func sourcePairs(r *report, titles map[*analysis.Result]string) (pairs []sourcePair) {
	if c := r.Comparison; c != nil {
		for _, change := range compare.Largest(lists.Where(c.Changes, func(c compare.Change) bool { return c.Before.Unit == analysis.UnitTime })) {
			pairs = append(pairs, sourcePair{titles[change.New] + ", from " + c.Base.Label + " to " + c.New.Label, change.Old, change.New})
		}
	}
	for _, t := range r.Tunings {
		for _, ranking := range t.Rankings {
			if ranking.Worst != ranking.Best && !slices.Contains(ranking.Ties, ranking.Worst) {
				pairs = append(pairs, sourcePair{titles[ranking.Best] + ", from " + ranking.Worst.Describe(t.Family.Choices), ranking.Worst, ranking.Best})
			}
		}
	}
	return pairs
}
