const { createCircuit } = require('recloser');
const { exports: subpaths } = require('recloser/package.json');

require('./fake-timers.cjs')({ test, expect, afterEach, timers: jest, createCircuit });

test.each(Object.keys(subpaths))('%s can be required', (subpath) => {
  expect(Object.keys(require(subpath.replace('.', 'recloser')))).not.toEqual([]);
});

test('a backlog on SQLite stores and replays', async () => {
  expect(await require('./backlog.cjs')('jest.db')).toEqual({ status: 'queued', delivered: [{ order: 42 }] });
}, 60_000);
