// The explorer: the controls, the chart, the selected point and the tables of one view.

const maxOptions = 1000, maxBars = 60;
// Beyond these ratios a linear scale would flatten the smaller values of lines, and of bars.
const logLines = 20, logBars = 100;

function select(label, name, options, current, choose) {
  const chosen = options.findIndex(option => option.value === current);
  const start = Math.max(0, Math.min(chosen - maxOptions / 2, options.length - maxOptions));
  options = options.slice(start, start + maxOptions);
  return html('label', null, html('span', null, label),
    html('select', {name, 'data-focus': name, onchange: event => choose(options[event.target.selectedIndex].value)},
      options.map(o => html('option', {value: o.value, selected: o.value === current, disabled: o.disabled}, o.text))));
}

function controls(view) {
  const {benchmark, params, axes, x, seriesAxes} = view, seriesKeys = seriesAxes.map(axis => axis.key);
  const set = changes => go('#explore?' + changed(params, {benchmark: view.first.title, ...changes}), {stay: true});
  const setSeries = (keys, more) => set({series: keys.length ? keys : '', hide: null, baseline: null, ...more});
  // What the reader sees held stays held, though they never chose it. A wish that this view cannot meet stays too.
  const keep = kept => Object.fromEntries(kept.map(axis => 'at.' + axis.key).map((name, i) => [name, params.get(name) ?? kept[i].values[kept[i].of[view.selected]]]));
  const conditions = view.held.map(h => h.axis).filter(axis => !axis.choice), device = benchmark.axes.filter(axis => axis.key === 'dev');
  const option = axis => ({value: axis.key, text: axis.label}), each = '(each)';
  const axisControl = axis => {
    const held = view.held.find(h => h.axis === axis), name = 'at.' + axis.key;
    if (!held && !seriesAxes.slice(1).includes(axis)) return null;
    const options = [{value: each, text: 'each, as series'}, axis.choice && {value: bestValue, text: 'the best'}].filter(Boolean)
      .concat(axis.values.map((value, i) => ({value, text: shortValue(axis, i) || 'none', disabled: held && !held.counts[i]})));
    const current = !held ? each : held.value === bestValue ? bestValue : axis.values[held.value];
    return select(axis.label, name, options, current, value => (value === each ? setSeries([...seriesKeys, axis.key]) :
      held ? set({[name]: value}) : setSeries(seriesKeys.filter(key => key !== axis.key), {[name]: value})));
  };
  return html('form', {class: 'controls'},
    html('div', null,
      select('Benchmark', 'benchmark', data.benchmarks.map(b => ({value: b.title, text: b.title})), view.first.title,
        title => go('#explore?' + changed('', {benchmark: title, 'at.dev': params.get('at.dev'), ...keep(device), pin: params.get('pin')}), {stay: true})),
      data.benchmarks.length > 1 && select('Beside', 'beside', [{value: '', text: 'no other'}, ...data.benchmarks.filter(b => b !== view.first).map(b => ({value: b.title, text: b.title}))],
        benchmark.parts?.[1].title ?? '', title => set({beside: title || null, series: null, hide: null, baseline: null})),
      select('Unit', 'unit', benchmark.units.map(u => ({value: u.unit, text: (u.counter ? 'counter: ' : '') + u.name})), view.unit.unit, unit => set({unit, scale: null, ...keep(conditions)})),
      axes.length > 0 && select('X axis', 'x', view.xAxes.map(option), x.key, key => set({x: key, ...(seriesKeys.includes(key) && {series: null})})),
      axes.length > 1 && select('Series', 'series', [{value: '', text: 'none'}, ...axes.filter(axis => axis !== x).map(option)], seriesKeys[0] ?? '', key => setSeries(key ? [key] : [])),
      view.baseline && select('Ratio to', 'baseline', view.shown.map(s => ({value: s.label, text: s.label})), view.baseline.label, baseline => set({baseline})),
      view.drawn.length > 1 && select('Scale', 'scale', ['linear', 'log', ...(isLines(view) && view.baseline ? ['ratio'] : [])].map(value => ({value, text: value})),
        isRatio(view) ? 'ratio' : isLog(view) ? 'log' : 'linear', scale => set({scale}))),
    html('div', {class: 'held'}, axes.map(axisControl)));
}

