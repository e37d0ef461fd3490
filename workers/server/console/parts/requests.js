// The cards on which a person decides a request or sends a signal.
/** @import {Ask, Inbox, Wait} from '../lib/types.js' */
import { get, path, post } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { typed, write } from '../lib/json.js';
import { dialog, editor, field } from './dialog.js';
import { badge, command, json, runLink, when } from './widgets.js';

/** @typedef {(verb: string, body: object) => Promise<void>} Decide */

/** @param {Ask} ask @param {Decide} decide */
function edit(ask, decide) {
  const value = editor(write(ask.payload));
  dialog({ title: `Edit ${ask.name}`, verb: 'Approve as edited', act: () => decide('approve', { value: typed(value.value) }) },
    field('The value to use instead, as JSON', value),
    ask.schema !== undefined && h('details', '', h('summary', '', 'The schema that it must fit'), json(ask.schema)));
}

/** @param {Ask} ask @param {Decide} decide */
function reject(ask, decide) {
  const reason = h('input', {});
  dialog({ title: `Reject ${ask.name}`, verb: 'Reject', danger: true, act: () => decide('reject', { reason: reason.value || undefined }) },
    field('Reason, which the run is told (optional)', reason));
}

/** @param {Ask} ask @param {Decide} decide */
function resolutions(ask, decide) {
  const happened = () => {
    const result = editor('null');
    dialog({ title: `${ask.name} took effect`, verb: 'Record as done', act: () => decide('resolve', { resolution: 'done', value: typed(result.value) }) },
      field('The result to record, as JSON', result));
  };
  return [
    command('It took effect', happened, 'primary'),
    command('Run it again', () => dialog({ title: `Run ${ask.name} again?`, verb: 'Run again', act: () => decide('resolve', { resolution: 'retry' }) },
      h('p', '', 'If the first attempt did take effect, the effect may happen twice.'))),
    command('Fail it', () => dialog({ title: `Fail ${ask.name}?`, verb: 'Fail', danger: true, act: () => decide('resolve', { resolution: 'fail' }) },
      h('p', '', 'The run goes on as though the step had failed.')), 'danger'),
  ];
}

/** @param {string} run @param {string} name @param {() => void} sent */
export function sendSignal(run, name, sent) {
  const named = h('input', { value: name, required: true }), value = editor('null');
  const act = () => post(path`runs/${run}/signals/${named.value}`, typed(value.value)).then(() => sent());
  dialog({ title: 'Send a signal', verb: 'Send', act }, field('Name', named), field('Value, as JSON', value));
}

/** @param {HTMLElement} card @param {string} outcome */
function settle(card, outcome) {
  card.classList.add('settled');
  const footer = card.querySelector('footer');
  if (footer) fill(footer, h('p', { role: 'status' }, outcome));
}

/** @type {Record<string, string>} */
const ABOUT = {
  in_doubt: 'This step was cut off, and may or may not have taken effect. Find out which before you choose.',
  blocked: 'The model cannot be used until this is put right.',
  signal: 'The run waits for this signal.',
};

/** @param {Ask} ask */
function requestCard(ask) {
  const trouble = h('p', { class: 'error', role: 'alert' });
  const sent = h('span', { role: 'status' });
  /** @type {Decide} */
  const decide = async (verb, body) => {
    const { state, by } = await post(path`requests/${ask.id}/${verb}`, body);
    settle(card, `${verb === 'resolve' ? `Resolved as ${state}` : words(state)} by ${by}.`);
    card.focus({ preventScroll: true });
  };
  const approve = command(ask.kind === 'blocked' ? 'Try again' : 'Approve', async (event) => {
    if (event.detail > 1) return; // the second click of two may land on a request that has only just appeared
    approve.disabled = true;
    await decide('approve', {}).catch((error) => fill(trouble, error.message));
    approve.disabled = false;
  }, 'primary');
  const buttons = ask.kind === 'in_doubt' ? resolutions(ask, decide)
    : ask.kind === 'signal' ? [command('Send signal', () => sendSignal(ask.run, ask.name, () => fill(sent, 'Sent.')), 'primary'), sent]
      : [approve, ask.kind === 'approval' && command('Edit', () => edit(ask, decide)), command('Reject', () => reject(ask, decide), 'danger')];
  const card = h('article', { class: 'card request', tabindex: '-1' },
    h('div', 'line', badge(ask.kind), h('h2', '', ask.name),
      h('span', 'muted origin', ask.run_name, runLink(ask.run), ask.created ? when(ask.created) : null)),
    ABOUT[ask.kind] && h('p', '', ABOUT[ask.kind]),
    ask.message && h('p', ABOUT[ask.kind] ? 'muted' : '', ask.message),
    ask.kind !== 'signal' && json(ask.payload),
    ask.idempotency_key && h('p', 'muted', 'Idempotency key ', h('code', '', ask.idempotency_key)),
    ask.deadline ? h('p', 'muted', 'Expires ', when(ask.deadline)) : null,
    h('footer', 'actions', buttons, trouble));
  return card;
}

/**
 * A list of cards. With `keep`, a card that is no longer pending stays where it is, so that the next one's Approve
 * cannot slide under the pointer.
 */
export function requestList(keep = true) {
  const element = h('div', 'stack');
  /** @type {Map<string, HTMLElement>} */
  const cards = new Map();
  /** @param {Ask[]} asks */
  function show(asks) {
    const pending = new Map(asks.map((ask) => [ask.id, ask]));
    for (const [id, card] of cards) {
      if (pending.has(id)) continue;
      if (!card.classList.contains('settled')) settle(card, 'No longer pending.');
      cards.delete(id);
    }
    if (!keep && cards.size === 0) fill(element);
    for (const [id, ask] of pending) {
      if (!cards.has(id)) cards.set(id, element.appendChild(requestCard(ask)));
    }
  }
  return { element, show };
}

/** @param {Wait} wait @returns {Ask} */
export const signalAsk = (wait) => ({ ...wait, id: JSON.stringify([wait.run, wait.name]) });

/** @param {Wait} wait */
export const needsPerson = (wait) => ['approval', 'in_doubt', 'blocked', 'signal'].includes(wait.kind);

/**
 * What a run needs of a person. Only the inbox has a request's message and schema.
 * @param {{waiting: Wait[]}} run
 * @returns {Promise<Ask[]>}
 */
export async function asksOf({ waiting }) {
  const waits = waiting.filter(needsPerson);
  /** @type {Inbox | null} */
  const inbox = waits.some((wait) => wait.id) ? await get('inbox?limit=1000') : null;
  return waits.map((wait) =>
    wait.id ? inbox?.requests.find(({ id }) => id === wait.id) ?? { ...wait, id: wait.id } : signalAsk(wait));
}
