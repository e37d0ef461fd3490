// The one way to make elements. Strings only ever become text nodes and attribute values, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

// These reorder the text around them, so that it reads as something that it is not.
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

/** @param {string} text */
export function plain(text) {
  return text.replace(REORDERING, (mark) => `[U+${mark.charCodeAt(0).toString(16).toUpperCase()}]`);
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat()) {
    if (child) fragment.append(typeof child === 'string' ? plain(child) : child);
  }
  element.replaceChildren(fragment);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | boolean | undefined | ((event: any) => unknown)>} attributes
 *   A string is the class. A function listens for the event of that name.
 * @param {...(Child | Child[])} children
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === 'string' ? { class: attributes } : attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value) element.setAttribute(name, value === true ? '' : value);
  }
  fill(element, ...children);
  return element;
}

/** @type {WeakMap<Element, string>} */
const painted = new WeakMap();

/**
 * Fills an element again only if `data` has changed, so that a refresh spares the selection and the focus.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => Child | Child[]} render
 */
export function paint(element, data, render) {
  const key = JSON.stringify([data]);
  if (painted.get(element) === key) return;
  painted.set(element, key);
  const link = element.contains(document.activeElement) && document.activeElement?.getAttribute('href');
  fill(element, render());
  if (link) [...element.querySelectorAll('a')].find((a) => a.getAttribute('href') === link)?.focus({ preventScroll: true });
}

/**
 * The address of a view.
 * @param {string} view
 * @param {string} [name]
 * @param {Record<string, string | null | undefined>} [parameters]
 */
export function place(view, name = '', parameters = {}) {
  return `#/${view}${name && `/${encodeURIComponent(name)}`}${query(parameters)}`;
}

/** @param {Record<string, string | number | null | undefined>} parameters Empty ones are left out. */
export function query(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => (value ? `${name}=${encodeURIComponent(value)}` : []));
  return pairs.length ? `?${pairs.join('&')}` : '';
}

const ICONS = {
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5',
  runs: 'M4 6h9M8 12h12M6 18h8',
  sessions: 'M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5',
  chat: 'M4 5h16v11h-9l-4 4v-4H4z',
  theme: 'M12 3a9 9 0 100 18 9 9 0 000-18zM12 3v18M12 9l5-4M12 14l8-6M12 19l9-7',
  leave: 'M10 4H5v16h5M15 8l4 4-4 4M19 12H9',
  search: 'M11 4a7 7 0 100 14 7 7 0 000-14zM16 16l5 5',
  done: 'M12 3a9 9 0 100 18 9 9 0 000-18zM8 12l3 3 5-6',
  trouble: 'M12 4l9 16H3zM12 10v4M12 17v.1',
};
/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const space = 'http://www.w3.org/2000/svg';
  const picture = document.createElementNS(space, 'svg');
  picture.setAttribute('viewBox', '0 0 24 24');
  picture.setAttribute('aria-hidden', 'true');
  picture.appendChild(document.createElementNS(space, 'path')).setAttribute('d', ICONS[name]);
  return picture;
}
