// Runs one call of one skill, reports how it ended, and exits.
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { Channel } from './channel.mjs';
import { makeContext } from './context.mjs';
import { explain, loadRuntime } from './load.mjs';

/**
 * @typedef {object} Call
 * @property {string} name
 * @property {string} folder
 * @property {Record<string, unknown>} config plugin.json
 * @property {Record<string, unknown>} settings
 * @property {unknown} arguments
 * @property {unknown} invocation
 * @property {number} grace_ms
 * @property {number} max_page_bytes
 */

const AT_WORK = /Req|Connect|Write|Process|TCPSocket|Immediate/;
const POLL_MS = 2;

/**
 * Gives files, requests and programs that the skill did not wait for a moment to finish. Timers get none.
 * @param {number} mostMs
 */
async function settle(mostMs) {
  const deadline = performance.now() + mostMs;
  /** @type {() => string[]} */
  const resources = Object(process).getActiveResourcesInfo;
  do await sleep(POLL_MS);
  while (performance.now() < deadline && resources().some((kind) => AT_WORK.test(kind)));
}

/** @param {unknown} result */
function asText(result) {
  if (result === undefined) return '';
  if (typeof result !== 'object' || result instanceof Error || Buffer.isBuffer(result)) return String(result);
  if (result instanceof Map || result instanceof Set) return JSON.stringify([...result]);
  try {
    return JSON.stringify(result) ?? '';
  } catch {
    return inspect(result, { breakLength: Infinity }); // it has a cycle, or a BigInt
  }
}

/** @param {Call} call */
export function main(call) {
  const channel = new Channel();
  const abortController = new AbortController();
  const exit = process.exit.bind(process, 0);
  let ended = false;

  /** @param {import('./channel.mjs').Outcome} outcome */
  function end(outcome) {
    if (!ended) channel.end(settle(call.grace_ms).then(() => outcome), exit);
    ended = true;
  }

  /** @param {unknown} thrown */
  function fail(thrown) {
    console.error(thrown);
    end({ error: explain(thrown, call.folder) });
  }

  async function run() {
    const self = makeContext(await loadRuntime(call.folder), call, channel, abortController);
    const result = asText(await self.handler(call.arguments));
    end({ result, direct: Boolean(self.super?.skipHandleExecution) });
  }

  process.on('uncaughtException', fail);
  process.on('unhandledRejection', (reason) => console.error('Unhandled rejection:', reason));
  process.on('SIGTERM', () => {
    abortController.abort();
    settle(call.grace_ms).then(exit);
  });
  run().catch(fail);
}
