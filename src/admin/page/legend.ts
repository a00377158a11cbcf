import type { Sample } from '../views.js';
import { figure } from '../wording.js';
import { element, setText } from './dom.js';
import type { View } from './keyed-list.js';
import type { Series } from './series.js';

const SVG = 'http://www.w3.org/2000/svg';

/** Each series' line, name and value in one sample. */
export function legend(series: readonly Series[]): View<Sample | undefined> {
  const items = series.map((one) => ({ ...one, value: element('b') }));
  const rows = items.map((item) => element('li', {}, swatch(item), item.label, item.value));
  return {
    root: element('ul', { class: 'legend' }, ...rows),
    update(sample) {
      for (const { field, value } of items) {
        const amount = sample?.[field] ?? null;
        setText(value, amount === null ? '–' : figure(amount));
      }
    },
  };
}

function swatch({ field, dash = [] }: Series): SVGElement {
  const line = document.createElementNS(SVG, 'path');
  line.setAttribute('d', 'M0 4h28');
  line.setAttribute('stroke-dasharray', dash.join(' '));
  const picture = document.createElementNS(SVG, 'svg');
  picture.ariaHidden = 'true';
  picture.style.stroke = `var(--${field})`;
  picture.append(line);
  return picture;
}
