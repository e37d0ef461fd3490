// Everything that needs a person: requests, runs that are stuck, and runs that wait for a signal.
/** @import {Inbox, Page, Report, Run} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h, paint, place } from '../lib/dom.js';
import { keepFresh } from '../lib/live.js';
import { requestList, signalAsk } from '../parts/requests.js';
import { badge, empty, heading, pager, runLink, when } from '../parts/widgets.js';

const PAGE_REQUESTS = 50;
const WAITING_RUNS = 200;

/** @param {Report} run */
function stuckCard(run) {
  return h('article', 'card request',
    h('div', 'line', badge(run.status), h('h2', '', run.name), h('span', 'muted origin', runLink(run.id), when(run.updated))),
    h('p', '', run.error?.message),
    h('footer', 'actions', h('a', { class: 'button', href: place('runs', run.id) }, 'Open the run')));
}

/** @param {Page} page */
export function inboxView(page) {
  const offset = Number(page.query.get('offset')) || 0;
  const requests = requestList(), signals = requestList(), stuck = h('div', 'stack'), pages = h('div', ''), nothing = h('div', '');
  page.root.classList.add('narrow');
  page.root.append(heading('Inbox', 'What needs a person, oldest first.'), requests.element, pages, stuck, signals.element, nothing);
  keepFresh(page, ({ type }) => type === 'inbox' || type === 'runs', async () => {
    /** @type {[Inbox, {runs: Run[]}]} */
    const [inbox, waiting] = await Promise.all([
      get(`inbox?offset=${offset}&limit=${PAGE_REQUESTS}`), get(`runs?status=waiting&limit=${WAITING_RUNS}`)]);
    const awaited = waiting.runs.flatMap((run) => run.waiting.filter(({ kind }) => kind === 'signal')
      .map((wait) => ({ ...signalAsk(wait), run_name: run.name, created: run.updated })));
    requests.show(inbox.requests);
    signals.show(awaited.reverse());
    paint(stuck, inbox.runs, () => inbox.runs.map(stuckCard));
    paint(pages, inbox.total, () => pager(offset, PAGE_REQUESTS, inbox.total, (to) => place('inbox', '', { offset: to })));
    const clear = inbox.total + inbox.runs.length + awaited.length === 0;
    paint(nothing, clear, () => clear && empty('done', 'Nothing needs you',
      'Approvals, steps in doubt and stuck runs appear here as they happen. ', h('a', { href: place('runs') }, 'See the runs')));
  });
}
