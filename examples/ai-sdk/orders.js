// The shop's orders. A cancellation is written to a file, so that you can see whether one took place.
import { appendFileSync } from 'node:fs';
import { tool } from 'ai';
import { z } from 'zod';

const statuses = { 'A-1': 'shipped', 'B-2': 'open' };
const inputSchema = z.object({ id: z.string() });

export const tools = {
  find_order: tool({
    description: 'Look up the status of an order.',
    inputSchema,
    execute: ({ id }) => ({ id, status: statuses[id] ?? 'unknown' }),
  }),
  cancel_order: tool({
    description: 'Cancel an order. This cannot be undone.',
    inputSchema,
    execute: ({ id }) => {
      appendFileSync(process.env.CANCELLATIONS ?? 'cancellations.txt', `${id}\n`);
      return 'cancelled';
    },
  }),
};
