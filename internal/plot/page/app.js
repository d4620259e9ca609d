// Moving between views. Each has an address, and the history holds the reader's place in it.

const tabs = [...document.querySelectorAll('main > section')], folds = [...document.querySelectorAll('details')];
const searchBox = document.querySelector('header input');
const tabLinks = [...document.querySelectorAll('nav a[href^="#"]')], linksTo = (link, tab) => link.hash.split('?')[0] === '#' + tab.id;
let currentTab, width = innerWidth;

// preview draws a small chart in the overview; a click on a point opens it in the explorer.
function preview(host) {
  const link = host.dataset.view, view = resolve(new URLSearchParams(link.split('?')[1]));
  drawView(host, view, {link, height: 280, rows: 14, pick: point => isLines(view) || go('#explore?' + changed(view.params, placeOf([view.x, ...view.seriesAxes], point)))});
  host.hidden = view.drawn.length < 2;
}

// searchCurve draws every candidate of a search, and the best so far.
function searchCurve(host) {
  const {unit, costs, choices, title} = data.searches[host.dataset.search];
  const tries = costs.map((y, i) => ({x: i + 1, y, choice: choices[i]})).filter(mark => mark.y != null), best = [];
  for (const mark of tries) if (!best.length || mark.y < best.at(-1).y) best.push(mark);
  if (best.at(-1).x < costs.length) best.push({...best.at(-1), x: costs.length, still: true});
  const plain = {prefixes: [{Factor: 1, Suffix: ''}]};
  const ticks = valueScale(0, costs.length, false, plain).filter(tick => Number.isInteger(tick.at));
  lineChart(host, {
    series: [{marks: tries, style: -1, scatter: true}, {marks: best, style: 0, steps: true}],
    unit, ticks, title, log: true, xLabel: 'points tried', height: 300,
    tell: mark => [html('div', null, `${mark.still ? 'The best after' : 'Try'} ${mark.x}: ${mark.choice}`), html('b', null, format(mark.y, unit))],
  });
}

// drawCharts draws those of the overview that are in sight and not yet drawn at this width.
function drawCharts() {
  for (const host of document.querySelectorAll('[data-view], [data-search]')) {
    if (!host.offsetParent || host.closest('details:not([open])') || host.drawnAt === innerWidth) continue;
    host.drawnAt = innerWidth;
    if (host.dataset.view) preview(host);
    else searchCurve(host);
  }
}

// keepFocus gives the keyboard's focus back to the control that redraw has replaced.
function keepFocus(redraw) {
  const name = document.activeElement?.dataset.focus;
  redraw();
  if (name) [...currentTab.querySelectorAll('[data-focus]')].find(node => node.dataset.focus === name)?.focus({preventScroll: true});
}

// keepTab makes the explorer and the source view come back as they were left.
function keepTab(params) {
  if (['explore', 'source'].includes(currentTab.id)) tabLinks.find(link => linksTo(link, currentTab)).setAttribute('href', `#${currentTab.id}?${params}`);
}

// render shows what the address names: a tab, or something inside one, which it returns.
function render() {
  const [, name, query] = /^#?([^?]*)\??(.*)/s.exec(location.hash), params = new URLSearchParams(query);
  let target = document.getElementById(name);
  currentTab = tabs.find(tab => tab.contains(target)) ?? tabs[0];
  for (const tab of tabs) tab.hidden = tab !== currentTab;
  for (const link of tabLinks) link.setAttribute('aria-current', linksTo(link, currentTab) ? 'page' : 'false');
  keepTab(params);
  if (document.activeElement !== searchBox) searchBox.value = name === 'find' ? params.get('q') ?? '' : '';
  if (currentTab.id === 'explore') keepFocus(() => (target = explore(params)));
  if (currentTab.id === 'source') keepFocus(() => showSource(params));
  if (currentTab.id === 'find') find(params);
  for (let fold = target?.closest('details'); fold; fold = fold.parentElement.closest('details')) fold.open = true;
  drawCharts();
  return target === currentTab ? null : target;
}

function savePlace() {
  history.replaceState({y: scrollY, open: indices(folds.length).filter(i => folds[i].open)}, '');
}

// restore renders the address, at the place where the reader left it.
function restore() {
  const place = history.state, open = new Set(place?.open);
  if (place) folds.forEach((fold, i) => (fold.open = open.has(i)));
  const target = render();
  if (place || !target) scrollTo(0, place?.y ?? 0);
  else if (target.id !== 'point') target.scrollIntoView();
  else { scrollTo(0, 0); target.scrollIntoView({block: target.offsetHeight > innerHeight ? 'start' : 'nearest'}); } // with as much of the chart as fits
}

// go opens another view, as a new step of the history. With stay, the page does not scroll.
function go(hash, {stay} = {}) {
  savePlace();
  history.pushState(stay ? history.state : null, '', hash);
  restore();
}

// remember puts a small change, such as an order or a filter, into the current step's address.
function remember(params) {
  keepTab(params);
  try {
    history.replaceState(history.state, '', `#${currentTab.id}?${params}`);
  } catch {
    // Safari refuses more than 100 changes in a few seconds, which a held arrow key makes. The next one catches up.
  }
}

history.scrollRestoration = 'manual';
addEventListener('popstate', restore);
addEventListener('pagehide', savePlace);
addEventListener('resize', () => {
  // A phone's address bar and keyboard change only the height.
  if (width !== innerWidth) render();
  width = innerWidth;
});
document.addEventListener('toggle', drawCharts, true);
document.addEventListener('submit', event => event.preventDefault());
document.addEventListener('click', event => {
  const href = event.target.closest('a')?.getAttribute('href');
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (!href.startsWith('#')) return savePlace();
  event.preventDefault();
  go(href);
});
document.addEventListener('keydown', event => {
  if (event.key !== '/' || event.target.matches('input, select')) return;
  event.preventDefault();
  searchBox.focus();
});
searchBox.addEventListener('input', () => {
  const params = new URLSearchParams({q: searchBox.value});
  if (currentTab.id !== 'find') return go('#find?' + params);
  remember(params);
  find(params);
});
restore();
performance.mark('usable');
