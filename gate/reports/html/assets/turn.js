// One turn of one trial: its steps, events, slots and reply.

function eventSummary(event) {
  if (event.event === 'slot') return `${inline(event.name)} = ${inline(event.value)}`;
  const commands = event.parse_data?.commands;
  const gist = Array.isArray(commands) && commands.length ? commands : null;
  const named = event.name ?? event.flow_id ?? event.tool_name ?? event.metadata?.utter_action ?? event.text;
  return inline(gist ?? named ?? '');
}

function eventList(events, key, open, title = 'Events') {
  const line = (event, place) => {
    const summary = [el('code.name', inline(event.event ?? 'event')), el('span.brief', eventSummary(event).slice(0, 200))];
    return fold('event', `${key}/${place}`, summary, () => el('pre', pretty(event)));
  };
  const summary = [title, el('span.brief', figure(events.length))];
  return events.length > 0 && fold('step.events', key, summary, () => events.map(line), open);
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
  return slots.size > 0 && fold('step.slots', `${trial.side}/${turn}/slots`, summary, () => el('dl.pairs', [...slots].map(line)), open);
}

function userMessage(exchange) {
  const waited = exchange.delay && el('span.time', `after ${exchange.delay}`);
  return el('div.message.user', el('div.who', 'User', waited), el('div.text', { dir: 'auto' }, exchange.user));
}

function agentMessage(reply, other) {
  const { text, intent, time } = reply;
  const theirs = other?.reply?.text;
  const marked = theirs != null && theirs !== text ? highlightDiff(text, theirs, WORDS, 0.5) : text;
  return el(
    'div.message.agent',
    el('div.who', 'Agent', intent && badge(`intent ${intent}`), el('span.time', time)),
    el('div.text', { dir: 'auto' }, text ? marked : el('em.muted', 'an empty reply')),
  );
}

function turnCell(trial, turn, { other, withUser, open }) {
  const exchange = trial.turns[turn];
  if (!exchange) return el('p.muted', 'This conversation had ended.');
  const reply = exchange.reply;
  return [
    withUser && userMessage(exchange),
    steps(trial, other, turn, open),
    eventList(reply?.events ?? [], `${trial.side}/${turn}/events`, open),
    slotList(trial, turn, open),
    reply ? agentMessage(reply, other?.turns[turn]) : el('p.note.warn', 'No reply: ', trial.why),
    checkList(trial.checks.filter((check) => check.turn === turn), reply?.text),
  ];
}