const isLines = view => view.x.numbers && view.xs.length > 1;
// Lines that lie on top of each other come apart when each is divided by the baseline.
const isRatio = view => isLines(view) && view.baseline && view.params.get('scale') === 'ratio' && view.baseline.at.values().some(point => view.unit.median[point] > 0);

const isLog = view => (view.log ??= suitsLog(view));

function suitsLog(view) {
  if (['linear', 'log'].includes(view.params.get('scale'))) return view.params.get('scale') === 'log';
  // A rate is read for its plateau, so there only each line's highest value counts.
  const {median, rate} = view.unit, top = s => s.at.values().reduce((a, point) => Math.max(a, median[point]), 0);
  const values = rate && isLines(view) ? view.shown.map(top) : view.drawn.map(point => median[point]);
  const low = values.reduce((a, b) => Math.min(a, b));
  return low > 0 && values.reduce((a, b) => Math.max(a, b)) / low > (isLines(view) ? logLines : logBars);
}

const ratioAt = (view, point) => view.baseline && ratio(view.unit, point, view.unit, view.baseline.at.get(view.x.of[point]));
const starred = (view, point) => format(view.unit.median[point], view.unit) + (machineOf(view.benchmark, point).older ? '*' : '');

function readOut(view, point) {
  const {unit, benchmark: {limits}} = view, base = view.baseline?.at.get(view.x.of[point]);
  return [html('div', null, describe([...view.seriesAxes, view.x, ...view.folded], point)),
    html('div', null, html('b', null, starred(view, point)), base !== undefined && base !== point && [' · ', ratioAt(view, point), ' ', view.baseline.label]),
    html('div', {class: 'aside'}, `${intervalInWords(unit, point)} · ${count(unit.count[point], 'sample')}`),
    limits?.of[point] >= 0 && html('div', null, 'limit: ' + limits.values[limits.of[point]])];
}

function drawLines(host, view, {hover, pick, height, link}) {
  const {x, unit, benchmark} = view;
  const relative = isRatio(view), base = value => (relative ? unit.median[view.baseline.at.get(value)] : 1);
  const series = view.shown.map(s => ({style: s.style, marks: view.xs.filter(value => s.at.has(value) && base(value) > 0).map(value => {
    const point = s.at.get(value), by = base(value), bounded = unit.low[point] != null;
    return {point, x: x.numbers[value], y: unit.median[point] / by, low: bounded ? unit.low[point] / by : null, high: bounded ? unit.high[point] / by : null, hollow: machineOf(benchmark, point).older};
  })})).filter(s => s.marks.length);
  const ratios = relative && {name: `${unit.name} over that of ${view.baseline.label}`, better: unit.better, around: 1, prefixes: [{Factor: 1, Suffix: '×'}]};
  const ticks = view.xs.map(value => ({at: x.numbers[value], label: shortValue(x, value)}));
  // Take the scale on which the middle value lies nearer the middle.
  const half = (ticks.length - 1) >> 1, [low, middle, high] = [ticks[0].at, ticks[half].at, ticks.at(-1).at], share = half / (ticks.length - 1);
  const logX = low > 0 && Math.abs(Math.log(middle / low) / Math.log(high / low) - share) <= Math.abs((middle - low) / (high - low) - share);
  const bounded = !relative && unit.unit === 'B/s' && benchmark.units.some(u => u.unit === '%peak');
  const top = view.drawn.reduce((a, point) => Math.max(a, unit.median[point]), 0);
  const cards = machinesOf(benchmark, view.drawn).filter(({peak}) => bounded && peak > 0 && peak < 4 * top), peaks = new Set(cards.map(card => card.peak));
  const whose = peak => (peaks.size > 1 ? ` (${[...new Set(cards.filter(card => card.peak === peak).map(card => card.model))].join('; ')})` : '');
  lineChart(host, {
    series, unit: ratios || unit, ticks, logX, height, log: isLog(view), xLabel: x.label, title: viewTitle(view).join(', '),
    rules: [...peaks].map(at => ({at, label: 'peak bandwidth, ' + format(at, unit) + whose(at)})),
    start: !link && series.map(s => s.marks.find(m => m.point === view.selected)).find(Boolean),
    tell: ({point}) => { hover(point); return readOut(view, point); },
    pick: ({point}) => pick(point),
  });
}

