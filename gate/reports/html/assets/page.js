// The tabs and the keyboard, and the start of the page.

const tabs = [...document.querySelectorAll('.tabs a')];
const tabNames = tabs.map((tab) => tab.hash.slice(1));
const currentTab = () => tabNames.find((name) => !$(name).hidden);

function showTab(wanted) {
  tabNames.forEach((name, place) => {
    $(name).hidden = name !== wanted;
    tabs[place].setAttribute('aria-current', name === wanted);
  });
  showEndsOfLogs($(wanted));
}

function chooseTab(name) {
  showTab(name);
  if (name === 'cases') scrollToRow(); // a hidden list cannot scroll
  addAddress();
}

function showNextTurn(by) {
  stepTurn(by);
  document.querySelector('.stepper')?.scrollIntoView({ block: 'nearest' });
}

const KEYS = {
  page: new Map([
    ['/', () => $('search').select()],
    ['j', () => stepCase(1)],
    ['k', () => stepCase(-1)],
    ['t', () => nextTrial('draft')],
    ['T', () => nextTrial('baseline')],
    ['ArrowRight', () => showNextTurn(1)],
    ['ArrowLeft', () => showNextTurn(-1)],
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
    address.isKeyHeld = event.repeat;
    action();
  }
}

function onKeyUp() {
  if (!address.isKeyHeld) return;
  address.isKeyHeld = false;
  updateAddress();
}

function nameThemeButton() {
  $('theme').textContent = isDark() ? 'Light theme' : 'Dark theme';
}

document.documentElement.classList.add('live');
$('theme').hidden = false;
$('theme').onclick = () => {
  switchTheme();
  nameThemeButton();
};
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', nameThemeButton);
nameThemeButton();
tabs.forEach((tab, place) => {
  tab.onclick = (event) => {
    event.preventDefault(); // following the anchor would scroll the verdict out of sight
    chooseTab(tabNames[place]);
  };
});
if (rows.length) {
  startList();
  addEventListener('keydown', onKey);
  addEventListener('keyup', onKeyUp);
  addEventListener('blur', onKeyUp);
}
addEventListener('popstate', followAddress);
followAddress();
