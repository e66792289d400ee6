// One turn of one trial: tool calls, events, slots and the reply.

const DEFINITIONS = new Map((shared.tools ?? []).map((tool) => [tool.name, tool]));

function toolCall(call, open) {
  const given = call.arguments == null ? '' : inline(call.arguments);
  const summary = [
    el('code.name', call.name),
    el('span.brief', given === '{}' ? '' : given.slice(0, 200)),
    call.mocked && badge('mock'),
    call.error != null && badge('error', 'bad'),
    call.started != null && call.ended != null && el('span.time', millis((call.ended - call.started) * 1000)),
  ];
  const definition = DEFINITIONS.get(call.name);
  const build = () => [
    labelled('Input', call.arguments == null ? '(none)' : pretty(call.arguments)),
    call.error != null
      ? labelled('Error', call.error)
      : labelled('Output', call.result == null ? '(none shown)' : pretty(call.result) || '(empty)'),
    definition && fold('definition', 'Definition', () => el('pre', pretty(definition))),
  ];
  return fold('step.tool', summary, build, open);
}

// A prompt or a list of tools is on the page once, however many calls sent it.
const repeatedPart = (key) => parse($(`part-${key}`).textContent);

function modelCall(call) {
  const asked = call.asked ?? [];
  const summary = [
    el('span.name', call.model || 'model'),
    el('span.brief', asked.length ? `→ ${asked.map(([name]) => name).join(', ')}` : (call.text ?? '').slice(0, 200)),
    call.error && badge('error', 'bad'),
    el('span.time', [call.tokens && `${figure(call.tokens[0] + call.tokens[1])} tokens`, millis(call.ms)].filter(Boolean).join(', ')),
  ];
  const part = (title, key) => key && fold('definition', title, () => el('pre', pretty(repeatedPart(key))));
  const build = () => [
    call.cost && el('p.muted', call.tokens && `${figure(call.tokens[0])} tokens in, ${figure(call.tokens[1])} out, `, call.cost),
    call.error && labelled('Error', call.error),
    call.text && labelled('Wrote', call.text),
    asked.length > 0 && labelled('Asked for', asked.map(([name, given]) => `${name}(${given})`).join('\n')),
    part('System prompt', call.prompt),
    part('Tools', call.tools),
    part('Settings', call.settings),
  ];
  return fold('step.model', summary, build);
}

// Each model call, followed by the tool calls that it asked for.
function steps(modelCalls, toolCalls, open) {
  const waiting = [...toolCalls];
  const upTo = ([name]) => waiting.splice(0, waiting.findIndex((call) => call.name === name) + 1);
  const tools = (calls) => calls.map((call) => toolCall(call, open));
  return [modelCalls.map((call) => [modelCall(call), tools((call.asked ?? []).flatMap(upTo))]), tools(waiting)];
}

function eventSummary(event) {
  if (event.event === 'slot') return `${inline(event.name)} = ${inline(event.value)}`;
  const commands = event.parse_data?.commands;
  const gist = Array.isArray(commands) && commands.length ? commands : null;
  const named = event.name ?? event.flow_id ?? event.tool_name ?? event.metadata?.utter_action ?? event.text;
  return inline(gist ?? named ?? '');
}

function eventList(events, open, title = 'Events') {
  const line = (event) => {
    const summary = [el('code.name', inline(event.event ?? 'event')), el('span.brief', eventSummary(event).slice(0, 200))];
    return fold('event', summary, () => el('pre', pretty(event)));
  };
  const summary = [title, el('span.brief', figure(events.length))];
  return events.length > 0 && fold('step.events', summary, () => events.map(line), open);
}

// The slots that hold a value after a turn, and which of them the turn set.
function slotList(trial, turn, open) {
  const slots = new Map();
  const batches = [trial.opening, ...trial.turns.slice(0, turn + 1).map((exchange) => exchange.reply?.events)];
  batches.forEach((events, place) => {
    for (const event of events ?? []) {
      if (event.event === 'restart' || event.event === 'reset_slots') slots.clear();
      else if (event.event === 'slot' && event.value == null) slots.delete(event.name);
      else if (event.event === 'slot') slots.set(event.name, { value: event.value, isNew: place === turn + 1 });
    }
  });
  const line = ([name, slot]) =>
    el('div', el('dt', el('code', inline(name))), el('dd', inline(slot.value), ' ', slot.isNew && badge('set now', 'info')));
  const summary = ['Slots', el('span.brief', [...slots.keys()].map(inline).join(', ').slice(0, 200))];
  return slots.size > 0 && fold('step.slots', summary, () => el('dl.pairs', [...slots].map(line)), open);
}

function userMessage(exchange) {
  const waited = exchange.human_delay_ms > 0 && el('span.time', `after ${millis(exchange.human_delay_ms)}`);
  return el('div.message.user', el('div.who', 'User', waited), el('div.text', { dir: 'auto' }, exchange.user));
}

function agentMessage(exchange, other) {
  const { text, intent, first_token_ms: first } = exchange.reply;
  const theirs = other?.reply?.text;
  const marked = theirs != null && theirs !== text && highlightDiff(text, theirs, WORDS, 0.5);
  const time = millis(exchange.latency_ms) + (first == null ? '' : `, first token ${millis(first)}`);
  return el(
    'div.message.agent',
    el('div.who', 'Agent', intent && badge(`intent ${intent}`), el('span.time', time)),
    el('div.text', { dir: 'auto' }, marked || text || el('em.muted', 'an empty reply')),
  );
}

function turnCell(trial, turn, { other, withUser, open }) {
  const exchange = trial.turns[turn];
  if (!exchange) return el('p.muted', 'This conversation had ended.');
  const reply = exchange.reply;
  return [
    withUser && userMessage(exchange),
    steps(trial.modelCalls?.[turn] ?? [], reply?.tool_calls ?? [], open),
    eventList(reply?.events ?? [], open),
    slotList(trial, turn, open),
    reply ? agentMessage(exchange, other?.turns[turn]) : el('p.note.warn', 'No reply: ', trial.why),
    checkList(trial.checks.filter((check) => check.turn === turn), reply?.text),
  ];
}

// The parts of a turn in which two trials differ.
function differences(baseline, draft, turn) {
  const [was, now] = [baseline.marks[turn], draft.marks[turn]];
  if (!was || !now) return ['length'];
  return shared.parts.filter((_, place) => was[place] != null && now[place] != null && was[place] !== now[place]);
}
