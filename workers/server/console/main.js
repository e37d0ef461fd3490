// Signing in, the frame around the views, and routing by the address's fragment.
/** @import {Icon} from './lib/dom.js' */
/** @import {Page} from './lib/types.js' */
import { ApiError, access, get, hasToken, keepToken, me } from './lib/api.js';
import { fill, h, icon, place } from './lib/dom.js';
import { count, words } from './lib/format.js';
import { announce } from './lib/live.js';
import { follow } from './lib/stream.js';
import { empty, updateTimes } from './parts/widgets.js';
import { chatView } from './views/chat.js';
import { inboxView } from './views/inbox.js';
import { runView } from './views/run.js';
import { runsView } from './views/runs.js';
import { sessionView, sessionsView } from './views/sessions.js';
import { signInView } from './views/signin.js';

/** @type {{section: Icon, list: (page: Page) => void, one: (page: Page) => void}[]} */
const SECTIONS = [
  { section: 'inbox', list: inboxView, one: inboxView },
  { section: 'runs', list: runsView, one: runView },
  { section: 'sessions', list: sessionsView, one: sessionView },
  { section: 'chat', list: chatView, one: chatView },
];
const THEME_KEY = 'pawl.theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

let signedIn = new AbortController(), visit = new AbortController();
let main = h('main', ''), needing = 0, title = '';
const pending = h('span', 'count');
const links = SECTIONS.map(({ section }) => h('a', { href: place(section) }, icon(section), words(section), section === 'inbox' && pending));

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? (systemIsDark.matches ? 'dark' : 'light');
}

/** Switching back to the system's theme follows the system again. */
function switchTheme() {
  const dark = document.documentElement.dataset.theme !== 'dark';
  if (dark === systemIsDark.matches) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, dark ? 'dark' : 'light');
  applyTheme();
}

function showCount() {
  fill(pending, needing > 0 && count(needing));
  document.title = `${needing ? `(${count(needing)}) ` : ''}${title} · Pawl`;
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // a stray % stands for itself
  }
}

function route() {
  if (location.hash.startsWith('#token=')) return void begin();
  if (signedIn.signal.aborted) return;
  const [, section, name = '', search] = /^#?\/?([^/?]*)(?:\/([^?]*))?(.*)$/.exec(location.hash) ?? [];
  const found = SECTIONS.find((entry) => entry.section === (section || 'inbox'));
  visit.abort();
  visit = new AbortController();
  document.querySelector('dialog')?.close();
  main.replaceWith((main = h('main', { tabindex: '-1' })));
  links.forEach((link, i) => link.setAttribute('aria-current', SECTIONS[i] === found ? 'page' : 'false'));
  title = decode(name) || words(found?.section ?? 'not found');
  showCount();
  if (found) (name ? found.one : found.list)({ root: main, signal: visit.signal, name: decode(name), query: new URLSearchParams(search) });
  else fill(main, empty('trouble', 'There is no such page', h('a', { href: place('inbox') }, 'Go to the inbox')));
  main.focus();
  scrollTo(0, 0);
}

function askForToken(trouble = '') {
  signedIn.abort();
  visit.abort();
  document.title = 'Sign in · Pawl';
  fill(document.body, signInView(trouble, (token) => {
    keepToken(token);
    begin();
  }));
  document.querySelector('input')?.focus();
}

function signOut() {
  keepToken(null);
  askForToken();
}

function showFrame() {
  const offline = h('div', { class: 'offline', role: 'status' });
  fill(document.body,
    h('div', 'side',
      h('a', { class: 'brand', href: place('inbox'), title: `Pawl ${me.version}` }, h('img', { src: 'console/icon.svg', alt: true }), 'Pawl'),
      h('nav', { 'aria-label': 'Sections' }, links),
      h('div', 'account', h('span', 'who', me.name, me.read_only && h('span', 'badge quiet', 'Read-only')),
        h('button', { class: 'bare', 'aria-label': 'Switch theme', title: 'Switch theme', click: switchTheme }, icon('theme')),
        h('button', { class: 'bare', 'aria-label': 'Sign out', title: 'Sign out', click: signOut }, icon('leave')))),
    main, offline);
  follow('changes', signedIn.signal, (type, data) => {
    if (type === 'lost' && !offline.textContent) fill(offline, 'The server is out of reach. Reconnecting…');
    if (type === 'ready') fill(offline);
    needing = data?.inbox ?? needing;
    showCount();
    announce({ type, data });
  });
}

async function begin() {
  if (location.hash.startsWith('#token=')) {
    keepToken(decode(location.hash.slice('#token='.length)));
    history.replaceState(null, '', place('inbox'));
  }
  if (!hasToken()) return askForToken();
  try {
    Object.assign(me, await get('me'));
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 401)) askForToken(/** @type {Error} */ (error).message);
    return;
  }
  signedIn.abort();
  signedIn = new AbortController();
  showFrame();
  route();
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const typing = event.target instanceof Element && event.target.closest('input, textarea, select, dialog');
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const box = main.querySelector('input[type=search], textarea');
  if (event.key === '/' && box instanceof HTMLElement) {
    event.preventDefault();
    box.focus();
  } else {
    links[Number(event.key) - 1]?.click();
  }
}

/** A link to the address that is already shown starts its view afresh. @param {MouseEvent} event */
function revisit({ target, ctrlKey, metaKey }) {
  if (!ctrlKey && !metaKey && target instanceof Element && target.closest('a')?.hash === location.hash) route();
}

access.addEventListener('refused', () => askForToken('The server does not take that token. It may have made a new one when it restarted.'));
systemIsDark.addEventListener('change', applyTheme);
addEventListener('hashchange', route);
addEventListener('keydown', shortcut);
addEventListener('click', revisit);
setInterval(updateTimes, 20000);
signedIn.abort();
applyTheme();
begin();
