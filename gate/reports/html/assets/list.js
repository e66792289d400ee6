// The list of cases, with its search and filters. Only the visible rows are in the DOM, so a long list stays fast.

const ROW_HEIGHT = 54; // as in cases.css
const SPARE_ROWS = 6;

const rows = [];
for (let block; (block = $(`rows-${rows.length}`)); ) rows.push(...JSON.parse(block.textContent));
rows.forEach((row, number) => (row.number = number));

const FILTERS = new Map([
  ['all', () => true],
  ['blocking', (row) => row.blockedBy],
  ['regressed', (row) => row.label === 'regressed'],
  ['failed', (row) => row.outcome === 'failed'],
  ['error', (row) => row.outcome === 'error'],
  ['unconfirmed', (row) => row.label === 'unconfirmed'],
  ['flaky', (row) => row.flaky],
  ['fixed', (row) => row.label === 'fixed'],
  ['new', (row) => row.label.startsWith('new')],
  ['same as main', (row) => row.sameAsMain],
  ['skipped', (row) => row.outcome === 'skipped'],
  ['passed', (row) => row.outcome === 'passed'],
]);
const list = { filter: 'all', shown: rows };

function searchable(row, isDeep) {
  row.words ??= [row.id, row.name, row.suite, row.label, row.why, row.tags].join('\n').toLowerCase();
  if (!isDeep) return row.words;
  const ofCall = (call) => [call.name, inline(call.arguments ?? ''), inline(call.result ?? ''), call.error];
  const ofTurn = (turn) => [turn.user, turn.reply?.text, turn.reply?.tool_calls?.map(ofCall)];
  const ofTrial = (trial) => [trial.diagnosis?.family, trial.judgement?.verdict, trial.turns.map(ofTurn)];
  return (row.allWords ??= [row.words, trialsOf(row).map(ofTrial)].flat(Infinity).join('\n').toLowerCase());
}

function applyFilters() {
  const words = $('search').value.toLowerCase().split(/\s+/).filter(Boolean);
  const [suite, tag] = ['suite', 'tag'].map((id) => $(id).choices[$(id).selectedIndex - 1]);
  const [passes, isDeep] = [FILTERS.get(list.filter), $('deep').checked];
  list.shown = rows.filter(
    (row) =>
      passes(row) &&
      (suite === undefined || row.suite === suite) &&
      (tag === undefined || row.tags?.includes(tag)) &&
      words.every((word) => searchable(row, isDeep).includes(word)),
  );
  for (const chip of $('filters').children) chip.setAttribute('aria-pressed', chip.value === list.filter);
  const part = list.shown.length < rows.length ? `${figure(list.shown.length)} of ` : '';
  $('found').textContent = `${part}${figure(rows.length)} ${rows.length === 1 ? 'case' : 'cases'}`;
  $('rows').style.height = `${list.shown.length * ROW_HEIGHT}px`;
  choose(list.shown.includes(view.row) ? view.row : list.shown[0]);
}

function choose(row) {
  if (row !== view.row) showCase(row);
  const [box, top] = [$('list'), Math.max(0, list.shown.indexOf(row)) * ROW_HEIGHT];
  box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + ROW_HEIGHT - box.clientHeight));
  drawRows();
}

// Puts the chosen case into the URL, so that the reader can share a link to it.
function pick(row) {
  choose(row);
  if ($('detail').getBoundingClientRect().top < 0) $('detail').scrollIntoView();
  if (row) history.replaceState(null, '', `#case=${encodeURIComponent(row.id)}`);
}

function stepCase(by) {
  pick(list.shown[Math.max(0, Math.min(list.shown.length - 1, list.shown.indexOf(view.row) + by))]);
}

function drawRows() {
  const box = $('list');
  const first = Math.max(0, Math.floor(box.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const inSight = list.shown.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
  $('rows').replaceChildren(...inSight.map((row, place) => rowNode(row, first + place)));
  if (inSight.includes(view.row)) box.setAttribute('aria-activedescendant', `row-${view.row.number}`);
  else box.removeAttribute('aria-activedescendant');
}

function rowNode(row, place) {
  const position = { 'aria-posinset': place + 1, 'aria-setsize': list.shown.length };
  const node = el(
    'div.row',
    { id: `row-${row.number}`, role: 'option', 'aria-selected': row === view.row, ...position, onclick: () => pick(row) },
    mark(row.tone, row.outcome),
    el('span.name', row.name),
    el('span.time', score(row.score)),
    el(
      'span.about.muted',
      row.label !== 'passed' && el(`span.reason.${row.sameAsMain ? 'idle' : row.tone}`, row.label, ' '),
      row.why?.replaceAll('`', '') ?? row.suite,
    ),
  );
  node.style.top = `${place * ROW_HEIGHT}px`;
  return node;
}

function fillMenu(id, everything, values) {
  const menu = $(id);
  menu.choices = [...new Set(values)].sort();
  for (const text of [everything, ...menu.choices]) menu.append(el('option', text));
  menu.hidden = menu.choices.length < (id === 'suite' ? 2 : 1);
  menu.onchange = applyFilters;
}

function clearFilters() {
  list.filter = 'all';
  $('search').value = '';
  $('suite').selectedIndex = $('tag').selectedIndex = 0;
  applyFilters();
}

function startList() {
  for (const [name, passes] of FILTERS) {
    const number = rows.filter(passes).length;
    const onclick = () => {
      list.filter = name;
      applyFilters();
    };
    const chip = el('button.chip', { type: 'button', value: name, onclick }, name, ' ', el('span', figure(number)));
    if (number) $('filters').append(chip);
  }
  fillMenu('suite', 'All suites', rows.map((row) => row.suite));
  fillMenu('tag', 'All tags', rows.flatMap((row) => row.tags ?? []));
  $('search').oninput = $('deep').onchange = applyFilters;
  $('list').onscroll = drawRows;
  addEventListener('resize', drawRows);
  applyFilters();
}
