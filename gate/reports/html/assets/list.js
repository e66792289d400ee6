// The list of cases, with its search and filters. Only the visible rows are in the DOM, so a long list stays fast.

const ROW_HEIGHT = 54; // as in cases.css
const SPARE_ROWS = 6;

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

const menuChoice = (id) => $(id).choices[$(id).selectedIndex - 1];

function currentFilters() {
  const filters = { search: $('search').value, deep: $('deep').checked, suite: menuChoice('suite'), tag: menuChoice('tag') };
  return { show: list.filter === 'all' ? undefined : list.filter, ...filters };
}

// A filter that this run does not offer is ignored.
function setFilters({ show, search, deep, ...menus }) {
  list.filter = [...$('filters').children].some((chip) => chip.value === show) ? show : 'all';
  $('search').value = search ?? '';
  $('deep').checked = Boolean(deep);
  for (const id of ['suite', 'tag']) $(id).selectedIndex = $(id).choices.indexOf(menus[id]) + 1;
  filterRows();
}

function filterRows() {
  const { search, deep, suite, tag } = currentFilters();
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const passes = FILTERS.get(list.filter);
  list.shown = rows.filter(
    (row) =>
      passes(row) &&
      (suite === undefined || row.suite === suite) &&
      (tag === undefined || row.tags?.includes(tag)) &&
      words.every((word) => searchableText(row, deep).includes(word)),
  );
  for (const chip of $('filters').children) chip.setAttribute('aria-pressed', chip.value === list.filter);
  const part = list.shown.length < rows.length ? `${figure(list.shown.length)} of ` : '';
  $('found').textContent = `${part}${figure(rows.length)} ${rows.length === 1 ? 'case' : 'cases'}`;
  $('rows').style.height = `${list.shown.length * ROW_HEIGHT}px`;
}

function onFilter(series) {
  filterRows();
  if (list.shown.includes(view.row)) redrawCase();
  else showCase(list.shown[0]);
  scrollToRow();
  addAddress(series);
}

function scrollToRow() {
  const [box, top] = [$('list'), Math.max(0, list.shown.indexOf(view.row)) * ROW_HEIGHT];
  box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + ROW_HEIGHT - box.clientHeight));
  drawRows();
}

function pickCase(row) {
  if (!row) return;
  if (row !== view.row) showCase(row);
  scrollToRow();
  addAddress(); // before the page scrolls, so that Back returns to where the reader was
  revealCase();
}

function caseAfter(by) {
  return list.shown[Math.max(0, Math.min(list.shown.length - 1, list.shown.indexOf(view.row) + by))];
}

function stepCase(by) {
  pickCase(caseAfter(by));
  if ($(`row-${view.row?.number}`)?.getBoundingClientRect().bottom > innerHeight) $('detail').scrollIntoView();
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
    { id: `row-${row.number}`, role: 'option', 'aria-selected': row === view.row, ...position, onclick: () => pickCase(row) },
    mark(row.tone, row.outcome),
    el('span.name', row.name),
    el('span.time', row.score),
    el(
      'span.about.muted',
      row.label !== 'passed' && el(`span.reason.${row.sameAsMain ? 'idle' : row.tone}`, row.label),
      row.why?.replaceAll('`', '') ?? (row.sameAsMain ? 'replayed' : row.suite),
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
  menu.onchange = () => onFilter();
}

function startList() {
  for (const [name, passes] of FILTERS) {
    const number = rows.filter(passes).length;
    const onclick = () => {
      list.filter = name;
      onFilter();
    };
    const chip = button('chip', { value: name, onclick }, name, ' ', el('span', figure(number)));
    if (number) $('filters').append(chip);
  }
  fillMenu('suite', 'All suites', rows.map((row) => row.suite));
  fillMenu('tag', 'All tags', rows.flatMap((row) => row.tags ?? []));
  $('search').oninput = () => onFilter('typing');
  $('deep').onchange = () => onFilter();
  $('list').onscroll = drawRows;
  addEventListener('resize', drawRows);
}
