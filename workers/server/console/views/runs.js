// The list of runs, with search and paging. The filters are kept in the address.
/** @import {Page, Run} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h, paint, place, query } from '../lib/dom.js';
import { cost, count, duration, hasEnded, waitsFor, words } from '../lib/format.js';
import { keepFresh } from '../lib/live.js';
import { startRun } from '../parts/commands.js';
import { badge, command, empty, heading, searchBox, table, when } from '../parts/widgets.js';

const PAGE_RUNS = 50;
const STATUSES = ['queued', 'running', 'waiting', 'in_doubt', 'diverged', 'quarantined', 'completed', 'failed', 'cancelled'];

/** @param {Run} run */
function cells(run) {
  return [
    badge(run.cancelling ? 'cancelling' : run.status),
    [h('a', { class: 'cover', href: place('runs', run.id) }, run.name), run.waiting.length > 0 && h('span', 'muted', ` ${waitsFor(run.waiting[0])}`)],
    h('span', 'id', run.id),
    when(run.created),
    hasEnded(run) ? duration(run.updated - run.created) : '–',
    run.tokens ? count(run.tokens) : '–',
    cost(run),
  ];
}

/** @param {Page} page */
export function runsView(page) {
  const filter = Object.fromEntries(['q', 'status', 'parent', 'before'].map((name) => [name, page.query.get(name) ?? '']));
  const results = h('div', 'stack');
  let edits = 0;

  /** @param {Record<string, string>} change */
  function narrow(change) {
    Object.assign(filter, change, { before: '' });
    history.replaceState(null, '', place('runs', '', filter));
    edits++;
    refresh(true);
  }

  /** @param {Run[]} runs @param {string | null} next */
  function render(runs, next) {
    const nothing = filter.q || filter.status || filter.parent || filter.before
      ? empty('search', 'No run matches', 'Search looks at ids and names. ', h('a', { href: place('runs') }, 'Show all runs'))
      : empty('runs', 'No runs yet', 'Start one here, with ', h('code', '', 'pawl run'), ', or through the API.');
    return [
      runs.length ? table('runs', ['Status', 'Name', 'Id', 'Started', 'Took', 'Tokens', 'Cost'], runs.map(cells)) : nothing,
      h('div', 'pager',
        filter.before && h('a', { class: 'button', href: place('runs', '', { ...filter, before: '' }) }, 'Newest'),
        next && h('a', { class: 'button', href: place('runs', '', { ...filter, before: next }) }, 'Older')),
    ];
  }

  page.root.append(
    heading('Runs', filter.parent ? `Children of ${filter.parent}, newest first.` : 'Every workflow and turn, newest first.', command('Start a run', startRun, 'primary')),
    h('div', 'filters', searchBox('Search by id or name', filter.q, (q) => narrow({ q })),
      h('select', { 'aria-label': 'Status', change: (event) => narrow({ status: event.target.value }) },
        h('option', { value: true }, 'Any status'),
        STATUSES.map((status) => h('option', { value: status, selected: status === filter.status }, words(status))))),
    results);

  const refresh = keepFresh(page, ({ type }) => type === 'runs', async () => {
    const asked = edits, current = () => asked === edits && !page.signal.aborted;
    /** @type {Run[]} */
    const runs = [];
    let next = filter.before;
    do { // the server cuts a long search short
      const found = await get(`runs${query({ ...filter, before: next, limit: PAGE_RUNS - runs.length })}`);
      runs.push(...found.runs);
      next = found.next;
    } while (next && runs.length < PAGE_RUNS && current());
    if (current()) paint(results, [runs, next, filter], () => render(runs, next));
  });
}
