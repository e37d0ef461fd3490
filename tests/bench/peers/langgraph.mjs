// LangGraph with its SQLite checkpointer. As shipped that does not sync its commits; here it does.
import { load } from './common.mjs';

/** @typedef {{left: number, hold: boolean, messages: unknown[]}} State */

/**
 * @param {string} folder
 * @param {import('./common.mjs').Work} work
 * @returns {Promise<import('./common.mjs').Peer>}
 */
export async function open(folder, work) {
  const { Annotation, Command, END, MessagesDeltaValue, START, StateGraph, StateSchema, interrupt } =
    await load('@langchain/langgraph');
  const { SqliteSaver } = await load('@langchain/langgraph-checkpoint-sqlite');
  const checkpointer = SqliteSaver.fromConnString(`${folder}/checkpoints.db`);
  checkpointer.db.pragma('synchronous = FULL');
  /** @param {string} id */
  const thread = (id) => ({ configurable: { thread_id: id }, durability: 'sync', recursionLimit: 1e6 });

  const state = Annotation.Root({ left: Annotation(), hold: Annotation(), result: Annotation() });
  const chain = new StateGraph(state)
    .addNode('step', async (/** @type {State} */ { left }) => ({ left: left - 1, result: await work.step() }))
    .addNode('block', work.block)
    .addEdge(START, 'step')
    .addConditionalEdges('step', (/** @type {State} */ { left, hold }) => (left ? 'step' : hold ? 'block' : END))
    .compile({ checkpointer });
  const parked = new StateGraph(state)
    .addNode('step', async () => ({ result: await work.step() }))
    .addNode('approval', () => ({ result: interrupt('approve?') }))
    .addEdge(START, 'step')
    .addEdge('step', 'approval')
    .compile({ checkpointer });
  /**
   * It has the opt-in delta channel, since the standard one stores the whole conversation at each round.
   * @param {number} rounds
   */
  const agent = (rounds) =>
    new StateGraph(new StateSchema({ messages: MessagesDeltaValue }))
      .addNode('reply', async () => ({ messages: [{ role: 'assistant', content: await work.reply() }] }))
      .addEdge(START, 'reply')
      .addConditionalEdges('reply', (/** @type {State} */ s) => (s.messages.length < rounds ? 'reply' : END))
      .compile({ checkpointer });

  return {
    chain: (id, left, hold) => chain.invoke({ left, hold }, thread(id)),
    resume: (id) => chain.invoke(null, thread(id)),
    park: (id) => parked.invoke({ result: '' }, thread(id)),
    signal: async (id) => (await parked.invoke(new Command({ resume: 'approved' }), thread(id))).result,
    agent: async (id, rounds) => (await agent(rounds).invoke({ messages: [] }, thread(id))).messages.length,
    close: () => checkpointer.db.close(),
  };
}
