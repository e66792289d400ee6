// The address names the whole view, such as #overview&case=ID&show=failed&search=refund.
// Another tab, case or filter adds an entry to the browser's history. Another trial or turn changes the present entry.

const TRIAL_NAMES = { baseline: 'main', draft: 'draft' };

// `shown` is the view of the present entry, and `series` what made it.
// Browsers limit how often a page may write, so a held key writes only when it is pressed and when it is let go.
const address = { shown: '', series: undefined, isKeyHeld: false };

function addressOfView() {
  const parts = { case: view.row?.id ?? view.missing, ...(rows.length && currentFilters()) };
  for (const [side, name] of Object.entries(view.row ? TRIAL_NAMES : {})) {
    if (view.chosen[side] !== firstShown(side)) parts[name] = view.trials[side].indexOf(view.chosen[side]) + 1;
  }
  parts.turn = view.turn != null && view.turn + 1;
  const pairs = Object.entries(parts).filter(([, value]) => value);
  const named = pairs.map(([name, value]) => (value === true ? name : `${name}=${encodeURIComponent(String(value).toWellFormed())}`));
  const tab = currentTab();
  return '#' + (tab === 'cases' && named.length ? named : [tab, ...named]).join('&');
}

function writeAddress(write) {
  const wanted = addressOfView();
  if (address.isKeyHeld || wanted === address.shown) return;
  address.shown = wanted;
  try {
    history[write]({ ours: true }, '', wanted);
  } catch {} // a sandboxed viewer may refuse, and the page works without it
}

function updateAddress() {
  writeAddress('replaceState');
}

// Changes of one `series` that follow each other, such as the letters of a search, share an entry.
function addAddress(series) {
  writeAddress(series && series === address.series ? 'replaceState' : 'pushState');
  address.series = series;
}

function followAddress() {
  const given = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B'));
  showTab(tabNames.find((name) => given.has(name)) ?? tabNames[0]);
  const id = given.get('case');
  if (rows.length) {
    const row = rows.find((row) => row.id === id);
    setFilters({ ...Object.fromEntries(given), deep: given.has('deep') });
    if (row && !list.shown.includes(row)) setFilters({});
    const [baseline, draft, turn] = [TRIAL_NAMES.baseline, TRIAL_NAMES.draft, 'turn'].map((name) => Number(given.get(name)));
    showCase(id ? row : list.shown[0], { baseline, draft, turn, missing: row ? null : id });
    scrollToRow();
    if (id && !history.state && currentTab() === 'cases') revealCase(); // after Back, the browser restores the scroll
  } else {
    document.querySelector('main > .missing')?.remove();
    if (id) document.querySelector('main').prepend(noSuchCase(id));
  }
  Object.assign(address, { series: undefined, shown: addressOfView() });
}
