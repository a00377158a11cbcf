// Three senders of webhooks. Each signs with its vendor's own package, and its application verifies with that too.
import { Webhooks } from '@octokit/webhooks';
import { Webhook } from 'standardwebhooks';
import Stripe from 'stripe';

/** It has the form that all three take. */
export const secretOf = (word) => `whsec_${Buffer.from(word.padEnd(24, '.')).toString('base64')}`;

const passes = async (check) => {
  try {
    return (await check()) !== false;
  } catch {
    return false;
  }
};

export const SENDERS = {
  stripe: {
    verify: { scheme: 'stripe' },
    sign: async (secret, payload, _id, time = Date.now()) => ({
      'Stripe-Signature': Stripe.webhooks.generateTestHeaderString({
        payload,
        secret,
        timestamp: Math.floor(time / 1e3),
      }),
    }),
    accepts: (secret, { body, headers }) =>
      passes(() => Stripe.webhooks.constructEvent(body, headers['stripe-signature'], secret)),
  },
  standard: {
    verify: { scheme: 'standard-webhooks' },
    sign: async (secret, payload, id, time = Date.now()) => ({
      'Webhook-Id': id,
      'Webhook-Timestamp': String(Math.floor(time / 1e3)),
      'Webhook-Signature': new Webhook(secret).sign(id, new Date(time), payload),
    }),
    accepts: (secret, { body, headers }) => passes(() => new Webhook(secret).verify(body, headers)),
  },
  github: {
    verify: { scheme: 'hmac', header: 'X-Hub-Signature-256', prefix: 'sha256=' },
    sign: async (secret, payload, id) => ({
      'X-GitHub-Delivery': id,
      'X-Hub-Signature-256': await new Webhooks({ secret }).sign(payload),
    }),
    accepts: (secret, { body, headers }) =>
      passes(() => new Webhooks({ secret }).verify(body.toString(), headers['x-hub-signature-256'])),
  },
};
