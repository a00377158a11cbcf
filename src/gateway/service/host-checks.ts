// `healthCheck.every`: asks each host whether it is ready, whatever the circuit's state. `hosts/pool.ts` acts on the
// answers. A check is no call, so it counts neither for the service nor against it.
import type { Logger } from 'pino';
import { failureCode, failureInWords } from '../../admin/wording.js';
import type { FailureSummary } from '../../breaker/verdict.js';
import type { HostCheck } from '../../circuit/host-link.js';
import { summarize } from '../../http/failure-summary.js';
import type { Clock } from '../../index.js';
import { within } from '../../support/within.js';
import { RequestError } from '../errors.js';
import type { ExchangeContext } from './exchange.js';

/** A check may take until the next is due, within these bounds. */
const TIMEOUT = { least: 1_000, most: 10_000 };

/** The longest that calls wait for the first checks, so that a check that hangs does not hold them up. */
const LONGEST_WAIT = 1_000;

interface CheckOptions {
  readonly service: string;
  readonly clock: Clock;
  readonly log: Logger | undefined;
}

export interface CheckSettings {
  readonly every: number;
  /** Sends one check to the host with this id, and gives the answer's status. */
  ask(id: string, context: ExchangeContext): Promise<number>;
}

interface Watch {
  check: HostCheck;
  timer?: unknown;
}

/** Checks a service's hosts, each by a timer of its own, so that one that hangs delays no other. */
export class HostChecks {
  /** Is there while no main host is known to be ready, and a first check is under way. Calls wait for it. */
  firstChecks: Promise<void> | undefined;
  readonly #options: CheckOptions;
  readonly #onChange: (checks: ReadonlyMap<string, HostCheck>) => void;
  #settings: CheckSettings | undefined;
  #watches = new Map<string, Watch>();
  #main: readonly string[] = [];
  #endWait: (() => void) | undefined;

  constructor(options: CheckOptions, onChange: (checks: ReadonlyMap<string, HostCheck>) => void) {
    this.#options = options;
    this.#onChange = onChange;
  }

  /**
   * Replaces the hosts and the settings. A host that stays keeps its last result, and with new settings it is checked
   * again at once. Without settings, no host is checked.
   */
  watch(main: readonly string[], standby: readonly string[], settings: CheckSettings | undefined): void {
    const before = this.#watches;
    const isSame = settings === this.#settings;
    this.#settings = settings;
    this.#main = main;
    this.#watches = new Map();
    for (const id of settings ? [...main, ...standby] : []) {
      const known = before.get(id);
      this.#watches.set(id, isSame && known ? known : { check: known?.check ?? { state: 'unchecked' } });
    }
    for (const [id, watch] of before)
      if (this.#watches.get(id) !== watch) this.#options.clock.clearTimeout(watch.timer);
    for (const [id, watch] of this.#watches) if (before.get(id) !== watch) void this.#check(id, watch);
    if (this.#lacksFirstChecks()) this.#beginWait();
    this.#announce();
  }

  stop(): void {
    this.watch([], [], undefined);
  }

  async #check(id: string, watch: Watch): Promise<void> {
    const { clock } = this.#options;
    const settings = this.#settings as CheckSettings;
    const dueAt = clock.now() + settings.every;
    const result = await this.#ask(id, settings);
    if (this.#watches.get(id) !== watch) return;
    watch.timer = clock.setTimeout(() => void this.#check(id, watch), Math.max(0, dueAt - clock.now()));
    if (result !== 'unsent') this.#record(id, watch, result);
  }

  async #ask(id: string, { every, ask }: CheckSettings): Promise<'ready' | 'unsent' | FailureSummary> {
    let abort: ((reason: unknown) => void) | undefined;
    const ignore = (): void => {};
    const onAbort = (handler: typeof abort): void => {
      abort = handler;
    };
    const timeout = Math.min(Math.max(every, TIMEOUT.least), TIMEOUT.most);
    try {
      const asking = ask(id, { onAbort, recordSent: ignore, pauseTimeout: ignore, restartTimeout: ignore });
      const status = await within(this.#options.clock, timeout, asking, () => undefined, { keepsAlive: false });
      if (status !== undefined) return status >= 200 && status < 300 ? 'ready' : { status };
      abort?.(new Error('The health check timed out'));
      return { code: 'CALL_TIMEOUT' };
    } catch (error) {
      // This process could not open a socket, which says nothing of the host.
      return error instanceof RequestError ? 'unsent' : summarize({ error });
    }
  }

  #record(host: string, watch: Watch, result: 'ready' | FailureSummary): void {
    const { service: circuit, log } = this.#options;
    const before = watch.check;
    const check: HostCheck =
      result === 'ready' ? { state: 'ready' } : { state: 'unready', cause: failureInWords(result) };
    if (check.state === before.state && check.cause === before.cause) return;
    watch.check = check;
    this.#announce();
    if (result === 'ready') {
      if (before.state === 'unready') log?.info({ circuit, host }, `Host ${host} of ${circuit} is ready`);
    } else if (before.state !== 'unready') {
      const isLast = [...this.#watches.values()].every((each) => each.check.state === 'unready');
      const news = `Host ${host} of ${circuit} is not ready: ${check.cause}`;
      const fields = { circuit, host, lastFailure: failureCode(result) };
      log?.warn(fields, isLast ? `${news}. No host is ready, so calls go to any of them` : news);
    }
  }

  #announce(): void {
    this.#onChange(new Map([...this.#watches].map(([id, { check }]) => [id, check])));
    if (!this.#lacksFirstChecks()) this.#endWait?.();
  }

  #lacksFirstChecks(): boolean {
    if (this.#main.some((id) => this.#watches.get(id)?.check.state === 'ready')) return false;
    return [...this.#watches.values()].some(({ check }) => check.state === 'unchecked');
  }

  #beginWait(): void {
    const { clock } = this.#options;
    this.firstChecks ??= new Promise((resolve) => {
      const timer = clock.setTimeout(() => this.#endWait?.(), LONGEST_WAIT);
      this.#endWait = () => {
        clock.clearTimeout(timer);
        this.firstChecks = this.#endWait = undefined;
        resolve();
      };
    });
  }
}
