import type { Overview } from '../views.js';
import { count, duration, figure, timeOfDay } from '../wording.js';
import { element, setText } from './dom.js';

const ICON = document.querySelector<HTMLLinkElement>('link[rel=icon]')?.href ?? '';

/** The top of the page, and its title: a summary of the circuits, and whether it is up to date. */
export class Masthead {
  readonly #summary = element('p', { class: 'summary' });
  readonly #pulse = element('p', { class: 'pulse' }, 'Connecting…');
  readonly #trouble = element('b', { role: 'alert' });
  readonly #age = element('span');
  readonly #banner = element('p', { class: 'banner', hidden: '' }, this.#trouble, ' ', this.#age);
  readonly #brand = element('h1', {}, element('img', { src: ICON, alt: '' }), 'Recloser');
  readonly root = element(
    'header',
    { class: 'masthead' },
    element('div', {}, this.#brand, this.#summary, this.#pulse),
    this.#banner,
  );
  #heardAt: number | undefined;

  showLive(headlines: Overview['headlines']): void {
    this.#heardAt = Date.now();
    const summary = summarise(headlines);
    setText(this.#summary, summary);
    this.#show(true, summary);
  }

  showSignedOut(): void {
    this.#heardAt = undefined;
    setText(this.#summary, '');
    this.#show(false, 'Sign in');
    this.#banner.hidden = true;
  }

  showTrouble(trouble: string): void {
    const at = this.#heardAt;
    this.#show(false, 'Not live');
    setText(this.#trouble, trouble);
    const age = at && `What you see is old: it is from ${timeOfDay(at)}, ${duration(Date.now() - at)} ago.`;
    setText(this.#age, age || '');
  }

  #show(isLive: boolean, title: string): void {
    document.title = `${title} · Recloser`;
    document.body.dataset.live = String(isLive);
    setText(this.#pulse, isLive ? 'Live' : 'Not live');
    this.#banner.hidden = isLive;
  }
}

function summarise(headlines: Overview['headlines']): string {
  const tallies = (['open', 'half-open', 'closed'] as const).flatMap((state) => {
    const length = headlines.reduce(
      (sum, each) => sum + ('states' in each ? each.states[state] : Number(each.state === state)),
      0,
    );
    return length > 0 ? [{ state, length }] : [];
  });
  if (tallies.length === 0) return 'No circuits';
  return tallies
    .map(({ state, length }, place) => `${place === 0 ? count(length, 'circuit') : figure(length)} ${state}`)
    .join(', ');
}
