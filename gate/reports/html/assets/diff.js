// Compares two texts: marks inside one of them, or a diff of both.

const WORDS = /(?:[\p{L}\p{M}\p{N}]+(?:[-.:'’][\p{L}\p{M}\p{N}]+)*|\S)\s*|\s+/gu;
const LINES = /[^\n]*\n|[^\n]+/g;
const MOST_PAIRS = 1e6; // aligning is quadratic, so a longer stretch that differs counts as one change
const CONTEXT_LINES = 1;

// For each list, whether each of its items is also in the other. It finds their longest common subsequence.
function align(a, b) {
  const [inB, inA] = [a.map(() => false), b.map(() => false)];
  let [start, endA, endB] = [0, a.length, b.length];
  for (; start < endA && start < endB && a[start] === b[start]; start++) inB[start] = inA[start] = true;
  while (start < endA && start < endB && a[endA - 1] === b[endB - 1]) inB[--endA] = inA[--endB] = true;
  const [n, m] = [endA - start, endB - start];
  if (n * m > MOST_PAIRS || !(n * m)) return [inB, inA];
  const common = Array.from({ length: n + 1 }, () => new Uint16Array(m + 1));
  for (let i = n - 1; i >= 0; i--) {
    for (let j = m - 1; j >= 0; j--) {
      common[i][j] = a[start + i] === b[start + j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  for (let i = 0, j = 0; i < n && j < m; ) {
    if (a[start + i] === b[start + j]) inB[start + i++] = inA[start + j++] = true;
    else if (common[i][j + 1] > common[i + 1][j]) j++;
    else i++;
  }
  return [inB, inA];
}

// Splits `ours` into stretches that `theirs` has or lacks. Nothing is marked if they share less than `least`.
function stretches(ours, theirs, pattern, least) {
  const [a, b] = [ours.match(pattern) ?? [], theirs.match(pattern) ?? []];
  const [isShared] = align(...[a, b].map((pieces) => pieces.map((piece) => piece.trim())));
  if (!a.length || isShared.filter(Boolean).length < least * Math.min(a.length, b.length)) return [{ text: ours }];
  const found = [];
  a.forEach((text, place) => {
    if (found.at(-1)?.differs === !isShared[place]) found.at(-1).text += text;
    else found.push({ differs: !isShared[place], text });
  });
  return found;
}

const stretchNode = (text, differs) => (differs && text.trim() ? el('mark', text) : text);

// `ours` as nodes, with a mark on the pieces that `theirs` lacks.
function highlightDiff(ours, theirs, pattern = WORDS, least = 0) {
  return stretches(ours, theirs, pattern, least).map(({ text, differs }) => stretchNode(text, differs));
}

function diffLine(kind, sign, content) {
  return el(`div.line.${kind}`, el('b', sign), el('span', { dir: 'auto' }, content));
}

// Main's lines and then the draft's, each with a mark on the words that the other side lacks.
function changedLines(main, draft) {
  const side = (kind, sign, ours, theirs) => {
    const lines = [[]];
    const text = ours.join('\n');
    for (const part of theirs.length ? stretches(text, theirs.join('\n'), WORDS, 0.4) : [{ text }]) {
      const [first, ...further] = part.text.split('\n').map((piece) => stretchNode(piece, part.differs));
      lines.at(-1).push(first);
      lines.push(...further.map((node) => [node]));
    }
    return ours.length > 0 && lines.map((content) => diffLine(kind, sign, content));
  };
  return [side('removed', '− main', main, draft), side('added', '+ draft', draft, main)];
}

// A diff of two whole texts, with a little context around each change.
function textDiff(mainText, draftText) {
  const [main, draft] = [mainText, draftText].map((text) => (text ? text.split('\n') : []));
  const [inDraft, inMain] = align(main, draft);
  const nodes = [];
  const context = (line) => diffLine('same', '', line);
  for (let i = 0, j = 0; i < main.length || j < draft.length; ) {
    const [same, removed, added] = [[], [], []];
    for (; inDraft[i] && inMain[j]; j++) same.push(main[i++]);
    while (inDraft[i] === false) removed.push(main[i++]);
    while (inMain[j] === false) added.push(draft[j++]);
    const after = same.splice(0, nodes.length ? CONTEXT_LINES : 0);
    const before = removed.length + added.length ? same.splice(-CONTEXT_LINES) : [];
    const skipped = same.length > 1 ? diffLine('same', '', el('em', `${figure(same.length)} equal lines`)) : same.map(context);
    nodes.push([after.map(context), skipped, before.map(context), changedLines(removed, added)]);
  }
  return el('div.diff', nodes);
}
