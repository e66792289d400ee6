// The chosen trial of each side, turn by turn and side by side.

// The parts of a turn in which two trials differ. What the model was given comes before what the agent did.
function differences(baseline, draft, turn) {
  const [was, now] = [baseline.marks[turn], draft.marks[turn]];
  if (!was || !now) return ['length'];
  const done = shared.parts.filter((_, place) => was[place] != null && now[place] != null && was[place] !== now[place]);
  return [...inputDifferences(baseline, draft, turn), ...done];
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
    const isFirst = turn === firstDifference;
    const parts = differing[turn].length > 0 && `differs in ${differing[turn].join(', ')}`;
    return el(
      `section.turn${isFirst ? '.first-difference' : ''}`,
      el('h4', { 'data-key': `turn/${turn}` }, `Turn ${turn + 1}`, parts && (isFirst ? badge(parts, 'info') : el('span.muted', parts))),
      !withUser && userMessage(first),
      across((trial) => turnCell(trial, turn, { other: otherOf(trial), withUser, open })),
    );
  };
  const opening = (trial) => eventList(trial.opening ?? [], `${trial.side}/opening`, false, 'Events before the first message');
  return [
    stepper(turns, firstDifference, trials.length > 1),
    !view.turn && trials.some((trial) => trial.opening) && across(opening),
    (view.turn == null ? turns : [view.turn]).map(drawTurn),
  ];
}

function stepper(turns, firstDifference, isCompared) {
  const failing = new Set(view.chosen.draft?.checks.filter((check) => check.outcome === 'failed').map((check) => check.turn));
  const chip = (spec, key, text, label, onclick, pressed) =>
    button(`chip${spec}`, { 'data-key': `step/${key}`, 'aria-label': label, title: label, 'aria-pressed': pressed, onclick }, text);
  const jump = (turn) => {
    const notes = (turn === firstDifference ? ', the first that differs' : '') + (failing.has(turn) ? ', failed' : '');
    return chip(failing.has(turn) ? '.failing' : '', turn, `${turn + 1}`, `Turn ${turn + 1}${notes}`, () => chooseTurn(turn), view.turn === turn);
  };
  return el(
    'div.stepper',
    el('h3', 'Conversation'),
    isCompared && firstDifference < 0 && turns.length > 0 && el('span.muted', 'the same on both sides'),
    turns.length === 0 && el('span.muted', 'it never began'),
    turns.length > 1 &&
      el(
        'div.chips',
        { role: 'group', 'aria-label': 'Step through the turns' },
        chip('', 'back', '←', 'Previous turn', () => stepTurn(-1)),
        chip('', 'all', 'All', 'All turns', () => chooseTurn(null), view.turn == null),
        turns.map(jump),
        chip('', 'on', '→', 'Next turn', () => stepTurn(1)),
      ),
  );
}
