// The dashboard's files, as the build leaves them beside this module.
import { readFileSync } from 'node:fs';

export interface Asset {
  /** Its `Content-Type`. */
  readonly type: string;
  readonly body: Buffer;
}

/** Every file of the dashboard, by its URL's path. */
export function dashboardAssets(): Map<string, Asset> {
  return new Map([
    ['/', read('index.html', 'text/html; charset=utf-8')],
    ['/dashboard.js', read('dashboard.js', 'text/javascript; charset=utf-8')],
    ['/dashboard.css', read('dashboard.css', 'text/css; charset=utf-8')],
    ['/icon.svg', read('icon.svg', 'image/svg+xml')],
  ]);
}

function read(file: string, type: string): Asset {
  return { type, body: readFileSync(new URL(`page/${file}`, import.meta.url)) };
}
