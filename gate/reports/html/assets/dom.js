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

const figure = (number) => number.toLocaleString('en');
const badge = (text, tone = 'idle') => el(`span.badge.${tone}`, text);
const mark = (tone, label) => el(`span.sign.${tone}`, { role: 'img', 'aria-label': label }, MARKS[tone]);
const button = (spec, attributes, ...children) => el(`button.${spec}`, { type: 'button', ...attributes }, children);
const labelled = (label, text) => [el('div.label', label), el('pre', text)];

// Our own sentences put names between backticks. Those inside a word or a quotation are an agent's, and stay.
function sentence(text) {
  return text.split(/(?<![^\s(])`([^`\n]+)`(?![^\s,.;:)])/).map((piece, place) => (place % 2 ? el('code', piece) : piece));
}

function webLink(text, url) {
  return /^https?:\/\//.test(url) && el('a', { href: url, rel: 'noreferrer' }, text);
}

// Whether the reader opened or closed a fold, by its key. It outlasts a redraw of the case.
const folds = new Map();

// The content is built when it is first opened.
function fold(spec, key, summary, build, open) {
  const onclick = () => {
    folds.set(key, !node.open);
    fill();
  };
  const node = el(`details.${spec}`, el('summary', { 'data-key': key, onclick }, summary));
  const fill = () => node.children.length === 1 && node.append(el('div.inside', build()));
  if (folds.get(key) ?? open) {
    node.open = true;
    fill();
  }
  return node;
}

// Replaces what `box` holds, and keeps the focus and what is on the screen in their places.
// Elements with the same `data-key` count as the same element.
function redrawInPlace(box, content) {
  const keyed = () => [...box.querySelectorAll('[data-key]')];
  const top = (node) => node.getBoundingClientRect().top;
  const focused = keyed().filter((node) => node === document.activeElement);
  const inSight = [...focused, ...keyed()].filter((node) => node.offsetHeight && top(node) >= 0 && top(node) < innerHeight);
  const places = inSight.map((node) => [node.dataset.key, top(node)]);
  const frame = box.parentElement;
  frame.style.minHeight = `${frame.offsetHeight}px`; // a page that got shorter would scroll
  box.replaceChildren(content);
  const twins = new Map(keyed().map((node) => [node.dataset.key, node]));
  const [key, was] = places.find(([key]) => twins.has(key)) ?? [];
  const shift = key ? top(twins.get(key)) - was : 0;
  const wanted = scrollY + shift;
  frame.style.minHeight = `${Math.max(innerHeight, innerHeight - top(frame) + shift)}px`;
  scrollTo(scrollX, wanted);
  twins.get(focused[0]?.dataset.key)?.focus({ preventScroll: true });
}
