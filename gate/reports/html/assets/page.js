// Tabs, the address, the theme and the keyboard.

const tabs = [...document.querySelectorAll('.tabs a')];

function followAddress() {
  const current = tabs.find((tab) => tab.hash === location.hash) ?? tabs[0];
  for (const tab of tabs) {
    $(tab.hash.slice(1)).hidden = tab !== current;
    tab.setAttribute('aria-current', tab === current);
  }
  const id = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('case');
  const wanted = rows.find((row) => row.id === id);
  if (wanted && !list.shown.includes(wanted)) clearFilters();
  if (rows.length) choose(wanted ?? view.row);
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = isDark ? 'light' : 'dark';
}

const KEYS = {
  page: new Map([
    ['/', () => $('search').select()],
    ['j', () => stepCase(1)],
    ['k', () => stepCase(-1)],
    ['t', () => nextTrial('draft')],
    ['T', () => nextTrial('baseline')],
    ['ArrowRight', () => stepTurn(1)],
    ['ArrowLeft', () => stepTurn(-1)],
  ]),
  list: new Map([
    ['ArrowDown', () => stepCase(1)],
    ['ArrowUp', () => stepCase(-1)],
    ['PageDown', () => stepCase(10)],
    ['PageUp', () => stepCase(-10)],
    ['End', () => stepCase(rows.length)],
    ['Home', () => stepCase(-rows.length)],
    ['Enter', () => $('detail').focus()],
  ]),
  search: new Map(['Enter', 'ArrowDown'].map((key) => [key, () => $('list').focus()])),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $('cases').hidden) return;
  const isTyping = event.target.matches('#search, select');
  const action = KEYS[event.target.id]?.get(event.key) ?? (!isTyping && KEYS.page.get(event.key));
  if (action) {
    event.preventDefault();
    action();
  }
}

document.documentElement.classList.add('live');
$('theme').hidden = false;
$('theme').onclick = switchTheme;
for (const tab of tabs) {
  tab.onclick = (event) => {
    event.preventDefault(); // following the anchor would scroll the verdict out of sight
    history.pushState(null, '', tab.hash);
    followAddress();
  };
}
if (rows.length) {
  startList();
  addEventListener('keydown', onKey);
}
addEventListener('hashchange', followAddress);
followAddress();
