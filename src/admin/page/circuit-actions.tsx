// Hold, Release and Reset. Each says what was shown at the click, and is refused if that is no longer so.
import { type ComponentChildren, createContext } from 'preact';
import { useContext, useRef, useState } from 'preact/hooks';
import type { CircuitChange, CircuitsView, Headline, HoldRequest } from '../views.js';
import { duration } from '../wording.js';
import type { Query } from './client.js';
import { ConfirmDialog } from './confirm-dialog.js';
import { type Session, useSession } from './session.js';

const HOLD_LENGTHS = [1, 5, 15, 60, 240, 1_440].map((minutes) => minutes * 60_000);
/** A hold that ends by itself cannot be forgotten. */
const USUAL_HOLD_LENGTH = 15 * 60_000;
const LONGEST_REASON = 1_000;

interface Question {
  readonly action: 'hold' | 'reset';
  readonly shown: Headline;
}

const AskContext = createContext<(question: Question) => void>(() => {});

/** Keeps the open dialog outside the cards, since a card or a group's row may move or go while the operator types. */
export function CircuitDialogs({ children }: { readonly children: ComponentChildren }) {
  const [question, ask] = useState<Question>();
  const Dialog = question?.action === 'hold' ? HoldDialog : ResetDialog;
  return (
    <AskContext.Provider value={ask}>
      {children}
      {question && <Dialog shown={question.shown} onClose={() => ask(undefined)} />}
    </AskContext.Provider>
  );
}

export function CircuitButtons({ headline: shown }: { readonly headline: Headline }) {
  const session = useSession();
  const ask = useContext(AskContext);
  const holdButton = useRef<HTMLButtonElement>(null);
  if (session.readOnly) return null;

  const release = () => {
    // This button is about to go.
    holdButton.current?.focus({ preventScroll: true });
    void change(session, 'release', { name: shown.name, seenHold: shown.holdTag }, 'is released');
  };
  return (
    <div class="buttons">
      {shown.holdTag && (
        <button type="button" class="primary" onClick={firstClick(release)}>
          Release
        </button>
      )}
      <button ref={holdButton} type="button" onClick={firstClick(() => ask({ action: 'hold', shown }))}>
        Hold…
      </button>
      <button type="button" onClick={firstClick(() => ask({ action: 'reset', shown }))}>
        Reset…
      </button>
    </div>
  );
}

/** The second half of a double click would repeat the action, or land on the button that has moved into its place. */
function firstClick(act: () => void) {
  return ({ detail }: MouseEvent) => detail > 1 || act();
}

interface DialogProps {
  readonly shown: Headline;
  onClose(): void;
}

/** If a hold is in force, the form starts from it, and what the operator leaves alone stays as it is. */
function HoldDialog({ shown, onClose }: DialogProps) {
  const session = useSession();
  const { name, holdTag = '', why } = shown;
  const isHeld = holdTag !== '';
  const startsClosed = isHeld && shown.state === 'closed';

  const hold = (fields: FormData) => {
    const state = fields.get('state') === 'closed' ? 'closed' : 'open';
    const length = fields.get('for') === 'same' ? 'same' : Number(fields.get('for')) || undefined;
    const given = String(fields.get('reason'));
    // Without a reason, a hold that is extended keeps its start.
    const isExtension = isHeld && state === shown.state && given === why;
    const request: HoldRequest = { state, for: length, reason: isExtension ? undefined : given.trim() || undefined };
    void change(session, 'hold', { name, seenHold: holdTag, ...request }, `is held ${state} ${lengthInWords(length)}`);
  };
  return (
    <ConfirmDialog title={`Hold ${name}`} verb="Hold" onConfirm={hold} onClose={onClose}>
      {isHeld && <p class="quiet">This replaces the hold in force. A new length counts from now.</p>}
      <label class="choice">
        <input type="radio" name="state" value="open" defaultChecked={!startsClosed} />
        <b>Open</b>
        <span>Refuse every call, and pause the replay.</span>
      </label>
      <label class="choice">
        <input type="radio" name="state" value="closed" defaultChecked={startsClosed} />
        <b>Closed</b>
        <span>Let calls through, however many fail.</span>
      </label>
      <label class="field">
        For how long
        <select name="for">
          {isHeld && <option value="same">As it is now</option>}
          {HOLD_LENGTHS.map((length) => (
            <option key={length} value={length} selected={!isHeld && length === USUAL_HOLD_LENGTH}>
              {duration(length)}
            </option>
          ))}
          <option value="">Until released</option>
        </select>
      </label>
      <label class="field">
        Why
        <input
          name="reason"
          defaultValue={isHeld ? why : ''}
          maxLength={LONGEST_REASON}
          placeholder="Optional"
          autocomplete="off"
        />
      </label>
    </ConfirmDialog>
  );
}

function lengthInWords(length: HoldRequest['for']): string {
  if (length === 'same') return 'for as long as before';
  return length ? `for ${duration(length)}` : 'until it is released';
}

function ResetDialog({ shown: { name, isInOutage }, onClose }: DialogProps) {
  const session = useSession();
  const reset = () => change(session, 'reset', { name, seenOutage: isInOutage ? 1 : 0 }, 'is reset');
  return (
    <ConfirmDialog title={`Reset ${name}?`} verb="Reset" onConfirm={reset} onClose={onClose}>
      <p>This closes the circuit without a probe, and clears its counts. A hold stays until it is released.</p>
    </ConfirmDialog>
  );
}

function change({ client, perform }: Session, action: string, query: Query, result: string): Promise<void> {
  return perform(async () => {
    const { name, holdTag, flushed } = await client.ask<CircuitChange>('POST', `circuits/${action}`, query);
    const caveat = flushed ? '' : ' The state store has not confirmed it, so other processes may not know.';
    const isStillTrue = async () => {
      const { circuits } = await client.ask<CircuitsView>('GET', 'circuits', { name });
      // A tag ends in a time, which differs a little between readings.
      return circuits[0]?.holdTag?.split('.')[0] === holdTag?.split('.')[0];
    };
    return { text: `${name} ${result}.${caveat}`, isStillTrue };
  });
}
