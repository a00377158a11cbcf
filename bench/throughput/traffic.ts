// The kinds of request that wrk sends.
import { saved } from './files.js';
import { ANSWER, BODIES } from './service.js';

export interface Traffic {
  readonly connections: number;
  /** The request that is repeated, unless `script` varies it, and the answer that it must get. */
  readonly method: string;
  readonly path: string;
  readonly body?: string;
  readonly answer: string;
  /** The file of wrk's Lua script. */
  readonly script?: string;
}

/** wrk's own request, which has only a `Host`. */
export const BARE: Traffic = { connections: 64, method: 'GET', path: '/orders/42', answer: ANSWER };

/** A page's requests, with fourteen headers: 5,000 different ones in turn, from 250 users. */
export const BROWSER: Traffic = {
  ...BARE,
  script: saved(`
    local paths = { "/orders/%d", "/orders/%d/items?page=2&sort=price", "/customers/%d/addresses", "/search?q=lamp+%d" }
    local requests, sent = {}, 0
    function init()
      for index = 1, 5000 do
        requests[index] = wrk.format("GET", paths[index % #paths + 1]:format(index * 7919), {
          ["Connection"] = "keep-alive",
          ["sec-ch-ua"] = '"Chromium";v="140", "Not=A?Brand";v="24", "Google Chrome";v="140"',
          ["sec-ch-ua-mobile"] = "?0",
          ["sec-ch-ua-platform"] = '"Linux"',
          ["User-Agent"] = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
          ["Accept"] = "application/json, text/plain, */*",
          ["Sec-Fetch-Site"] = "same-origin",
          ["Sec-Fetch-Mode"] = "cors",
          ["Sec-Fetch-Dest"] = "empty",
          ["Referer"] = "https://shop.example.com/account/orders",
          ["Accept-Encoding"] = "gzip, deflate, br, zstd",
          ["Accept-Language"] = "en-GB,en;q=0.9",
          ["Cookie"] = ("session=%064d; theme=dark; consent=necessary"):format(index % 250),
        })
      end
    end
    function request()
      sent = sent + 1
      return requests[sent % #requests + 1]
    end`),
};

export const POSTS = writes('POST', BARE.path, ANSWER);

/** No path comes twice, in one run or in the next, so no write waits for another. */
export const DISTINCT_PUTS = writes(
  'PUT',
  BARE.path,
  ANSWER,
  `local run, sent = io.open("/proc/sys/kernel/random/uuid"):read(8), 0
  function request()
    sent = sent + 1
    return wrk.format(nil, "/orders/" .. run .. "-" .. sent)
  end`,
);

type Size = keyof typeof BODIES;

const CONNECTIONS: Record<Size, number> = { '100kB': 64, '10MB': 4 };

export function downloads(size: Size): Traffic {
  return { ...BARE, connections: CONNECTIONS[size], path: `/download/${size}`, answer: BODIES[size] };
}

export function uploads(size: Size): Traffic {
  return { ...writes('POST', '/upload', BODIES[size]), connections: CONNECTIONS[size] };
}

function writes(method: string, path: string, body: string, more = ''): Traffic {
  const script = saved(`
    wrk.method = "${method}"
    wrk.headers["Content-Type"] = "application/json"
    wrk.body = io.open("${saved(body)}"):read("*a")
    ${more}`);
  return { ...BARE, method, path, body, script };
}
