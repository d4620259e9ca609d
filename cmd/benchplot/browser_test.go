package main

import (
	"context"
	"encoding/json"
	"net/url"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/kernmeter/kernmeter/internal/browsertest"
)

// A tab is the one that all the page's tests share.
type tab struct {
	testing.TB
	ctx context.Context
}

func newTab(tb testing.TB) tab {
	tb.Helper()
	t := tab{tb, browsertest.Start(tb)}
	t.do(chromedp.EmulateViewport(1280, 800))
	return t
}

func (t tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(t.ctx, steps...); err != nil {
		t.Fatal(err)
	}
}

// helpers are what the tests' scripts may use.
const helpers = `
	var $ = s => document.querySelector(s), $$ = s => [...document.querySelectorAll(s)], errors = [];
	var text = s => $$(s).filter(e => e.checkVisibility()).map(e => (e.innerText ?? e.textContent).replace(/\s+/g, ' ').trim()).join(' | ');
	var change = (e, value, event) => { e.value = value; e.dispatchEvent(new Event(event, {bubbles: true})); };
	var choose = (name, value) => change($('select[name="' + name + '"]'), value, 'change');
	var back = () => new Promise(done => { addEventListener('popstate', () => done(true), {once: true}); history.back(); });
	addEventListener('error', e => errors.push(e.message));`

func (t tab) openFile(path, view string) {
	t.Helper()
	// Going by way of a blank page loads the file again, even if only the view differs.
	t.do(chromedp.Navigate("about:blank"), chromedp.Navigate((&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()+view))
	t.eval(helpers)
}

func (t tab) open(dir, view string) {
	t.Helper()
	t.openFile(filepath.Join(dir, "index.html"), view)
}

// eval returns the value of a script's last expression as text.
func (t tab) eval(script string) string {
	t.Helper()
	quoted, _ := json.Marshal(script) // a string always can be
	value, err := chromedp.Run(t.ctx, chromedp.Evaluate[string]("Promise.resolve((0, eval)("+string(quoted)+")).then(String)", chromedp.EvalAwaitPromise))
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return value
}

func (t tab) want(script, pattern string) {
	t.Helper()
	if got := t.eval(script); !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("%s\n got %.600q\nwant %q", script, got, pattern)
	}
}

func (t tab) require(what, script string) {
	t.Helper()
	if got := t.eval(script); got != "true" {
		t.Errorf("want that %s, but got %.300s", what, got)
	}
}

// middle returns where the middle of an element is, once it is in sight.
func (t tab) middle(element string) (x, y float64) {
	t.Helper()
	at, err := chromedp.Run(t.ctx, chromedp.Evaluate[[2]float64](`{
		const e = `+element+`;
		e.scrollIntoView({block: 'center'});
		const box = e.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2] }`))
	if err != nil {
		t.Fatalf("%s: %v", element, err)
	}
	return at[0], at[1]
}

func (t tab) click(element string) {
	t.Helper()
	t.do(chromedp.MouseClickXY(t.middle(element)))
}

func (t tab) colourScheme(scheme string) {
	t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(t.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		t.Fatal(err)
	}
}

func (t tab) scripts(on bool) {
	t.Helper()
	if _, err := chromedp.Call(t.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !on}); err != nil {
		t.Fatal(err)
	}
}
