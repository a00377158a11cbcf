import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { scratchFile } from '../support/scratch.js';

test("four workers' shared figures and states count once, and their own calls add up", async () => {
  const args = ['test/support/metrics-cluster.js', scratchFile('shared.db')];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 50_000 });

  expect(stdout.split('\n')).toEqual(
    expect.arrayContaining([
      'recloser_backlog_pending_entries{backlog="writes"} 10',
      'recloser_backlog_store_up{backlog="writes"} 1',
      'recloser_fleet_store_up{circuit="orders"} 1',
      'recloser_circuit_state{circuit="orders",state="open"} 1',
      'recloser_circuit_held{circuit="orders"} 1',
      'recloser_circuit_state{circuit="payments",state="open"} 1',
      'recloser_circuit_state{circuit="payments",state="closed"} 1',
      'recloser_hosts{circuit="payments",state="closed"} 2',
      'recloser_host_weight{circuit="payments",host="a"} 1',
      'recloser_calls_in_flight{circuit="payments"} 4',
      'recloser_calls_total{circuit="payments",verdict="success"} 4',
    ]),
  );
}, 60_000);
