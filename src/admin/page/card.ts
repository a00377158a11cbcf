import { CardBody } from './card-body.js';
import { button, element } from './dom.js';
import { circuitHeading, groupHeading, type Heading } from './heading.js';
import type { View } from './keyed-list.js';
import { type Situation, severityOf, stateOf } from './situation.js';

/** All about one circuit or group. Its body is made when it is first unfolded, and read only while it is in sight. */
export class Card implements View<Situation> {
  readonly root: HTMLElement;
  readonly #toggle: HTMLButtonElement;
  readonly #heading: View<Heading<Situation['headline']>>;
  readonly #sight: IntersectionObserver;
  #body: CardBody | undefined;
  #situation: Situation | undefined;
  #isUnfolded: boolean;
  #isInSight = false;

  constructor(headline: Situation['headline'], isUnfolded: boolean) {
    this.#isUnfolded = isUnfolded;
    this.#toggle = button(headline.name, () => this.#fold(this.#isUnfolded), 'toggle');
    const title = element('h2', {}, this.#toggle);
    this.#heading = 'state' in headline ? circuitHeading(title, headline) : groupHeading(title);
    this.root = element('article', { class: 'card circuit', 'aria-label': headline.name }, this.#heading.root);
    const onSight = (entries: IntersectionObserverEntry[]) => {
      this.#isInSight = entries.at(-1)?.isIntersecting ?? false;
      this.#drawBody();
      this.refresh();
    };
    // Half a screen ahead, so that a body is filled by the time that it is scrolled to.
    this.#sight = new IntersectionObserver(onSight, { rootMargin: '50%' });
    this.#sight.observe(this.root);
  }

  update(situation: Situation): void {
    // An outage's probes leave the severity as it is, so a card that the operator has folded stays so.
    if (severityOf(situation) > severityOf(this.#situation)) this.#isUnfolded = true;
    this.#situation = situation;
    this.root.dataset.state = stateOf(situation.headline);
    this.root.classList.toggle('troubled', situation.concerns.length > 0);
    this.#heading.update(situation);
    this.#drawBody();
  }

  /** Reads what the body shows, if anybody can see it. */
  refresh(): void {
    if (this.#isUnfolded && this.#isInSight && !document.hidden) void this.#body?.read();
  }

  /** Unfolds it, and takes the reader there. */
  reveal(): void {
    this.#fold(false);
    this.#toggle.focus({ preventScroll: true });
    this.root.scrollIntoView();
  }

  dispose(): void {
    this.#sight.disconnect();
    this.#body?.dispose();
  }

  #fold(isFolded: boolean): void {
    this.#isUnfolded = !isFolded;
    this.#drawBody();
    this.refresh();
  }

  #drawBody(): void {
    this.#toggle.ariaExpanded = String(this.#isUnfolded);
    if (this.#body) this.#body.root.hidden = !this.#isUnfolded;
    if (!this.#situation || !this.#isUnfolded || !this.#isInSight) return;
    if (!this.#body) {
      this.#body = new CardBody(this.#situation);
      this.root.append(this.#body.root);
    }
    this.#body.update(this.#situation);
  }
}
