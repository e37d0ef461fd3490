// Restate: a service and a client of its server, which compare.py starts.
import http from 'node:http';
import http2 from 'node:http2';
import { json } from 'node:stream/consumers';

import { load, until } from './common.mjs';

const HOST = '127.0.0.1';

/**
 * @param {number} port
 * @param {string} path
 * @param {object} [body] without one, the request is a GET
 * @returns {Promise<any>}
 */
function call(port, path, body) {
  const posting = body && { method: 'POST', headers: { 'content-type': 'application/json' } };
  return new Promise((resolve, reject) => {
    const request = http.request({ host: HOST, port, path, ...posting }, (response) => {
      const settle = Number(response.statusCode) < 300 ? resolve : reject;
      json(response).then(settle, reject);
    });
    request.on('error', reject).end(body && JSON.stringify(body));
  });
}

/**
 * @param {string} ports those of the server's ingress and admin, and one for the service, with commas
 * @param {import('./common.mjs').Work} work
 * @returns {Promise<import('./common.mjs').Peer>}
 */
export async function open(ports, work) {
  const [ingress, admin, service] = ports.split(',').map(Number);
  const restate = await load('@restatedev/restate-sdk');
  /** @type {(name: string, handlers: Record<string, (ctx: any, input: any) => any>, options?: object) => any} */
  const workflow = (name, handlers, options) => restate.workflow({ name, handlers, options });

  const services = [
    workflow('chain', {
      async run(ctx, { steps, block }) {
        for (let i = 0; i < steps; i++) await ctx.run('step', work.step);
        if (block) await ctx.run('block', work.block);
        return steps;
      },
    }),
    workflow(
      'parked',
      {
        async run(ctx) {
          await ctx.run('step', work.step);
          return await ctx.promise('approval');
        },
        approve: async (ctx) => (await ctx.promise('approval').resolve('approved'), true),
      },
      { inactivityTimeout: { seconds: 1 } }, // by default a run stays in memory for its first minute
    ),
    workflow('agent', {
      async run(ctx, { rounds }) {
        const messages = [];
        while (messages.length < rounds) messages.push(await ctx.run('reply', work.reply));
        return messages.length;
      },
    }),
  ];
  http2.createServer(restate.createEndpointHandler({ services })).listen(service, HOST);
  await until(() => call(admin, '/deployments', { uri: `http://${HOST}:${service}` }));
  await until(async () => (await call(ingress, '/restate/health')).services.includes('chain'));

  return {
    chain: (id, steps, block) => call(ingress, `/chain/${id}/run`, { steps, block }),
    park: (id) => call(ingress, `/parked/${id}/run/send`, {}),
    async signal(id) {
      const attached = call(ingress, `/restate/workflow/parked/${id}/attach`);
      return (await Promise.all([attached, call(ingress, `/parked/${id}/approve`, {})]))[0];
    },
    agent: (id, rounds) => call(ingress, `/agent/${id}/run`, { rounds }),
  };
}
