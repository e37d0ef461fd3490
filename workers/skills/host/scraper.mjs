// `this.webScraper`: a page's text, from one plain request. No browser runs its scripts.

/** @type {Record<string, string>} */
const ENTITIES = {
  amp: '&', lt: '<', gt: '>', quot: '"', apos: "'", nbsp: ' ', copy: '©', reg: '®', deg: '°', euro: '€',
  pound: '£', hellip: '…', ndash: '–', mdash: '—', lsquo: '‘', rsquo: '’', ldquo: '“', rdquo: '”',
};
const UNSEEN = /<!--[^]*?(?:-->|$)|<(script|style|template|title|svg)(?=[\s>])[^]*?(?:<\/\1\s*>|$)/gi;
const TAG = /<[/!?]?([a-z][a-z0-9-]*)(?:[\s/](?:"[^"]*"|'[^']*'|[^<>"'])*)?>/gi;
const BLOCK = /^(p|div|br|hr|li|dt|dd|tr|h\d|pre|table|section|article|header|footer|nav|blockquote)$/i;

/**
 * @param {string} whole
 * @param {string} name
 */
function character(whole, name) {
  if (name[0] !== '#') return Object.hasOwn(ENTITIES, name) ? ENTITIES[name] : whole;
  const code = Number(`0${name.slice(1)}`);
  return code <= 0x10ffff ? String.fromCodePoint(code) : whole;
}

/** @param {string} html */
function visibleText(html) {
  return html
    .replace(UNSEEN, '')
    .replace(/\s+/g, ' ')
    .replace(TAG, (_, name) => (BLOCK.test(name) ? '\n' : /^t[dh]$/i.test(name) ? ' ' : ''))
    .replace(/&(#?\w+);/g, character)
    .split('\n')
    .map((line) => line.replace(/ +/g, ' ').trim())
    .filter(Boolean)
    .join('\n');
}

/**
 * @param {string} url
 * @param {AbortSignal} signal
 * @param {number} maxBytes
 */
async function download(url, signal, maxBytes) {
  const response = await fetch(/^[a-z]+:\/\//i.test(url) ? url : `https://${url}`, { signal });
  if (!response.ok) throw new Error(`the status is ${response.status}`);
  const pieces = [];
  let length = 0;
  for await (const piece of /** @type {AsyncIterable<Uint8Array>} */ (response.body ?? [])) {
    length += piece.length;
    if (length > maxBytes) throw new Error(`it has more than ${maxBytes} bytes`);
    pieces.push(piece);
  }
  const type = response.headers.get('content-type') ?? 'text/html';
  const decoder = new TextDecoder(/charset="?([\w-]+)/i.exec(type)?.[1] ?? 'utf-8');
  return { isHtml: /html/i.test(type), text: decoder.decode(Buffer.concat(pieces)) };
}

/**
 * @param {AbortSignal} signal
 * @param {number} maxBytes
 */
export function webScraper(signal, maxBytes) {
  return {
    async getLinkContent(url = '', captureAs = 'text') {
      try {
        const { isHtml, text } = await download(url, signal, maxBytes);
        return { url, success: true, content: isHtml && captureAs === 'text' ? visibleText(text) : text };
      } catch (error) {
        console.error(`getLinkContent ${url}: ${Object(error).cause ?? error}`);
        return { url, success: false, content: null };
      }
    },
  };
}
