export {
  type Backlog,
  type BacklogStats,
  createBacklog,
  type Entry,
  type SendResult,
  type StoreOnlyBacklog,
} from './backlog/backlog.js';
export { BacklogError, type BacklogErrorCode } from './backlog/errors.js';
export type { BacklogEvents, DeliveryAttempt, EntryLabels } from './backlog/events.js';
export type {
  BacklogOptions,
  DeadAfter,
  DeliveryContext,
  DisposeOptions,
  EnqueueOptions,
  SendOptions,
  StoreOnlyOptions,
} from './backlog/options.js';
export type { EntryList, EntrySelector, ErasedEntries, ListOptions } from './backlog/selectors.js';
export type { Storable } from './backlog/storable.js';
export type {
  BacklogStore,
  DeadCause,
  EntryFilter,
  EntryResult,
  EntrySummary,
  PartitionStats,
  StoredBacklog,
} from './backlog/store.js';
export type { Backoff } from './breaker/backoff.js';
export type { ProbeRules } from './breaker/probes.js';
export type { StateName } from './breaker/state.js';
export type { CountRule, RateRule, SlowRule } from './breaker/trip.js';
export type { FailureSummary, Judgement, Verdict } from './breaker/verdict.js';
export { type ProtectFetchOptions, protectFetch } from './circuit/adapters/fetch.js';
export { type CircuitGroup, type CircuitGroupOptions, createCircuitGroup } from './circuit/adapters/group.js';
export type { Permit } from './circuit/adapters/permit.js';
export type { ProtectOptions } from './circuit/adapters/protect.js';
export type { Proxied, ProxyOptions } from './circuit/adapters/proxy.js';
export type { StreamAction, StreamOptions } from './circuit/adapters/stream.js';
export type { AdmissionOptions, CallOptions, CoalesceOptions, StaleKey, StaleOptions } from './circuit/call-options.js';
export { type Circuit, createCircuit, type HoldOptions } from './circuit/circuit.js';
export type { Action, CallContext } from './circuit/context.js';
export {
  CallFailedError,
  CallTimeoutError,
  CircuitBusyError,
  CircuitDisposedError,
  CircuitError,
  CircuitOpenError,
  isRefusal,
  type Refusal,
  refusalOf,
} from './circuit/errors.js';
export type { CircuitEvents, StateChange } from './circuit/events.js';
export type { OperationSnapshot } from './circuit/gates/operations.js';
export type { RateSnapshot } from './circuit/gates/quota.js';
export type { HostSnapshot, Hosts, HostsOptions } from './circuit/host-link.js';
export type {
  CircuitOptions,
  Classify,
  HealthCheck,
  LimitOptions,
  RateOptions,
  RetryOptions,
  TripOptions,
  TunableOptions,
} from './circuit/options.js';
export type { CircuitSnapshot } from './circuit/snapshot.js';
export type { FleetStatus, FleetStore } from './fleet/link.js';
export type { SharedRateStatus } from './fleet/rate-link.js';
export { createHosts } from './hosts/hosts.js';
export type { Fate } from './http/delivery.js';
export type { Outcome } from './http/outcome.js';
export type { PacerStatus } from './pacer/limits.js';
export type { Clock } from './support/clock.js';
export type { Listener } from './support/emitter.js';
export { OptionError } from './support/readers.js';
