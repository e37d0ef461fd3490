// A modal form. It stays open, with all that was typed, until its action has succeeded.
/** @import {Child} from '../lib/dom.js' */
import { fill, h } from '../lib/dom.js';

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h('label', 'field', h('span', '', label), control);

export function editor(text = '') {
  const rows = String(Math.min(16, Math.max(4, text.split('\n').length + 1)));
  return h('textarea', { class: 'code', rows, spellcheck: 'false', autocapitalize: 'off' }, text);
}

/**
 * @param {{title: string, verb: string, danger?: boolean, act: () => Promise<unknown>}} purpose
 * @param {...Child} content
 */
export function dialog({ title, verb, danger, act }, ...content) {
  const trouble = h('p', { class: 'error', role: 'alert' });
  const confirm = h('button', danger ? 'danger solid' : 'primary', verb);
  /** @type {HTMLDialogElement} */
  const box = h('dialog', { 'aria-label': title, close: () => box.remove() },
    h('form', { submit, keydown }, h('h2', '', title), content, trouble,
      h('div', 'actions', h('button', { type: 'button', click: () => box.close() }, 'Go back'), confirm)));

  /** @param {KeyboardEvent} event */
  function keydown(event) {
    if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    confirm.click();
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await act();
      box.close();
    } catch (error) {
      fill(trouble, /** @type {Error} */ (error).message);
    }
    confirm.disabled = false;
  }

  document.body.append(box);
  box.showModal();
}
