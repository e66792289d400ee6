// The reader's choice of theme. This runs in the head, so that a large page does not first show in the other theme.

const THEME_KEY = 'gate-theme';

function isDark() {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
}

function switchTheme() {
  const theme = (document.documentElement.dataset.theme = isDark() ? 'light' : 'dark');
  try {
    localStorage.setItem(THEME_KEY, theme);
  } catch {} // a sandboxed page has no storage, so there the choice lasts until a reload
}

try {
  const stored = localStorage.getItem(THEME_KEY);
  if (stored) document.documentElement.dataset.theme = stored;
} catch {}
