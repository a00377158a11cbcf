import { readFileSync } from 'node:fs';
import { Registry } from 'prom-client';
import { collectMetrics } from 'recloser/prometheus';
import { expect, test } from 'vitest';
import { showRefusals, showRequests } from '../../dist/admin/metrics.js';
import { promtool } from '../support/promtool.js';

const RULES = 'prometheus/alerts.yml';

test('promtool accepts the alert rules', () => {
  expect(promtool(['check', 'rules', RULES])).toMatchObject({ status: 0 });
});

test('each alert fires when it should, and not before', () => {
  const result = promtool(['test', 'rules', 'test/telemetry/alerts.test.yml']);
  expect(result).toEqual({ status: 0, output: expect.stringContaining('SUCCESS') });
});

test('the rules use only metrics that exist, and the manual lists them all', () => {
  const registry = new Registry();
  collectMetrics([], { registry });
  showRefusals(registry, new Map());
  showRequests(registry, { all: () => [] });
  const names = registry.getMetricsAsArray().map(({ name }) => name);
  const namedIn = (file) => new Set(readFileSync(file, 'utf8').match(/recloser_\w+/g));
  expect(names).toEqual(expect.arrayContaining([...namedIn(RULES)]));
  expect(namedIn('docs/admin-api.md')).toEqual(new Set(names));
});