function drawBars(host, view, {pick, rows = maxBars}) {
  const {unit, x, shown} = view, room = Math.max(1, Math.floor(rows / shown.length)), log = isLog(view);
  const lead = value => Math.min(...shown.filter(s => s.at.has(value)).map(s => unit.median[s.at.get(value)] * -(unit.better || 1)));
  const byMerit = view.xs.length > room || x.key === choicesKey;
  const values = byMerit ? lowest(view.xs, lead, room) : view.xs;
  const medians = values.flatMap(value => shown.map(s => unit.median[s.at.get(value)])).filter(median => median !== undefined);
  const low = Math.min(...medians), high = Math.max(...medians), dots = log && low > 0;
  const place = dots ? placer(low / 2, high, true, 0, 100) : placer(Math.min(low, 0), Math.max(high, 0) || (low < 0 ? 0 : 1), false, 0, 100);
  // With one series there is no baseline, so the bars are set against the first.
  const first = shown.length === 1 ? shown[0].at.get(values[0]) : undefined;
  const bar = (s, point, label) => {
    const end = place(unit.median[point]), zero = dots ? 0 : place(0);
    return html('button', {class: 'bar', onclick: () => pick(point)},
      html('span', {class: 'label'}, label),
      html('span', {class: 'track'}, html('i', {class: dots ? 'dot' : null, style: `margin-left:${Math.min(zero, end)}%;width:${Math.abs(end - zero)}%;color:${colour(s.style)}`})),
      html('span', {class: 'number'}, starred(view, point), ' ', first === undefined ? s !== view.baseline && ratioAt(view, point) : ratio(unit, point, unit, first)),
      html('span', {class: 'tip'}, readOut(view, point)));
  };
  fill(host, html('p', {class: 'aside'}, unitTitle(unit) + (dots ? ', log scale' : '')),
    html('div', {class: 'bars'}, values.map(value => [shown.length > 1 && html('div', {class: 'group'}, level(x, value)),
      shown.filter(s => s.at.has(value)).map(s => bar(s, s.at.get(value), shown.length > 1 ? s.label : level(x, value)))])),
    values.length < view.xs.length && html('p', {class: 'aside'}, `The best ${values.length} of ${whole.format(view.xs.length)}.`));
}

// legend names the series, and gives each one's figure at one value of x.
function legend(view, value, toggle) {
  const figure = s => (s.hidden ? undefined : s.at.get(value));
  const name = s => [swatch(s.style), s.label];
  return html('table', {class: 'legend'}, html('caption', null, 'At ', html('b', null, level(view.x, value))),
    html('tbody', null, (toggle ? view.series : view.shown).map(s => html('tr', null,
      html('td', null, toggle && view.series.length > 1 ?
        html('label', null, html('input', {type: 'checkbox', checked: !s.hidden, 'data-focus': 'show ' + s.label, onchange: () => toggle(s)}), name(s)) : name(s)),
      html('td', {class: 'number own'}, figure(s) !== undefined && starred(view, figure(s))),
      html('td', {class: 'number'}, figure(s) !== undefined && ratioAt(view, figure(s)))))));
}

// drawView fills host with a view's title, chart and legend.
function drawView(host, view, options) {
  const [subject, conditions] = viewTitle(view), machines = machinesOf(view.benchmark, view.drawn);
  const picture = html('div'), key = html('div'), older = new Set(machines.filter(m => m.older).map(m => m.run));
  const models = [...new Set(machines.map(m => m.model).filter(Boolean))].join('; ');
  fill(host, html('h3', null, options.link ? html('a', {href: options.link}, subject) : subject),
    html('p', {class: 'aside'}, [conditions, models].filter(Boolean).join(' · ')), timerWarning(machines),
    view.drawn.length > 1 && html('div', {class: isLines(view) ? 'with-legend' : null}, picture, key),
    view.seriesCount > maxSeries && html('p', {class: 'aside'}, `${view.seriesAxes.some(isChoice) ? 'The best ' : ''}${maxSeries} of ${whole.format(view.seriesCount)} series are drawn. The table of points has them all.`),
    older.size > 0 && html('p', {class: 'aside'}, `Hollow markers and values with * are from an older run: ${[...older].join(', ')}.`));
  if (view.drawn.length < 2) return;
  if (!isLines(view)) return drawBars(picture, view, options);
  const hover = point => fill(key, legend(view, view.x.of[point], options.toggle));
  hover(view.selected);
  drawLines(picture, view, {...options, hover});
}

