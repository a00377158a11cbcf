import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { httpService } from '../support/servers.js';
import { exampleWith } from './pages.js';

// The cooldown is long, or a slow machine would outlast it and send a probe that the tests do not count on.
const example = exampleWith('docs/rate-limits.md', 'ts', 'OpenAI').replace('createCircuit({', '$& cooldown: 60_000,');

const chunk = (content) => `data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`;
const begin = (response, content) =>
  response.writeHead(200, { 'content-type': 'text/event-stream' }).write(chunk(content));
const answer = (content) => (response) => {
  begin(response, content);
  response.end('data: [DONE]\n\n');
};

/** Loads the page's example, without its last line. The main provider answers with `reply`, and the spare one is well. */
async function load(reply) {
  const toMain = [];
  const { url } = await httpService((request, response) => {
    if (!request.url.startsWith('/main/')) return answer('from the spare')(response);
    toMain.push(response);
    reply(response, toMain.length);
  });
  // Inside the package, so that the example can import it by name.
  const file = resolve(`.recloser/language-model-${crypto.randomUUID()}.ts`);
  mkdirSync('.recloser', { recursive: true });
  writeFileSync(file, example.replaceAll('http://127.0.0.1:4000', url).replace(/^for await.*/m, ''));
  onTestFinished(() => rmSync(file));
  const { ask } = await import(file);
  const text = async () => {
    let text = '';
    for await (const { choices } of ask('Why?')) text += choices[0].delta.content;
    return text;
  };
  return { ask, text, toMain };
}

test('a short Retry-After is waited out, with no retry by the SDK', async () => {
  const { text, toMain } = await load((response, count) =>
    count === 1 ? response.writeHead(429, { 'retry-after': '1' }).end() : answer('from the main')(response),
  );
  expect([await text(), toMain.length]).toEqual(['from the main', 2]);
});

test('a long Retry-After goes to the second provider at once', async () => {
  const { text, toMain } = await load((response) => response.writeHead(429, { 'retry-after': '60' }).end());
  expect([await text(), toMain.length]).toEqual(['from the spare', 1]);
});

test('in an outage the second provider answers, and the first is soon left alone', async () => {
  const { text, toMain } = await load((response) => response.writeHead(500).end());
  for (let n = 0; n < 10; n++) expect(await text()).toBe('from the spare');
  expect(toMain).toHaveLength(5);
});

test('a 400 is thrown as it is', async () => {
  const { text } = await load((response) => response.writeHead(400).end());
  await expect(text()).rejects.toMatchObject({ status: 400 });
});

test.each([
  ['a reset', (response) => response.destroy()],
  ['an error event', (response) => response.end('data: {"error":{"message":"overloaded"}}\n\n')],
])('after five answers that end in %s, the second provider takes over', async (_, breakOff) => {
  const { ask, text, toMain } = await load((response) => begin(response, 'half'));
  for (let n = 0; n < 5; n++) {
    const chunks = ask('Why?');
    await chunks.next();
    breakOff(toMain[n]);
    await expect(chunks.next()).rejects.toThrow();
  }
  expect(await text()).toBe('from the spare');
});

test('leaving the loop closes the connection, so that the model stops writing', async () => {
  const { ask, toMain } = await load((response) => begin(response, 'start'));
  for await (const _ of ask('Why?')) break;
  await expect.poll(() => toMain[0].destroyed).toBe(true);
});
