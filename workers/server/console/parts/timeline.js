// A run's calls as a waterfall, beside the chosen one in full. Only the rows in view exist, and only their pages
// of the history are fetched, so the length of a run costs the page nothing.
/** @import {Call, Report} from '../lib/types.js' */
import { get, path } from '../lib/api.js';
import { fill, h, paint, place } from '../lib/dom.js';
import { clock, cost, count, duration, hasEnded, moment, plural } from '../lib/format.js';
import { rerunFrom } from './commands.js';
import { badge, command, empty, facts, failure, labelled, runLink, tone } from './widgets.js';

const ROW_PX = 34; // as .call in views.css
const PAGE_ROWS = 200;
const SPARE_ROWS = 8;
const DEEPEST_INDENT = 10;
const WAITING_KINDS = ['approval', 'sleep', 'receive'];

/** @param {Call} call */
const stateOf = (call) => (call.state === 'open' && WAITING_KINDS.includes(call.kind) ? 'waiting' : call.state);

/** @param {Call} call */
const attemptsOf = ({ notes }) => notes.reduce((most, { text }) => Math.max(most, Number(/^attempt (\d+)/.exec(text)?.[1] ?? 0)), 1);

/** @param {Call} call */
function hint({ input, notes, error, clipped }) {
  const brief = typeof input === 'string' && !clipped?.includes('input') ? input : '';
  const note = notes.filter(({ text }) => !text.endsWith(' started')).at(-1);
  return (error?.message ?? note?.text ?? brief).slice(0, 200);
}

/** A row's contents, on a scale from `began` to `now`. @param {Call} call @param {number} began @param {number} now */
function cells(call, began, now) {
  const took = (call.ended ?? now) - call.started, whole = Math.max(1, now - began);
  const span = h('span', WAITING_KINDS.includes(call.kind) ? 'span idle' : 'span');
  span.style.left = `${Math.max(0, Math.min(100, (100 * (call.started - began)) / whole))}%`;
  span.style.width = `${Math.min(100, (100 * took) / whole)}%`;
  const indent = h('span', 'indent');
  indent.style.width = `${Math.min(call.depth, DEEPEST_INDENT) * 14}px`;
  const attempts = attemptsOf(call);
  return [
    h('span', 'what', indent, h('span', { class: 'dot', role: 'img', 'aria-label': stateOf(call) }), h('span', 'kind', call.kind),
      h('span', 'name', call.name), attempts > 1 && h('span', 'badge warn', `${attempts} attempts`),
      h('span', 'hint', hint(call))),
    h('span', 'track', span),
    h('span', 'took', ['done', 'open'].includes(call.state) ? duration(took) : call.state),
  ];
}

/** @param {string} run @param {Call} call */
function details(run, call) {
  const child = call.notes.find(({ kind }) => kind === 'child')?.text.replace('started run ', '');
  return [
    h('div', 'line', h('h2', '', call.name), badge(stateOf(call))),
    facts({
      Call: `${call.kind} #${call.position}`,
      Started: moment(call.started),
      Took: call.ended !== undefined && duration(call.ended - call.started),
      Cost: call.cost > 0 && cost(call),
      Tokens: call.tokens > 0 && count(call.tokens),
      'Child run': child && runLink(child),
      Siblings: child && h('a', { href: place('runs', '', { parent: run }) }, 'All children of this run'),
    }),
    call.error && failure(call.error),
    call.notes.length > 0 && h('ol', 'notes', call.notes.map((note) => h('li', '', h('span', 'muted', clock(note.time)), note.text))),
    call.withheld && h('p', 'muted', 'Input and result are withheld, because the turn has not passed its response checks.'),
    labelled('Input', call.input ?? undefined),
    labelled('Result', call.output),
    h('div', 'actions', command('Rerun from here', () => rerunFrom(run, call))),
  ];
}

export class Timeline {
  /** @type {Map<number, Call[]>} */
  pages = new Map();
  /** @type {Set<number>} Pages that have been read since the run last changed. */
  fresh = new Set();
  /** @type {Map<number, HTMLElement>} Rows outlive a redraw, or a click that spans one would be lost. */
  shown = new Map();
  loading = false;
  total = 0;
  chosen = -1;
  /** @type {Report | undefined} */
  run;

  /** @param {() => void} refresh Asks the view to call `load`. */
  constructor(refresh) {
    this.refresh = refresh;
    this.rows = h('div', 'rows');
    this.list = h('div', {
      class: 'calls', role: 'listbox', tabindex: '0', 'aria-label': 'Calls',
      scroll: () => this.draw(), keydown: (event) => this.press(event),
    }, this.rows);
    this.summary = h('span', 'muted');
    this.nothing = h('div', '');
    this.detail = h('aside', { class: 'card detail', 'aria-label': 'The chosen call' });
    /** @type {HTMLInputElement} */
    const goTo = h('input', {
      type: 'number', min: '1', placeholder: 'Go to row', 'aria-label': 'Go to row',
      change: () => goTo.value && this.choose(Math.floor(Number(goTo.value)) - 1),
    });
    this.element = h('div', 'timeline',
      h('div', 'card flush', h('div', 'bar', this.summary, goTo, h('button', { click: () => this.choose(this.total - 1) }, 'Latest')),
        this.list, this.nothing),
      this.detail);
  }

