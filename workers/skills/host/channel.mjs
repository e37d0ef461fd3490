// The conversation with Pawl: a JSON object a line, on a descriptor that the skill does not print to.
// Pawl listens only while no question is open, so whatever follows a question waits for its answer.
import { once } from 'node:events';
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';

/** @typedef {{approved: boolean, message: string}} Answer */
/** @typedef {{result: string, direct: boolean} | {error: string}} Outcome */

export class Channel {
  #socket = new Socket({ fd: 3 });
  #lines = createInterface({ input: this.#socket });
  /** @type {Promise<unknown> | null} settles once all that was said so far has gone out and been answered */
  #backlog = null;
  #ended = false;

  /** @param {() => unknown} turn */
  #queue(turn) {
    const done = Promise.resolve(this.#backlog ? this.#backlog.then(turn) : turn()).then(() => {
      if (this.#backlog === done) this.#backlog = null;
    });
    this.#backlog = done;
  }

  /** @param {object} message */
  #line(message) {
    return `${JSON.stringify(message)}\n`;
  }

  /** @param {string} text */
  say(text) {
    const write = () => this.#socket.write(this.#line({ say: text }));
    // At once if possible: the skill may be about to block.
    if (this.#backlog) this.#queue(write);
    else write();
  }

  /**
   * @param {{payload: unknown, description: string}} question
   * @returns {Promise<Answer>} which stays pending if the call ends first
   */
  ask(question) {
    return new Promise((resolve) => {
      const line = this.#line({ ask: question });
      this.#queue(async () => {
        if (this.#ended) return;
        this.#socket.write(line);
        const [answer] = await once(this.#lines, 'line');
        if (!this.#ended) resolve(JSON.parse(answer));
      });
    });
  }

  /**
   * @param {Promise<Outcome>} outcome
   * @param {() => void} sent
   */
  end(outcome, sent) {
    this.#ended = true;
    this.#queue(async () => this.#socket.write(this.#line(await outcome), sent));
  }
}
