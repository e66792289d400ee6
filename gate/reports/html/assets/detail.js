// The chosen case, and its head: what differed from main and why it failed. The head is the same for every trial.

const RULES = {
  regression: 'a regression',
  drop: 'a drop across the selection',
  crashes: 'a rise in crashes',
  new_case: 'a new or edited case that fails',
  critical: 'a critical case that failed',
  min_score: 'the score floor',
  min_pass_rate: 'the floor on the pass rate',
  failed_case: 'a failed case',
  max_cost_increase: 'a rise in cost',
  max_latency_increase: 'a rise in latency',
};
const SAME_AS_MAIN =
  "The draft was given the model replies that main got, and did exactly what main did. So the case has main's outcome and score.";
const LEAST_IN_SIGHT = 300; // pixels of a case that must be on the screen

// `turn` is null while all turns are shown. `missing` is an id in the address that the run does not have.
const view = { row: undefined, missing: null, trials: {}, chosen: {}, turn: null };

// `wanted` may hold a turn and each side's trial, counted from 1.
function showCase(row, wanted = {}) {
  const all = row ? trialsOf(row, keepSpelling) : [];
  if (row !== view.row) folds.clear();
  Object.assign(view, { row, missing: wanted.missing });
  for (const side in SIDES) {
    view.trials[side] = all.filter((trial) => trial.side === side);
    view.chosen[side] = view.trials[side][wanted[side] - 1] ?? firstShown(side);
  }
  view.turn = Number.isInteger(wanted.turn) && wanted.turn >= 1 && wanted.turn <= turnCount() ? wanted.turn - 1 : null;
  const focused = document.activeElement?.dataset.key;
  $('cases').style.minHeight = '';
  $('detail').replaceChildren(caseNode());
  if (focused) ($('detail').querySelector(`.pager [data-key="${CSS.escape(focused)}"]`) ?? $('detail')).focus({ preventScroll: true });
  showEndsOfLogs($('detail'));
}

function redrawCase() {
  redrawInPlace($('detail'), caseNode());
  showEndsOfLogs($('detail'));
}

function showEndsOfLogs(box) {
  for (const log of box.querySelectorAll('pre.log')) log.scrollTop = log.scrollHeight;
}

function revealCase() {
  const top = $('detail').getBoundingClientRect().top;
  if (top < 0 || top > innerHeight - LEAST_IN_SIGHT) $('detail').scrollIntoView();
}

function caseNode() {
  if (view.row) return el('div', pager(), caseHead(view.row), caseTrials(view.row));
  return view.missing ? noSuchCase(view.missing) : noMatch();
}

function noSuchCase(id) {
  const why = 'It may have been renamed, or not selected for this run.';
  return el('div.missing.note.warn', { role: 'alert' }, el('p', el('strong', 'This run has no case '), el('code', id)), el('p', why));
}

function noMatch() {
  const searchAll = () => {
    $('deep').click();
    $('search').focus();
  };
  const canWiden = $('search').value.trim() && !$('deep').checked;
  return el(
    'div.no-match',
    el('p.muted', 'No case matches.'),
    canWiden && button('plain', { onclick: searchAll }, "Search the conversations and the judge's reasons too"),
  );
}

// For a narrow screen, where the list is above the case and out of sight.
function pager() {
  const place = list.shown.indexOf(view.row);
  const toList = () => {
    $('cases').scrollIntoView();
    $('list').focus({ preventScroll: true });
  };
  const step = (by, text) => {
    const onclick = () => pickCase(caseAfter(by));
    return button('plain', { 'data-key': text, 'aria-label': `${text} case`, 'aria-disabled': !list.shown[place + by], onclick }, text);
  };
  return el(
    'div.pager',
    button('plain', { onclick: toList }, '↑ List'),
    el('span.muted', `${figure(place + 1)} of ${figure(list.shown.length)}`),
    step(-1, 'Previous'),
    step(1, 'Next'),
  );
}

function caseHead(row) {
  const example = firstShown('draft');
  const tone = row.sameAsMain ? 'idle' : row.outcome === 'failed' || row.tone === 'bad' ? 'bad' : 'warn';
  const blocks = row.blockedBy && `Blocks the run as ${row.blockedBy.map((rule) => RULES[rule] ?? rule).join(' and ')}`;
  return [
    el(
      'div.title',
      el('h2', { 'data-key': 'title' }, row.name),
      badge(row.label, row.tone),
      row.flaky && row.label !== 'flaky' && badge('flaky', 'warn'),
      row.critical && badge('critical', 'info'),
      row.edited && badge('edited', 'info'),
    ),
    el('p.meta.muted', [row.place, row.suite, row.tags?.join(', '), blocks].map((text) => text && el('span', text))),
    row.description && el('p.description', { dir: 'auto' }, row.description),
    row.sameAsMain && el('p.same-as-main.note.idle', el('strong', 'Replayed, not played live. '), SAME_AS_MAIN),
    row.difference && firstDifference(row.difference, row.why),
    row.why && el(`div.why.note.${tone}`, el('p.lead', sentence(row.why)), cause(example)),
    row.replay && el('div.replay', el('code', row.replay), copyButton(row.replay)),
  ];
}

function firstDifference({ title, summary, main, draft }, why) {
  const saysMore = main.length > 0 || draft.some((line) => line !== why); // a crash has its reason as its only line
  const diff = saysMore && el('div.diff', changedLines(main, draft));
  return el('div.difference', el('p', el('strong', `${title}: `), sentence(summary)), diff);
}

function cause(trial) {
  const found = trial?.diagnosis;
  const line = (name, ...text) => el('div', el('dt', name), el('dd', text));
  return (
    found &&
    el(
      'dl.pairs.diagnosis',
      line('Likely cause', el('strong', found.family), found.evidence !== trial.why && [': ', sentence(found.evidence)]),
      found.advice && line('What to change', found.advice),
    )
  );
}

function copyButton(text) {
  const copy = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = 'Copied';
    } catch {
      getSelection().selectAllChildren(target.previousSibling);
    }
  };
  return button('plain', { onclick: copy, 'aria-label': 'Copy the command that replays it' }, 'Copy');
}
