import { createCircuit, protectFetch } from 'recloser';

const model = createCircuit({
  name: 'model',
  limit: {
    rate: [
      { calls: 60, per: 60_000 },
      { cost: 40_000, per: 60_000, shared: true },
    ],
  },
});
const client = { ask: async (question: string, tokens: number) => question.slice(0, tokens) };

export const ask: typeof client.ask = model.protect(client.ask, { cost: (question) => question.length });
export const proxied: typeof client = model.proxy(client, { ask: { cost: (_question, tokens) => tokens } });
export const fetchModel = protectFetch(model, { cost: (_input, init) => String(init?.body).length });

// @ts-expect-error A rule counts calls or cost, and not both.
createCircuit({ name: 'model', limit: { rate: { calls: 60, cost: 40_000, per: 60_000 } } });
// @ts-expect-error Only a function that has arguments can work out its cost from them.
void model.run(() => 'ok', { cost: () => 1 });
