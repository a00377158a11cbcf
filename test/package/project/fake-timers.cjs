// What fake timers must do for a circuit, under Jest and under Vitest alike. `timers` is `jest` or `vi`.
module.exports = ({ test, expect, afterEach, timers, createCircuit }) => {
  const hang = () => new Promise(() => {});
  const fail = (circuit) => circuit.run(() => Promise.reject(new Error('down'))).catch(() => {});

  async function expectTimeoutAfter(circuit, ms) {
    let code;
    circuit.run(hang).catch((error) => (code = error.code));
    await timers.advanceTimersByTimeAsync(ms - 1);
    expect(code).toBeUndefined();
    await timers.advanceTimersByTimeAsync(1);
    expect(code).toBe('CALL_TIMEOUT');
  }

  afterEach(() => void timers.useRealTimers());

  test('fake timers drive a timeout and a cooldown, to the millisecond', async () => {
    timers.useFakeTimers();
    const circuit = createCircuit({ name: 'orders', timeout: 5_000, cooldown: 60_000, trip: { consecutive: 1 } });
    await expectTimeoutAfter(circuit, 5_000);
    timers.advanceTimersByTime(59_999);
    expect(circuit.state).toBe('open');
    timers.advanceTimersByTime(1);
    expect(circuit.state).toBe('half-open');
  });

  test('they time out a call of a circuit that was in use before they were installed', async () => {
    const circuit = createCircuit({ name: 'orders', timeout: 600_000 });
    await circuit.run(() => 'leaves a real timer behind');
    timers.useFakeTimers();
    await expectTimeoutAfter(circuit, 600_000);
  });

  test('they end a cooldown that began before they were installed', async () => {
    const circuit = createCircuit({ name: 'orders', cooldown: 600_000, trip: { consecutive: 1 } });
    await fail(circuit);
    timers.useFakeTimers();
    timers.advanceTimersByTime(600_000);
    expect(circuit.state).toBe('half-open');
  });

  test('a circuit outlives one set of fake timers, and follows the next', async () => {
    timers.useFakeTimers();
    const circuit = createCircuit({ name: 'orders', timeout: 5_000 });
    timers.advanceTimersByTime(3_600_000);
    await circuit.run(() => 'leaves a fake timer behind');
    timers.useRealTimers();
    timers.useFakeTimers();
    await expectTimeoutAfter(circuit, 5_000);
  });

  test('a call times out though an earlier test cleared all timers', async () => {
    timers.useFakeTimers();
    const circuit = createCircuit({ name: 'orders', timeout: 5_000 });
    await circuit.run(() => 'leaves a fake timer behind');
    timers.clearAllTimers();
    await expectTimeoutAfter(circuit, 5_000);
  });

  test('real time takes over where the fake timers stopped', async () => {
    timers.useFakeTimers();
    const timing = createCircuit({ name: 'timing', timeout: 20 });
    const cooling = createCircuit({ name: 'cooling', cooldown: 20, trip: { consecutive: 1 } });
    timers.advanceTimersByTime(3_600_000);
    await timing.run(() => 'leaves a fake timer behind');
    await fail(cooling);
    timers.useRealTimers();

    expect(cooling.state).toBe('open');
    await expect(timing.run(hang)).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
    expect(cooling.state).toBe('half-open');
  });
};
