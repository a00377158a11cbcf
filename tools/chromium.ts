import { type Browser, chromium } from 'playwright-core';
import { getProgram, type Program } from './programs.js';

export const CHROMIUM: Program = { command: 'chromium', debian: 'chromium' };

/** Starts the machine's own Chromium, headless. Playwright turns its background networking off. */
export function launchChromium(): Promise<Browser> {
  return chromium.launch({ executablePath: getProgram(CHROMIUM), args: ['--disable-gpu', '--disable-quic'] });
}
