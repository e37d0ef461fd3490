// Talks to an agent with OpenAI's own client, and prints what it got as JSON.
// Usage: node openai_chat.mjs BASE_URL TOKEN
import OpenAI from 'openai';

const [baseURL, apiKey] = process.argv.slice(2);
const client = new OpenAI({ baseURL, apiKey });
const models = (await client.models.list()).data.map((model) => model.id);
const model = (await client.models.retrieve(models[0])).id;

/** @type {OpenAI.ChatCompletionMessageParam[]} */
const messages = [];
const turns = [];
for (const content of ['My name is Zoë.', 'What is my name?']) {
  messages.push({ role: 'user', content });
  const stream = client.chat.completions.stream({ model, messages, stream_options: { include_usage: true } });
  let pieces = 0;
  stream.on('content', () => pieces++);
  const { choices, usage } = await stream.finalChatCompletion();
  messages.push(choices[0].message);
  turns.push({ text: choices[0].message.content, finish: choices[0].finish_reason, usage, pieces });
}
messages.push({ role: 'user', content: [{ type: 'text', text: 'Thanks.' }] });
const whole = (await client.chat.completions.create({ model, messages })).choices[0].message.content;

/** @param {PromiseLike<unknown>} call */
const errorOf = (call) => call.then(null, (error) => error.constructor.name);
const errors = [
  await errorOf(client.chat.completions.create({ model, messages })),
  await errorOf(client.chat.completions.stream({ model, messages }).finalContent()),
  await errorOf(client.chat.completions.create({ model: 'nobody', messages })),
  await errorOf(new OpenAI({ baseURL, apiKey: 'wrong' }).models.list()),
];
console.log(JSON.stringify({ models, turns, whole, errors }));
