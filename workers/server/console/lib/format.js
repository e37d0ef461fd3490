// Numbers, times and states in words.
/** @import {Run, Wait} from './types.js' */

const NUMBER = new Intl.NumberFormat('en');
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });
const LAST_DATE_MS = 8.64e15;

/** @param {number} n */
export const count = (n) => NUMBER.format(n);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number} ms */
export const moment = (ms) => (ms < LAST_DATE_MS ? MOMENT.format(ms) : 'the far future');

/** @param {number} ms */
export const clock = (ms) => CLOCK.format(ms);

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.floor(ms / 1000), minutes = Math.floor(seconds / 60), hours = Math.floor(minutes / 60);
  if (seconds < 1) return `${Math.max(0, ms)}\u00a0ms`;
  if (minutes < 1) return `${(Math.floor(ms / 100) / 10).toFixed(1)}\u00a0s`;
  if (hours < 1) return `${minutes}m ${seconds % 60}s`;
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** @param {number} ms */
export function relative(ms) {
  const gap = Math.abs(Date.now() - ms);
  if (gap < 60000) return ms > Date.now() + 1000 ? 'within a minute' : 'just now';
  const rough = duration(gap).split(' ')[0];
  return ms < Date.now() ? `${rough} ago` : `in ${rough}`;
}

/** @param {{cost: number, estimated?: boolean}} spender */
export function cost({ cost: micro, estimated }) {
  if (!micro) return '–';
  return `${estimated ? '~' : ''}$${(micro / 1e6).toFixed(micro < 100 ? 6 : micro < 1e6 ? 4 : 2)}`;
}

/** @param {string} state */
export const words = (state) => state[0].toUpperCase() + state.slice(1).replaceAll('_', ' ');

/** @param {Run} run */
export const hasEnded = (run) => ['completed', 'failed', 'cancelled'].includes(run.status);

/** @param {Wait} wait */
export function waitsFor({ kind, name, until }) {
  /** @type {Record<string, string>} */
  const phrases = {
    approval: `Approval of ${name}`,
    in_doubt: `The outcome of ${name}`,
    blocked: `A decision about ${name}`,
    queue: `A place in the queue ${name}`,
    sleep: 'A timer',
    retry: `Another attempt at ${name}`,
  };
  return `${phrases[kind] ?? `${words(kind)} ${name}`}${until ? `, until ${moment(until)}` : ''}`;
}
