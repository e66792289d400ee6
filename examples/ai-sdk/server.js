// A support agent, built with the Vercel AI SDK. In Next.js, the handler would be app/api/chat/route.ts.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { openai } from '@ai-sdk/openai';
import { convertToModelMessages, stepCountIs, streamText } from 'ai';
import { tools } from './orders.js';

const system = readFileSync(new URL('prompt.md', import.meta.url), 'utf8');

createServer(async (request, response) => {
  const { messages } = await json(request);
  const result = streamText({
    model: openai(process.env.MODEL ?? 'gpt-4o-mini'),
    system,
    messages: await convertToModelMessages(messages),
    tools,
    stopWhen: stepCountIs(5),
  });
  result.pipeUIMessageStreamToResponse(response);
}).listen(process.env.PORT ?? 3000, '127.0.0.1');
