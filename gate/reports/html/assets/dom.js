// Every text reaches the page through `el`, as a text node. Nothing here parses markup.

const $ = (id) => document.getElementById(id);
const TONES = { passed: 'good', failed: 'bad', error: 'warn', skipped: 'idle' };
const MARKS = { good: '✓', bad: '✕', warn: '!', idle: '–' };
const CONTROL_CHARACTERS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;

function visible(text) {
  const spell = (found) => '\\u' + found.charCodeAt(0).toString(16).padStart(4, '0');
  return String(text).replaceAll('\r\n', '\n').replace(CONTROL_CHARACTERS, spell);
}

// el('p.note', {title: 'x'}, child, ...). Children may be nested lists; those that are empty or false are left out.
function el(spec, ...children) {
  const [name, ...classes] = spec.split('.');
  const node = document.createElement(name);
  if (classes.length) node.className = classes.join(' ');
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (typeof value === 'function') node[key] = value;
      else if (value != null) node.setAttribute(key, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child instanceof Node ? child : visible(child));
  }
  return node;
}

// A double cannot hold a long order number, so such a number is kept as it was written.
function keepDigits(_, value, context) {
  const isTooLong = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isTooLong && context && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}

function parse(text) {
  return /[:,[]\s*-?\d{16}/.test(text) ? JSON.parse(text, keepDigits) : JSON.parse(text);
}

function trialsOf(row) {
  const trials = [];
  for (let block; (block = $(`trial-${row.number}-${trials.length}`)); ) trials.push(parse(block.textContent));
  return trials;
}

const shared = $('shared') ? parse($('shared').textContent) : {};
const figure = (number) => number.toLocaleString('en');
const score = (value) => (value == null ? '' : value.toFixed(2));
const millis = (ms) => (ms < 1 ? '<1 ms' : ms < 10000 ? `${figure(Math.round(ms))} ms` : `${(ms / 1000).toFixed(1)} s`);
const inline = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
const badge = (text, tone = 'idle') => el(`span.badge.${tone}`, text);
const mark = (tone, label) => el(`span.sign.${tone}`, { role: 'img', 'aria-label': label }, MARKS[tone]);

// Tools often return JSON as text.
function pretty(value) {
  if (typeof value !== 'string') return JSON.stringify(value, null, 2);
  try {
    return /^[[{]/.test(value) ? JSON.stringify(parse(value), null, 2) : value;
  } catch {
    return value;
  }
}

// Our own sentences put names between backticks.
function sentence(text) {
  return text.split(/`([^`\n]+)`/).map((piece, place) => (place % 2 ? el('code', piece) : piece));
}

function webLink(text, url) {
  return /^https?:\/\//.test(url) && el('a', { href: url, rel: 'noreferrer' }, text);
}

// The content is built when it is first opened.
function fold(spec, summary, build, open) {
  const node = el(`details.${spec}`, el('summary', summary));
  const fill = () => node.children.length === 1 && node.append(el('div.inside', build()));
  node.ontoggle = fill;
  if (open) {
    node.open = true;
    fill();
  }
  return node;
}

function labelled(label, text) {
  return [el('div.label', label), el('pre', text)];
}

// Returns `ours` as nodes, and highlights the pieces that `theirs` lacks. Returns null if the two have too little in common.
function highlightDiff(ours, theirs, pattern, least = 0) {
  const [a, b] = [ours.match(pattern) ?? [], theirs.match(pattern) ?? []];
  if (a.length * b.length > 1e6) return null;
  const [keysA, keysB] = [a, b].map((pieces) => pieces.map((piece) => piece.trim()));
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] = keysA[i] === keysB[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  if (common[0][0] < least * Math.min(a.length, b.length)) return null;
  const runs = [];
  for (let i = 0, j = 0; i < a.length; i++) {
    while (j < b.length && keysA[i] !== keysB[j] && common[i][j + 1] > common[i + 1][j]) j++;
    const differs = keysA[i] !== keysB[j];
    if (!differs) j++;
    if (runs.at(-1)?.differs === differs) runs.at(-1).text += a[i];
    else runs.push({ differs, text: a[i] });
  }
  return runs.map((run) => (run.differs ? el('mark', run.text) : run.text));
}

const WORDS = /\s*\S+\s*/g;
const LINES = /[^\n]*\n|[^\n]+/g;
