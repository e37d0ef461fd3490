// DBOS: a library, on PostgreSQL.
import { load, until } from './common.mjs';

/**
 * @param {string} url
 * @param {import('./common.mjs').Work} work
 * @returns {Promise<import('./common.mjs').Peer>}
 */
export async function open(url, work) {
  const { DBOS } = await load('@dbos-inc/dbos-sdk');
  const { default: pg } = await load('pg');

  /** @type {(steps: number, block: boolean) => Promise<void>} */
  const runChain = async (steps, block) => {
    for (let i = 0; i < steps; i++) await DBOS.runStep(work.step, { name: 'step' });
    if (block) await DBOS.runStep(work.block, { name: 'block' });
  };
  const runParked = async () => {
    await DBOS.runStep(work.step, { name: 'step' });
    return DBOS.recv('approval', 3600);
  };
  /** @param {number} rounds */
  const runAgent = async (rounds) => {
    const messages = [];
    while (messages.length < rounds) messages.push(await DBOS.runStep(work.reply, { name: 'reply' }));
    return messages.length;
  };
  const chain = DBOS.registerWorkflow(runChain, { name: 'chain' });
  const parked = DBOS.registerWorkflow(runParked, { name: 'parked' });
  const agent = DBOS.registerWorkflow(runAgent, { name: 'agent' });

  await until(async () => {
    const client = new pg.Client(url);
    await client.connect();
    await client.end();
    return true;
  });
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: url,
    runAdminServer: false,
    enableOTLP: false,
    logLevel: 'warn',
  });
  await DBOS.launch();

  const handles = new Map(); // a handle that is fetched by id would poll for the result
  /** @type {(workflow: unknown, workflowID: string) => any} */
  const begin = (workflow, workflowID) => DBOS.startWorkflow(workflow, { workflowID });
  return {
    chain: async (id, steps, block) => (await begin(chain, id)(steps, block)).getResult(),
    park: async (id) => handles.set(id, await begin(parked, id)()),
    async signal(id) {
      await DBOS.send(id, 'approved', 'approval');
      return handles.get(id).getResult();
    },
    agent: async (id, rounds) => (await begin(agent, id)(rounds)).getResult(),
  };
}
