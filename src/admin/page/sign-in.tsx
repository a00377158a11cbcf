import { useLayoutEffect, useRef } from 'preact/hooks';
import { Masthead } from './masthead.js';

interface Props {
  readonly wasRefused: boolean;
  onToken(token: string): void;
}

export function SignIn({ wasRefused, onToken }: Props) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => input.current?.focus(), []);
  return (
    <>
      <Masthead title="Sign in" pulse="Not live" />
      <main>
        <form
          class="card token"
          onSubmit={(event) => {
            event.preventDefault();
            onToken(input.current?.value.trim() ?? '');
          }}
        >
          <label class="field">
            Admin token
            {/* Its pattern is what a header can carry. It has no name, so that no submission could put it in a URL. */}
            <input
              ref={input}
              type="password"
              required
              pattern="[ -~]+"
              title="A token has only ASCII letters, digits and signs."
              autocomplete="current-password"
            />
          </label>
          <p class="quiet">The page keeps it until it is closed or reloaded.</p>
          {wasRefused && (
            <p class="problem" role="alert">
              The admin port did not accept that token.
            </p>
          )}
          <button type="submit" class="primary">
            Sign in
          </button>
        </form>
      </main>
    </>
  );
}
