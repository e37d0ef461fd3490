// Loads a skill's handler.js, and words what goes wrong in it.
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';

/** @typedef {{handler: (args: unknown) => unknown}} Runtime */

/** A reason for which the skill cannot run, already in words. */
class Unfit extends Error {}

/**
 * A skill with no package.json is CommonJS, even inside a project that says "type": "module".
 * @param {NodeJS.Require} require
 * @param {string} folder
 */
function readAsCommonJs(require, folder) {
  const usual = require.extensions['.js'];
  require.extensions['.js'] = (module, file) =>
    file.startsWith(folder + sep) && !file.slice(folder.length).includes(`${sep}node_modules${sep}`)
      ? /** @type {any} */ (module)._compile(readFileSync(file, 'utf8').replace(/^\uFEFF/, ''), file)
      : usual(module, file);
}

/**
 * @param {string} folder
 * @returns {Promise<Runtime>}
 */
export async function loadRuntime(folder) {
  const file = join(folder, 'handler.js');
  if (!existsSync(file)) throw new Unfit(`there is no ${file}`);
  const require = createRequire(file);
  if (!existsSync(join(folder, 'package.json'))) readAsCommonJs(require, realpathSync(folder));
  let exported;
  try {
    exported = require(file);
  } catch (error) {
    if (!/^ERR_REQUIRE_(ESM|ASYNC_MODULE)$/.test(Object(error).code)) throw error;
    exported = await import(pathToFileURL(file).href);
  }
  const runtime = exported?.runtime ?? exported?.default?.runtime;
  if (typeof runtime?.handler === 'function') return runtime;
  throw new Unfit(
    runtime
      ? `the "runtime" of ${file} has no function "handler"`
      : `${file} does not export "runtime"; it needs module.exports.runtime = {handler}`,
  );
}

/**
 * What follows the skill's name in a failure.
 * @param {unknown} thrown
 * @param {string} folder
 */
export function explain(thrown, folder) {
  if (thrown instanceof Unfit) return `cannot run: ${thrown.message}`;
  if (!(thrown instanceof Error)) return `threw ${inspect(thrown, { breakLength: Infinity })}`;
  const missing = /^Cannot find (?:module|package) '(.+?)'/.exec(thrown.message)?.[1];
  if (missing) {
    const move = /^[./]/.test(missing) ? 'check its files in' : 'install it with npm in';
    return `cannot run: it needs the module "${missing}"; ${move} ${folder}`;
  }
  const cause = thrown.cause instanceof Error ? ` (${thrown.cause.message})` : '';
  const place = String(thrown.stack).split(process.cwd() + sep)[1]?.match(/^[^:\n]+:\d+/);
  return `threw ${thrown.name}: ${thrown.message}${cause}${place ? `, at ${place[0]}` : ''}`;
}
