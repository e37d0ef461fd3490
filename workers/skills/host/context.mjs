// The `this` that a skill's handler sees.
import { format } from 'node:util';
import { webScraper } from './scraper.mjs';

/**
 * @param {import('./load.mjs').Runtime} runtime
 * @param {import('./main.mjs').Call} call
 * @param {import('./channel.mjs').Channel} channel
 * @param {AbortController} abortController
 */
export function makeContext(runtime, call, channel, abortController) {
  /** @param {unknown[]} parts */
  const introspect = (...parts) => channel.say(format(...parts));
  const log = console.error.bind(console);
  const provided = {
    name: call.name,
    description: call.config.description,
    examples: call.config.examples ?? [],
    config: call.config,
    runtimeArgs: call.settings,
    introspect,
    logger: log,
    webScraper: webScraper(abortController.signal, call.max_page_bytes),
    super: {
      abortController,
      introspect,
      skipHandleExecution: false,
      handlerProps: { invocation: call.invocation, log },
    },
  };
  /** @param {{payload?: unknown, description?: unknown} | null} [question] */
  const requestToolApproval = async (question) =>
    channel.ask({ payload: question?.payload ?? {}, description: format(question?.description ?? '') });
  // A member of the runtime may replace any of ours but the way to ask.
  return Object.assign(Object.create(Object.getPrototypeOf(runtime)), provided, runtime, {
    requestToolApproval,
  });
}
