import { isIP } from 'node:net';
import { dirname, resolve } from 'node:path';
import { AdminTokenError, portGuard } from '../../admin/http/guard.js';
import { type AdminPlan, DEFAULT_LISTEN, type Plan } from '../plan.js';
import type { Environment } from '../service/proxy.js';
import { planShutdown } from '../shutdown.js';
import { parseBacklogStoreUrl, parseStoreUrl, StoreUrlError } from '../stores/url.js';
import { Context } from './context.js';
import { checkDefaultStore, defaultStoreOf } from './default-store.js';
import { mistakesOf } from './fields.js';
import { ConfigFiles, readText } from './file.js';
import { planLimits } from './limits.js';
import { ConfigError, type Mistake } from './mistakes.js';
import { planRoutes } from './routes.js';
import { type Config, configSchema } from './schema.js';
import { planService } from './services.js';
import { Source } from './source.js';
import { planListen } from './tls.js';

/** More would help no reader, and finding each one's line takes a search. */
const MOST_MISTAKES = 100;

/** Reads a config, and the files that it names. It opens no store or socket. Rejects with a `ConfigError`. */
export async function readConfig(file: string, env: Environment): Promise<Plan> {
  const files = new ConfigFiles();
  for (;;) {
    try {
      return loadConfig(file, env, files);
    } catch (error) {
      if (!(await files.readStreams())) throw error;
    }
  }
}

/** One attempt of `readConfig`. It throws if it meets a pipe that `files` has yet to read. */
export function loadConfig(file: string, env: Environment, files = new ConfigFiles()): Plan {
  const source = new Source(readText(file, files), env);
  const refusal = (mistakes: readonly Mistake[]): ConfigError =>
    new ConfigError(
      file,
      mistakes.slice(0, MOST_MISTAKES).map((mistake) => ({ line: source.lineOf(mistake.path), ...mistake })),
    );
  if (source.mistakes.length > 0) throw refusal(source.mistakes);

  const { data: config, error } = configSchema.safeParse(source.data, { reportInput: true });
  if (error) throw refusal(mistakesOf(error.issues));

  const context = new Context(dirname(resolve(file)), env, files);
  const { url, keys = [] } =
    typeof config.backlogStore === 'object' ? config.backlogStore : { url: config.backlogStore };
  const backlogUrl = url ?? defaultStoreOf(file);
  const plan = planOf(config, backlogUrl, [keys].flat(), context);
  if (url === undefined) checkDefaultStore(config, source.filled, backlogUrl, context);
  if (plan === undefined || context.mistakes.length > 0) throw refusal(context.mistakes);
  return plan;
}

function planOf(
  config: Config,
  backlogUrl: string,
  backlogKeys: readonly Buffer[],
  context: Context,
): Plan | undefined {
  const { trustedProxies } = config;
  const listen = planListen(config.listen ?? DEFAULT_LISTEN, ['listen'], context);
  const routes = planRoutes(config, context);
  const limits = planLimits(config, context);
  const services = Object.entries(config.services).flatMap(([name, each]) => planService(name, each, context) ?? []);
  const admin = config.admin && planAdmin(config.admin, context);
  if (listen.port !== 0 && admin?.listen.port === listen.port && admin.listen.host === listen.host) {
    context.refuse(['admin'], 'has the address of listen; give it a port of its own, such as 9090');
  }
  for (const [index, key] of backlogKeys.entries()) {
    if (backlogKeys.findIndex((other) => other.equals(key)) === index) continue;
    context.refuse(['backlogStore', 'keys', index], 'repeats an earlier key; give a new one first, or remove it');
  }
  const shutdown = planShutdown(context.env, config.shutdown);
  const store = config.store === undefined ? undefined : storeUrl(parseStoreUrl, config.store, 'store', context);
  const backlogStore = storeUrl(parseBacklogStoreUrl, backlogUrl, 'backlogStore', context);
  return (
    backlogStore && {
      listen,
      trustedProxies,
      admin,
      shutdown,
      accessLog: config.accessLog,
      store,
      backlogStore,
      backlogKeys,
      limits,
      services,
      routes,
    }
  );
}

function planAdmin(config: NonNullable<Config['admin']>, context: Context): AdminPlan | undefined {
  const {
    listen: given,
    token = context.env.RECLOSER_ADMIN_TOKEN,
    readToken,
  } = 'listen' in config ? config : { listen: config, token: undefined, readToken: undefined };
  const listen = planListen(given, ['admin', 'listen'], context);
  try {
    // A host's name is judged when the gateway starts, and looks it up.
    portGuard(listen.host, isIP(listen.host) ? listen.host : '127.0.0.1', { token, readToken });
    return { listen, token, readToken };
  } catch (error) {
    if (!(error instanceof AdminTokenError)) throw error;
    return context.refuse(['admin'], `is not guarded: ${error.message}`);
  }
}

function storeUrl<Url>(
  parse: (typed: string, setting: string, folder: string) => Url,
  typed: string,
  setting: string,
  context: Context,
): Url | undefined {
  try {
    return parse(typed, setting, context.folder);
  } catch (error) {
    if (!(error instanceof StoreUrlError)) throw error;
    return context.refuse([setting], error.message.replace(`${setting} `, ''));
  }
}
