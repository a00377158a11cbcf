// V8 counts the buffers of passing bodies as growth of the heap, and frees them in a quick collection every 32 MiB.
// But it allows a heap as steady as a gateway's less growth than that. So it makes a full collection in place of each
// quick one, and large bodies take about twice the processor time.
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

const ROOM_BYTES = 64 * 2 ** 20;
const REVIEW_EVERY_MS = 5_000;

/** Lets the heap grow by `ROOM_BYTES` between full collections, or double if that is more, while the process lives. */
export function makeRoomForBodies(): void {
  setGrowth();
  setInterval(setGrowth, REVIEW_EVERY_MS).unref();
}

/** V8 takes the growth only as a share of the heap, so it must be worked out again as the heap's size changes. */
function setGrowth(): void {
  const old = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'old_space');
  const share = Math.max(1, ROOM_BYTES / (old?.space_used_size || ROOM_BYTES));
  setFlagsFromString(`--heap-growing-percent=${Math.round(100 * share)}`);
}
