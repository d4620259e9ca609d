// The source view: a point's code with each line's share, or two points with each line's time.

const {files: sourceFiles, profiles} = data.source ?? {files: [], profiles: []};

const stallWords = {
  memory: 'global memory', shared: 'shared memory', queue: 'the memory queue', special: 'special functions', const: 'constants or threadIdx',
  barrier: 'barrier', math: 'a busy pipe', tensor: 'tensor cores', wait: 'arithmetic latency', branch: 'branches', issue: 'issuing',
};
const contextLines = 3, listedLines = 8;

const timeUnit = profile => data.benchmarks[profile.benchmark].units.find(unit => unit.unit === 'sec/op');
const timeOf = profile => timeUnit(profile).median[profile.point];
const profileTitle = ({benchmark, point}) => `${data.benchmarks[benchmark].title}: ${describe(data.benchmarks[benchmark].axes, point)}`;
const profileIndex = (benchmark, point) => profiles.findIndex(p => data.benchmarks[p.benchmark] === benchmark && p.point === point);
const percent = share => (share >= 0.05 ? share.toFixed(1) + '%' : '');

// sourceLinks leads from a point in the explorer to its lines, and to those of the pinned point beside them.
function sourceLinks(benchmark, point, pin) {
  const of = profileIndex(benchmark, point), beside = pin ? profileIndex(pin.benchmark, pin.point) : -1;
  return of >= 0 && html('p', null, html('a', {href: `#source?of=${of}`}, 'Its source lines'),
    beside >= 0 && [' · ', html('a', {href: `#source?of=${of}&beside=${beside}`}, 'Where the time moved from the pinned point')]);
}

// costsOf returns, by file and line, a line's own share, and that of the functions which it calls.
function costsOf(profile) {
  const files = new Map();
  const at = ([file, line]) => {
    if (!files.has(file)) files.set(file, new Map());
    if (!files.get(file).has(line)) files.get(file).set(line, {share: 0, raw: 0, calls: 0, stalls: new Map()});
    return files.get(file).get(line);
  };
  for (const {stack, share, raw, stalls} of profile?.lines.filter(line => line.stack) ?? []) {
    const own = at(stack[0]);
    own.share += share;
    own.raw += raw;
    for (const [stall, part] of Object.entries(stalls)) own.stalls.set(stall, (own.stalls.get(stall) ?? 0) + part);
    for (const caller of new Set(stack.map(at))) if (caller !== own) caller.calls += share;
  }
  return files;
}

// why names the stalls that make up most of a line's share.
function why(cost) {
  const parts = [...(cost?.stalls ?? [])].filter(([, part]) => part >= cost.share / 5).sort((a, b) => b[1] - a[1]);
  return parts.slice(0, 2).map(([stall]) => (Object.hasOwn(stallWords, stall) ? stallWords[stall] : stall)).join(', ');
}

