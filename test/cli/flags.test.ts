import { expect, test } from 'vitest';
import { parseBodySize, parseDuration, parseListenAddress, parseStatuses } from '../../dist/cli/flags.js';

test('a duration is read by its unit', () => {
  expect(['250ms', '1.5s', '2 S', '10m', '1h'].map(parseDuration)).toEqual([250, 1_500, 2_000, 600_000, 3_600_000]);
});

test.each(['2000', '0s', '-1s', 's', '1,5s', ''])('%j is no duration', (text) => {
  expect(() => parseDuration(text)).toThrow('such as 500ms or 2s');
});

test('a size is read by its unit', () => {
  expect(['100B', '2kB', '1.5 KiB', '10mb', '63MiB'].map(parseBodySize)).toEqual([100, 2e3, 1_536, 1e7, 63 * 2 ** 20]);
});

test.each(['10', '10M', '0B', '64MiB', '1GiB', ''])('%j is no limit for bodies', (text) => {
  expect(() => parseBodySize(text)).toThrow('up to 63MiB');
});

test('an address has a host and a port, and a port alone stays on loopback', () => {
  expect(['0.0.0.0:80', '[::1]:0', 'localhost:65535', '8080'].map(parseListenAddress)).toEqual([
    { host: '0.0.0.0', port: 80 },
    { host: '::1', port: 0 },
    { host: 'localhost', port: 65_535 },
    { host: '127.0.0.1', port: 8080 },
  ]);
});

test.each(['localhost', ':8080', 'localhost:65536', 'http://localhost:80', '::1:80'])('%j is no address', (text) => {
  expect(() => parseListenAddress(text)).toThrow('such as 127.0.0.1:8080');
});

test('statuses may have spaces between them, and add up when the flag is repeated', () => {
  expect(parseStatuses('503, 504', parseStatuses('502'))).toEqual([502, 503, 504]);
});

test.each(['', '5xx', '50', '600', '502;503'])('%j is no list of statuses', (text) => {
  expect(() => parseStatuses(text)).toThrow('such as 502,503,504');
});
