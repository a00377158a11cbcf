// What the calls do. Each ends at once, so that only the cost of guarding it is timed.
import type { Setup, Work } from './contender.js';

/** How many calls have reached the work, and done it. */
export const service = { reached: 0 };

function order(id: number) {
  return { id, status: 'paid', customer: 'Ada Lovelace', total: 19.9, currency: 'EUR', isGift: false };
}

function detailedOrder(id: number) {
  const lines = [1, 2, 3].map((quantity) => ({ sku: `sku-${id + quantity}`, quantity }));
  return { id, status: 'paid', address: { street: `${id} High Street`, city: 'Leeds' }, lines };
}

export const succeed: Work = async () => ++service.reached;
export const fail: Work = () => Promise.reject(new Error(`failure ${++service.reached}`));
export const readSignal: Work = async ({ signal }) => signal.aborted || ++service.reached;
export const readHost: Work = async (context) => context?.host !== '' && ++service.reached;
export const giveRecord: Work = async () => order(++service.reached);

/** Gives each of 16 lists of orders in turn. They are made beforehand, since that takes longer than any guard. */
export function giveList(length: number): Work {
  let lists: unknown[] | undefined;
  return async () => {
    lists ??= Array.from({ length: 16 }, () => Array.from({ length }, (_, id) => detailedOrder(id)));
    return lists[service.reached++ % lists.length];
  };
}

export function giveItems(count: number): Work {
  async function* items(): AsyncGenerator<number> {
    for (let item = 0; item < count; item++) yield item;
    service.reached++;
  }
  return async () => items();
}

/** Makes each call of `setup` read the items that it gives. */
export function readingItems(setup: Setup): Setup {
  return async (work) => {
    const contender = await setup(work);
    async function call(): Promise<void> {
      for await (const _ of (await contender.call()) as AsyncIterable<unknown>);
    }
    return { ...contender, call };
  };
}
