package record

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const profiled = "BenchmarkScale/dev=cuda0/cache=cold"

func exampleProfile() LineProfile {
	const awkward = "my files/50% from é:1 in x.h"
	return LineProfile{
		Name: ParseName(profiled), Samples: 81920,
		Files: []SourceFile{{awkward, strings.Repeat("ab", 20)}},
		Lines: []SourceLine{
			{"scale<1, 2>", Place{"scale.cu", 9}, nil, 40, 2.5, []StallShare{{StallShared, 40}}},
			{"scale<1, 2>", Place{awkward, 5}, []Place{{"a.h", 3}, {"scale.cu", 19}}, 30.5, 0, []StallShare{{StallMemory, 30}, {StallQueue, 0.5}}},
			{"scale<1, 2>", Place{awkward, 5}, []Place{{"scale.cu", 20}}, 20, 7, []StallShare{{StallQueue, 20}}},
			{"library", Place{}, nil, 9.5, 9.5, []StallShare{{StallIssue, 9.5}}},
			{"scale<1, 2>", Place{"scale.cu", 21}, nil, 0, 81, nil},
		},
	}
}

func readProfiles(t *testing.T, text string) (profiles []LineProfile, warnings []string) {
	t.Helper()
	if err := Read(strings.NewReader(profiled+" 1 5 ns/op\n"+text), "f", SinkFunc(func(r Record) error {
		switch r := r.(type) {
		case LineProfile:
			profiles = append(profiles, r)
		case BadLine:
			warnings = append(warnings, r.Cause)
		}
		return nil
	})); err != nil {
		t.Fatal(err)
	}
	return profiles, warnings
}

func TestSourceLinesAreReadAsTheyWereWritten(t *testing.T) {
	want := exampleProfile()
	text := Text(want)
	for _, saved := range []string{text + text, strings.ReplaceAll(text+"PASS\n"+text, "\n", "\r\n")} {
		got, warnings := readProfiles(t, saved)
		if diff := cmp.Diff([]LineProfile{want, want}, got); diff != "" || warnings != nil {
			t.Errorf("%s%s%v", saved, diff, warnings)
		}
	}
}

func TestADamagedRecordCostsItsWholeProfile(t *testing.T) {
	whole := Text(exampleProfile())
	head, records, _ := strings.Cut(whole, "\n")
	for damaged, want := range map[string]string{
		"NaN% a.cu:1 in k:; raw 0.0":            "damaged record: NaN%",
		"1.0% a.cu:-1 in k:; raw 0.0":           "damaged",
		"1.0% a.cu:1 in k: mem":                 "damaged",
		"0.0% a.cu:1 in k:; raw 1":              "damaged",
		"/etc/passwd is 0":                      "damaged",
		"938.2% a.cu:1 in k:; raw 0.0":          "impossible shares: 938.2%",
		"0.0% a.cu:1 in k:; raw 101.0":          "impossible",
		"0.0% a.cu:1 in k: queue 50.0; raw 0.0": "impossible",
		"40.0% a.cu:1 in k:; raw 0.0":           "add up to 110.5%",
	} {
		got, warnings := readProfiles(t, head+"\n#   "+damaged+"\n"+records+whole)
		if !cmp.Equal(got, []LineProfile{exampleProfile()}) || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%s: got %v and the warnings %q\nwant only the next profile, and %q", damaged, got, warnings, want)
		}
	}
}

func TestRankingMergesALinesCalls(t *testing.T) {
	p := exampleProfile()
	top := p.Ranked()[0]
	if top.Line != 5 || top.Share != 50.5 || top.Callers != nil || top.ShareOf(StallQueue) != 20.5 || len(p.Ranked()) != 3 {
		t.Errorf("the first of %d is %#v", len(p.Ranked()), top)
	}
	if line := p.Ranked(StallShared)[0]; line.Line != 9 {
		t.Errorf("by shared memory, the first is %v", line)
	}
	if diff := cmp.Diff(exampleProfile(), p); diff != "" {
		t.Errorf("ranking changed the profile: %s", diff)
	}
}

func TestAResumedRunKnowsItsLinesAndDoesNotRepeatThem(t *testing.T) {
	text := Text(Header{Counters: true}) + profiled + " 1 5 ns/op\n" + Text(exampleProfile())
	history, err := readHistory(io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), "f")
	if err != nil || len(history.Lines[profiled].Lines) != 5 {
		t.Fatalf("got %+v, %v", history, err)
	}
	var out strings.Builder
	sink := NewJSON(&out)
	if err := errors.Join(sink.Write(history.Lines[profiled]), sink.Write(exampleProfile())); err != nil {
		t.Fatal(err)
	}
	const want = `"line":5,"share":50.5,"raw":7,"stalls":{"memory":30,"queue":20.5}}`
	if strings.Count(out.String(), want) != 1 {
		t.Errorf("want %s once in\n%s", want, &out)
	}
}
