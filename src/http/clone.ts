const lastClones = new WeakMap<Response, Response>();

/**
 * As `response.clone()`, but the clone lives as long as the original. In Node 20.19, collecting a response's last clone
 * cancels the original's body, unless somebody has begun to read that.
 */
export function cloneResponse(response: Response): Response {
  const clone = response.clone();
  lastClones.set(response, clone);
  return clone;
}
