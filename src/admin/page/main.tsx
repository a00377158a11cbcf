import { render } from 'preact';
import { useState } from 'preact/hooks';
import { Client } from './client.js';
import { Dashboard } from './dashboard.js';
import { keepFocus } from './keep-focus.js';
import { keepPlace } from './keep-place.js';
import { SignIn } from './sign-in.js';

/** It tries without a token first, since a port on loopback may have none. */
function Page() {
  const [client, setClient] = useState<Client | undefined>(() => new Client());
  const [hasTried, setTried] = useState(false);
  if (client) return <Dashboard client={client} onUnauthorised={() => setClient(undefined)} />;
  return (
    <SignIn
      wasRefused={hasTried}
      onToken={(token) => {
        setTried(true);
        setClient(new Client(token));
      }}
    />
  );
}

render(<Page />, document.body.appendChild(document.createElement('div')));
keepFocus();
keepPlace();
