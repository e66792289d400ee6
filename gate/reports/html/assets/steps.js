// The model calls and tool calls of one turn, each compared with those of the other side.

const DEFINITIONS = new Map((shared.tools ?? []).map((tool) => [tool.name, tool]));
const REQUEST_PARTS = { prompt: 'System prompt', tools: 'Tool definitions', settings: 'Model settings' };

const toolCallsOf = (trial, turn) => trial?.turns[turn]?.reply?.tool_calls ?? [];
const modelCallsOf = (trial, turn) => trial?.turns[turn]?.modelCalls ?? [];

// The `arguments` or `result` of a call, indented. It is kept, since pairing compares each call with many others.
const indented = (call, field) => ((call.indented ??= {})[field] ??= call[field] && pretty(call[field]));
const haveSame = (field, one, other) => indented(one, field) === indented(other, field);

// Pairs each call with the other side's call of that tool, if it has one. Calls with the same arguments pair first.
function pairCalls(calls, others) {
  const left = [...others];
  const take = (call, fits) => {
    const place = left.findIndex((other) => other.name === call.name && fits(other));
    return place < 0 ? undefined : left.splice(place, 1)[0];
  };
  const exact = calls.map((call) => take(call, (other) => haveSame('arguments', call, other)));
  return calls.map((call, place) => [call, exact[place] ?? take(call, () => true)]);
}

// What differs between two calls of one tool: 'input', 'result' or nothing.
function callDifference(call, twin) {
  if (!twin) return undefined;
  if (!haveSame('arguments', call, twin)) return 'input';
  const resultDiffers = call.result != null && twin.result != null && !haveSame('result', call, twin);
  return resultDiffers || call.error !== twin.error ? 'result' : undefined;
}

function toolCall(call, twin, key, open) {
  const differs = callDifference(call, twin);
  const summary = [
    el('code.name', call.name),
    el('span.brief', call.arguments === '{}' ? '' : withLetters(call.arguments)?.slice(0, 200)),
    call.mocked && badge('mock'),
    call.error != null ? badge('error', 'bad') : differs && badge(`${differs} differs`, 'info'),
    call.time && el('span.time', call.time),
  ];
  const compared = (field) => {
    const [ours, theirs] = [call, twin].map((it) => it && indented(it, field));
    return ours && theirs ? highlightDiff(ours, theirs, WORDS, 0.4) : ours;
  };
  const definition = DEFINITIONS.get(call.name);
  const build = () => [
    labelled('Input', compared('arguments') ?? el('em.muted', 'not shown')),
    call.error != null && labelled('Error', call.error),
    call.result != null
      ? labelled('Result', compared('result') || el('em.muted', 'empty'))
      : call.error == null && labelled('Result', el('em.muted', 'not shown')),
    definition && fold('definition', `${key}/definition`, 'Definition', () => el('pre', pretty(definition))),
  ];
  return fold('step.tool', key, summary, build, open);
}

// A prompt or a list of tools is on the page once, however many calls sent it.
const repeatedPart = (hash) => (hash ? pretty(readBlock(`part-${hash}`)) : '');

// If this call sent a version of `part` that the other side never did, a call of theirs to compare it with.
function counterpart(call, part, ours, theirs) {
  if (theirs.some((other) => other[part] === call[part])) return undefined;
  return theirs.find((other) => !ours.some((own) => own[part] === other[part]));
}

function modelCall(call, key, side, ours, theirs) {
  const asked = call.asked ?? [];
  const requestPart = ([part, title]) => {
    const other = counterpart(call, part, ours, theirs);
    const build = () => {
      const texts = [other?.[part], call[part]].map(repeatedPart);
      if (!other) return el('pre', texts[1]);
      return [textDiff(...(side === 'draft' ? texts : texts.toReversed())), call[part] && labelled('In full', texts[1])];
    };
    return (call[part] || other) && fold('definition', `${key}/${part}`, [el('span', title), other && badge('differs', 'info')], build);
  };
  const isFirstWith = (part) => ours.find((own) => own[part] === call[part]) === call; // one badge a turn is enough
  const differs = Object.keys(REQUEST_PARTS).find((part) => isFirstWith(part) && counterpart(call, part, ours, theirs));
  const summary = [
    el('span.name', call.model || 'model'),
    el('span.brief', asked.length ? `→ ${asked.map(([name]) => name).join(', ')}` : call.text?.slice(0, 200)),
    call.error ? badge('error', 'bad') : differs && badge(differs === 'prompt' ? 'prompt differs' : `${differs} differ`, 'info'),
    el('span.time', call.time ?? 'replayed'),
  ];
  const build = () => [
    el('p.muted', 'A model call', call.spent && `: ${call.spent}`),
    call.error && labelled('Error', call.error),
    call.text && labelled('Wrote', call.text),
    asked.length > 0 && labelled('Asked for', asked.map(([name, given]) => `${name}(${given})`).join('\n')),
    Object.entries(REQUEST_PARTS).map(requestPart),
  ];
  return fold('step.model', key, summary, build);
}

// Each model call, followed by the tool calls that it asked for.
function steps(trial, other, turn, open) {
  const [ours, theirs] = [trial, other].map((it) => modelCallsOf(it, turn));
  const key = `${trial.side}/${turn}`;
  const seen = new Map();
  const waiting = pairCalls(toolCallsOf(trial, turn), toolCallsOf(other, turn)).map(([call, twin]) => {
    seen.set(call.name, (seen.get(call.name) ?? 0) + 1);
    return { name: call.name, node: toolCall(call, twin, `${key}/tool/${call.name}/${seen.get(call.name)}`, open) };
  });
  const upTo = ([name]) => waiting.splice(0, waiting.findIndex((call) => call.name === name) + 1);
  const nodes = (calls) => calls.map((call) => call.node);
  const withTools = (call, place) => [
    modelCall(call, `${key}/model/${place}`, trial.side, ours, theirs),
    nodes((call.asked ?? []).flatMap(upTo)),
  ];
  return [ours.map(withTools), nodes(waiting)];
}

// What the model was given in this turn that differs between two trials.
function inputDifferences(baseline, draft, turn) {
  const [was, now] = [baseline, draft].map((trial) => modelCallsOf(trial, turn));
  const parts = Object.keys(REQUEST_PARTS).filter((part) => now.some((call) => counterpart(call, part, now, was)));
  const pairs = pairCalls(toolCallsOf(draft, turn), toolCallsOf(baseline, turn));
  const results = pairs.some((pair) => callDifference(...pair) === 'result') ? ['tool results'] : [];
  return [...parts.map((part) => REQUEST_PARTS[part].toLowerCase()), ...results];
}