let countersOpen = false; // from one point to the next

function details(view, shown) {
  const {params} = view, {benchmark, point} = origin(view.benchmark, shown), machine = machineOf(benchmark, point), id = pinOf(benchmark, point);
  const pin = params.get('pin') === id ? null : pinned(params.get('pin')), pinnedUnit = unit => pin.benchmark.units.find(u => u.unit === unit.unit);
  const columns = [
    {name: 'unit', bare: true, class: 'name', show: unit => unit.name},
    {name: 'median', bare: true, class: 'number own', show: unit => format(unit.median[point], unit)},
    {name: '95% interval', class: 'number', show: unit => interval(unit, point)},
    {name: 'samples', class: 'number', show: unit => String(unit.count[point])},
    pin && {name: 'pinned', class: 'number', show: unit => pinnedUnit(unit)?.median[pin.point] != null && format(pinnedUnit(unit).median[pin.point], unit)},
    pin && {name: 'ratio', class: 'number', show: unit => ratio(unit, point, pinnedUnit(unit), pin.point)},
  ].filter(Boolean);
  const sampled = benchmark.units.find(unit => unit.unit === view.unit.unit && unit.samples) ?? scoreOf(benchmark), samples = sampled.samples?.[point];
  const units = benchmark.units.filter(unit => unit.median[point] != null), counters = units.filter(unit => unit.counter);
  const setPin = () => go('#explore?' + changed(params, {pin: params.get('pin') === id ? null : id}), {stay: true});
  return [html('h3', null, `${benchmark.title}: ${describe(benchmark.axes, point)}`),
    html('p', {class: 'aside'}, [machine.model, machine.timer && 'timer ' + machine.timer, machine.run + (machine.published ? ', published' : '') + (machine.older ? ', an older run' : '')].filter(Boolean).join(' · ')),
    benchmark.notes?.[point]?.map(note => html('p', {class: 'note'}, note)),
    sourceLinks(benchmark, point, pin),
    pin && html('p', {class: 'aside'}, `Pinned: ${pin.benchmark.title}: ${describe(pin.benchmark.axes, pin.point)}`),
    !pin && params.has('pin') && params.get('pin') !== id && html('p', {class: 'warning'}, 'The pinned point is not in this report.'),
    pin && timerWarning([machine, machineOf(pin.benchmark, pin.point)]),
    table(columns, units.filter(unit => !unit.counter || unit.unit === view.unit.unit)),
    samples?.length > 1 && html('p', {class: 'aside samples'},
      `${samples.length < sampled.count[point] ? `${samples.length} evenly spaced of its samples` : 'Its samples'} of ${sampled.name}: ${samples.map(v => format(v, sampled)).join(', ')}.`),
    counters.length > 0 && html('details', {open: countersOpen, ontoggle: event => (countersOpen = event.target.open)},
      html('summary', null, count(counters.length, 'counter')), table(columns, counters)),
    html('p', null, html('button', {'data-focus': 'pin', onclick: setPin}, params.get('pin') === id ? 'Unpin' : 'Pin, to compare any other point with it'))];
}

function sideBySide(view) {
  const figure = point => point !== undefined && [starred(view, point), ' ', ratioAt(view, point)];
  const [xs, series] = [view.xs.map(value => ({value, label: level(view.x, value)})), view.shown];
  // The shorter list runs across, so that the table fits the page.
  const [rows, across] = xs.length < series.length ? [series, xs] : [xs, series];
  const pointAt = (row, column) => (row.at ? row.at.get(column.value) : column.at.get(row.value));
  return table([{name: '', bare: true, class: 'head own', show: row => row.label},
    ...across.map(column => ({name: column.label, class: across.length > 7 ? 'number stacked' : 'number', show: row => figure(pointAt(row, column))}))], rows);
}

