// Server-sent events, read with fetch because EventSource cannot send the token.
import { send } from './api.js';
import { parse } from './json.js';

const RECONNECT_MS = 1000;
const SILENCE_MS = 35000; // the server sends a comment every 10 seconds

/**
 * @param {ReadableStream<Uint8Array>} body
 * @param {() => void} onBytes
 * @returns {AsyncGenerator<Record<string, string>>}
 */
async function* events(body, onBytes) {
  const reader = body.getReader(), decoder = new TextDecoder();
  let rest = '';
  for (let part; !(part = await reader.read()).done;) {
    onBytes();
    const blocks = (rest + decoder.decode(part.value, { stream: true })).split('\n\n');
    rest = blocks.pop() ?? '';
    for (const block of blocks) {
      yield Object.fromEntries(block.split('\n').map((line) => /^([^:]*):? ?(.*)$/s.exec(line)?.slice(1) ?? []));
    }
  }
}

/**
 * Follows a stream until it has no more or `signal` aborts, and resumes it after every break, which `hear` gets as
 * `lost`. A browser allows six connections to a host, so a hidden tab gives up its own.
 * @param {string} route
 * @param {AbortSignal} signal
 * @param {(type: string, data: any) => void} hear
 */
export async function follow(route, signal, hear) {
  let last = '';
  while (!signal.aborted) {
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true }));
      continue;
    }
    const attempt = new AbortController(), stop = () => attempt.abort();
    signal.addEventListener('abort', stop, { signal: attempt.signal });
    document.addEventListener('visibilitychange', stop, { signal: attempt.signal });
    let watchdog = setTimeout(stop, SILENCE_MS);
    const feed = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(stop, SILENCE_MS);
    };
    try {
      const { status, body } = await send(route, { signal: attempt.signal, headers: last ? { 'Last-Event-ID': last } : {} });
      if (status === 204 || !body) return;
      for await (const { id, event, data } of events(body, feed)) {
        last = id ?? last;
        if (data) hear(event, parse(data));
      }
    } catch {
      // Whatever broke the stream, the remedy is to resume it.
    } finally {
      clearTimeout(watchdog);
      stop();
    }
    if (signal.aborted || document.hidden) continue;
    hear('lost', null);
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}
