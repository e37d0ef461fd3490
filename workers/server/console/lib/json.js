// JSON that loses nothing. A person approves what the page shows, and JSON.parse would round a 64-bit integer.

/** JSON text that is shown and sent just as it is written. */
export class Verbatim {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const UNSEEN = /[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u007f-\u00a0]/gu;

export function randomId() {
  return [...crypto.getRandomValues(new Uint8Array(12))].map((byte) => byte.toString(16).padStart(2, '0')).join('');
}

// A number passes through JSON.parse as a string behind this prefix, which no data can foresee.
const MARK = randomId();

/**
 * @param {string} text
 * @returns {any} A number that JavaScript would write differently is a Verbatim.
 */
export function parse(text) {
  const marked = text.replace(TOKENS, (token) =>
    token[0] === '"' || String(Number(token)) === token ? token : `"${MARK}${token}"`);
  if (marked.length === text.length) return JSON.parse(text);
  return JSON.parse(marked, (_, value) =>
    typeof value === 'string' && value.startsWith(MARK) ? new Verbatim(value.slice(MARK.length)) : value);
}

/**
 * What a person typed, once it is known to be one JSON value.
 * @param {string} text
 */
export function typed(text) {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`That is not JSON, so nothing was sent. ${/** @type {Error} */ (error).message}`, { cause: error });
  }
  return new Verbatim(text);
}

/**
 * Indented JSON, in which characters that cannot be seen are escapes.
 * @param {unknown} value
 * @returns {string}
 */
export function write(value, indent = '') {
  if (value instanceof Verbatim) return value.text;
  if (value === null || typeof value !== 'object') {
    return JSON.stringify(value ?? null).replace(UNSEEN, (found) =>
      found.split('').map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`).join(''));
  }
  const inner = `${indent}  `;
  const [open, close] = Array.isArray(value) ? '[]' : '{}';
  const lines = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .map(([key, member]) => `${inner}${open === '{' ? `${write(key)}: ` : ''}${write(member, inner)}`);
  return lines.length ? `${open}\n${lines.join(',\n')}\n${indent}${close}` : open + close;
}

/** @param {unknown} value Text stays as it is, and anything else becomes JSON. */
export function prose(value) {
  return typeof value === 'string' ? value : write(value);
}
