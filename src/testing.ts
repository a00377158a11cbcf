export { type ManualClock, manualClock } from './support/manual-clock.js';
