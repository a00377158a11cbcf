// An Express app that calls a service with axios, and tells its own clients when to come back.
import axios, { isAxiosError } from 'axios';
import express, { type ErrorRequestHandler, type Express } from 'express';
import { CallTimeoutError, type Circuit, refusalOf } from 'recloser';

export function createApp(orders: Circuit, ordersUrl: string): Express {
  const client = axios.create({ baseURL: ordersUrl });
  const app = express();

  app.get('/orders/:id', async (request, response) => {
    const path = `/orders/${encodeURIComponent(request.params.id)}`;
    // The circuit reads the status on axios's errors, so a 404 is no failure and a 500 is one.
    const { data } = await orders.run(({ signal }) => client.get<unknown>(path, { signal }));
    response.json(data);
  });

  app.use(answerOutage);
  return app;
}

const answerOutage: ErrorRequestHandler = (error: unknown, _request, response, next) => {
  const refusal = refusalOf(error);
  if (refusal) {
    const seconds = refusal.code === 'CIRCUIT_OPEN' ? Math.ceil(refusal.retryAfter / 1_000) : 1;
    response.set('Retry-After', String(Math.max(seconds, 1))).sendStatus(503);
  } else if (error instanceof CallTimeoutError) {
    response.sendStatus(504);
  } else if (isAxiosError(error)) {
    response.sendStatus(error.status === 404 ? 404 : 502);
  } else {
    next(error);
  }
};
