// The text in which a search looks for its words.

function searchableText(row, isDeep) {
  const { id, name, description, suite, label, why, tags, difference } = row;
  row.words ??= joinedText([id, name, description, suite, label, why, tags, difference?.summary, difference?.main, difference?.draft]);
  return isDeep ? (row.allWords ??= joinedText([row.words, trialsOf(row).map(trialTexts)])) : row.words;
}

// Trials repeat each other, so each text is kept once.
const joinedText = (texts) => [...new Set(texts.flat(Infinity))].join('\n').toLowerCase();

function trialTexts(trial) {
  const { criteria = [], critical_failures: failures = [], verdict } = trial.judgement ?? {};
  const ofCall = (call) => [call.name, withLetters(call.arguments), withLetters(call.result), call.error];
  const ofModel = (call) => [call.model, call.text, call.error];
  const ofTurn = ({ user, reply, modelCalls }) => [user, reply?.text, reply?.intent, reply?.tool_calls?.map(ofCall), modelCalls?.map(ofModel)];
  return [
    [trial.why, trial.log, trial.diagnosis?.family, verdict],
    [...criteria, ...failures].map((item) => [item.text, item.reason, item.evidence]),
    trial.checks.map((check) => [check.reason, check.expected]),
    trial.turns.map(ofTurn),
  ];
}
