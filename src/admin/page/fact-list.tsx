import { UserText } from './user-text.js';

export interface Fact {
  readonly label: string;
  readonly value: string;
  readonly note?: string | undefined;
  readonly isAlarming?: boolean;
}

/** A row of labelled figures. */
export function FactList({ facts }: { readonly facts: readonly Fact[] }) {
  return (
    <dl class="facts">
      {facts.map(({ label, value, note = '', isAlarming }) => (
        <div key={label} class={isAlarming ? 'alarming' : undefined}>
          <dt>
            <UserText>{label}</UserText>
          </dt>
          <dd class="value">
            <UserText>{value}</UserText>
          </dd>
          <dd class="note">
            <UserText>{note}</UserText>
          </dd>
        </div>
      ))}
    </dl>
  );
}
