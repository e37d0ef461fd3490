module.exports.runtime = {
  /**
   * It only reads before it asks, so running it again from the top does no harm. If the drafts have changed
   * by then, so has the question, and the old approval does not count.
   * @this {any}
   * @param {{folder: string}} args
   */
  async handler({ folder }) {
    const { readdir, unlink } = require('node:fs/promises');
    const { join } = require('node:path');
    try {
      const drafts = (await readdir(folder)).filter((name) => name.endsWith('.draft')).sort();
      if (drafts.length === 0) return 'There are no drafts.';
      const { approved, message } = await this.requestToolApproval({
        description: `Delete ${drafts.length} drafts for good?`,
        payload: { folder, drafts },
      });
      if (!approved) return `The drafts are still there: ${message}`;
      for (const name of drafts) await unlink(join(folder, name));
      return `Deleted ${drafts.join(', ')}.`;
    } catch (error) {
      return `The drafts could not be cleared: ${error}`;
    }
  },
};
