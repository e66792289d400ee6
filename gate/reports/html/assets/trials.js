// The trials of the chosen case: the buttons that choose one for each side, and what those two show.

const SIDES = { baseline: 'Main', draft: 'Draft' };

const chosenTrials = () => Object.values(view.chosen).filter(Boolean);
const turnCount = () => Math.max(0, ...chosenTrials().map((trial) => trial.turns.length));
const firstShown = (side) => view.trials[side].find((trial) => trial.example) ?? view.trials[side][0];

function chooseTurn(turn) {
  view.turn = turn;
  redrawCase();
  updateAddress();
}

function stepTurn(by) {
  const turns = turnCount();
  const next = (view.turn ?? (by > 0 ? -1 : turns)) + by;
  chooseTurn(next >= 0 && next < turns ? next : null);
}

function chooseTrial(trial) {
  view.chosen[trial.side] = trial;
  chooseTurn(view.turn < turnCount() ? view.turn : null);
}

function nextTrial(side) {
  const trials = view.trials[side];
  if (trials.length) chooseTrial(trials[(trials.indexOf(view.chosen[side]) + 1) % trials.length]);
}

function caseTrials(row) {
  const trials = chosenTrials();
  if (!trials.length) {
    const hint = 'Its conversations did not fit on this page. `gate report --full` rebuilds it with all of them.';
    return row.outcome !== 'skipped' && !row.why?.startsWith('not played') && el('p.note.idle', sentence(hint));
  }
  const across = (build, shown = trials) =>
    el('div.across', shown.map((trial) => el(`div.cell.${trial.side}`, { 'data-side': SIDES[trial.side] }, build(trial))));
  const whole = (trial) => trial.checks.filter((check) => check.turn == null);
  const part = (title, shown, build) => shown.length > 0 && el('section.part', el('h3', { 'data-key': title }, title), across(build, shown));
  const ifAny = (has) => (trials.some(has) ? trials : []);
  return el(
    `div.sides.${trials.length > 1 ? 'two' : 'one'}`,
    el('div.pickers', across(trialPicker)),
    !view.chosen.baseline && storedResults(row).map((text) => el('p.muted.stored', `Main was not played in this run. ${text}.`)),
    part('The end of the log', trials.filter((trial) => trial.log), logEnd),
    part('Rubric', ifAny((trial) => trial.judgement), (trial) => judgementCell(trial.judgement)),
    part('Checks on the whole conversation', ifAny((trial) => whole(trial).length), (trial) => checkList(whole(trial))),
    conversation(trials, across),
  );
}

function logEnd(trial) {
  const onclick = () => {
    chooseTab('logs');
    const log = $(`log-${trial.side}`);
    log.parentElement.scrollIntoView({ block: 'end' });
    log.focus({ preventScroll: true });
  };
  return [el('pre.log', trial.log), $(`log-${trial.side}`) && button('plain', { onclick }, 'Open the whole log')];
}

function passedOf(outcomes) {
  const errors = outcomes.filter((outcome) => outcome === 'error').length;
  const passed = outcomes.filter((outcome) => outcome === 'passed').length;
  return `${passed} of ${outcomes.length} passed${errors ? `, ${errors} in error` : ''}`;
}

// What is known of main from earlier runs.
function storedResults(row) {
  const history = row.history && `In main's history, ${row.history[0]} of ${row.history[1]} passed`;
  return [row.record && `In the recorded baseline, ${passedOf(row.record)}`, history].filter(Boolean);
}

function trialPicker(chosen) {
  const trials = view.trials[chosen.side];
  const noun = chosen.replayed ? 'Replay' : 'Trial';
  const trialButton = (trial, place) => {
    const label = `${SIDES[trial.side]}, ${noun.toLowerCase()} ${place + 1}: ${trial.outcome}`;
    const attributes = { 'aria-pressed': trial === chosen, 'aria-label': label, title: label };
    const behaviour = { 'data-key': `trial/${trial.side}/${place}`, onclick: () => chooseTrial(trial) };
    return button(`trial.${TONES[trial.outcome]}`, { ...attributes, ...behaviour }, MARKS[TONES[trial.outcome]]);
  };
  const facts = [
    `${noun} ${trials.indexOf(chosen) + 1}: ${chosen.outcome}`,
    chosen.score && `score ${chosen.score}`,
    chosen.attempt && `attempt ${chosen.attempt}`,
    chosen.spent,
    chosen.trace && shared.traceUrl && webLink('trace', shared.traceUrl + chosen.trace),
  ];
  // The head of the case gives the reason of the trial that it opens on.
  const isExplained = chosen.side === 'draft' && view.row.why && (chosen.example || view.row.why.includes(chosen.why));
  return [
    el(
      'div.head',
      el('h3', SIDES[chosen.side]),
      el('span.muted', chosen.replayed ? 'replayed' : passedOf(trials.map((trial) => trial.outcome))),
    ),
    trials.length > 1 && el('div.trials', trials.map(trialButton)),
    el('p.meta.muted', facts.map((fact) => fact && el('span', fact))),
    chosen.side === 'baseline' && storedResults(view.row).map((text) => el('p.meta.muted', text)),
    chosen.why && !isExplained && el(`p.trial-why.note.${TONES[chosen.outcome]}`, sentence(chosen.why)),
  ];
}
