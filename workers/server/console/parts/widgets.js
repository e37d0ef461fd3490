// Small pieces that several views share.
/** @import {Child, Icon} from '../lib/dom.js' */
/** @import {Failure} from '../lib/types.js' */
import { me } from '../lib/api.js';
import { h, icon, place } from '../lib/dom.js';
import { count, moment, relative, words } from '../lib/format.js';
import { prose, write } from '../lib/json.js';

const TONES = {
  good: ['completed', 'done', 'approved', 'approve', 'allow'],
  bad: ['failed', 'fail', 'rejected', 'reject', 'block', 'diverged', 'quarantined', 'expired'],
  warn: ['waiting', 'in_doubt', 'approval', 'blocked', 'tripped', 'cancelling'],
  busy: ['running', 'open', 'signal'],
};
const PREVIEW_CHARACTERS = 4000; // laying out a long value takes longer than all the rest of a page
const COLOURED_CHARACTERS = 50000; // beyond this, a span for each token makes the page slow

/** @param {string} state */
export const tone = (state) => Object.entries(TONES).find(([, states]) => states.includes(state))?.[0] ?? 'quiet';

/** @param {string} state */
export const badge = (state) => h('span', `badge ${tone(state)}`, words(state));

/** @param {number} ms */
export const when = (ms) => h('time', { title: moment(ms), 'data-ms': String(ms) }, relative(ms));

export function updateTimes() {
  for (const time of document.querySelectorAll('time')) time.textContent = relative(Number(time.dataset.ms));
}

/** @param {string} id */
export const runLink = (id) => h('a', { class: 'id', href: place('runs', id) }, id);

/** @param {unknown} value Shown whole. */
export function json(value) {
  const text = write(value);
  const parts = text.length > COLOURED_CHARACTERS ? [text] : text.split(/("[^"\\]*(?:\\.[^"\\]*)*":?)/);
  return h('pre', 'json', parts.map((part, i) => (i % 2 ? h('span', part.endsWith(':') ? 'key' : 'string', part) : part)));
}

/** @param {string} label @param {unknown} value Nothing is shown if it is undefined. */
export function labelled(label, value) {
  if (value === undefined) return null;
  const text = prose(value);
  const whole = () => (typeof value === 'string' && value ? h('pre', 'text', value) : json(value));
  if (text.length <= PREVIEW_CHARACTERS) return h('section', 'value', h('h3', '', label), whole());
  /** @type {HTMLElement} */
  const preview = h('div', 'value', h('pre', 'text', `${text.slice(0, PREVIEW_CHARACTERS)}…`),
    h('button', { class: 'small', click: () => void preview.replaceWith(whole()) }, `Show all ${count(text.length)} characters`));
  return h('section', 'value', h('h3', '', label), preview);
}

/** @param {Failure} error */
export function failure({ code, message, data }) {
  return h('div', 'notice bad', h('div', '', h('strong', '', code), h('p', '', message),
    data !== undefined && data !== null && h('details', '', h('summary', '', 'Details'), json(data))));
}

/** @param {Icon} picture @param {string} title @param {...Child} advice */
export function empty(picture, title, ...advice) {
  return h('div', 'empty', icon(picture), h('h2', '', title), h('p', '', advice));
}

/** @param {string} title @param {string} about @param {...Child} actions */
export function heading(title, about, ...actions) {
  return h('header', '', h('div', '', h('h1', '', title), h('p', 'muted', about)), h('div', 'actions', actions));
}

/** @param {Record<string, Child>} members Empty ones are left out. */
export function facts(members) {
  return h('dl', 'facts', Object.entries(members).map(([name, value]) => value && h('div', '', h('dt', '', name), h('dd', '', value))));
}

/**
 * @param {string} kind Its class, by which the style sheet lays it out.
 * @param {string[]} columns
 * @param {(Child | Child[])[][]} rows
 */
export function table(kind, columns, rows) {
  return h('div', 'card flush', h('table', kind,
    h('thead', '', h('tr', '', columns.map((name) => h('th', { scope: 'col' }, name)))),
    h('tbody', '', rows.map((cells) => h('tr', '', cells.map((cell) => h('td', '', cell)))))));
}

/**
 * A button that changes something, which a read-only token sees disabled.
 * @param {string} label
 * @param {(event: MouseEvent) => unknown} click
 */
export function command(label, click, kind = '') {
  return h('button', { type: 'button', class: kind, click, disabled: me.read_only, title: me.read_only && 'This token is read-only' }, label);
}

/** @param {string} label @param {string} value @param {(text: string) => void} search */
export function searchBox(label, value, search) {
  return h('input', { type: 'search', placeholder: label, 'aria-label': label, value, input: (event) => search(event.target.value.trim()) });
}

/** @param {number} offset @param {number} size @param {number} total @param {(offset: string) => string} address */
export function pager(offset, size, total, address) {
  return (offset > 0 || total > size) && h('div', 'pager',
    h('span', 'muted', offset < total && `${count(offset + 1)}–${count(Math.min(total, offset + size))} of ${count(total)}`),
    offset > 0 && h('a', { class: 'button', href: address(String(Math.max(0, offset - size))) }, 'Previous'),
    offset + size < total && h('a', { class: 'button', href: address(String(offset + size)) }, 'Next'));
}
