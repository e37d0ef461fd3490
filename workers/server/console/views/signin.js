// The form for a token.
import { h } from '../lib/dom.js';
import { field } from '../parts/dialog.js';

/** @param {string} trouble @param {(token: string) => void} signIn */
export function signInView(trouble, signIn) {
  const token = h('input', { type: 'password', required: true, autofocus: true, autocomplete: 'current-password' });
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    signIn(token.value);
  }
  return h('main', 'signin', h('form', { class: 'card', submit },
    h('img', { src: 'console/icon.svg', alt: true }), h('h1', '', 'Sign in to Pawl'),
    h('p', 'muted', 'Open the link that ', h('code', '', 'pawl serve'), ' printed, or enter a token.'),
    field('Token', token), h('p', { class: 'error', role: 'alert' }, trouble), h('button', 'primary', 'Sign in')));
}
