import fc from 'fast-check';
import { expect, test } from 'vitest';
import { record, settled, setUp, start } from '../support/circuit.js';

const OPTIONS = {
  trip: { consecutive: 2 },
  cooldown: 100,
  timeout: 250,
  probes: { calls: 3, concurrency: 2 },
  ramp: false,
  limit: { concurrency: 4 },
};

/** The reference: what a circuit with these options should do, said as simply as possible. */
class Model {
  now = 0;
  kind = 'closed';
  hold = undefined;
  epoch = 0;
  streak = 0;
  passed = 0;
  probeAt = 0;
  /** Calls whose work has not ended. Those with no `answer` yet still have a caller. */
  calls = [];

  get state() {
    return this.hold?.state ?? this.kind;
  }

  enter(kind) {
    Object.assign(this, { kind, epoch: this.epoch + 1, streak: 0, passed: 0, probeAt: this.now + OPTIONS.cooldown });
  }

  setHold(hold) {
    const before = this.state;
    this.hold = hold;
    if (this.state !== before) this.epoch++;
  }

  admit() {
    const probing = this.calls.filter((call) => call.probe && !call.answer && call.epoch === this.epoch).length;
    const { calls, concurrency } = OPTIONS.probes;
    const probe = this.kind === 'half-open' && probing < concurrency && probing + this.passed < calls;
    if (this.state === 'open' || (this.state === 'half-open' && !probe)) return { answer: 'CIRCUIT_OPEN' };
    if (this.state === 'closed' && this.calls.length >= OPTIONS.limit.concurrency) return { answer: 'CIRCUIT_BUSY' };
    this.calls.push({ probe, epoch: this.epoch, deadline: this.now + OPTIONS.timeout });
    return this.calls.at(-1);
  }

  judge(call, verdict, answer = verdict) {
    if (call.answer) return;
    call.answer = answer;
    if (call.epoch !== this.epoch || (verdict !== 'success' && verdict !== 'failure')) return;
    if (this.kind === 'closed') {
      this.streak = verdict === 'failure' ? this.streak + 1 : 0;
      if (this.streak >= OPTIONS.trip.consecutive) this.enter('open');
    } else if (call.probe) {
      if (verdict === 'failure') this.enter('open');
      else if (++this.passed === OPTIONS.probes.calls) this.enter('closed');
    }
  }

  tick() {
    this.now++;
    if (this.now === this.hold?.until) this.setHold(undefined);
    if (this.kind === 'open' && this.now === this.probeAt) this.enter('half-open');
    for (const call of this.calls) if (this.now === call.deadline) this.judge(call, 'failure', 'CALL_TIMEOUT');
  }
}

/** What each step does, to the real circuit and to the model. */
const STEPS = {
  call({ circuit, model, pairs }) {
    const caller = new AbortController();
    pairs.push({ caller, real: start(circuit, { signal: caller.signal }), expected: model.admit() });
  },
  end({ model, pairs }, { pick, verdict }) {
    const [call] = model.calls.splice(pick % model.calls.length, 1);
    if (!call) return;
    model.judge(call, verdict);
    pairs.find(({ expected }) => expected === call).real.succeed(verdict);
  },
  abort({ model, pairs }, { pick }) {
    const call = model.calls[pick % model.calls.length];
    if (!call) return;
    model.judge(call, 'ignore', 'aborted');
    pairs.find(({ expected }) => expected === call).caller.abort({ code: 'aborted' });
  },
  advance({ clock, model }, { ms }) {
    clock.advance(ms);
    while (model.now < clock.now()) model.tick();
  },
  hold({ circuit, model }, { state, ms }) {
    circuit.hold(state, { for: ms });
    model.setHold({ state, until: model.now + ms });
  },
  release({ circuit, model }) {
    circuit.release();
    model.setHold(undefined);
  },
  reset({ circuit, model }) {
    circuit.reset();
    model.enter('closed');
  },
};

const weighted = (weights) =>
  fc.oneof(...Object.entries(weights).map(([value, weight]) => ({ arbitrary: fc.constant(value), weight })));

// No run lasts the 30 s after which an abandoned call loses its place, so the model leaves that out.
const steps = fc.array(
  fc.record({
    name: weighted({ call: 14, end: 14, advance: 7, abort: 2, hold: 2, release: 1, reset: 1 }),
    verdict: weighted({ success: 6, failure: 4, throttled: 1, ignore: 1 }),
    state: fc.constantFrom('open', 'closed'),
    ms: fc.constantFrom(1, 50, 99, 100, 150, 249),
    pick: fc.nat(9),
    // Reading the state brings it up to date, which must make no difference.
    look: fc.boolean(),
  }),
  { maxLength: 100, size: 'max' },
);

test('calls, late results, aborts, holds and clock moves, in any order, go as the model says', async () => {
  const transitions = new Set();
  const property = fc.asyncProperty(steps, async (run) => {
    const { circuit, clock } = setUp({ ...OPTIONS, classify: ({ value }) => value });
    const world = { circuit, clock, model: new Model(), pairs: [] };
    const { model, pairs } = world;
    const changes = record(circuit, 'state');

    for (const step of run) {
      STEPS[step.name](world, step);
      await settled();
      const answers = pairs.map(({ real: { outcome } }) => outcome?.value ?? outcome?.error.code);
      expect(answers).toEqual(pairs.map(({ expected }) => expected.answer));
      if (!step.look) continue;
      expect(circuit.snapshot()).toMatchObject({ state: model.state, inFlight: model.calls.length });
      expect(['closed', ...changes.map(({ to }) => to)]).toEqual([...changes.map(({ from }) => from), model.state]);
    }
    for (const { reason } of changes) transitions.add(reason);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
  expect([...transitions]).toEqual(
    expect.arrayContaining(['2 failures in a row', 'a probe failed', '3 probes succeeded', 'the hold ran out']),
  );
});
