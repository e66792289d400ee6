// The chosen case: why it failed, its trials, and one trial of each side with their turns side by side.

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
  "Given the model replies that main got, the draft did exactly what main did. The case's outcome and score are therefore main's.";
const SIDES = { baseline: 'Baseline', draft: 'Draft' };

// `turn` is null while all turns are shown.
const view = { row: null, trials: {}, chosen: {}, turn: null };

function showCase(row) {
  const all = row ? trialsOf(row) : [];
  Object.assign(view, { row, turn: null });
  for (const side in SIDES) {
    view.trials[side] = all.filter((trial) => trial.side === side);
    view.chosen[side] = view.trials[side].find((trial) => trial.example) ?? view.trials[side][0];
  }
  drawCase();
}

function chosenTrials() {
  return Object.values(view.chosen).filter(Boolean);
}

function turnCount() {
  return Math.max(0, ...chosenTrials().map((trial) => trial.turns.length));
}

function stepTurn(by) {
  const turns = turnCount();
  const next = (view.turn ?? (by > 0 ? -1 : turns)) + by;
  view.turn = next >= 0 && next < turns ? next : null;
  drawCase();
  document.querySelector('.stepper')?.scrollIntoView({ block: 'nearest' });
}

function chooseTrial(trial) {
  view.chosen[trial.side] = trial;
  if (view.turn >= turnCount()) view.turn = null;
  drawCase();
}

function nextTrial(side) {
  const trials = view.trials[side];
  if (trials?.length) chooseTrial(trials[(trials.indexOf(view.chosen[side]) + 1) % trials.length]);
}

function drawCase() {
  const focused = document.activeElement?.dataset.key;
  const content = view.row ? [caseHead(view.row), caseBody(view.row)] : el('p.muted', 'No case matches.');
  $('detail').replaceChildren(el('div', content));
  if (focused) $('detail').querySelector(`[data-key="${focused}"]`)?.focus({ preventScroll: true });
}

function caseHead(row) {
  const draft = view.chosen.draft;
  const why = draft && !draft.example ? draft.why : row.why;
  const blocks = row.blockedBy && `Blocks the run as ${row.blockedBy.map((rule) => RULES[rule] ?? rule).join(' and ')}`;
  return [
    el(
      'div.title',
      el('h2', row.name),
      badge(row.label, row.tone),
      row.flaky && row.label !== 'flaky' && badge('flaky', 'warn'),
      row.critical && badge('critical', 'info'),
      row.edited && badge('edited', 'info'),
    ),
    el('p.meta.muted', [row.place, row.suite, row.tags?.join(', '), blocks].map((text) => text && el('span', text))),
    row.sameAsMain && el('p.note.idle', SAME_AS_MAIN),
    why && el(`div.why.note.${row.sameAsMain ? 'idle' : draft?.outcome === 'failed' ? 'bad' : 'warn'}`, el('p.lead', sentence(why)), cause(draft)),
    row.difference && firstDifferenceNote(...row.difference),
    row.replay && el('div.replay', el('code', row.replay), copyButton(row.replay)),
  ];
}

function firstDifferenceNote(title, summary, ...diff) {
  const line = (text) => el(`div.${text.startsWith('-') ? 'baseline' : 'draft'}`, el('b', text.startsWith('-') ? 'main' : 'draft'), el('span', text.slice(2)));
  return el('div.difference', el('p', el('strong', `${title}: `), sentence(summary)), diff.length > 0 && el('div.lines', diff.map(line)));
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
  return el('button.plain', { type: 'button', onclick: copy, 'aria-label': 'Copy the command that replays it' }, 'Copy');
}

function caseBody(row) {
  const trials = chosenTrials();
  if (!trials.length) {
    const hint = 'Its conversations did not fit on this page. `gate report --full` rebuilds it with all of them.';
    return row.outcome !== 'skipped' && !row.why?.startsWith('not played') && el('p.note.idle', sentence(hint));
  }
  const across = (build) =>
    el('div.across', trials.map((trial) => el(`div.cell.${trial.side}`, { 'data-side': SIDES[trial.side] }, build(trial))));
  const whole = (trial) => trial.checks.filter((check) => check.turn == null);
  const part = (title, has, build) => trials.some(has) && el('section.part', el('h3', title), across(build));
  return el(
    `div.sides.${trials.length > 1 ? 'two' : 'one'}`,
    row.record && el('p.muted.stored', `The baseline is a record, without conversations: ${passedOf(row.record)}.`),
    row.history && el('p.muted.stored', `In main's history, ${row.history[0]} of ${row.history[1]} passed.`),
    el('div.pickers', across(trialPicker)),
    part('Log', (trial) => trial.log, (trial) => trial.log && labelled(...trial.log)),
    part('Rubric', (trial) => trial.judgement, (trial) => judgementCell(trial.judgement)),
    part('Checks on the whole conversation', (trial) => whole(trial).length, (trial) => checkList(whole(trial))),
    conversation(trials, across),
  );
}

