// Says "one" and then "two" to a server, with the protocol's own client.
import { HttpAgent } from '@ag-ui/client';
import { AbstractChat, DefaultChatTransport } from 'ai';

const [kind, url] = process.argv.slice(2);
let count = 0;
const generateId = () => `client-${count++}`;

if (kind === 'ag-ui') {
  const agent = new HttpAgent({ url });
  for (const content of ['one', 'two']) {
    agent.addMessage({ id: generateId(), role: 'user', content });
    await agent.runAgent();
  }
} else {
  const state = {
    status: 'ready',
    messages: [],
    pushMessage: (message) => state.messages.push(message),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => (state.messages[index] = message),
    snapshot: (value) => structuredClone(value),
  };
  const chat = new (class extends AbstractChat {})({ state, generateId, transport: new DefaultChatTransport({ api: url }) });
  for (const text of ['one', 'two']) {
    await chat.sendMessage({ text });
    if (chat.error) throw chat.error;
  }
}
