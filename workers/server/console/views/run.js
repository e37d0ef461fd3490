// One run, live: what it is, what it waits for, and its timeline, trace and audit.
/** @import {Page, Report, Run} from '../lib/types.js' */
import { get, path } from '../lib/api.js';
import { h, paint, place } from '../lib/dom.js';
import { cost, count, duration, hasEnded, moment, waitsFor, words } from '../lib/format.js';
import { keepFresh } from '../lib/live.js';
import { follow } from '../lib/stream.js';
import { cancelRun, retryRun } from '../parts/commands.js';
import { asksOf, needsPerson, requestList, sendSignal } from '../parts/requests.js';
import { Timeline } from '../parts/timeline.js';
import { audit, trace } from '../parts/trace.js';
import { badge, command, facts, failure, runLink } from '../parts/widgets.js';

const SHOWN_WAITS = 5;

/** @param {Report} run @param {() => void} refresh */
function title(run, refresh) {
  return [
    h('div', '', h('p', 'crumbs', h('a', { href: place('runs') }, 'Runs'), ' / ', h('span', 'id', run.id)),
      h('div', 'line', h('h1', '', run.name), badge(run.cancelling ? 'cancelling' : run.status))),
    h('div', 'actions',
      ['failed', 'quarantined'].includes(run.status) && command('Retry', () => retryRun(run, refresh), 'primary'),
      !hasEnded(run) && command('Signal', () => sendSignal(run.id, '', refresh)),
      !hasEnded(run) && command('Cancel', () => cancelRun(run, refresh), 'danger')),
  ];
}

/** @param {Report} run */
function overview(run) {
  const waits = run.waiting.filter((wait) => !needsPerson(wait));
  return [
    h('div', 'card', facts({
      Started: moment(run.created),
      Took: hasEnded(run) && duration(run.updated - run.created),
      Cost: run.cost > 0 && cost(run),
      Tokens: run.tokens > 0 && count(run.tokens),
      Session: run.session && h('a', { href: place('sessions', run.session) }, run.session),
      Parent: run.parent && runLink(run.parent),
    })),
    run.error && failure(run.error),
    run.status === 'running' && !run.driven && h('div', 'notice warn', 'Its process has gone. It goes on when a worker that has its workflow takes it up.'),
    waits.length > 0 && h('div', 'notice warn', h('div', '', h('strong', '', 'Waiting for'),
      waits.slice(0, SHOWN_WAITS).map((wait) => h('p', '', waitsFor(wait), ' ', wait.kind !== 'queue' && wait.id && runLink(wait.id))),
      waits.length > SHOWN_WAITS && h('p', '', `and ${count(waits.length - SHOWN_WAITS)} more`))),
  ];
}

/** @param {Page} page */
export function runView(page) {
  const tab = ['trace', 'audit'].find((name) => name === page.query.get('tab')) ?? 'timeline';
  const header = h('header', '', h('h1', '', 'Run')), summary = h('div', 'stack'), tabs = h('nav', { class: 'tabs', 'aria-label': 'Views of the run' });
  const requests = requestList(false), body = h('div', '');
  const timeline = new Timeline(() => refresh(true));
  page.root.append(header, summary, requests.element, tabs, body);
  let id = page.name, following = false;

  /** @param {Report} run */
  async function loadTab(run) {
    if (tab === 'timeline') {
      paint(body, tab, () => timeline.element);
      return timeline.load(run);
    }
    const answer = await get(path`runs/${id}/${tab}`);
    paint(body, answer, () => (tab === 'trace' ? trace(answer.events) : audit(answer.rows)));
  }

  const refresh = keepFresh(page,
    ({ type, data }) => type === 'inbox' || (type === 'runs' && (data.overflow || data.runs.some((/** @type {Run} */ run) => run.id === id))),
    async () => {
      /** @type {Report} */
      const run = await get(path`runs/${id}`);
      id = run.id;
      if (!following && !hasEnded(run)) {
        following = true;
        follow(path`runs/${id}/events?after=${run.sequence}`, page.signal, (type) => {
          if (type !== 'delta' && type !== 'lost') refresh();
        }).then(() => (following = false));
      }
      paint(header, [run.status, run.cancelling], () => title(run, refresh));
      paint(summary, [run.status, run.driven, run.cost, run.tokens, run.error, run.waiting], () => overview(run));
      paint(tabs, id, () => ['timeline', ...(run.workflow === 'pawl.agent' ? ['trace'] : []), 'audit'].map((name) =>
        h('a', { href: place('runs', id, { tab: name }), 'aria-current': name === tab && 'page' }, words(name))));
      requests.show(await asksOf(run));
      await loadTab(run);
    });

  const ticker = setInterval(() => following && timeline.draw(), 1000);
  page.signal.addEventListener('abort', () => clearInterval(ticker));
}
