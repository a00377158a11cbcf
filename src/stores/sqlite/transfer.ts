// The thread imports this file, and must not import channel.ts. The build would move that away from worker.js, which it
// looks for beside itself.

/** Below this a copy costs little, and V8 runs all typed arrays more slowly once any buffer has been transferred. */
const TRANSFERRED_FROM = 2 ** 20;

/** The buffers that move between threads in place of being copied. Whoever asks with bytes gives them up. */
export function largeBuffersIn(args: readonly unknown[]): ArrayBuffer[] {
  return args.flatMap((arg) =>
    arg instanceof Uint8Array && arg.length >= TRANSFERRED_FROM ? [arg.buffer as ArrayBuffer] : [],
  );
}
