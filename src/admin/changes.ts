import type { Circuit, StateChange } from '../index.js';

/**
 * Tells `listener` of each change of a state or a hold, with the circuit's name. A hold that changes the state causes
 * two events, which are one change. Returns the functions that stop listening.
 */
export function onChange(
  source: Pick<Circuit, 'on' | 'name'>,
  circuitNamed: (name: string) => Circuit | undefined,
  listener: (circuit: Circuit, change: StateChange) => void,
): (() => void)[] {
  let told: { readonly name: string; readonly reason: string } | undefined;
  return [
    source.on('state', (change, name) => {
      const circuit = circuitNamed(name);
      told = { name, reason: change.reason };
      if (circuit) listener(circuit, change);
    }),
    source.on('hold', ({ hold, reason }, name) => {
      const circuit = told?.name === name && told.reason === reason ? undefined : circuitNamed(name);
      told = undefined;
      if (!circuit) return;
      const state = hold?.state ?? circuit.state;
      listener(circuit, { from: state, to: state, reason });
    }),
  ];
}
