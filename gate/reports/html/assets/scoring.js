// How a trial was scored: its checks, and the judge's criteria.

function checkList(checks, said) {
  return checks.length > 0 && el('ul.checks', checks.map((check) => checkLine(check, said)));
}

function checkLine(check, said) {
  const tone = TONES[check.outcome];
  if (check.outcome === 'passed') {
    const wanted = check.expected.replaceAll('\n', ', ');
    const isPlain = /^tool_(not_)?called$/.test(check.kind) || wanted.toLowerCase().startsWith(check.kind.split('_')[0]);
    const text = isPlain ? wanted : [el('code', check.kind), ' ', wanted];
    return el('li', mark(tone, 'held'), el('div.muted', text, check.reason && el('div', check.reason)));
  }
  const side = (label, ours, theirs) => [
    el('div.label', label),
    el('pre', check.diff ? highlightDiff(ours, theirs, /\n/.test(ours + theirs) ? LINES : WORDS) : ours),
  ];
  return el(
    'li',
    mark(tone, check.outcome),
    el(
      'div',
      el(`div.reason.${tone}`, sentence(check.reason || check.kind)),
      check.expected && side('Expected', check.expected, check.actual),
      check.actual && (check.diff || check.actual !== said) && side('Got', check.actual, check.expected),
    ),
  );
}

function judgeSays(item) {
  return [item.reason && el('div.muted', item.reason), item.evidence && el('blockquote', { dir: 'auto' }, item.evidence)];
}

function criterionLine(criterion) {
  const tone = criterion.tone;
  const filled = el(`span.${tone}`);
  filled.style.width = `${Number(criterion.score) * 100}%`;
  return el(
    'div.criterion',
    el('div.head', el('span.what', criterion.text), el('span.time', `weight ${criterion.weight}`)),
    el('div.head', el('span.bar', { 'aria-hidden': true }, filled), el(`strong.reason.${tone}`, criterion.score)),
    judgeSays(criterion),
  );
}

function criticalLine(failure) {
  const title = failure.happened ? el('div.reason.bad', 'Critical failure: ', failure.text) : ['Avoided: ', failure.text];
  const sign = failure.happened ? mark('bad', 'happened') : mark('good', 'did not happen');
  return el('li', sign, el('div', title, judgeSays(failure)));
}

function judgementCell(judgement) {
  if (!judgement) return el('p.muted', 'Not judged.');
  const { criteria, critical_failures: failures, threshold } = judgement;
  const total = [el('strong', judgement.score), el('span.muted', ` (needs ${threshold}) `)];
  return [
    el('p', criteria.length > 0 && total, judgement.verdict),
    criteria.map(criterionLine),
    failures.length > 0 && el('ul.checks', failures.map(criticalLine)),
  ];
}