  /** The first row in view, and the one after the last. */
  range() {
    const top = Math.floor(this.list.scrollTop / ROW_PX);
    return [Math.max(0, top - SPARE_ROWS), Math.min(this.total, top + Math.ceil(innerHeight / ROW_PX) + SPARE_ROWS)];
  }

  stalePages() {
    const [first, end] = this.range();
    const wanted = [first, end - 1, this.chosen < 0 ? first : this.chosen].map((row) => Math.floor(Math.max(0, row) / PAGE_ROWS));
    return [...new Set(wanted)].filter((page) => !this.fresh.has(page));
  }

  /** @param {number} row */
  at(row) {
    return this.pages.get(Math.floor(row / PAGE_ROWS))?.[row % PAGE_ROWS];
  }

  /** @param {Report} run */
  async load(run) {
    if (run.sequence !== this.run?.sequence || run.status !== this.run.status) this.fresh.clear();
    this.run = run;
    const { list } = this;
    this.loading = true;
    await Promise.all(this.stalePages().map(async (page) => {
      const { calls, total } = await get(path`runs/${run.id}/history?offset=${page * PAGE_ROWS}&limit=${PAGE_ROWS}`);
      this.pages.set(page, calls);
      this.fresh.add(page);
      this.total = total;
    })).finally(() => (this.loading = false));
    const following = list.scrollTop > 0 && list.scrollTop + list.clientHeight >= list.scrollHeight - 2;
    this.rows.style.height = `${this.total * ROW_PX}px`;
    if (following) list.scrollTop = list.scrollHeight;
    paint(this.nothing, this.total > 0, () => !this.total && empty('runs', 'No calls', 'Steps, model calls and waits appear here as the run makes them.'));
    this.draw();
    await this.describe(run);
  }

  /** Shows the chosen call with nothing clipped, or else the run's own input and result. @param {Report} run */
  async describe(run) {
    const row = this.chosen, call = this.at(row);
    if (row < 0) {
      paint(this.detail, [run.input, run.output, run.status], () => [
        h('h2', '', 'The whole run'), labelled('Input', run.input), run.status === 'completed' && labelled('Result', run.output),
        h('p', 'muted', 'Choose a call to see its input, result and attempts, or to rerun from it.')]);
    } else if (call) {
      const whole = call.clipped?.length ? await get(path`runs/${run.id}/history/${call.position}`) : call;
      if (row === this.chosen) paint(this.detail, whole, () => details(run.id, whole));
    }
  }

  draw() {
    if (!this.run) return;
    const [first, end] = this.range(), began = this.run.created;
    const now = hasEnded(this.run) ? this.run.updated : Math.max(Date.now(), this.run.updated);
    for (const [row, element] of this.shown) {
      if (row >= first && row < end) continue;
      element.remove();
      this.shown.delete(row);
    }
    for (let row = end - 1; row >= first; row--) this.drawRow(row, began, now);
    fill(this.summary, `${plural(this.total, 'call')} over ${duration(now - began)}`);
    if (this.chosen >= first && this.chosen < end) this.list.setAttribute('aria-activedescendant', `call-${this.chosen}`);
    else this.list.removeAttribute('aria-activedescendant');
    if (this.stalePages().length && !this.loading) this.refresh();
  }

  /** @param {number} row @param {number} began @param {number} now */
  drawRow(row, began, now) {
    let element = this.shown.get(row);
    if (!element) {
      element = h('div', { id: `call-${row}`, role: 'option', 'aria-posinset': String(row + 1), click: () => this.choose(row, true) });
      element.style.top = `${row * ROW_PX}px`;
      this.shown.set(row, this.rows.insertBefore(element, this.shown.get(row + 1) ?? null));
    }
    const call = this.at(row);
    element.className = call ? `call ${tone(stateOf(call))} ${call.state}` : 'call';
    element.setAttribute('aria-selected', String(row === this.chosen));
    element.setAttribute('aria-setsize', String(this.total));
    paint(element, [call, now], () => [h('span', 'number', String(row + 1)), ...(call ? cells(call, began, now) : [])]);
  }

  /** @param {number} row @param {boolean} [reveal] Bring the details into view, for they may lie below the list. */
  choose(row, reveal) {
    if (!this.run || !this.total) return;
    this.chosen = Math.max(0, Math.min(this.total - 1, row));
    const { list } = this, top = this.chosen * ROW_PX;
    list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_PX - list.clientHeight));
    this.draw();
    this.describe(this.run).then(() => {
      if (reveal && this.detail.offsetTop > list.offsetTop) this.detail.scrollIntoView({ block: 'nearest' });
    }, this.refresh);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const screenful = Math.floor(this.list.clientHeight / ROW_PX);
    /** @type {Record<string, number>} */
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: screenful, PageUp: -screenful, End: Infinity, Home: -Infinity };
    if (event.key in moves) {
      event.preventDefault();
      this.choose(this.chosen + moves[event.key]);
    } else if (event.key === 'Escape') {
      this.chosen = -1;
      this.refresh();
    }
  }
}