// rowLink returns the address of a view with another point selected, whose series and unit must then be shown.
function rowLink({benchmark, params, unit, x, seriesAxes}, point) {
  const hide = params.getAll('hide').filter(label => label !== describe(seriesAxes, point));
  return '#explore?' + changed(params, {...placeOf([...benchmark.axes, x, ...seriesAxes], point), hide, ...(unit.median[point] == null && {unit: null})});
}

function pointsTable(view) {
  const {benchmark, params, unit} = view, host = html('div'), total = html('span', {class: 'aside', role: 'status'});
  const draw = () => {
    const fits = matcher(benchmark, params.get('filter') ?? '');
    const all = params.has('all'), rows = all ? indices(benchmark.machine.length, fits) : view.points.filter(fits);
    const varying = benchmark.axes.filter(axis => axis.values.length > 1 && (all || !view.held.some(h => h.axis === axis && h.value !== bestValue)));
    const columns = withLimits(benchmark, varying).map(axis => ({name: axis.label, class: axis.numbers ? 'number' : 'name', key: point => axis.of[point], show: point => shortValue(axis, axis.of[point])}));
    fill(total, count(rows.length, 'point'));
    fill(host, table([...columns, ...figureColumns(point => [unit, point], point => rowLink(view, point))], rows, params));
  };
  const update = (name, value) => {
    if (value) params.set(name, value);
    else params.delete(name);
    remember(params);
    draw();
  };
  draw();
  return [html('p', {class: 'filters'},
    html('input', {type: 'search', name: 'filter', value: params.get('filter'), placeholder: 'Filter these rows', 'aria-label': 'Filter these rows', oninput: event => update('filter', event.target.value)}),
    view.points.length < benchmark.machine.length &&
      html('label', null, html('input', {type: 'checkbox', name: 'all', checked: params.has('all'), onchange: event => update('all', event.target.checked && '1')}), 'also those not in the chart'),
    total), host];
}

// unmetWishes says where the view is not what the address asks for.
function unmetWishes({params, first, benchmark, unit, x, seriesAxes, selected, points}) {
  if (params.has('benchmark') && params.get('benchmark') !== first.title) return [`This report has no benchmark ${params.get('benchmark')}, so this is ${first.title}.`];
  const absent = benchmark.parts?.find(part => !points.some(point => origin(benchmark, point).benchmark === part));
  if (absent) return [`${absent.title} has no ${unit.name} under the conditions that are held.`];
  const drawn = [x, ...seriesAxes].filter(axis => axis.values.length > 1);
  return benchmark.axes.filter(axis => !axis.choice && axis.of[selected] >= 0 && drawn.every(other => other !== axis && !implies(other, axis))).flatMap(axis => {
    const wish = params.get('at.' + axis.key), shown = axis.of[selected];
    return wish == null || axis.follows || valueIn(axis, wish) === shown ? [] :
      `${benchmark.title} has no ${unit.name} for ${axis.bare ? '' : axis.key + '='}${wish} here, so this is ${level(axis, shown)}.`;
  });
}

// explore draws a view. If the address names a point, it returns that point's panel.
function explore(params) {
  const view = resolve(params), figure = html('div', {class: 'panel'}), selected = html('div', {class: 'panel', id: 'point'});
  fill(document.getElementById('explore'), controls(view), unmetWishes(view).map(text => html('p', {class: 'warning', role: 'status'}, text)), figure, selected,
    view.baseline && isLines(view) && html('div', {id: 'side-by-side'}, html('h2', null, `Side by side, with the ratio to ${view.baseline.label}`), sideBySide(view)),
    html('div', {id: 'points'}, html('h2', null, 'Points'), pointsTable(view)));
  fill(selected, details(view, view.selected));
  drawView(figure, view, {
    pick: point => {
      for (const [name, value] of Object.entries(placeOf([view.x, ...view.seriesAxes], point))) params.set(name, value ?? '');
      remember(params);
      fill(selected, details(view, point));
      if (!isLines(view)) selected.scrollIntoView({block: 'nearest'});
    },
    toggle: toggled => go('#explore?' + changed(params, {hide: view.series.filter(s => s.hidden !== (s === toggled)).map(s => s.label)}), {stay: true}),
  });
  return params.has('at.' + view.x.key) ? selected : null;
}