function passedOf(outcomes) {
  return `${outcomes.filter((outcome) => outcome === 'passed').length} of ${outcomes.length} passed`;
}

function trialPicker(chosen) {
  const trials = view.trials[chosen.side];
  const button = (trial, place) => {
    const label = `${SIDES[trial.side]} trial ${place + 1}: ${trial.outcome}`;
    const attributes = { type: 'button', 'aria-pressed': trial === chosen, 'aria-label': label, title: label };
    const behaviour = { 'data-key': `${trial.side}-${place}`, onclick: () => chooseTrial(trial) };
    return el(`button.trial.${TONES[trial.outcome]}`, { ...attributes, ...behaviour }, MARKS[TONES[trial.outcome]]);
  };
  const facts = [
    `${chosen.replayed ? 'Replay' : 'Trial'} ${trials.indexOf(chosen) + 1}: ${chosen.outcome}`,
    chosen.score != null && `score ${score(chosen.score)}`,
    chosen.attempt && `attempt ${chosen.attempt}`,
    chosen.spent,
    chosen.trace && shared.traceUrl && webLink('trace', shared.traceUrl + chosen.trace),
  ];
  return [
    el('div.head', el('h3', SIDES[chosen.side]), el('span.muted', chosen.replayed ? 'replayed' : passedOf(trials.map((trial) => trial.outcome)))),
    trials.length > 1 && el('div.trials', trials.map(button)),
    el('p.meta.muted', facts.map((fact) => fact && el('span', fact))),
    chosen.outcome === 'error' && chosen.side === 'baseline' && el('p.note.warn', chosen.why),
  ];
}

function conversation(trials, across) {
  const turns = Array.from({ length: turnCount() }, (_, turn) => turn);
  const differing = turns.map((turn) => (trials.length > 1 ? differences(...trials, turn) : []));
  const firstDifference = differing.findIndex((found) => found.length);
  const drawTurn = (turn) => {
    const [first, last] = [trials[0].turns[turn], trials.at(-1).turns[turn]];
    const withUser = first?.user !== last?.user;
    const open = view.turn === turn;
    const otherOf = (trial) => trials.find((other) => other !== trial);
    const parts = differing[turn].join(', ');
    return el(
      `section.turn${turn === firstDifference ? '.first-difference' : ''}`,
      el(
        'h4',
        `Turn ${turn + 1}`,
        turn === firstDifference
          ? badge(`They part here: ${parts}`, 'info')
          : parts && el('span.muted', `differs in ${parts}`),
      ),
      !withUser && userMessage(first),
      across((trial) => turnCell(trial, turn, { other: otherOf(trial), withUser, open })),
    );
  };
  const opening = (trial) => eventList(trial.opening ?? [], false, 'Events before the first message');
  return [
    stepper(turns, firstDifference, trials.length > 1),
    !view.turn && trials.some((trial) => trial.opening) && across(opening),
    (view.turn == null ? turns : [view.turn]).map(drawTurn),
  ];
}

function stepper(turns, firstDifference, isCompared) {
  const failing = new Set(view.chosen.draft?.checks.filter((check) => check.outcome === 'failed').map((check) => check.turn));
  const button = (spec, key, text, label, onclick, pressed) =>
    el(`button.${spec}`, { type: 'button', 'data-key': key, 'aria-label': label, 'aria-pressed': pressed, onclick }, text);
  const jump = (turn) => {
    const notes = (turn === firstDifference ? ', where they part' : '') + (failing.has(turn) ? ', failed' : '');
    const spec = `chip${failing.has(turn) ? '.failing' : ''}${turn === firstDifference ? '.first-difference' : ''}`;
    const go = () => {
      view.turn = turn;
      drawCase();
    };
    if (turn == null) return button('chip', 'all', 'All', 'All turns', go, view.turn == null);
    return button(spec, `turn-${turn}`, `${turn + 1}`, `Turn ${turn + 1}${notes}`, go, view.turn === turn);
  };
  return el(
    'div.stepper',
    el('h3', 'Conversation'),
    isCompared && firstDifference < 0 && turns.length > 0 && el('span.muted', 'the same on both sides'),
    turns.length === 0
      ? el('span.muted', 'it never began')
      : el(
          'div.chips',
          { role: 'group', 'aria-label': 'Step through the turns' },
          button('chip', 'back', '←', 'Previous turn', () => stepTurn(-1)),
          [null, ...turns].map(jump),
          button('chip', 'on', '→', 'Next turn', () => stepTurn(1)),
        ),
  );
}
