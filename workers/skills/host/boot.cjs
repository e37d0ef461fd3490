// The script that Node reads from standard input. Pawl adds a call of `boot` to its end, so the host needs
// no file on disk.

/**
 * Links the host's modules as data: URLs, and runs main.mjs.
 * @param {Record<string, string>} sources by file name, in hexadecimal
 * @param {string} call JSON
 */
async function boot(sources, call) {
  if (Number.parseInt(process.versions.node, 10) < 18) {
    console.error(`skills need Node.js 18 or later, and this is ${process.version}`);
    process.exit(1);
  }
  /** @type {(name: string) => string} */
  const link = (name) => {
    const source = Buffer.from(sources[name], 'hex')
      .toString()
      .replace(/ from '\.\/([\w.]+)'/g, (_, other) => ` from '${link(other)}'`);
    const named = Buffer.from(`${source}\n//# sourceURL=pawl:${name}`);
    return `data:text/javascript;base64,${named.toString('base64')}`;
  };
  const { main } = await import(link('main.mjs'));
  main(JSON.parse(call));
}

module.exports = boot;
