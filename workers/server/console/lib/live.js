// Keeping a view up to date. Streams only say that something has changed; the view then fetches what it shows.
/** @import {Page} from './types.js' */
import { ApiError } from './api.js';
import { fill, h } from './dom.js';

const REST_MS = 300;

/** @typedef {{type: string, data: any}} Change */
const changes = new EventTarget();

/** @param {Change} detail An event of /api/changes. */
export function announce(detail) {
  changes.dispatchEvent(new CustomEvent('change', { detail }));
}

/**
 * Calls `load` now, after each reconnection, and after each change that `matters`. One load runs at a time, and
 * rests at least as long as it took, so a busy store cannot swamp the page or the server.
 * @param {Page} page
 * @param {(change: Change) => boolean} matters
 * @param {() => Promise<void>} load
 * @returns {(urgent?: boolean) => void} Asks for another load. One that a person waits for cuts the rest short.
 */
export function keepFresh({ root, signal }, matters, load) {
  const trouble = h('div', {}, h('p', { class: 'loading', role: 'status' }, 'Loading…'));
  root.insertBefore(trouble, root.querySelector(':scope > header')?.nextSibling ?? root.firstChild);
  let busy = false, due = false, hurried = false, wake = () => {};

  /** @param {unknown} error */
  function report(error) {
    const missing = error instanceof ApiError && error.status === 404;
    fill(trouble, h('div', { class: 'notice bad', role: 'alert' },
      h('div', '', h('strong', '', missing ? 'Not found' : 'This could not be loaded'), h('p', '', /** @type {Error} */ (error).message)),
      h('button', { click: () => refresh(true) }, 'Try again')));
  }

  async function refresh(urgent = false) {
    due = true;
    hurried ||= urgent;
    if (urgent) wake();
    if (busy) return;
    busy = true;
    while (due && !signal.aborted) {
      due = hurried = false;
      const began = performance.now();
      await load().then(() => fill(trouble), report);
      if (hurried) continue;
      await new Promise((resolve) => {
        wake = () => resolve(null);
        setTimeout(wake, Math.max(REST_MS, performance.now() - began));
      });
    }
    busy = false;
  }

  changes.addEventListener('change', (event) => {
    const change = /** @type {CustomEvent<Change>} */ (event).detail;
    if (change.type === 'ready' || matters(change)) refresh();
  }, { signal });
  queueMicrotask(refresh);
  return refresh;
}
