// A conversation with an agent. The session is in the address and on the server, so a reload loses nothing.
/** @import {Agent, Catalog, Page, Report, Session} from '../lib/types.js' */
import { get, me, path, post } from '../lib/api.js';
import { fill, h, paint, place, plain } from '../lib/dom.js';
import { hasEnded, waitsFor } from '../lib/format.js';
import { prose, randomId } from '../lib/json.js';
import { keepFresh } from '../lib/live.js';
import { follow } from '../lib/stream.js';
import { cancelRun } from '../parts/commands.js';
import { bubble, transcript } from '../parts/messages.js';
import { asksOf, requestList } from '../parts/requests.js';
import { command, empty, failure, heading } from '../parts/widgets.js';

const NEAR_END_PX = 80;

/**
 * Shows a turn as it happens.
 * @param {Page} page
 * @param {string} id
 * @param {HTMLElement} log
 * @returns {Promise<void>} Settles when the turn has ended.
 */
function showTurn(page, id, log) {
  let reply = bubble('assistant', '');
  const requests = requestList(false), doing = h('span', 'loading', 'Working…'), stop = h('span', '');
  const timeline = h('a', { href: place('runs', id) }, 'Timeline'), status = h('div', 'line muted', doing, timeline, stop);
  const root = log.appendChild(h('div', 'messages', reply, requests.element, status));
  const ended = new AbortController();
  page.signal.addEventListener('abort', () => ended.abort());

  const refresh = keepFresh({ ...page, root: root.appendChild(h('div', 'unhurried')), signal: ended.signal }, ({ type }) => type === 'inbox', async () => {
    /** @type {Report} */
    const run = await get(path`runs/${id}`);
    const asks = await asksOf(run);
    if (ended.signal.aborted || hasEnded(run)) return;
    requests.show(asks);
    paint(stop, id, () => command('Stop', () => cancelRun(run, refresh), 'small'));
  });

  return follow(path`runs/${id}/events`, ended.signal, (type, data) => {
    if (type === 'delta') reply.append(plain(data.text));
    else if (type === 'reset' && data.reason === 'next') reply.after((reply = bubble('assistant', '')));
    else if (type === 'reset') fill(reply);
    else if (type === 'progress') fill(doing, `${data.name}: ${data.text}`);
    else if (type === 'status') {
      fill(doing, data.waiting.length ? `Waiting · ${waitsFor(data.waiting[0])}` : 'Working…');
      refresh();
    } else if (type === 'run.ended') {
      reply.replaceWith(data.error ? failure(data.error) : bubble('assistant', prose(data.output)));
      requests.show([]);
      fill(status, timeline, h('a', { href: place('runs', id, { tab: 'trace' }) }, 'Trace'));
      ended.abort();
    }
  });
}

/** Keeps the end in view as it grows, unless the person has scrolled up. @param {HTMLElement} log */
function stayAtEnd(log) {
  let height = 0;
  new MutationObserver(() => {
    if (log.scrollTop + log.clientHeight >= height - NEAR_END_PX) log.scrollTop = log.scrollHeight;
    height = log.scrollHeight;
  }).observe(log, { childList: true, subtree: true });
}

/**
 * @param {Page} page
 * @param {Agent} agent
 * @param {Session | null} earlier
 */
function conversation(page, agent, earlier) {
  const session = page.query.get('session') ?? `chat-${randomId().slice(0, 10)}`;
  const welcome = empty('chat', `Talk to ${agent.name}`, agent.description ?? 'Each message is a durable run, which goes on if you close this page.');
  const log = h('div', { class: 'messages log', role: 'log', tabindex: '0', 'aria-label': 'Conversation' });
  const trouble = h('p', { class: 'error', role: 'alert' });
  const input = h('textarea', {
    rows: '1', 'aria-label': 'Message', disabled: me.read_only, placeholder: me.read_only ? 'This token is read-only' : `Message ${agent.name}`,
    keydown: (event) => {
      if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      send.click();
    },
  });
  const send = command('Send', () => input.value.trim() && say({ message: input.value }), 'primary');
  let unsent = { text: '', key: '' };

  /** @param {{message?: string, opener?: string}} turn */
  async function say(turn) {
    send.disabled = true;
    // Sending the same again after a lost answer must not make a second turn.
    if (unsent.text !== JSON.stringify(turn)) unsent = { text: JSON.stringify(turn), key: randomId() };
    try {
      const { id } = await post(path`agents/${agent.name}/turns`, { ...turn, session }, unsent.key);
      if (page.signal.aborted) return;
      unsent.text = '';
      history.replaceState(null, '', place('chat', agent.name, { session }));
      welcome.remove();
      fill(trouble);
      if (turn.message) log.append(bubble('user', turn.message));
      if (input.value === turn.message) input.value = '';
      log.scrollTop = log.scrollHeight;
      await showTurn(page, id, log);
    } catch (error) {
      fill(trouble, /** @type {Error} */ (error).message);
    }
    send.disabled = false;
  }

  /** @param {string[]} line The turns that have not ended. */
  async function rejoin(line) {
    send.disabled = true;
    for (const id of line) {
      const run = await get(path`runs/${id}`).catch(() => null);
      if (run?.input) log.append(bubble('user', prose(run.input)));
      await showTurn(page, id, log);
    }
    send.disabled = me.read_only;
  }

  stayAtEnd(log);
  welcome.append(h('div', 'actions', agent.openers.map((opener) => command(`Open with ${opener}`, () => say({ opener })))));
  fill(log, earlier ? transcript(earlier.messages) : welcome);
  if (earlier) rejoin(earlier.line);
  return h('div', 'card flush chat', log, trouble, h('div', 'composer', input, send));
}

/** @param {Page} page */
export function chatView(page) {
  const actions = h('div', 'actions'), session = page.query.get('session');
  page.root.classList.add('narrow', 'filling');
  page.root.append(heading('Chat', '', actions));
  let shown = false;
  keepFresh(page, () => false, async () => {
    if (shown) return;
    /** @type {[Catalog, Session | null]} */
    const [{ agents }, earlier] = await Promise.all([get('catalog'),
      session ? get(path`sessions/${session}`).catch((error) => (error.status === 404 ? null : Promise.reject(error))) : null]);
    const agent = page.name ? agents.find(({ name }) => name === page.name) : agents[0];
    shown = true;
    if (!agent) {
      page.root.append(empty('chat', page.name ? `This server has no agent ${page.name}` : 'This server has no agents',
        'Give it an agent file: ', h('code', '', 'pawl serve agent.yaml')));
      return;
    }
    fill(actions,
      h('select', { 'aria-label': 'Agent', change: (event) => (location.hash = place('chat', event.target.value)) },
        agents.map(({ name }) => h('option', { value: name, selected: name === agent.name }, name))),
      h('a', { class: 'button', href: place('chat', agent.name) }, 'New chat'));
    page.root.append(conversation(page, agent, earlier));
  });
}
