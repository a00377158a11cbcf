export { testStore } from './stores/sqlite/test-store.js';
export { type ManualClock, manualClock } from './support/manual-clock.js';
