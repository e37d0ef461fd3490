// Lints Python files and checks their format, with Ruff's WebAssembly build: Debian 12 has no Ruff, and this
// one comes through npm like the other linters. Usage: node .ci/ruff.mjs [--fix] FILE...
import { readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';

import ruff from '@astral-sh/ruff-wasm-nodejs';
import { parse } from 'smol-toml';

const settings = parse(readFileSync(new URL('../.ruff.toml', import.meta.url), 'utf8'));
const workspace = new ruff.Workspace(settings, ruff.PositionEncoding.Utf32);

/**
 * @param {string} file
 * @param {boolean} fix whether to reformat it first
 * @returns {string[]} a line for each fault
 */
function check(file, fix) {
  let text = readFileSync(file, 'utf8');
  const faults = [];
  try {
    const formatted = workspace.format(text);
    if (formatted !== text && fix) writeFileSync(file, (text = formatted));
    if (formatted !== text) faults.push(`${file}: not formatted; run: scripts/lint --fix ${file}`);
  } catch (error) {
    faults.push(`${file}: cannot be formatted: ${error}`);
  }
  /** @type {import('@astral-sh/ruff-wasm-nodejs').Diagnostic[]} */
  const findings = workspace.check(text);
  for (const { start_location: at, code, message } of findings) {
    faults.push(`${file}:${at.row}:${at.column}: ${code} ${message}`);
  }
  return faults;
}

const { values, positionals } = parseArgs({ options: { fix: { type: 'boolean' } }, allowPositionals: true });
for (const fault of positionals.flatMap((file) => check(file, values.fix ?? false))) {
  console.log(fault);
  process.exitCode = 1;
}
