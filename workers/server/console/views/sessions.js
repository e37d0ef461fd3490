// The list of sessions, and one session: its conversation and the trace of each turn.
/** @import {Page, Session} from '../lib/types.js' */
import { get, path } from '../lib/api.js';
import { h, paint, place, query } from '../lib/dom.js';
import { count, moment, plural } from '../lib/format.js';
import { keepFresh } from '../lib/live.js';
import { transcript } from '../parts/messages.js';
import { trace } from '../parts/trace.js';
import { badge, empty, heading, pager, runLink, searchBox, table, when } from '../parts/widgets.js';

const PAGE_SESSIONS = 50;
const PAGE_TURNS = 5;

/** @param {Page} page */
export function sessionsView(page) {
  let q = page.query.get('q') ?? '', offset = Number(page.query.get('offset')) || 0;
  const results = h('div', 'stack');
  const search = searchBox('Search by name', q, (text) => {
    [q, offset] = [text, 0];
    history.replaceState(null, '', place('sessions', '', { q }));
    refresh(true);
  });
  page.root.append(heading('Sessions', 'Conversations, most recently used first.'), h('div', 'filters', search), results);
  const refresh = keepFresh(page, ({ type }) => type === 'runs', async () => {
    /** @type {{sessions: Session[], total: number}} */
    const { sessions, total } = await get(`sessions${query({ q, offset, limit: PAGE_SESSIONS })}`);
    const nothing = () => (q ? empty('search', 'No session matches', 'Search looks at names.')
      : empty('sessions', 'No sessions yet', 'Begin one in the ', h('a', { href: place('chat') }, 'chat'), ', or with ', h('code', '', 'pawl run --session'), '.'));
    paint(results, [sessions, total, q], () => [
      sessions.length === 0 ? nothing() : table('sessions', ['Name', 'Turns', 'Last used', 'Begun'], sessions.map((session) => [
        [h('a', { class: 'cover', href: place('sessions', session.name) }, session.name), ' ', session.line.length > 0 && badge('open')],
        plural(session.turns, 'turn'), when(session.updated), moment(session.created)])),
      pager(offset, PAGE_SESSIONS, total, (to) => place('sessions', '', { q, offset: to })),
    ]);
  });
}

/** @param {Page} page */
export function sessionView(page) {
  const { name } = page, tab = page.query.get('tab') === 'messages' ? 'messages' : 'turns';
  const offset = Number(page.query.get('offset')) || 0;
  const actions = h('div', 'actions'), body = h('div', tab === 'messages' ? 'card messages' : 'stack');
  /** @param {string} to @param {string} label */
  const link = (to, label) => h('a', { href: place('sessions', name, { tab: to }), 'aria-current': to === tab && 'page' }, label);
  page.root.append(
    h('header', '', h('div', '', h('p', 'crumbs', h('a', { href: place('sessions') }, 'Sessions'), ' /'), h('h1', '', name)), actions),
    h('nav', { class: 'tabs', 'aria-label': 'Views of the session' }, link('turns', 'Turns'), link('messages', 'Messages')), body);

  keepFresh(page, ({ type }) => type === 'runs', async () => {
    /** @type {Session} */
    const session = await get(path`sessions/${name}`);
    const runs = [...new Set([...session.runs, ...session.line])].reverse();
    // A turn may have been pruned, or be a workflow's, which has no trace.
    const turns = await Promise.all(runs.slice(offset, offset + PAGE_TURNS).map((id) =>
      get(path`runs/${id}/trace`).catch((error) => ({ id, trouble: error.message }))));
    const agent = turns.find((turn) => turn.agent)?.agent;
    paint(actions, agent, () => agent && h('a', { class: 'button', href: place('chat', agent, { session: name }) }, 'Continue in chat'));
    if (tab === 'messages') return paint(body, session.messages, () => transcript(session.messages));
    paint(body, [turns, runs.length], () => [
      ...turns.map((turn, i) => h('section', 'stack turn',
        h('div', 'line', h('h2', '', `Turn ${count(runs.length - offset - i)}`), turn.status && badge(turn.status), h('span', 'muted origin', turn.agent, runLink(turn.id))),
        turn.events ? trace(turn.events) : h('p', 'muted', turn.trouble))),
      pager(offset, PAGE_TURNS, runs.length, (to) => place('sessions', name, { offset: to })),
    ]);
  });
}
