// Reads the page's data blocks, and lays out the agent's JSON without changing it.
// gate's own figures arrive as text, already rounded.

// JavaScript would turn 10.0 into 10, and change the last digits of a long order number.
function keepSpelling(_, value, context) {
  const isChanged = typeof value === 'number' && context && String(value) !== context.source;
  return isChanged && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}

const readBlock = (id) => JSON.parse($(id).textContent, keepSpelling);
const shared = $('shared') ? readBlock('shared') : {};

const rows = [];
for (let block; (block = $(`rows-${rows.length}`)); ) rows.push(...JSON.parse(block.textContent));
rows.forEach((row, number) => (row.number = number));

// A search leaves `reviver` out, which makes reading every trial much quicker.
function trialsOf(row, reviver) {
  const trials = [];
  for (let block; (block = $(`trial-${row.number}-${trials.length}`)); ) trials.push(JSON.parse(block.textContent, reviver));
  return trials;
}

const inline = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
const JSON_TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;

function holdsJson(text) {
  try {
    return /^\s*[[{]/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

// Indents JSON, and shows an escaped letter as the letter. Numbers and the order of keys stay as they were written.
function pretty(value) {
  if (typeof value !== 'string') return JSON.stringify(value, null, 2);
  if (!holdsJson(value)) return value;
  let depth = 0;
  const newLine = () => '\n' + '  '.repeat(Math.min(depth, 40));
  const layOut = (token) => {
    if (token === '{' || token === '[') return depth++, token + newLine();
    if (token === '}' || token === ']') return depth--, newLine() + token;
    if (token[0] === '"') return JSON.stringify(JSON.parse(token));
    return token === ',' ? token + newLine() : token === ':' ? ': ' : token;
  };
  return value.match(JSON_TOKENS).map(layOut).join('');
}

const withLetters = (text) => (text?.includes('\\u') ? pretty(text) : text);
