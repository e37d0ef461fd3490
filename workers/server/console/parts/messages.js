// A conversation, as the chat and a session show it.
/** @import {Message} from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { prose } from '../lib/json.js';
import { json } from './widgets.js';

/** @param {'user' | 'assistant'} role @param {string} text */
export const bubble = (role, text) => h('div', { class: `bubble ${role}`, dir: 'auto' }, text);

/** @param {Message[]} messages */
export function transcript(messages) {
  return messages.flatMap(({ role, content, name, calls = [] }) => {
    if (role !== 'user' && role !== 'assistant') {
      return h('details', 'aside', h('summary', '', role === 'tool' ? `Result of ${name ?? 'a tool'}` : role), h('pre', 'text', prose(content)));
    }
    return [
      content ? bubble(role, prose(content)) : null,
      ...calls.map((call) => h('details', 'aside', h('summary', '', `Called ${call.name}`), json(call.arguments))),
    ];
  });
}
