import assert from 'node:assert/strict';
import { type ChildProcess, fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../tools/throwaway-server.js';
import { PROXIES } from './proxies.js';

export type HostName = 'a' | 'b' | 'c' | 'standby';

const children = new Set<ChildProcess>();
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
});

function own(child: ChildProcess): ChildProcess {
  children.add(child);
  return child.once('exit', () => children.delete(child));
}

async function kill(child: ChildProcess): Promise<void> {
  if (child.kill('SIGKILL')) await once(child, 'exit');
}

/** Ports that differ from each other. `freePort` may give one twice while neither is in use yet. */
async function freePorts(count: number): Promise<number[]> {
  const ports = new Set<number>();
  while (ports.size < count) ports.add(await freePort());
  return [...ports];
}

/** Some proxies in front of the same hosts, each proxy and each host a process of its own. */
export class Rig {
  /** Each proxy's URL, by its name. */
  readonly urls = new Map<string, string>();
  readonly #ports = new Map<HostName, number[]>();
  readonly #hosts = new Map<HostName, ChildProcess>();
  readonly #proxies: ChildProcess[] = [];

  static async start(proxies: readonly string[], hasStandby: boolean): Promise<Rig> {
    const rig = new Rig();
    const hosts: HostName[] = ['a', 'b', 'c'];
    const standby: HostName[] = hasStandby ? ['standby'] : [];
    const ports = await freePorts(proxies.length * (hosts.length + standby.length + 1));
    for (const host of [...hosts, ...standby]) rig.#ports.set(host, ports.splice(0, proxies.length));
    await rig.revive(...hosts, ...standby);

    for (const [index, proxy] of proxies.entries()) {
      const addressOf = (host: HostName) => `127.0.0.1:${rig.#ports.get(host)?.[index]}`;
      const layout = {
        listen: `127.0.0.1:${ports[index]}`,
        hosts: hosts.map(addressOf),
        standby: standby.map(addressOf),
      };
      const [program, ...args] = (PROXIES[proxy] as (typeof PROXIES)[string])(layout);
      rig.#proxies.push(own(spawn(program, args, { stdio: 'ignore' })));
      rig.urls.set(proxy, `http://${layout.listen}`);
    }
    for (const [proxy, url] of rig.urls) {
      for (let tries = 0; !(await fetch(url).catch(() => undefined))?.ok; tries++) {
        assert.ok(tries < 400, `${proxy} did not start`);
        await sleep(50);
      }
    }
    return rig;
  }

  /** Resolves once they listen. */
  async revive(...hosts: HostName[]): Promise<void> {
    const start = (host: HostName) => {
      const args = [host, ...(this.#ports.get(host) ?? []).map(String)];
      const child = own(fork(new URL('host.js', import.meta.url), args, { execArgv: [] }));
      this.#hosts.set(host, child);
      return once(child, 'message', { signal: AbortSignal.timeout(20_000) });
    };
    await Promise.all(hosts.map(start));
  }

  async make(host: HostName, behaviour: 'slow' | 'failing' | 'hung'): Promise<void> {
    const child = this.#hosts.get(host) as ChildProcess;
    child.send(behaviour);
    await once(child, 'message');
  }

  /** Resolves once their processes have ended. */
  async kill(...hosts: HostName[]): Promise<void> {
    await Promise.all(hosts.map((host) => kill(this.#hosts.get(host) as ChildProcess)));
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#proxies, ...this.#hosts.values()].map(kill));
  }
}
