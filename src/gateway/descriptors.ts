// Fits the limit on clients' connections to the file descriptors that the process may open.
//
// With 1,024 descriptors, 128 are kept for the stores, the admin port and files. Of the other 896, 112 are for clients
// that are told 503. That leaves 392 connections, since each may need a second descriptor to reach the service.
import type { Logger } from 'pino';
import { DEFAULT_LIMITS, type ServerLimits } from './client/server.js';

const RESERVE = { share: 1 / 8, least: 64, most: 512 };
const SURPLUS_SHARE = 1 / 8;

export interface Fit extends Pick<ServerLimits, 'connections' | 'surplus'> {
  readonly descriptors: number;
  /** The most connections that the descriptors are enough for. Only the config can set `connections` higher. */
  readonly enoughFor: number;
}

/** `wanted` is the config's limit. It is kept even if it does not fit, since an idle connection takes one descriptor. */
export function fitConnections(wanted: number | undefined, descriptors = descriptorLimit()): Fit {
  const reserve = Math.min(Math.max(Math.floor(descriptors * RESERVE.share), RESERVE.least), RESERVE.most);
  const usable = Math.max(descriptors - reserve, 0);
  const surplus = Math.min(Math.ceil(usable * SURPLUS_SHARE), DEFAULT_LIMITS.surplus);
  const enoughFor = Math.max(Math.floor((usable - surplus) / 2), 1);
  return { connections: wanted ?? Math.min(enoughFor, DEFAULT_LIMITS.connections), surplus, descriptors, enoughFor };
}

export function logFit({ connections, descriptors, enoughFor }: Fit, log: Logger): void {
  const fields = { connections, descriptors };
  const taking = `Taking up to ${connections} connections from clients`;
  const room = `the process may open ${descriptors} files, which is enough for ${enoughFor} busy connections`;
  const wayOut = 'raise the limit on open files (ulimit -n, or LimitNOFILE under systemd)';
  if (connections < enoughFor) log.info(fields, taking);
  else if (connections === enoughFor) log.info(fields, `${taking}: ${room}. For more, ${wayOut}`);
  else log.warn(fields, `limits.connections is ${connections}, but ${room}; lower it, or ${wayOut}`);
}

/** Node raises the soft limit to the hard one as it starts. Only its diagnostic report tells the result portably. */
function descriptorLimit(): number {
  // The report would otherwise look up the name of each open socket's peer.
  Object.assign(process.report, { excludeNetwork: true });
  const { userLimits } = process.report.getReport() as { userLimits?: { open_files: { soft: number | 'unlimited' } } };
  // Windows has no such limit.
  return Number(userLimits?.open_files.soft) || Infinity;
}
