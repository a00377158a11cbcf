// No container engine, cluster or systemd runs in these tests. They check that the files agree with the gateway.
import { execSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { loadConfig } from '../../dist/gateway/config/load.js';
import { send } from '../support/clients.js';
import { RECLOSER, runNode } from '../support/command.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { scratchFile } from '../support/scratch.js';

/** What a supervisor must allow, beyond the delay and the timeout, for the stores to close. */
const CLOSING = 10_000;
const SECRET = { 'admin-token': 'a-token', 'database-url': 'postgres://recloser@database/recloser' };

const dockerfile = readFileSync('deploy/Dockerfile', 'utf8');
const instruction = (name) => dockerfile.match(new RegExp(`^${name} (.*)$`, 'm'))[1];
const imageConfig = JSON.parse(instruction('CMD')).at(-1);
const timeToStop = ({ shutdown }) => shutdown.delay + shutdown.timeout + CLOSING;

test('the image exposes the port of the sample config, and keeps its backlog on the volume', () => {
  const { listen, backlogStore } = loadConfig('deploy/recloser.yaml', {});

  expect(listen).toEqual({ host: '0.0.0.0', port: Number(instruction('EXPOSE')) });
  expect(dirname(backlogStore.target)).toBe(instruction('VOLUME'));
});

test("the image takes the package's tarball, and not that of recloser-core", () => {
  const cwd = dirname(scratchFile());
  for (const name of ['recloser-0.1.0.tgz', 'recloser-core-0.1.0.tgz']) writeFileSync(join(cwd, name), '');
  const [pattern] = instruction('COPY').split(' ');

  expect(execSync(`echo ${pattern}`, { cwd, encoding: 'utf8' })).toBe('recloser-0.1.0.tgz\n');
});

test('the image and the systemd unit give Node the same flag, with which it runs the command', async () => {
  const [, flag] = JSON.parse(instruction('ENTRYPOINT'));

  expect(readFileSync('deploy/recloser.service', 'utf8')).toContain(`node ${flag} `);
  expect(await runNode([flag, RECLOSER, '--version']).ended).toMatchObject({ code: 0, stderr: '' });
});

test('the systemd unit keeps the backlog in its state directory, and waits for the gateway to stop', () => {
  const unit = readFileSync('deploy/recloser.service', 'utf8');
  const setting = (name) => unit.match(new RegExp(`^${name}=(.*)$`, 'm'))[1];
  const plan = loadConfig('deploy/recloser.yaml', {});

  expect(setting('ExecStart')).toContain(`serve ${imageConfig}`);
  expect(dirname(plan.backlogStore.target)).toBe(`/var/lib/${setting('StateDirectory')}`);
  expect(setting('TimeoutStopSec') * 1_000).toBeGreaterThanOrEqual(timeToStop(plan));
});

/** The gateway's container in a manifest, and the plan that it would load there. */
function manifest(name) {
  const objects = parseAllDocuments(readFileSync(`deploy/kubernetes/${name}.yaml`, 'utf8')).map((each) => each.toJS());
  const workload = objects.find(({ spec }) => spec?.template).spec;
  const pod = workload.template.spec;
  const container = [...pod.containers, ...(pod.initContainers ?? [])].find(({ name }) => name === 'recloser');
  const volumeAt = (path) => container.volumeMounts.find(({ mountPath }) => mountPath === dirname(path)).name;
  const { configMap } = pod.volumes.find(({ name }) => name === volumeAt(imageConfig));
  const { data } = objects.find(({ kind, metadata }) => kind === 'ConfigMap' && metadata.name === configMap.name);
  const env = Object.fromEntries(
    container.env.map(({ name, valueFrom }) => [name, SECRET[valueFrom.secretKeyRef.key]]),
  );
  const plan = loadConfig(configFile(data['recloser.yaml']), { ...env, KUBERNETES_SERVICE_HOST: 'kubernetes.invalid' });
  const addressOf = (port) => ({
    host: '0.0.0.0',
    port: container.ports.find(({ name }) => name === port).containerPort,
  });
  return { objects, workload, pod, container, plan, volumeAt, addressOf };
}

describe.each(['shared', 'sidecar'])('kubernetes/%s.yaml', (name) => {
  test('probes the admin port, at paths that need no token', async () => {
    const { container, plan, addressOf } = manifest(name);
    const probes = Object.values(container).flatMap((value) => value.httpGet ?? []);
    const routes = 'services: { shop: { url: "http://127.0.0.1:4000" } }\nroutes: [{ path: /, service: shop }]';
    const { adminUrl } = await gatewayFrom(configFile(`admin: { listen: 0, token: a-token }\n${routes}`));

    for (const { port, path } of probes) {
      expect(addressOf(port)).toEqual(plan.admin.listen);
      expect((await send(adminUrl + path)).status).toBe(200);
    }
  });

  test('gives the gateway time to stop', () => {
    const { pod, plan } = manifest(name);

    expect(pod.terminationGracePeriodSeconds * 1_000).toBeGreaterThanOrEqual(timeToStop(plan));
  });
});

test("the shared gateways serve their Service's port, wait for its balancers, and store nothing in a pod", () => {
  const { objects, plan, addressOf } = manifest('shared');
  const [{ targetPort }] = objects.find(({ kind }) => kind === 'Service').spec.ports;

  expect(addressOf(targetPort)).toEqual(plan.listen);
  expect(plan.shutdown.delay).toBeGreaterThan(0);
  expect(plan.backlogStore.kind).toBe('postgres');
});

test('the sidecar is where its application calls it, and keeps its backlog on a claimed volume', () => {
  const { workload, pod, plan, volumeAt } = manifest('sidecar');

  expect(pod.containers[0].env[0].value).toBe(`http://${plan.listen.host}:${plan.listen.port}`);
  expect(volumeAt(plan.backlogStore.target)).toBe(workload.volumeClaimTemplates[0].metadata.name);
});
