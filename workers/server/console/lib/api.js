// Requests to the server, with the token. Paths are relative, so a proxy may serve the console below a prefix.
import { parse, write } from './json.js';

const TOKEN_KEY = 'pawl.token';
const PATIENCE_MS = 30000;

/** Who is signed in. */
export const me = { name: '', read_only: true, version: '' };

/** Says `refused` when the server no longer takes the token. */
export const access = new EventTarget();

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => localStorage.getItem(TOKEN_KEY) !== null;

/** @param {string | null} token */
export function keepToken(token) {
  if (token === null) localStorage.removeItem(TOKEN_KEY);
  else localStorage.setItem(TOKEN_KEY, token.replace(/[^!-~]/g, '')); // fetch throws on other characters
}

/**
 * Tags a template, to escape what is put into a path.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/**
 * @param {string} route
 * @param {RequestInit & {headers?: Record<string, string>}} options
 */
export async function send(route, options) {
  const headers = { ...options.headers, Authorization: `Bearer ${localStorage.getItem(TOKEN_KEY)}` };
  const response = await fetch(`api/${route}`, { signal: AbortSignal.timeout(PATIENCE_MS), ...options, headers }).catch(() => {
    throw new ApiError(0, 'The server does not answer. Check that pawl serve is running.');
  });
  if (response.ok) return response;
  if (response.status === 401) access.dispatchEvent(new Event('refused'));
  const answer = await response.json().catch(() => null);
  throw new ApiError(response.status, answer?.error?.message ?? `The server answered ${response.status}.`);
}

/** @param {string} route */
export async function get(route) {
  return parse(await (await send(route, {})).text());
}

/**
 * @param {string} route
 * @param {unknown} body
 * @param {string} [key] Makes it safe to send again when the answer was lost.
 */
export async function post(route, body, key) {
  const headers = { 'Content-Type': 'application/json', ...(key && { 'Idempotency-Key': key }) };
  return parse(await (await send(route, { method: 'POST', headers, body: write(body) })).text());
}