// commonLines returns the pairs of line numbers at which two texts agree, by their longest common subsequence.
function commonLines(oldText, newText) {
  const [a, b] = [oldText, newText].map(text => text.map(line => line.trim()));
  let head = 0, tail = 0;
  while (head < Math.min(a.length, b.length) && a[head] === b[head]) head++;
  while (tail < Math.min(a.length, b.length) - head && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const pairs = indices(head).map(i => [i + 1, i + 1]), n = a.length - head - tail, m = b.length - head - tail;
  if (n * m <= 5e7) { // or else the middle counts as rewritten
    const longest = indices(n + 1).map(() => new Uint16Array(m + 1));
    for (let i = n - 1; i >= 0; i--) {
      for (let j = m - 1; j >= 0; j--) longest[i][j] = a[head + i] === b[head + j] ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
    for (let i = 0, j = 0; i < n && j < m;) {
      if (a[head + i] === b[head + j]) pairs.push([head + ++i, head + ++j]);
      else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
      else j++;
    }
  }
  return pairs.concat(indices(tail).map(i => [head + n + i + 1, head + m + i + 1]));
}

// alignedLines returns a row for each line of two versions of a file, with its number in either or in both.
// Lines that were edited in place share a row.
function alignedLines(oldText, newText) {
  const rows = [];
  let i = 1, j = 1;
  for (const [old, now] of [...commonLines(oldText, newText), [oldText.length + 1, newText.length + 1]]) {
    while (old - i === now - j && i < old) rows.push({old: i++, now: j++, edited: true});
    while (i < old) rows.push({old: i++, edited: true});
    while (j < now) rows.push({now: j++, edited: true});
    rows.push({old: i++, now: j++});
  }
  return rows.slice(0, -1);
}

// listing returns the rows of a file, in one version or two. Without its text, only the lines with a cost have a row.
function listing(oldFile, newFile, before, after) {
  const [oldText, newText] = [oldFile, newFile].map(file => sourceFiles[file]?.text), [oldCosts, newCosts] = [before.get(oldFile), after.get(newFile)];
  const pastEnd = (text, ...costs) => [...new Set(costs.flatMap(c => [...(c?.keys() ?? [])]))].filter(line => line > (text?.length ?? 0)).sort((a, b) => a - b);
  const numbers = (text, ...costs) => [...indices(text?.length ?? 0).map(i => i + 1), ...pastEnd(text, ...costs)];
  let rows;
  if (oldFile === newFile) rows = numbers(newText, oldCosts, newCosts).map(line => ({old: line, now: line}));
  else if (oldText && newText) rows = [...alignedLines(oldText, newText), ...pastEnd(oldText, oldCosts).map(old => ({old})), ...pastEnd(newText, newCosts).map(now => ({now}))];
  else rows = [...numbers(oldText, oldCosts).map(old => ({old})), ...numbers(newText, newCosts).map(now => ({now}))];
  for (const row of rows) {
    Object.assign(row, {before: oldCosts?.get(row.old), after: newCosts?.get(row.now), oldCode: oldText?.[row.old - 1], code: newText?.[row.now - 1]});
    const [file, line] = row.now ? [sourceFiles[newFile], row.now] : [sourceFiles[oldFile], row.old];
    Object.assign(row, {place: `${file.name}:${line}`, statement: file.statements[line], pastEnd: line > file.text?.length});
  }
  return {file: sourceFiles[newFile ?? oldFile], oldFile: sourceFiles[oldFile], rows};
}

// listings pairs the files of two points by their names, or if one is left on each side, those two. Files
// whose lines cannot be matched stay apart.
function listings(before, after) {
  const left = new Set(before.keys()), pairs = [];
  const matchable = (a, b) => (a === b ? sourceFiles[a].digest !== '' : sourceFiles[a].text && sourceFiles[b].text);
  for (const file of after.keys()) {
    const old = [...left].find(old => sourceFiles[old].name === sourceFiles[file].name && matchable(old, file));
    left.delete(old);
    pairs.push([old, file]);
  }
  const alone = pairs.filter(([old]) => old === undefined), [last] = left;
  if (left.size === 1 && alone.length === 1 && matchable(last, alone[0][1])) {
    alone[0][0] = last;
    left.clear();
  }
  return [...pairs, ...[...left].map(old => [old, undefined])].map(([old, file]) => listing(old, file, before, after));
}

const heat = (fraction, kind, text) => html('span', {class: 'heat ' + kind, style: `--width: ${Math.min(100, 100 * fraction).toFixed(1)}%`}, text);

function codeOf(row, trim = false) {
  const code = (text = '') => html('code', null, trim ? text.trim() : text);
  if (row.pastEnd) return html('span', {class: 'aside'}, 'past the end of the file');
  if (trim && row.statement && !(row.edited && row.old && row.now)) return row.edited ? html(row.now ? 'ins' : 'del', null, code(row.statement.code)) : code(row.statement.code);
  if (!row.edited) return code(row.code ?? row.oldCode);
  return [row.old && html('del', null, code(row.oldCode)), row.now && html('ins', null, code(row.code))];
}

// shareFigures are the columns for one point.
function shareFigures(rows) {
  return {
    weight: row => row.after?.share ?? 0,
    columns: [
      {name: 'share', class: 'number', show: row => row.after?.share > 0 && heat(row.after.share / 100, 'bad', percent(row.after.share))},
      rows.some(row => row.after?.calls > 0) && {name: 'in calls', class: 'number', show: row => row.after?.calls > 0 && heat(row.after.calls / 100, 'calls', percent(row.after.calls))},
      {name: 'raw', class: 'number aside', show: row => percent(row.after?.raw)},
      {name: 'why', class: 'why', show: row => why(row.after)},
    ].filter(Boolean),
  };
}

// changeFigures are the columns for two points. A line's time is its share of its point's.
function changeFigures(old, now) {
  const longer = Math.max(timeOf(old), timeOf(now)), shorter = Math.min(timeOf(old), timeOf(now)), prefix = prefixFor(shorter, timeUnit(now));
  const decimals = Math.max(0, 2 - Math.floor(Math.log10(shorter / prefix.Factor || 1)));
  const time = (cost, profile, part = 'share') => ((cost?.[part] ?? 0) / 100) * timeOf(profile), text = seconds => (seconds / prefix.Factor).toFixed(decimals) + prefix.Suffix;
  const change = row => time(row.after, now) - time(row.before, old), visible = seconds => Math.abs(seconds) / prefix.Factor >= 0.5 * 10 ** -decimals;
  const side = (name, profile) => ({name, class: 'number', show: row => {
    const own = time(row[name], profile), calls = time(row[name], profile, 'calls');
    return [visible(own) && heat(own / longer, 'calls', text(own)), visible(calls) && html('span', {class: 'aside'}, `${text(calls)} in calls`)];
  }});
  return {
    weight: row => (visible(change(row)) ? Math.abs(change(row)) : 0),
    columns: [side('before', old), side('after', now),
      {name: 'change', class: 'number change', show: row => visible(change(row)) &&
        heat(Math.abs(change(row)) / longer, change(row) > 0 ? 'bad' : 'good', (change(row) > 0 ? '+' : '−') + text(Math.abs(change(row))))},
      {name: 'why', class: 'why', show: row => visible(change(row)) && why(change(row) > 0 ? row.after : row.before)}],
  };
}

// drawListing shows the lines around those that cost something or were edited, and folds the rest.
function drawListing({file, oldFile, rows}, figures) {
  const twoVersions = oldFile && oldFile !== file;
  const columns = [...figures.columns, twoVersions && {name: 'was', class: 'number aside', show: row => String(row.old ?? '')},
    {name: 'line', class: 'number aside', show: row => String(row.now ?? (twoVersions ? '' : row.old))}, {name: 'code', class: 'code', show: codeOf}].filter(Boolean);
  const draw = row => (row.node = html('tr', {tabindex: -1}, columns.map(c => html('td', {class: c.class}, c.show(row)))));
  const inStatement = new Set();
  rows.forEach((row, i) => {
    if (!row.statement || !(row.before || row.after)) return;
    const side = row.now ? 'now' : 'old';
    for (let j = i; j >= 0 && !(rows[j][side] < row.statement.start); j--) inStatement.add(j);
  });
  const near = i => inStatement.has(i) || rows.slice(Math.max(0, i - contextLines), i + contextLines + 1).some(row => row.before || row.after || (row.edited && file.name === oldFile.name));
  const body = [];
  for (let i = 0, end; i < rows.length; i = end) {
    for (end = i; end < rows.length && !near(end);) end++;
    const folded = rows.slice(i, end);
    if (folded.length < 2) body.push(draw(rows[(end = i + 1) - 1]));
    else body.push(html('tr', {class: 'fold'}, html('td', {colspan: columns.length}, html('button', {onclick: event => {
      event.target.closest('tr').replaceWith(make(document.createDocumentFragment(), null, folded.map(draw)));
      folded[0].node.focus({preventScroll: true});
    }}, `Show ${count(folded.length, 'line')}`))));
  }
  return [html('h3', null, oldFile && oldFile.name !== file.name ? `${oldFile.name} → ${file.name}` : file.name),
    !file.text && html('p', {class: 'warning'}, file.digest
      ? `${file.name} has changed since the run, or is not under this folder, so its text is not shown. Run benchplot in a folder that has the run's version, as a file or in git.`
      : 'Its text is not shown, since the run did not have the file from which the kernel was compiled.'),
    html('div', null, html('table', {class: 'listing legend'}, html('thead', null, html('tr', null, columns.map(c => html('th', {scope: 'col', class: c.class}, c.name)))), html('tbody', null, body)))];
}

function sourceControls(params, of, beside) {
  const select = (name, label, chosen, none) => html('label', null, html('span', null, label),
    html('select', {name, 'data-focus': name, onchange: event => go('#source?' + changed(params, {[name]: event.target.value || null}), {stay: true})},
      none && html('option', {value: ''}, none), profiles.map((profile, i) => html('option', {value: i, selected: profile === chosen}, profileTitle(profile)))));
  return html('div', {class: 'controls'}, html('div', null, select('of', 'Point', of), select('beside', 'Where the time moved from', beside, 'no other point')));
}

function showSource(params) {
  const of = profiles[Number(params.get('of'))] ?? profiles[0], beside = params.get('beside') ? profiles[Number(params.get('beside'))] : undefined;
  const files = listings(costsOf(beside), costsOf(of)), rows = files.flatMap(file => file.rows), figures = beside ? changeFigures(beside, of) : shareFigures(rows);
  const jump = row => html('button', {class: 'jump', onclick: () => { row.node.scrollIntoView({block: 'center'}); row.node.focus({preventScroll: true}); }}, row.place);
  const largest = rows.filter(row => figures.weight(row) > 0).sort((a, b) => figures.weight(b) - figures.weight(a)).slice(0, listedLines);
  const time = profile => format(timeOf(profile), timeUnit(profile));
  const unplaced = of.lines.filter(line => !line.stack).map(line => `${line.kernel} (${percent(line.share)})`);
  fill(document.getElementById('source'), sourceControls(params, of, beside),
    html('h2', null, beside ? `Where the time moved: from ${time(beside)} to ${time(of)}` : `Where its ${time(of)} go`),
    largest.length === 0 ? html('p', null, 'No line differs.') : table([{name: 'line', bare: true, show: jump}, ...figures.columns, {name: 'code', bare: true, class: 'code', show: row => codeOf(row, true)}], largest),
    unplaced.length > 0 && html('p', {class: 'note'}, `Without line information: ${unplaced.join(', ')}.`),
    html('p', {class: 'aside'}, `From ${count(of.samples, 'sample')} of where the warps were. A wait counts for the line that it waits for, such as a load. `,
      beside ? 'A line\'s time is its share of the point\'s; warps overlap, so removing a line may save less.' : 'Raw is the time at the line itself, as Nsight Compute shows it. ',
      ' ', html('a', {href: pointLink(data.benchmarks[of.benchmark], of.point)}, 'The point\'s figures')),
    files.map(file => drawListing(file, figures)));
}
