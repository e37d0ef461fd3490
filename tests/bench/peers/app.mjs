// The peers' side of compare.py: one peer's worker and client. It takes orders from standard input, each a
// JSON list of a name and arguments, and answers each with a line on the descriptor $BENCH_REPLIES.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { writeSync } from 'node:fs';
import { createInterface } from 'node:readline';

import { until } from './common.mjs';

const [name, place] = process.argv.slice(2);
let executed = 0;

/** @param {object} message */
const say = (message) => writeSync(Number(process.env.BENCH_REPLIES), `${JSON.stringify(message)}\n`);
/** @param {number} bytes */
const text = (bytes) => randomBytes(bytes).toString('base64').slice(0, bytes);

/** @type {import('./common.mjs').Work} */
const work = {
  step: async () => (executed++, text(100)),
  reply: async () => (executed++, text(1024)),
  block: () => new Promise(() => say({ blocked: executed })),
};
/** @type {import('./common.mjs').Peer} */
const peer = await (await import(`./${name}.mjs`)).open(place, work);

/**
 * @param {number} limit
 * @param {number} count
 * @param {(index: number) => Promise<unknown>} action
 */
function inFlight(limit, count, action) {
  let next = 0;
  async function lane() {
    while (next < count) await action(next++);
  }
  return Promise.all(Array.from({ length: limit }, lane));
}

/** @type {Record<string, (...args: any[]) => unknown>} */
const orders = {
  async chains(prefix, count, steps) {
    const before = executed;
    await inFlight(256, count, (i) => peer.chain(`${prefix}-${i}`, steps, false));
    assert(executed - before >= count * steps, 'steps were skipped');
  },
  async park(count) {
    const before = executed;
    await inFlight(64, count, (i) => peer.park(`parked-${i}`));
    await until(() => executed - before >= count, 300);
  },
  signal: async (i) => assert.equal(await peer.signal(`parked-${i}`), 'approved'),
  agent: async (rounds) => assert.equal(await peer.agent('agent', rounds), rounds),
  block: (steps) => void peer.chain('blocked', steps, true),
  resume: () => void peer.resume?.('blocked'),
};

say({ done: null });
for await (const line of createInterface({ input: process.stdin })) {
  const [order, ...args] = JSON.parse(line);
  const began = performance.now();
  await orders[order](...args);
  say({ done: { began, ended: performance.now() } });
}
peer.close?.();
process.exit();
