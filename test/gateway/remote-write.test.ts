// One real Prometheus writes to another through the gateway. The receiver rejects a sample that is older than its series' latest.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { getProgram } from '../../tools/programs.js';
import { freePort } from '../../tools/throwaway-server.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { scratchFile } from '../support/scratch.js';
import { httpService } from '../support/servers.js';

const PROMETHEUS = getProgram({ command: 'prometheus', debian: 'prometheus' });
const WAIT = { timeout: 30_000 };

/** Starts one, and gives the function that stops it. */
function prometheus(port, file, config, ...flags) {
  writeFileSync(file, JSON.stringify(config));
  const places = [
    `--web.listen-address=127.0.0.1:${port}`,
    `--config.file=${file}`,
    `--storage.tsdb.path=${file}.data`,
  ];
  const child = spawn(PROMETHEUS, [...places, ...flags], { stdio: 'ignore' });
  const ended = once(child, 'exit');
  const stop = async (signal) => void (child.kill(signal) && (await ended));
  onTestFinished(() => stop('SIGKILL'));
  return () => stop('SIGTERM');
}

async function samplesAt(port) {
  const { data } = await (await fetch(`http://127.0.0.1:${port}/api/v1/query?query=scrapes[1h]`)).json();
  return (data.result[0]?.values ?? []).map(([, value]) => Number(value));
}

test("with order: all, every sample of Prometheus's remote write arrives after an outage", async () => {
  let scrapes = 0;
  const target = await httpService((_request, response) =>
    response.writeHead(200, { 'content-type': 'text/plain; version=0.0.4' }).end(`scrapes ${++scrapes}\n`),
  );
  const [senderPort, receiverPort] = [await freePort(), await freePort()];
  const receiverFile = scratchFile('receiver.yml');
  const startReceiver = () => prometheus(receiverPort, receiverFile, {}, '--web.enable-remote-write-receiver');
  const stopReceiver = startReceiver();
  const { url, backlogs } = await gatewayFrom(
    configFile(`
      services: { metrics: { url: "http://127.0.0.1:${receiverPort}" } }
      routes: [{ path: /api/v1/write, service: metrics, backlog: { order: all, answer: { status: 204 } } }]`),
  );
  const { entries } = backlogs[0];
  prometheus(senderPort, scratchFile('sender.yml'), {
    scrape_configs: [
      { job_name: 'target', scrape_interval: '50ms', static_configs: [{ targets: [new URL(target.url).host] }] },
    ],
    remote_write: [
      { url: `${url}/api/v1/write`, queue_config: { max_samples_per_send: 6, batch_send_deadline: '50ms' } },
    ],
  });
  await expect.poll(async () => (await samplesAt(receiverPort)).length, WAIT).toBeGreaterThan(0);

  await stopReceiver();
  await expect.poll(async () => (await entries.stats()).pending, WAIT).toBeGreaterThan(30);
  startReceiver();
  await expect.poll(async () => (await entries.stats()).pending, WAIT).toBe(0);

  const sent = await samplesAt(senderPort);
  await expect.poll(async () => (await samplesAt(receiverPort)).slice(0, sent.length), WAIT).toEqual(sent);
  expect((await entries.stats()).dead).toBe(0);
});
