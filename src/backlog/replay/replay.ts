// A backlog's replay has a `Replayer` for each partition that has work. A backlog without partitions has one, for ''.
//
// No partition is polled. Each commit brings news of those that have changed since this process last heard, whichever
// process changed them. A replayer starts with such news, and ends when its partition has nothing more to do.
import { type BacklogCore, isReadable } from '../core.js';
import { decodePayload } from '../payload.js';
import { leasesToTake } from '../policy/balance.js';
import { type Assignment, type Batch, type PartitionView, type Receipt, SWEEP_SIZE } from '../store.js';
import { type Claims, Replayer, type ReplayerPlan } from './replayer.js';

/** The partition of an entry for which the option `partition` throws. Such an entry is still delivered. */
const NO_PARTITION = '(none)';

/** The replay's part of one commit, and how it hears the result. */
export interface ReplayPlan {
  readonly batch: Pick<Batch, 'replay' | 'since' | 'assign'>;
  committed(receipt: Receipt, sentAt: number): void;
  failed(): void;
}

export class Replay {
  readonly #core: BacklogCore;
  readonly #owner: string;
  readonly #replayers = new Map<string, Replayer>();
  /**
   * Those that have something to ask of the store. They are served in turn, so a large partition cannot crowd out
   * others.
   */
  readonly #asking = new Set<Replayer>();
  /** Partitions with work, for which the group has no circuit to spare. */
  readonly #withoutCircuit = new Set<string>();
  /** Partitions that gave up their circuit to those, each with the time at which it needs one again. */
  readonly #suspended = new Map<string, number>();
  #heard: Receipt['heard'];
  #assignments: Assignment[] = [];
  #wantsBalance = false;
  #isStopped = false;

  constructor(core: BacklogCore, owner: string) {
    this.#core = core;
    this.#owner = owner;
    if (!core.settings.partitionOf) this.#open('');
  }

  /** Whether the next commit has anything to do for the replay. */
  get hasRequests(): boolean {
    return this.#asking.size > 0 || this.#assignments.length > 0;
  }

  /** Call it at each poll. */
  tick(): void {
    this.#wantsBalance = this.#core.settings.partitionOf !== undefined;
    this.#shareCircuits();
    for (const replayer of this.#replayers.values()) replayer.tick();
  }

  planBatch(): ReplayPlan {
    const plans = new Map<string, ReplayerPlan>();
    const main = this.#replayers.get('');
    if (main) this.#asking.add(main);
    let room = SWEEP_SIZE;
    for (const replayer of this.#asking) {
      if (room <= 0) break;
      this.#asking.delete(replayer);
      const plan = replayer.planBatch(replayer === main);
      if (plan) plans.set(replayer.partition, plan);
      if (plan) room -= (plan.request.claim ?? 0) + (plan.request.prefetch ?? 0) || 1;
    }
    return {
      batch: {
        replay: [...plans.values()].map(({ request }) => request),
        since: this.#heard,
        assign: this.#assignments.splice(0),
      },
      committed: (receipt, sentAt) => this.#committed(plans, receipt, sentAt),
      failed: () => {
        for (const plan of plans.values()) plan.failed();
      },
    };
  }

  releasePrefetched(): void {
    for (const replayer of this.#replayers.values()) replayer.releasePrefetched();
  }

  /** Starts no more deliveries, and resolves once those that are running have been settled. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all([...this.#replayers.values()].map((replayer) => replayer.stop()));
  }

  #committed(plans: ReadonlyMap<string, ReplayerPlan>, receipt: Receipt, sentAt: number): void {
    this.#heard = receipt.heard;
    const claims = new Map<string, Claims>();
    for (const partition of plans.keys()) claims.set(partition, { claimed: [], prefetched: [] });
    for (const entry of receipt.claimed) claims.get(entry.partition)?.claimed.push(entry);
    for (const entry of receipt.prefetched) claims.get(entry.partition)?.prefetched.push(entry);
    for (const view of receipt.partitions) {
      const replayer = this.#replayers.get(view.partition) ?? this.#openFor(view);
      replayer?.hear(view, sentAt);
      plans.get(view.partition)?.committed(claims.get(view.partition) as Claims, sentAt);
      replayer?.startReady();
      if (replayer?.isIdle && view.partition !== '') this.#close(replayer);
    }
    if (this.#isStopped) return;
    this.#openWaiting();
    this.#assignments = receipt.unassigned.map((entry) => ({ seq: entry.seq, partition: this.#partitionOf(entry) }));
    if (this.#wantsBalance && !receipt.hasMore) this.#balance();
    if (this.hasRequests) this.#core.writer.commitSoon();
  }

  #openFor({ partition, pending, ready, nextDueIn, lease }: PartitionView): Replayer | undefined {
    const hasWork = ready > 0 || nextDueIn !== undefined || lease === 'ours' || (lease === 'theirs' && pending > 1);
    // In a backlog with partitions, the entries of '' are waiting to be given one.
    if (!hasWork || partition === '' || this.#isStopped) return undefined;
    this.#suspended.delete(partition);
    const replayer = this.#withoutCircuit.size > 0 ? undefined : this.#open(partition);
    if (!replayer) this.#withoutCircuit.add(partition);
    return replayer;
  }

  /** A full group would let dead partitions starve healthy ones. So those that only wait give way to those with work. */
  #shareCircuits(): void {
    const now = this.#core.clock.now();
    for (const [partition, until] of this.#suspended) {
      if (until <= now && this.#suspended.delete(partition)) this.#withoutCircuit.add(partition);
    }
    this.#openWaiting();
    let wanted = this.#withoutCircuit.size;
    for (const replayer of this.#replayers.values()) {
      if (wanted === 0) break;
      const until = replayer.waitsUntil;
      if (until === undefined) continue;
      this.#close(replayer);
      this.#suspended.set(replayer.partition, until);
      wanted--;
    }
    this.#openWaiting();
  }

  #openWaiting(): void {
    for (const partition of this.#withoutCircuit) {
      const replayer = this.#isStopped ? undefined : this.#open(partition);
      if (!replayer) return;
      this.#withoutCircuit.delete(partition);
      replayer.look();
    }
  }

  #open(partition: string): Replayer | undefined {
    const deliverer = this.#core.deliverers.of(partition);
    if (!deliverer) return undefined;
    const replayer: Replayer = new Replayer(this.#core, partition, deliverer, () => this.#asking.add(replayer));
    this.#replayers.set(partition, replayer);
    return replayer;
  }

  #close(replayer: Replayer): void {
    replayer.close();
    this.#replayers.delete(replayer.partition);
    this.#asking.delete(replayer);
  }

  #partitionOf(entry: Receipt['unassigned'][number]): string {
    const { settings, events } = this.#core;
    try {
      return (isReadable(settings, entry) && settings.partitionOf?.(decodePayload(entry.payload))) || NO_PARTITION;
    } catch (error) {
      events.emit('error', error);
      return NO_PARTITION;
    }
  }

  #balance(): void {
    this.#wantsBalance = false;
    const leases = [...this.#replayers.values()].flatMap((replayer) => {
      const { lease } = replayer;
      return lease ? { ...lease, replayer } : [];
    });
    for (const { replayer, holder } of leasesToTake(leases, this.#owner)) replayer.takeLeaseFrom(holder);
  }
}
