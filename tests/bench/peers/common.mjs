// What the peers share.
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * The bodies of the steps.
 * @typedef {object} Work
 * @property {() => Promise<string>} step gives 100 bytes
 * @property {() => Promise<string>} reply gives 1 KB
 * @property {() => Promise<never>} block says that it was reached, and never ends
 */

/**
 * What a peer's `open(place, work)` gives.
 * @typedef {object} Peer
 * @property {(id: string, steps: number, block: boolean) => Promise<unknown>} chain with `block`, one step more
 * @property {(id: string) => Promise<unknown>} [resume] for a peer that does not take up runs by itself
 * @property {(id: string) => Promise<unknown>} park one step, then a wait for a signal
 * @property {(id: string) => Promise<unknown>} signal sends it, and gives the run's result
 * @property {(id: string, rounds: number) => Promise<number>} agent gives the length of its conversation
 * @property {() => void} [close]
 */

/**
 * Imports a package without its types, so that these files can be checked with no peer installed.
 * @param {string} name
 * @returns {Promise<any>}
 */
export const load = (name) => import(name);

/**
 * Retries until the attempt gives something true.
 * @param {() => unknown} attempt
 * @param {number} seconds
 */
export async function until(attempt, seconds = 60) {
  let cause;
  for (const end = Date.now() + seconds * 1000; Date.now() < end; await sleep(5)) {
    try {
      if (await attempt()) return;
    } catch (error) {
      cause = error;
    }
  }
  throw new Error(`gave up after ${seconds} s`, { cause });
}
