// Calls turn away from a host at its first failure, so at low traffic the failures that eject it take a minute to come.
// A host is therefore judged by what its latest failure shows, and not only by how many there were.
import type { HostSnapshot } from '../../index.js';
import { isAnyTimeout } from '../../support/abort.js';
import { failureInWords } from '../wording.js';
import { type Finding, failing, warning } from './concern.js';

/** So many failures in a row are a concern, whatever they were. */
const STREAK = 3;

/** These show that the host is out of reach. `http/unreached.ts` asks something else: whether a request was never sent. */
const UNREACHABLE = /^(ECONNREFUSED|ENOTFOUND|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;

/** A healthy host drops a connection now and then. That counts once it has served nothing for so many milliseconds. */
const UNSERVED_FOR = 2_000;

export function hostFinding({ host: part, state, reason, check, failures }: HostSnapshot): Finding | undefined {
  const cause = failures && failureInWords(failures.last);
  if (check?.state === 'unready') return { ...warning('host-not-ready', 'not ready', check.cause), part };
  // A host takes no calls until its first health check has ended, and that is no trouble.
  if (state !== 'closed' && check?.state !== 'unchecked')
    return { ...failing('host-ejected', 'ejected', cause ?? reason), part };
  return failures && isFailing(failures) ? { ...failing('host-failing', 'failing', cause), part } : undefined;
}

function isFailing({ streak, last, lastDuration, sinceServed }: NonNullable<HostSnapshot['failures']>): boolean {
  if (streak >= STREAK) return true;
  if (last.status !== undefined || last.code === undefined) return false;
  if (UNREACHABLE.test(last.code)) return true;
  // A host that served other calls while one timed out is not hanging.
  return sinceServed >= (isAnyTimeout(last) ? lastDuration : UNSERVED_FOR);
}
